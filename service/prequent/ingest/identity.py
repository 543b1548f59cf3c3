"""Reads the columns that say what a row is about: its target, series and moments."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Ints
from prequent.engine.clock import Clock, Span
from prequent.engine.records import KEY_SEPARATOR
from prequent.engine.settings import COMPOSITE, Target
from prequent.ingest import horizons, months
from prequent.ingest.columns import groups
from prequent.ingest.horizons import nullable
from prequent.ingest.moments import Moments, place, read_moments
from prequent.ingest.rows import Rows
from prequent.ingest.spellings import FIRST, LAST, NONE, Kind
from prequent.ingest.table import LINE, SOURCE, Table
from prequent.ingest.targets import Targets, find_targets, names, read_series, target_remedy

RESERVED = f"the model name {COMPOSITE!r} is reserved for the combined forecast"
RESERVED_REMEDY = "Give it another name, as with --model, or leave its rows out"


@dataclass(frozen=True)
class Identities:
    """The distinct things that rows are about. Row `i` is about `frame[of_row[i]]`.

    `of_row` is -1 for a row that is refused or left out. The column `target` indexes `targets`.
    """

    frame: pl.DataFrame
    targets: list[Target]
    of_row: Ints

    def describe(self, number: int, model: str | None = None) -> str:
        row = self.frame.row(number, named=True)
        target = self.targets[row["target"]]
        words = [model or row.get("model"), target.name, row.get("scenario")]
        words += row["series"].split(KEY_SEPARATOR)
        words += [
            f"{name} {target.clock.text(row[name])}"
            for name in ("origin", "time", "as_of")
            if row.get(name) is not None
        ]
        return ", ".join(filter(None, words))


def identify_forecasts(rows: Rows) -> Identities:
    table = rows.table
    needed = {"target": target_remedy(table)}
    if not all(shape.model for shape in rows.shapes):
        needed["model"] = "give --model NAME"
    if not (table.options.get("lead") or table.has("time", "horizon")):
        needed["origin"] = (
            "give --origin DATE (usually the last time that the model had seen), or a rule such as "
            "--lead 48h or --lead day-ahead"
        )
    table.require(**needed)
    rows, of_row = _distinct_rows(
        rows, "model", "scenario", "origin", "time", "horizon", "issued_at"
    )
    table = rows.table
    targets, moments, ticks = _timing(rows, ("origin", "time", "issued_at"))
    sound = _sound(moments, ticks)
    for target, own in targets.alike([(t.clock, _step(t)) for t in targets.each]):
        _complete(table, target, own[sound[own]], ticks, targets)
    _check_complete(rows, targets, ticks, sound)
    sound &= ticks["origin"] != NONE
    if rows.future_only:
        fitted = sound & (ticks["time"] <= ticks["origin"])
        table.note("Left out {n} fitted values, whose time is not after the origin.", fitted.sum())
        sound &= ~fitted
    model = names(table, "model", required=True) if "model" in table else pl.lit("")
    if isinstance(model, pl.Series):
        table.flag((model == COMPOSITE).to_numpy(), "model", RESERVED, RESERVED_REMEDY)
    scenario = names(table, "scenario", required=False) if "scenario" in table else pl.lit("")
    frame = _frame(rows, targets, ticks, ("origin", "time", "issued_at"))
    frame = frame.with_columns(model=model, scenario=scenario.replace("NA", ""))
    return _merged(frame, targets, of_row, sound)


def identify_outcomes(rows: Rows) -> Identities:
    rows, of_row = _distinct_rows(rows, "time", "origin", "horizon", "as_of")
    targets, moments, ticks = _timing(rows, ("time", "origin", "as_of"))
    sound = _sound(moments, ticks)
    if "time" in moments:
        months.as_forecast(rows.table, targets, moments["time"].kinds, ticks["time"])
    _check_times(rows, targets, ticks["time"], sound & (ticks["origin"] == NONE))
    frame = _frame(rows, targets, ticks, ("time", "origin", "horizon", "as_of"))
    return _merged(frame, targets, of_row, sound)


def _distinct_rows(rows: Rows, *columns: str) -> tuple[Rows, Ints]:
    """One row for each spelling of these columns and the keys, so that each is read only once."""
    table = rows.table
    table.require(target=target_remedy(table))
    keys = [*rows.keys, *table.reading.known_keys()]
    keys += [key for described in rows.described.values() for key in described.keys]
    used = [name for name in dict.fromkeys(["target", *columns, *keys]) if name in table]
    firsts, of_row = groups(table.frame.select(SOURCE, *used))
    narrow = replace(table, frame=table.frame.select(SOURCE, LINE, *used))
    narrow = replace(narrow, written={name: table.written[name] for name in used})
    return replace(rows, table=narrow.take(firsts)), of_row


def _timing(
    rows: Rows, columns: tuple[str, ...]
) -> tuple[Targets, dict[str, Moments], dict[str, Ints]]:
    table = rows.table
    moments = read_moments(table, [name for name in columns if name in table])
    targets = find_targets(rows, moments)
    ticks = {name: np.full(len(table), NONE) for name in (*columns, "horizon")}
    for target, own in targets.alike([target.clock for target in targets.each]):
        for name, column in moments.items():
            ticks[name][own] = place(table, name, column, target.clock, own)
    if "horizon" in table:
        ticks["horizon"] = horizons.read_horizons(table)
    return targets, moments, ticks


def _sound(moments: dict[str, Moments], ticks: dict[str, Ints]) -> Bools:
    """The rows in which no moment was refused."""
    sound = np.ones(len(ticks["time"]), bool)
    for name, column in moments.items():
        sound &= (ticks[name] != NONE) | (column.kinds == Kind.BLANK)
    return sound


def _step(target: Target) -> Span | None:
    step = (target.declared | target.chosen).get("step")
    return None if step is None else Span.parse(str(step))


def _complete(
    table: Table, target: Target, own: Ints, ticks: dict[str, Ints], targets: Targets
) -> None:
    """Work out, in place, the origins and times that those rows lack."""
    clock, step = target.clock, _step(target)
    origin, time, horizon = (ticks[name] for name in ("origin", "time", "horizon"))
    if lead := table.options.get("lead"):
        origin[own] = horizons.origins_by_lead(time[own], lead, clock, step)
        _check_range(table, own[time[own] != NONE], origin, clock, "time")
    own = own[horizon[own] != NONE]
    stated = own[(origin[own] != NONE) & (time[own] != NONE)]
    if len(stated):
        columns = {"source": table.sources, "target": targets.codes} | ticks
        tasks = pl.DataFrame({name: values[stated] for name, values in columns.items()})
        counted = horizons.check_horizons(table, tasks.with_columns(row=stated), clock, step)
        for code, steps in counted.items():
            each = table.reading.targets[targets.each[code].name]
            table.reading.targets[each.name] = msgspec.structs.replace(
                each, horizon_steps=tuple(sorted({*each.horizon_steps, *steps}))
            )
    step = step or (Span(1, "") if clock.kind == "integer" else None)
    for known, unknown, sign in ((origin, time, 1), (time, origin, -1)):
        rows = own[(known[own] != NONE) & (unknown[own] == NONE)]
        if step:
            unknown[rows] = horizons.steps_from(known[rows], sign * horizon[rows], clock, step)
            _check_range(table, rows, unknown, clock, "horizon")
        else:
            rule = "a horizon stands in for a date, but the length of a step is not known"
            table.flag(rows, "horizon", rule, "Give it, as in --step 1w")


def _check_range(table: Table, rows: Ints, ticks: Ints, clock: Clock, column: str) -> None:
    if clock.kind != "integer":
        remote = rows[(ticks[rows] < FIRST) | (ticks[rows] >= LAST)]
        rule = "the lead or horizon reaches beyond the calendar"
        table.flag(remote, column, rule, "Check it, and the length of a step")
        ticks[remote] = NONE


def _check_complete(rows: Rows, targets: Targets, ticks: dict[str, Ints], sound: Bools) -> None:
    unexplained = sound & (ticks["horizon"] == NONE)
    neither = sound & (ticks["time"] == NONE)
    missing = (ticks["origin"] == NONE) & (unexplained | neither)
    rows.table.flag(missing, "origin", "the origin is missing", "Say when the forecast was made")
    _check_times(rows, targets, ticks["time"], unexplained)


def _check_times(rows: Rows, targets: Targets, times: Ints, checked: Bools) -> None:
    """Only a one-off quantity may go without a time."""
    table, timeless = rows.table, checked & (times == NONE)
    if not timeless.any():
        return
    stepped = np.array([_step(target) is not None for target in targets.each])[targets.codes]
    stepped &= "time" not in table and "horizon" not in table
    pairs = table.sources * len(targets.each) + targets.codes
    wrong = timeless & (stepped | np.isin(pairs, pairs[times != NONE]))
    remedy = "Give it in every row" if "time" in table else "Name its column with --map time=COLUMN"
    table.flag(wrong, "time", "the time is missing", remedy)
    for code in np.unique(targets.codes[timeless]):
        if (name := targets.each[code].name) not in rows.described:
            table.note(f"{name!r} has no time, so it is taken to be a one-off quantity.")


def _frame(
    rows: Rows, targets: Targets, ticks: dict[str, Ints], columns: tuple[str, ...]
) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "source": rows.table[SOURCE],
            "target": targets.codes,
            "series": read_series(rows, targets),
        }
        | {name: nullable(ticks[name]) for name in columns}
    )


def _merged(frame: pl.DataFrame, targets: Targets, of_row: Ints, sound: Bools) -> Identities:
    """Different spellings can name the same thing."""
    firsts, merged = groups(frame)
    return Identities(frame[firsts], targets.each, np.where(sound, merged, -1)[of_row])
