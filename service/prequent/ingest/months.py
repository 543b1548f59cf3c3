"""Tools date a month by its first day or by its last, and a spreadsheet need not agree."""

import msgspec
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.clock import Clock
from prequent.ingest.spellings import NONE, Kind
from prequent.ingest.table import Table
from prequent.ingest.targets import Targets

_DAY = pl.col("day")
_FIRST, _LAST = _DAY.dt.month_start(), _DAY.dt.month_end()


def as_forecast(table: Table, targets: Targets, kinds: Ints, times: Ints) -> None:
    """Move monthly outcomes, in place, to the day by which their target's forecasts date a month.

    One date alone may mean just that day, so a source must write months, or date several alike.
    """
    for target, own in targets.alike([target.clock for target in targets.each]):
        clock, own = target.clock, own[times[own] != NONE]
        if clock.kind != "date":
            continue
        rows = pl.DataFrame({"row": own, "source": table.sources[own], "code": targets.codes[own]})
        rows = rows.with_columns(day=clock.show(pl.Series(times[own])), kind=kinds[own])
        alike = ((_DAY == _FIRST).all() | (_DAY == _LAST).all()) & (_DAY.n_unique() > 1)
        monthly = alike | (pl.col("kind") == int(Kind.MONTH)).all()
        for (code,), part in rows.filter(monthly.over("source", "code")).group_by("code"):
            day = _day_of_month(table.reading.rounds_of(targets.each[code].name), clock)
            if day is not None:
                at, moved = part["row"].to_numpy(), clock.ticks(part.select(day).to_series())
                table.note(
                    "Dated monthly outcomes by the same day of the month as their forecasts.",
                    int((times[at] != moved.to_numpy()).sum()),
                )
                if (moved.to_numpy() < times[at]).any():
                    _await_the_month(table, targets.each[code].name)
                times[at] = moved


def _await_the_month(table: Table, name: str) -> None:
    """An undated outcome that has moved to its month's first day is still known only at its end."""
    target = table.reading.targets[name]
    declared = {"delay": "1mo", **target.declared}
    table.reading.targets[name] = msgspec.structs.replace(target, declared=declared)


def _day_of_month(rounds: pl.DataFrame, clock: Clock) -> pl.Expr | None:
    """None unless forecasts are for successive months, all dated by one end."""
    if rounds.is_empty():
        return None
    times, origins = (
        clock.show(rounds[name].unique().sort()).to_frame("day") for name in ("time", "origin")
    )
    if not times.select((_FIRST.dt.offset_by("1mo") == _FIRST.shift(-1)).any()).item():
        return None
    if times.select((_DAY == _LAST).all()).item():
        return _LAST
    # Dated by its first day, a month's outcome would be known early to a round within that month.
    between = origins.select(((_DAY != _FIRST) & (_DAY != _LAST)).any()).item()
    return _FIRST if times.select((_DAY == _FIRST).all()).item() and not between else None
