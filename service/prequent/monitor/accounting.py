"""Counts what a command brings to each target as it is stored, and looks for signs of a mistake."""

from collections import defaultdict
from collections.abc import Mapping

import polars as pl
import sqlalchemy as sa

from prequent.engine import deadlines, health, knowledge
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.records import RETRACTED
from prequent.engine.settings import Target
from prequent.monitor.cohorts import Cohort
from prequent.monitor.consignment import as_current
from prequent.reporting.receipt import TARGETS_SHOWN, Arrival
from prequent.store import inputs, windows
from prequent.store.blocks import OUTCOME
from prequent.store.names import Names

# New outcomes are matched with no more than about this many of the stored forecasts.
_MATCHED_AT_MOST = 1_000_000
_FAIRLY_SMALL = 20

_VALUE, _FIRST, _CHANGED = pl.col("value"), pl.col("first"), pl.col("changed")
_WHOLE = (_VALUE.round() == _VALUE).all()


class Doubt(Exception):
    """Outcomes of that target that the user must explain before anything is stored."""

    def __init__(self, target_id: int, rule: str, remedy: str) -> None:
        self.target_id, self.rule, self.remedy = target_id, rule, remedy


class Accounts:
    """Each method is given rows that have just been stored, and reads only their rounds or times.

    A target's whole history is read only to settle a suspicion that those rows raise.
    """

    def __init__(
        self, connection: sa.Connection, targets: Mapping[int, Target], names: Names, delivery: int
    ) -> None:
        self._connection, self._targets, self._names = connection, targets, names
        self._ours = pl.col("delivery") == delivery
        self._suspects: set[int] = set()
        self._not_binary: set[int] = set()
        self._hints_left = TARGETS_SHOWN
        self.arrivals: defaultdict[int, Arrival] = defaultdict(Arrival)

    def _count(self, rows: pl.DataFrame, **counts: pl.Expr) -> None:
        for row in rows.group_by("target").agg(**counts).iter_rows(named=True):
            self.arrivals[row.pop("target")].counts.update(row)

    def add_forecasts(self, cohort: Cohort, rows: pl.DataFrame) -> None:
        fresh, revised = pl.col("block").is_null(), pl.col("replaces").is_not_null()
        self._count(rows, new=(fresh & ~revised).sum(), revised=(fresh & revised).sum())
        named = as_current(self._connection, rows.select("target", "model").unique())
        for target_id, model in named.iter_rows():
            self.arrivals[target_id].models.add(model)
        timed = rows.filter(fresh, revised | pl.col("issued_at").is_not_null())
        if len(timed):
            stored = windows.of_rounds(self._connection, timed.select("target", "origin").unique())
            stored = as_current(self._connection, stored)
            stored = stored.filter(pl.col("model").is_in(named["model"].implode()))
            judged = deadlines.judged(cohort.inputs(stored))
            self._count(judged.filter("late", self._ours), late=pl.len())
        self._match(cohort, rows, self._released(cohort, _around(cohort, rows["time"])))

    def add_outcomes(self, cohort: Cohort, rows: pl.DataFrame) -> None:
        fresh = rows.filter(pl.col("block").is_null())
        if fresh.is_empty():
            return
        released = self._released(cohort, fresh["time"], between=False)
        ours, undated = released.filter(self._ours), pl.col("undated")
        usual = pl.col("as_usual")
        self._count(
            ours,
            new_outcomes=_FIRST.sum(),
            revised_outcomes=(_CHANGED & ~_FIRST).sum(),
            known_as_usual=usual.sum(),
            known_from_now=(undated & ~usual).sum(),
            negative=(_CHANGED & (_VALUE < 0)).sum(),
        )
        self._suspect(cohort, released, ours)
        if len(times := ours.filter(_FIRST)["time"]):
            around = _around(cohort, times)
            stored = windows.forecasts_for(self._connection, cohort.ids, around, _MATCHED_AT_MOST)
            if len(stored):
                self._match(cohort, stored, self._released(cohort, around))

    def _released(self, cohort: Cohort, times: pl.Series, *, between: bool = True) -> pl.DataFrame:
        read = windows.outcomes_for if between else windows.outcomes_at
        stored = read(self._connection, cohort.ids, times)
        odd = stored.filter(_VALUE.is_not_nan(), ~_VALUE.is_in([0.0, 1.0]))
        self._not_binary.update(odd["target"].unique())
        return knowledge.releases(cohort.inputs(outcomes=stored))

    def _suspect(self, cohort: Cohort, released: pl.DataFrame, ours: pl.DataFrame) -> None:
        settings = cohort.target.settings
        if cohort.target.categorical:
            return
        if settings.release is None and ours.select((_CHANGED & ~_FIRST).any()).item():
            # A backfilled release can make the next one a rebasing.
            near = released.filter(self._ours | self._ours.shift() | self._ours.shift(-1))
            if health.rebasing(cohort.inputs(), near.cast({"series": pl.String})):
                self._suspects.update(ours["target"].unique())
        if settings.absent is None:
            small = _WHOLE & (_VALUE.min() >= 1) & (_VALUE.median() <= _FAIRLY_SMALL)
            found = ours.filter(_VALUE.is_not_nan()).group_by("target").agg(small=small)
            self._suspects.update(found.filter("small")["target"])

    def _match(self, cohort: Cohort, forecasts: pl.DataFrame, released: pl.DataFrame) -> None:
        tasks = forecasts.filter(pl.col("form") != RETRACTED)
        tasks = tasks.group_by("target", "series", "time", "origin").len().with_row_index("task")
        told = released.filter(_FIRST)
        met = pl.lit(False)
        if len(told):
            found = knowledge.for_tasks(
                tasks.with_columns(cohort.inputs().horizons(tasks)),
                told,
                release=None,
                absent_is_zero=cohort.target.settings.absent == "zero",
            )
            met = pl.col("task").is_in(found["task"].implode())
        tasks = tasks.with_columns(met=met)
        self._count(tasks, concerned=pl.sum("len"), matched=pl.col("len").filter("met").sum())
        unmet = tasks.filter(~pl.col("met"))["target"].unique().sort()
        for target_id in unmet.filter(unmet.is_in(told["target"].implode()))[: self._hints_left]:
            self._hints_left -= 1
            asked, given = (
                self._names.with_series(rows.filter(pl.col("target") == target_id))
                for rows in (tasks, told)
            )
            arrival = self.arrivals[target_id]
            arrival.hints = arrival.hints or health.mismatch_hints(cohort.inputs(asked), given)

    def describe(self, cohort: Cohort, tally: pl.DataFrame) -> None:
        """Adds what the depot's tally of the cohort says."""
        forms = tally.group_by("target", "form").agg(pl.sum("count")).sort("form")
        for target_id, form, count in forms.iter_rows():
            arrival = self.arrivals[target_id]
            if form == OUTCOME:
                arrival.counts["outcomes"] = count
            else:
                arrival.forms[form] = count
        tasks, held = tally.filter(pl.col("form") != OUTCOME), cohort.inputs()
        if tasks.is_empty():
            return
        spans = tasks.with_columns(held.horizons(tasks))
        spans = spans.group_by("target").agg(
            *(pl.col("origin").n_unique().alias("rounds"), pl.min("horizon").alias("nearest")),
            *(pl.max("horizon"), pl.min("origin").alias("first"), pl.max("origin")),
        )
        show = cohort.target.clock.telling(tasks["origin"]).show
        spans = spans.with_columns(show(spans["first"]), show(spans["origin"]))
        for target_id, rounds, nearest, furthest, first, last in spans.iter_rows():
            arrival = self.arrivals[target_id]
            arrival.counts["rounds"], arrival.step = rounds, str(held.step)
            arrival.origins, arrival.horizons = (first, last), (nearest, furthest)

    def close(self) -> None:
        """Raises a Doubt about outcomes that look wrong now that they sit among the old ones."""
        for target_id, (form, told) in windows.holdings(self._connection, self._targets).items():
            arrival = self.arrivals[target_id]
            arrival.has_forecasts, arrival.has_outcomes = form is not None, told
            if target_id in self._suspects or (form == "event" and target_id in self._not_binary):
                self._examine(target_id, brought=arrival.counts["outcomes"] > 0)
        negative = [
            target_id
            for target_id, arrival in self.arrivals.items()
            if arrival.counts["negative"]
            and self._targets[target_id].settings.kind in (None, "real")
        ]
        if negative:
            every = pl.Series([EARLIEST, LATEST, None])
            values = windows.outcomes_for(self._connection, negative, every)
            odd = _WHOLE & ((_VALUE < 0).sum() * 10 <= pl.len())
            found = values.filter(_VALUE.is_not_nan()).group_by("target").agg(odd=odd)
            for target_id in found.filter(~pl.col("odd"))["target"]:
                self.arrivals[target_id].counts["negative"] = 0

    def _examine(self, target_id: int, *, brought: bool) -> None:
        held = inputs.read(self._connection, target_id, self._targets[target_id])
        released, settings = knowledge.releases(held), held.target.settings
        if doubt := health.not_an_event(held, released):
            remedy = "Give 1 where the event happened, and 0 where it did not"
            raise Doubt(target_id, doubt, remedy)
        if not brought:
            return
        if settings.release is None and (doubt := health.rebasing(held, released)):
            remedy = (
                "Pass --release first to judge forecasts on each outcome's first release, or "
                "--release latest to judge them on the rescaled values"
            )
            raise Doubt(target_id, doubt, remedy)
        if settings.absent is None and (doubt := health.unexplained_gaps(held, released)):
            remedy = (
                "Pass --absent zero if a time with no row had none, or --absent unknown if it was "
                "not recorded"
            )
            raise Doubt(target_id, doubt, remedy)


def _around(cohort: Cohort, times: pl.Series) -> pl.Series:
    """The range of the times and a step more, which shows those that just miss each other."""
    ends, later = pl.Series([times.min(), times.max()], dtype=pl.Int64), cohort.inputs().later
    wider = pl.concat([later(ends[:1], "-1"), later(ends[1:], "1")]).drop_nulls()
    return wider.extend_constant(None, int(times.has_nulls()))
