"""Sets a cohort's arriving rows against the stored ones of the same rounds or times.

Arriving rows gain the `block` and `row` of any stored version that they repeat.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
import sqlalchemy as sa

from prequent.engine import arrivals, deadlines, knowledge
from prequent.engine.deadlines import FORECAST_KEY
from prequent.engine.knowledge import OUTCOME_KEY
from prequent.engine.records import RETRACTED, Source
from prequent.errors import Problem
from prequent.monitor.cohorts import Cohort
from prequent.store import blocks, models, windows
from prequent.store.blocks import Part

_VERSION_KEY = [*FORECAST_KEY, "precedence"]
_EXAMPLES = 3
_NOWHERE = pl.lit(None, pl.Int64)


class Compared(NamedTuple):
    """The arriving rows, and those of them that contradict another version."""

    rows: pl.DataFrame
    clashes: pl.DataFrame


def as_current(connection: sa.Connection, forecasts: pl.DataFrame) -> pl.DataFrame:
    """With one id for all the names that a model has had."""
    first: dict[str, int] = {}
    named = sorted(models.names_by_id(connection).items())
    renamed = {id_: first[name] for id_, name in named if first.setdefault(name, id_) != id_}
    return forecasts.with_columns(pl.col("model").replace(renamed)) if renamed else forecasts


def forecasts(
    cohort: Cohort, rows: pl.DataFrame, parts: Sequence[Part], *, restate: bool
) -> Compared:
    """A row also gains `replaces`, which is null unless the store has a version of it."""
    connection, task = cohort.connection, pl.struct(FORECAST_KEY).hash()
    stored = windows.of_rounds(connection, rows.select("target", "origin").unique())
    stored, incoming = as_current(connection, stored), as_current(connection, rows)
    stored = stored.filter(pl.col("model").is_in(incoming["model"].unique().implode()))
    # Most forecasts are alone with their key, and their numbers need no look.
    met = task.is_duplicated() | task.is_in(stored.select(task).to_series().implode())
    incoming = incoming.with_row_index("arrival").filter(met)
    rows = rows.with_columns(block=_NOWHERE, row=_NOWHERE, replaces=pl.lit(None, pl.Boolean))
    if incoming.is_empty():
        return Compared(rows, incoming)
    incoming = deadlines.with_precedence(incoming).sort("part")
    incoming = incoming.with_columns(content=_arriving_content(incoming, parts), date="issued_at")
    stored = deadlines.judged(cohort.inputs(stored))
    stored = stored.join(incoming, _VERSION_KEY, "semi", nulls_equal=True)
    stored = stored.sort("delivery", "issued")
    stored = stored.with_columns(content=_stored_content(connection, stored), date="issued_at")
    in_force = stored.filter(pl.col("stands") if restate else pl.col("stands") | pl.col("late"))
    found, clashes = _compare(incoming, stored, in_force, _VERSION_KEY, restate)
    known = stored.select(*_VERSION_KEY, replaces=True).unique()
    found = found.join(known, _VERSION_KEY, "left", nulls_equal=True)
    rows = rows.with_columns(
        rows[name].scatter(found["arrival"], found[name]) for name in ("block", "row", "replaces")
    )
    return Compared(rows, clashes)


def _arriving_content(incoming: pl.DataFrame, parts: Sequence[Part]) -> pl.Series:
    places = incoming.group_by("part", maintain_order=True).agg("place")
    return pl.concat(
        arrivals.content(parts[part].form, parts[part].labels, parts[part].numbers[own.to_numpy()])
        for part, own in zip(*places, strict=True)
    )


def _stored_content(connection: sa.Connection, stored: pl.DataFrame) -> pl.Series:
    hashes = pl.repeat(arrivals.RETRACTION_CONTENT, len(stored), dtype=pl.UInt64, eager=True)
    real = (stored["form"] != RETRACTED).arg_true()
    places = (stored[name].gather(real).to_numpy() for name in ("block", "row"))
    return hashes.scatter(real, arrivals.contents(blocks.load(connection, *places)))


def outcomes(cohort: Cohort, rows: pl.DataFrame, *, restate: bool) -> Compared:
    content = pl.struct(pl.col("value") + 0.0, "category", "lower", "upper").hash()
    stored = windows.outcomes_at(cohort.connection, cohort.ids, rows["time"])
    incoming, stored = (
        frame.with_columns(content=content, date="as_of")
        for frame in (rows, stored.sort("delivery"))
    )
    # Only an undated row is set against the value in force.
    undated = rows["as_of"].has_nulls() and len(stored)
    current = knowledge.releases(cohort.inputs(outcomes=stored)) if undated else stored.clear()
    return _compare(incoming, stored, current, OUTCOME_KEY, restate)


def _compare(
    incoming: pl.DataFrame,
    stored: pl.DataFrame,
    current: pl.DataFrame,
    key: Sequence[str],
    restate: bool,
) -> Compared:
    incoming, stored = (
        frame.with_columns(version=pl.struct(*key, "date").hash()) for frame in (incoming, stored)
    )
    rows = arrivals.with_repeats(incoming, stored, current, key)
    # Rows that all repeat one stored version agree with each other too.
    news = pl.col("version").is_in(rows["version"].filter(rows["block"].is_null()).implode())
    binding = stored.clear() if restate else stored.filter(news)
    return Compared(rows, arrivals.clashes(incoming.filter(news), binding, key))


def problems(
    clashes: pl.DataFrame, date: str, sources: Sequence[Source]
) -> Iterator[tuple[int, Problem]]:
    """A few for each source that has any. `date` is issued_at or as_of."""
    counted = clashes.sort("source", "line", "other_source")
    counted = counted.unique(["source", "line"], keep="first", maintain_order=True)
    counted = counted.with_columns(count=pl.len().over("source"))
    for row in counted.group_by("source", maintain_order=True).head(_EXAMPLES).to_dicts():
        yield row["source"], _clash(row, date, sources)


def _clash(row: Mapping[str, Any], date: str, sources: Sequence[Source]) -> Problem:
    source, line, other, count = (row[name] for name in ("source", "line", "other_source", "count"))
    what = "forecast" if date == "issued_at" else "outcome"
    tally = f" ({count:,} in all)" if count > 1 else ""
    if other is not None:
        when = "and neither is dated" if row["date"] is None else f"with the same {date}"
        place = f"{sources[other].name}, line {row['other_line']}"
        rule = f"{place} gives another value for this {what}, {when}{tally}"
        remedy = f"Give each version its own {date}, or ingest them one command at a time"
    else:
        rule = f"the store has another value for this {what} with the same {date}{tally}"
        remedy = f"Give a revision a later {date}, or pass --restate if the stored value is wrong"
    return Problem(sources[source].name, rule, remedy, line)
