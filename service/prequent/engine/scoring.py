"""Scores every model's forecasts, and the composite's, against one choice of outcomes."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prequent.core.arrays import Floats, Ints, in_runs, ranges
from prequent.core.distribution import Distribution
from prequent.core.pieces import in_pieces
from prequent.core.quantiles import Quantiles
from prequent.core.scores import score
from prequent.core.stack import Stack, by_form
from prequent.engine import digests
from prequent.engine.columns import Records, integers, records, runs
from prequent.engine.issued import Issued
from prequent.engine.panel import Panel
from prequent.engine.results import COMPOSITE_NUMBER, SCORE_ROW
from prequent.engine.timeline import Timeline

_VALUES_AT_ONCE = 6_000_000
# A revised outcome has its whole sheet scored and written again, so sheets are small.
_FORECASTS_PER_SHEET = 500


@dataclass(frozen=True)
class _Job:
    """Tasks that share their levels. `about` has the columns that belong to each task.

    Without a `panel` only the composite is scored, and without a `composite` each forecast is
    scored as it was given.
    """

    about: Records
    panel: Panel | None
    composite: Stack | None
    levels: Floats
    exact: bool
    log: bool


class Scoring:
    """`outcomes` has a value per task, or NaN. With `log`, log(1 + y) is scored in place of y.

    With `by_scenario`, each forecast is scored as it was given, and the composite is left out.
    """

    def __init__(
        self, timeline: Timeline, outcomes: Floats, *, log: bool = False, by_scenario: bool = False
    ) -> None:
        self._timeline, self._log = timeline, log
        self._by_scenario = by_scenario and "author" in timeline.entries.columns
        self._outcomes = np.log1p(np.where(outcomes < 0, np.nan, outcomes)) if log else outcomes

    @cached_property
    def _about(self) -> Records:
        tasks, own = self._timeline.tasks, self._timeline.all_tasks
        return records(
            **{name: integers(tasks[name]) for name in ("origin", "time", "lag", "known")},
            **{"round": own.round, "series": own.series, "horizon": own.horizon},
            task=integers(tasks["serial"]),
            outcome=self._outcomes,
        )

    def sheets(self, rounds: Ints) -> Records:
        """Those rounds' tasks in runs, from `start` up to `stop`, which are stored as one `piece`.

        While a round's forecasts and composites stand, so do its runs, and each one's scores
        change only with its `digest`.
        """
        timeline = self._timeline
        tasks = timeline.tasks_of(rounds)
        about, starts = self._about[tasks], timeline.entry_start
        before = starts[tasks] - starts[timeline.task_start[about["round"]]]
        first, size = runs(about["round"], piece := before // _FORECASTS_PER_SHEET)
        each = digests.of_rows(*(about[name] for name in ("task", "outcome", "lag", "known")))
        return records(
            round=about["round"][first],
            piece=piece[first],
            start=tasks[first],
            stop=tasks[first] + size,
            digest=np.add.reduceat(each, first),
        )

    def filled(
        self, sheets: Records, issued: Callable[[Ints], Issued]
    ) -> Iterator[tuple[np.void, Records]]:
        """Each of the sheets, with its score rows."""
        begun: deque[Records] = deque()

        def jobs() -> Iterator[_Job]:
            for run, tasks in self._runs(sheets):
                begun.append(run)
                yield self._job(tasks, issued)

        resolved = np.append(0, np.cumsum(~np.isnan(self._outcomes)))
        for sheet in sheets[resolved[sheets["start"]] == resolved[sheets["stop"]]]:
            yield sheet, np.empty(0, SCORE_ROW)
        for rows in in_pieces(_scored, jobs()):
            run = begun.popleft()
            cuts = np.searchsorted(rows["task"], self._about["task"][run["start"][1:]])
            yield from zip(run, np.split(rows, cuts), strict=True)

    def rows(self, rounds: Ints, issued: Callable[[Ints], Issued]) -> Iterator[Records]:
        """Score rows for those rounds, in pieces. A round's pieces follow one another."""
        chosen = self._runs(self.sheets(rounds))
        return in_pieces(_scored, (self._job(tasks, issued) for _, tasks in chosen))

    def composite_rows(self, rounds: Ints, issued: Callable[[Ints], Issued]) -> Iterator[Records]:
        """As `rows`, for the composite alone."""
        combined = self._timeline.tasks["combined"].to_numpy()
        chosen = (tasks[combined[tasks]] for _, tasks in self._runs(self.sheets(rounds)))
        jobs = (self._job(tasks, issued, models=False) for tasks in chosen if len(tasks))
        return in_pieces(_scored, jobs)

    def _runs(self, sheets: Records) -> Iterator[tuple[Records, Ints]]:
        """The sheets that have an outcome, in runs that share their levels, with those tasks."""
        timeline, resolved = self._timeline, ~np.isnan(self._outcomes)
        running = np.append(0, np.cumsum(timeline.task_sizes * resolved))
        sizes = running[sheets["stop"]] - running[sheets["start"]]
        alike: dict[tuple[bytes, bool], list[int]] = {}
        for row in np.flatnonzero(sizes).tolist():
            levels, exact = timeline.levels[sheets["round"][row]]
            alike.setdefault((levels.tobytes(), exact), []).append(row)
        for rows in map(np.array, alike.values()):
            for run in in_runs(rows, sizes[rows], _VALUES_AT_ONCE):
                tasks = ranges(sheets["start"][run], sheets["stop"][run])
                yield sheets[run], tasks[resolved[tasks]]

    def _job(self, tasks: Ints, issued: Callable[[Ints], Issued], *, models: bool = True) -> _Job:
        timeline, about = self._timeline, self._about[tasks]
        panel = timeline.panel(tasks) if models else None
        composite = None if models and self._by_scenario else issued(tasks).composite
        levels, exact = timeline.levels[int(about["round"][0])]
        return _Job(about, panel, composite, levels, exact, self._log)


def _contenders(job: _Job) -> tuple[Stack, Ints, Ints | int, Ints | int]:
    """The forecasts to score, with the task, model and scenario of each."""
    panel, composite = job.panel, job.composite
    if panel is None:
        assert composite is not None
        return composite, np.arange(len(composite)), COMPOSITE_NUMBER, -1
    if composite is None:
        own = np.flatnonzero(panel.author == panel.model)
        return panel.forecasts.take(own), panel.task[own], panel.model[own], panel.scenario[own]
    voices = panel.voices
    task = np.concatenate([voices.task, panel.combined])
    model = np.concatenate([voices.model, np.full(len(panel.combined), COMPOSITE_NUMBER)])
    return Stack.of([voices.forecasts, composite]), task, model, -1


def _scored(job: _Job) -> Records:
    forecasts, task, model, scenario = _contenders(job)
    judged = _logged(forecasts, job.levels) if job.log else forecasts
    scores = score(judged, outcomes=job.about["outcome"][task], levels=job.levels)
    scores["loss"] = np.where(job.exact & ~np.isnan(scores["wis"]), scores["wis"], scores["crps"])
    order = np.argsort(task, kind="stable")
    rows = np.zeros(len(job.about), SCORE_ROW)
    for name in job.about.dtype.names or ():
        rows[name] = job.about[name]
    rows = rows.take(task[order])
    for name, values in {"model": model, "scenario": scenario, **scores}.items():
        rows[name] = np.broadcast_to(values, len(order))[order]
    return rows


def _logged(forecasts: Stack, levels: Floats) -> Distribution:
    """Quantiles carry over to the log scale exactly, so every form is scored through them."""
    parts = []
    for _, form in by_form(forecasts):
        own = form.levels if type(form) is Quantiles else levels
        parts.append(Quantiles.at(own, np.log1p(np.maximum(form.quantile(own), 0))))
    return Stack(parts, forecasts.part)
