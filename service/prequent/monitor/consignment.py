"""The part of a delivery that belongs to one target, set against what is stored for it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa

from prequent.engine import arrivals, deadlines, knowledge
from prequent.engine.deadlines import FORECAST_KEY
from prequent.engine.knowledge import OUTCOME_KEY
from prequent.engine.records import FORECAST_KEYS, OUTCOME_ROWS, RETRACTED, Delivery, Source
from prequent.engine.settings import Target
from prequent.errors import Problem
from prequent.store import blocks, inputs, models

_VERSION_KEY = [*FORECAST_KEY, "precedence"]
_EXAMPLES = 3


class Consignment:
    """`forecasts` and `outcomes` gain the `block` and `row` of any stored version they repeat."""

    def __init__(
        self,
        connection: sa.Connection,
        delivery: Delivery,
        target_id: int,
        target: Target,
        *,
        restate: bool,
    ) -> None:
        self._connection, self.target_id, self.target = connection, target_id, target
        self._before = inputs.read(connection, target_id, target)
        self._restate = restate
        self._records = [each for each in delivery.forecasts if each.target == target.name]
        self._clashes: list[tuple[str, pl.DataFrame]] = []
        self.forecasts = self._compare_forecasts()
        outcomes = [each.rows for each in delivery.outcomes if each.target == target.name]
        self.outcomes = self._compare_outcomes(pl.concat([OUTCOME_ROWS.to_frame(), *outcomes]))

    def _compare_forecasts(self) -> pl.DataFrame:
        if not self._records:
            return FORECAST_KEYS.to_frame()
        incoming = pl.concat(
            each.keys.with_columns(
                arrivals.content(each.form, each.labels, each.numbers),
                form=pl.lit(each.form),
                part=pl.lit(part),
                place=pl.int_range(pl.len()),
            )
            for part, each in enumerate(self._records)
        )
        renamed = {
            old: new for old, new in models.current_names(self._connection).items() if old != new
        }
        incoming = deadlines.with_precedence(incoming).with_columns(
            pl.col("model").replace(renamed) if renamed else "model", date="issued_at"
        )
        stored = deadlines.judged(self._before).filter(
            pl.col("origin").is_in(incoming["origin"].unique().implode())
        )
        stored = _as_text(stored).join(incoming, _VERSION_KEY, "semi", nulls_equal=True)
        stored = stored.sort("delivery", "issued")
        stored = stored.with_columns(content=self._content(stored), date="issued_at")
        in_force = pl.col("stands") if self._restate else pl.col("stands") | pl.col("late")
        compared = self._compare(
            "issued_at", incoming, stored, stored.filter(in_force), _VERSION_KEY
        )
        known = stored.select(*_VERSION_KEY, replaces=True).unique()
        return compared.join(known, _VERSION_KEY, "left", nulls_equal=True, maintain_order="left")

    def _content(self, stored: pl.DataFrame) -> pl.Series:
        hashes = pl.repeat(arrivals.RETRACTION_CONTENT, len(stored), dtype=pl.UInt64, eager=True)
        real = (stored["form"] != RETRACTED).arg_true()
        places = (stored[name].gather(real).to_numpy() for name in ("block", "row"))
        return hashes.scatter(real, arrivals.contents(blocks.load(self._connection, *places)))

    def _compare_outcomes(self, incoming: pl.DataFrame) -> pl.DataFrame:
        if incoming.is_empty():
            return incoming
        value = pl.when(pl.col("category").is_null()).then(pl.col("value") + 0.0)
        content = pl.struct(value.alias("value"), "category", "lower", "upper").hash()
        stored = _as_text(self._before.outcomes).sort("delivery")
        current = _as_text(knowledge.releases(self._before))
        incoming, stored, current = (
            frame.with_columns(content=content, date="as_of")
            for frame in (incoming, stored, current)
        )
        return self._compare("as_of", incoming, stored, current, OUTCOME_KEY)

    def _compare(
        self,
        date: str,
        incoming: pl.DataFrame,
        stored: pl.DataFrame,
        current: pl.DataFrame,
        key: Sequence[str],
    ) -> pl.DataFrame:
        binding = stored.clear() if self._restate else stored
        self._clashes.append((date, arrivals.clashes(incoming, binding, key)))
        return arrivals.with_repeats(incoming, stored, current, key)

    def problems(self, sources: Sequence[Source]) -> Iterator[tuple[int, Problem]]:
        """The clashes, a few for each source that has any."""
        for date, clashes in self._clashes:
            counted = clashes.unique(["source", "line"], keep="first", maintain_order=True)
            counted = counted.with_columns(count=pl.len().over("source"))
            for row in counted.group_by("source", maintain_order=True).head(_EXAMPLES).to_dicts():
                yield row["source"], _clash(row, date, sources)

    def keep(self, batch_of: Mapping[int, int]) -> None:
        """Keeps the rows of those sources, and gives each its `batch`."""
        batch = pl.col("source").replace_strict(batch_of, default=None, return_dtype=pl.Int64)
        self.forecasts, self.outcomes = (
            frame.with_columns(batch=batch).drop_nulls("batch")
            for frame in (self.forecasts, self.outcomes)
        )

    def write(self) -> None:
        fresh = pl.col("block").is_null()
        if len(self.forecasts):
            parts = [(each.form, each.labels, each.numbers) for each in self._records]
            blocks.add_forecasts(
                self._connection, self.target_id, self.forecasts.filter(fresh), parts
            )
        if len(self.outcomes):
            blocks.add_outcomes(self._connection, self.target_id, self.outcomes.filter(fresh))
        for frame in (self.forecasts, self.outcomes):
            if len(frame):
                repeated = frame.filter(~fresh).with_columns(undated=pl.col("date").is_null())
                blocks.add_repeats(self._connection, repeated)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.enum().cast(pl.String))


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
