"""Ties origin, time and horizon together: fills in the one that is missing, and finds clashes."""

import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.clock import DAY, Clock, Span
from prequent.errors import UsageError
from prequent.ingest.columns import distinct, split
from prequent.ingest.numbers import read_numbers
from prequent.ingest.spellings import NONE
from prequent.ingest.table import Table

DAY_AHEAD = "day-ahead"
LONGEST = 100_000


def nullable(ticks: Ints) -> pl.Series:
    values = pl.Series(ticks)
    return values.set(values == NONE, None)


def read_horizons(table: Table) -> Ints:
    values = read_numbers(table, "horizon", optional=True).values
    given = ~np.isnan(values)
    whole = given & (values == np.round(values)) & (np.abs(values) <= LONGEST)
    rule = f"a horizon is a whole number of steps, up to {LONGEST:,}"
    table.flag(
        given & ~whole, "horizon", rule, "Correct it, or ignore the column with --map horizon="
    )
    return np.where(whole, np.nan_to_num(values).clip(-LONGEST, LONGEST).astype(np.int64), NONE)


def origins_by_lead(times: Ints, lead: str, clock: Clock, step: Span | None) -> Ints:
    values, codes = distinct(nullable(times))
    if lead != DAY_AHEAD:
        span = Span.parse(lead)
        span = span.in_steps_of(step) if step else span
        if span.unit == "us" and clock.kind != "timestamp" and span.size % DAY == 0:
            span = Span(span.size // DAY, "d")
        clock.check(span)
        origins = clock.shift(values, Span(-span.size, span.unit))
    elif clock.kind in ("date", "timestamp"):
        days = Clock("date", clock.timezone)
        origins = days.shift(days.ticks(days.show(values)), Span(-1, "d"))
    else:
        raise UsageError(f"--lead {DAY_AHEAD} does not fit a clock of {clock.kind}s.")
    return origins.fill_null(NONE).to_numpy()[codes]


def steps_from(starts: Ints, counts: Ints, clock: Clock, step: Span) -> Ints:
    ends = np.empty_like(starts)
    for rows in split(counts):
        span = Span(int(counts[rows[0]]) * step.size, step.unit)
        ends[rows] = clock.shift(pl.Series(starts[rows]), span).fill_null(NONE).to_numpy()
    return ends


def check_horizons(
    table: Table, tasks: pl.DataFrame, clock: Clock, step: Span | None
) -> dict[int, set[str]]:
    """`tasks` has row, source, target, origin, time and horizon.

    With no `step`, each source may count each target's in its own. Those are returned, by target.
    """
    if step:
        _check_counting(table, tasks, clock, step)
        return {}
    columns = ["origin", "time", "horizon"]
    pairs = tasks.select("source", "target", *columns).unique()
    # A round's files, and like targets, mostly ask the same questions.
    asked = pl.struct(columns).hash().sum().over("source", "target").alias("asked")
    pairs = pairs.with_columns(asked)
    found: dict[int, set[str]] = {}
    for alike in pairs.partition_by("asked", maintain_order=True):
        if step := clock.step_of(alike.select(columns).unique().sort(columns)):
            for target in alike["target"].unique():
                found.setdefault(target, set()).add(str(step))
        else:
            own = tasks.join(alike, ["source", "target"], "semi", maintain_order="left")
            _check_counting(table, own, clock, clock.common_step(own["origin"], own["time"]))
    return found


def _check_counting(table: Table, tasks: pl.DataFrame, clock: Clock, step: Span) -> None:
    """A file may count from 0 or from 1, but all its rows for one target must count alike."""
    pairs = tasks.select("origin", "time", "horizon").unique()
    pairs = pairs.with_columns(steps=clock.horizons(pairs["origin"], pairs["time"], step))
    if (pairs["steps"] == pairs["horizon"]).all():
        return
    tasks = tasks.join(pairs, on=["origin", "time", "horizon"], maintain_order="left")
    tasks = tasks.with_columns(lead=pl.col("time") - pl.col("origin"))
    ours = pl.col("steps") == pl.col("horizon")
    clashes = tasks.filter(
        _in_minority("steps", "horizon", ours) | _in_minority("horizon", "lead", ours)
    )

    def rule(place: int) -> str:
        origin, time = (clock.text(clashes[name][place]) for name in ("origin", "time"))
        return f"the horizon clashes with origin {origin} and time {time}, as other rows count it"

    remedy = "Correct the row, or ignore the column with --map horizon="
    table.flag(clashes["row"].to_numpy(), "horizon", rule, remedy)
    table.note(
        "Horizons are counted in steps from origin to time. "
        "The horizon column counts differently for {n} tasks, and is not used.",
        tasks.filter(~ours).height,
    )


def _in_minority(column: str, within: str, preferred: pl.Expr) -> pl.Expr:
    group = ["source", "target", within]
    votes = 2 * pl.len().over(*group, column) + preferred
    return pl.col(column) != pl.col(column).sort_by(votes, column).last().over(group)
