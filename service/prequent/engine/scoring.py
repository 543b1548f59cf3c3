"""Scores every model's forecasts, and the composite's, against one choice of outcomes."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from prequent.core.arrays import Floats, Ints, in_runs
from prequent.core.distribution import Distribution
from prequent.core.quantiles import Quantiles
from prequent.core.scores import score
from prequent.core.stack import Stack, by_form
from prequent.engine.clock import EARLIEST
from prequent.engine.inputs import Load
from prequent.engine.issued import Issued
from prequent.engine.knowledge import ends, starts
from prequent.engine.results import COMPOSITE_NUMBER, SCORE_ROW
from prequent.engine.timeline import Timeline

_VALUES_AT_ONCE = 6_000_000


class Scoring:
    """`outcomes` has a value per task, or NaN. With `log`, log(1 + y) is scored in place of y.

    With `by_scenario`, each forecast is scored as it was given, and the composite is left out.
    """

    def __init__(
        self, timeline: Timeline, outcomes: Floats, *, log: bool = False, by_scenario: bool = False
    ) -> None:
        self._timeline, self._log, self._by_scenario = timeline, log, by_scenario
        self._outcomes = np.log1p(np.where(outcomes < 0, np.nan, outcomes)) if log else outcomes

    @cached_property
    def _tasks(self) -> NDArray[np.void]:
        """A score row for each task, with the columns that belong to the task filled in."""
        columns = self._timeline.tasks.select(
            *("origin", "round", "task", "lag", "known"),
            pl.col("time").fill_null(EARLIEST),
            pl.col("horizon").fill_null(0),
            series="series_number",
            outcome=self._outcomes,
            scale=np.nan if self._log else _naive_errors(self._timeline),
        )
        rows = np.zeros(len(columns), SCORE_ROW)
        for column in columns:
            rows[column.name] = column.to_numpy()
        return rows

    def fingerprints(self) -> list[str]:
        """For each round, a digest of all that its scores depend on."""
        bounds = self._timeline.task_start
        return [
            xxhash.xxh3_128_hexdigest(own.encode() + self._tasks[start:stop].tobytes())
            for own, start, stop in zip(
                self._timeline.fingerprints, bounds, bounds[1:], strict=False
            )
        ]

    def rows(
        self, rounds: Ints, load: Load, issued: Callable[[Ints], Issued]
    ) -> Iterator[NDArray[np.void]]:
        """Score rows for those rounds, in pieces. A round's pieces follow one another."""
        for tasks, levels, exact in self._pieces(rounds):
            yield self._score(tasks, load, issued(tasks), levels, exact)

    def _pieces(self, rounds: Ints) -> Iterator[tuple[Ints, Floats, bool]]:
        """The tasks that have an outcome, in runs that share their levels."""
        timeline = self._timeline
        alike: dict[tuple[bytes, bool], list[int]] = {}
        for number in rounds.tolist():
            levels, exact = timeline.levels[number]
            alike.setdefault((levels.tobytes(), exact), []).append(number)
        for numbers in alike.values():
            tasks = timeline.tasks_of(np.array(numbers))
            tasks = tasks[~np.isnan(self._outcomes[tasks])]
            for piece in in_runs(tasks, timeline.task_sizes[tasks], _VALUES_AT_ONCE):
                yield piece, *timeline.levels[numbers[0]]

    def composite_rows(
        self, rounds: Ints, issued: Callable[[Ints], Issued]
    ) -> Iterator[NDArray[np.void]]:
        """As `rows`, for the composite alone."""
        combined = self._timeline.tasks["combined"].to_numpy()
        for tasks, levels, exact in self._pieces(rounds):
            if len(tasks := tasks[combined[tasks]]):
                rows = self._scored(tasks, issued(tasks).composite, levels, exact)
                rows["model"], rows["scenario"] = COMPOSITE_NUMBER, -1
                yield rows

    def _score(
        self, tasks: Ints, load: Load, issued: Issued, levels: Floats, exact: bool
    ) -> NDArray[np.void]:
        timeline = self._timeline
        panel = timeline.panel(tasks, timeline.load(timeline.entries_of(tasks), load))
        if self._by_scenario and panel.author is not None:
            own = np.flatnonzero(panel.author == panel.model)
            forecasts, task, model = panel.forecasts.take(own), panel.task[own], panel.model[own]
            scenario = panel.scenario[own]
        else:
            forecasts = Stack.of([panel.voices.forecasts, issued.composite])
            task = np.concatenate([panel.voices.task, panel.combined])
            composite = np.full(len(panel.combined), COMPOSITE_NUMBER)
            model, scenario = (
                np.concatenate([panel.voices.model, composite]),
                np.full(len(task), -1),
            )
        rows = self._scored(tasks[task], forecasts, levels, exact)
        rows["model"], rows["scenario"] = model, scenario
        return rows[np.argsort(task, kind="stable")]

    def _scored(
        self, tasks: Ints, forecasts: Stack, levels: Floats, exact: bool
    ) -> NDArray[np.void]:
        outcomes = self._outcomes[tasks]
        scores = score(
            _logged(forecasts, levels) if self._log else forecasts, outcomes=outcomes, levels=levels
        )
        scores["loss"] = np.where(exact & ~np.isnan(scores["wis"]), scores["wis"], scores["crps"])
        rows: NDArray[np.void] = self._tasks[tasks]
        for name, values in scores.items():
            rows[name] = values
        return rows


def _logged(forecasts: Stack, levels: Floats) -> Distribution:
    """Quantiles carry over to the log scale exactly, so every form is scored through them."""
    parts = []
    for _, form in by_form(forecasts):
        own = form.levels if type(form) is Quantiles else levels
        parts.append(Quantiles.at(own, np.log1p(np.maximum(form.quantile(own), 0))))
    return Stack(parts, forecasts.part)


def _naive_errors(timeline: Timeline) -> pl.Series:
    """For each task, the mean absolute change of its series between times up to its origin."""
    value = pl.col("value")
    change = pl.when(~starts("series")).then(value.diff().abs())
    history = (
        timeline.released.filter(ends("outcome"), value.is_not_nan(), pl.col("time").is_not_null())
        .with_columns(change=change)
        .drop_nulls("change")
        .select(
            "series",
            origin="time",
            scale=(pl.col("change").cum_sum() / pl.col("change").cum_count()).over("series"),
        )
    )
    tasks = timeline.tasks.select("series", "origin")
    found = tasks.join_asof(history, on="origin", by="series", check_sortedness=False)
    return found["scale"].fill_null(np.nan)
