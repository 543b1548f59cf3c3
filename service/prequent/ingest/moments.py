"""Columns of moments, and their ticks on a target's clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.clock import DAY, Clock, ClockKind, Span
from prequent.errors import UsageError
from prequent.ingest.columns import as_text, distinct, split
from prequent.ingest.spellings import NONE, SHORT_MONTH, Kind, Spelled, spell
from prequent.ingest.table import Table, column_name

# The numbers that a spreadsheet gives the days from 1982 to 2064, and 1 January 1970.
SERIALS = (30_000, 60_000)
_EPOCH_SERIAL = 25_569

_EXAMPLES: dict[ClockKind, str] = {
    "date": "2025-03-29",
    "timestamp": "2025-03-29T14:00",
    "month": "2025-03",
    "quarter": "2025Q1",
    "integer": "2025",
}
_LENGTHS: dict[int, Span] = {
    Kind.QUARTER: Span(-3, "mo"),
    Kind.MONTH: Span(-1, "mo"),
    Kind.DATE: Span(-1, "d"),
    Kind.MIDNIGHT: Span(-1, "d"),
}


@dataclass(frozen=True)
class Moments:
    """Row `i` is entry `codes[i]` of the other arrays."""

    kind: Ints
    start: Ints
    integer: Ints
    codes: Ints

    @property
    def kinds(self) -> Ints:
        return self.kind[self.codes]

    def kinds_at(self, rows: Ints) -> Ints:
        return self.kind[self.codes[rows]]

    def ticks(self, clock: Clock, *, period: bool = False) -> Ints:
        """For each entry, NONE if it does not fit. A `period` is a whole one of the clock's."""
        if clock.kind == "integer":
            return np.where(self.integer == NONE, NONE, 2 * self.integer)
        ticks = np.full(len(self.kind), NONE)
        for kind in map(Kind, np.unique(self.kind[self.kind >= Kind.QUARTER])):
            own = (self.kind == kind) & (self.start != NONE)
            starts = pl.Series(self.start[own]).cast(pl.Datetime("us"))
            ticks[own] = _ticks(starts, kind, clock, period).fill_null(NONE).to_numpy()
        return ticks


def _ticks(starts: pl.Series, kind: Kind, clock: Clock, period: bool) -> pl.Series:
    if kind == Kind.ZONED:
        starts = starts.dt.replace_time_zone("UTC").dt.convert_time_zone(clock.timezone)
    exact = kind >= Kind.MIDNIGHT if clock.kind == "timestamp" else kind > Kind.MIDNIGHT
    if exact and (clock.kind == "timestamp" or not period):
        return clock.ticks(starts)
    days = starts.dt.date()
    if kind == Kind.QUARTER or (period and clock.kind == "quarter"):
        days = days.dt.truncate("1q").dt.offset_by("2mo").dt.month_end()
    elif kind == Kind.MONTH or (period and clock.kind == "month"):
        days = days.dt.month_end()
    ticks = clock.ticks(days)
    if not exact:
        return ticks
    # A timestamp names a day only at the day's first or last tick.
    wall = starts.dt.replace_time_zone(None).dt.epoch("us") % DAY
    return ticks.set((wall != 0) & (wall != DAY - 1), None)


def parse_moment(text: str, clock: Clock) -> int:
    """The tick of a moment that was typed as an option.

    >>> parse_moment("1970-01-01", Clock("date"))
    86399999999
    """
    spelled = spell(pl.Series([text], dtype=pl.String))
    readings = {int(spelled.day_first[0]), int(spelled.month_first[0])} - {NONE}
    start = np.array([readings.pop() if len(readings) == 1 else NONE])
    tick = Moments(spelled.kind, start, spelled.integer, np.zeros(1, np.int64)).ticks(clock)[0]
    if tick == NONE:
        raise UsageError(
            f"{text!r} does not name one moment on a clock of {clock.kind}s. "
            f"Write it like {_EXAMPLES[clock.kind]}."
        )
    return int(tick)


def parse_period(text: str, clock: Clock) -> tuple[int, int]:
    """The first and last tick of the day, month or quarter that an option names."""
    last = parse_moment(text, clock)
    kind = int(spell(pl.Series([text], dtype=pl.String)).kind[0])
    if clock.kind == "integer" or kind not in _LENGTHS or (last + 1) % 1_000_000:
        return last, last
    return clock.shift(pl.Series([last]), _LENGTHS[kind]).item() + 1, last


def read_moments(table: Table, names: Sequence[str]) -> dict[str, Moments]:
    """The columns are read together, since a date in one can settle the order in another."""
    columns = {}
    for name in names:
        values, codes = distinct(table[name])
        spelled = spell(values)
        if missing := table.options.get("missing"):
            coded = as_text(values).is_in(list(missing)).to_numpy()
            spelled = Spelled(np.where(coded, Kind.BLANK, spelled.kind), *spelled[1:])
        _check_short_months(table, name, values, spelled, codes)
        columns[name] = spelled, codes
    day_first, month_first = _orders(table, list(columns.values()))
    return {
        name: _settle(table, name, spelled, codes, day_first, month_first)
        for name, (spelled, codes) in columns.items()
    }


def _check_short_months(
    table: Table, name: str, values: pl.Series, spelled: Spelled, codes: Ints
) -> None:
    """Jan-23 may be a day with no year, unless its source has a run of such months."""
    short = spelled.kind == Kind.MONTH
    if short.any():
        short &= as_text(values).str.contains(SHORT_MONTH).to_numpy()
    rows = np.flatnonzero(short[codes])
    months = spelled.day_first[codes[rows]].astype("datetime64[us]").astype("datetime64[M]")
    for own in split(table.sources[rows]):
        gaps = np.diff(np.unique(months[own])).astype(np.int64)
        if not len(gaps) or np.median(gaps) > 1:
            rule = "this may be a month and a year, or a month and a day"
            table.flag(rows[own], name, rule, "Write the year in full, like Jan 2025")


def _orders(table: Table, columns: list[tuple[Spelled, Ints]]) -> tuple[Ints, Ints]:
    """The sources that are known to put the day first, and the month first."""
    order = table.options.get("date_order")
    day_first, month_first = (
        np.full(len(table), order == "dmy"),
        np.full(len(table), order == "mdy"),
    )
    for spelled, codes in [] if order else columns:
        if (spelled.day_first != spelled.month_first).any():
            day_first |= ((spelled.day_first != NONE) & (spelled.month_first == NONE))[codes]
            month_first |= ((spelled.day_first == NONE) & (spelled.month_first != NONE))[codes]
    return (
        table.reading.with_habit("dmy", np.unique(table.sources[day_first])),
        table.reading.with_habit("mdy", np.unique(table.sources[month_first])),
    )


def _settle(
    table: Table, name: str, spelled: Spelled, codes: Ints, day_first: Ints, month_first: Ints
) -> Moments:
    kind, start, other, integer = spelled
    unreadable = (kind == Kind.UNREADABLE)[codes]
    if (differ := start != other).any():
        days, months = np.isin(table.sources, day_first), np.isin(table.sources, month_first)
        unsettled = differ[codes] & (days == months)
        rule = "the file does not settle whether the day or the month comes first"
        table.flag(unsettled, name, rule, "Say which with --date-order dmy or --date-order mdy")
        codes = codes + len(kind) * (months & ~days)
        kind, start, integer = np.tile(kind, 2), np.concatenate([start, other]), np.tile(integer, 2)
        unreadable |= ((kind >= Kind.QUARTER) & (start == NONE))[codes] & ~unsettled
    remedy = f"Write it like one of {', '.join(_EXAMPLES.values())}"
    table.flag(unreadable, name, "this is not a date, a timestamp or a whole number", remedy)
    kind = np.where((kind >= Kind.QUARTER) & (start == NONE), Kind.UNREADABLE, kind)
    return Moments(kind, start, integer, codes)


def place(table: Table, name: str, moments: Moments, clock: Clock, rows: Ints) -> Ints:
    """The ticks of those rows of a column, with NONE for blanks and for what it refuses."""
    moments = moments if clock.kind == "integer" else _with_serials(table, moments, rows)
    codes = moments.codes[rows]
    kinds = moments.kind[codes]
    # In cross-validation, the cutoff is the last time that a model saw.
    period = name == "time" or column_name(table.written.get(name, "")) == "cutoff"
    ticks = moments.ticks(clock, period=period)[codes]
    if (name == "time") == (clock.kind == "timestamp") and (kinds == Kind.LOCAL).any():
        # Among the times of day in a column, midnight is one too. R writes it as a bare date.
        early = kinds == (Kind.DATE if name == "time" else Kind.MIDNIGHT)
        sources = table.sources[rows]
        early &= np.isin(sources, sources[kinds == Kind.LOCAL])
        exact = np.where(
            np.isin(moments.kind, (Kind.DATE, Kind.MIDNIGHT)), Kind.LOCAL, moments.kind
        )
        ticks[early] = replace(moments, kind=exact).ticks(clock)[codes[early]]
    unfit = (ticks == NONE) & (kinds > Kind.UNREADABLE)
    local = (kinds >= Kind.MIDNIGHT) & (clock.kind != "integer")
    skipped = unfit & local & (clock.kind == "timestamp" or name != "time")
    table.flag(
        rows[skipped],
        name,
        f"the clocks in {clock.timezone} skipped or repeated this time",
        "Add its offset from UTC, as in 2025-10-26T02:30+01:00",
    )
    remedy = f"Write it like {_EXAMPLES[clock.kind]}, or "
    if clock.kind == "integer":
        remedy += "to mix years with dates, write each year as its last day, like 2025-12-31"
    else:
        finer = " timestamp" if (kinds[unfit] >= Kind.LOCAL).any() else ""
        remedy += f"undo the target's batches and ingest them with --clock{finer}"
    table.flag(
        rows[unfit & ~skipped],
        name,
        f"this does not fit the target's clock, which counts {clock.kind}s",
        remedy,
    )
    return np.where(kinds > Kind.UNREADABLE, ticks, NONE)


def _with_serials(table: Table, moments: Moments, rows: Ints) -> Moments:
    """On a calendar, such numbers can only be dates that have lost their format."""
    numbers = moments.integer
    serial = (moments.kind == Kind.INTEGER) & (numbers >= SERIALS[0]) & (numbers <= SERIALS[1])
    if not serial.any():
        return moments
    table.note("Read {n} numbers as a spreadsheet's dates.", serial[moments.codes[rows]].sum())
    start = np.where(serial, (numbers.clip(*SERIALS) - _EPOCH_SERIAL) * DAY, moments.start)
    return replace(moments, kind=np.where(serial, Kind.DATE, moments.kind), start=start)
