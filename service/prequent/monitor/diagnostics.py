"""The deeper diagnostics: one model against another, reliability, and errors over time."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from typing import Unpack

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.sequence import score_limit
from prequent.core.stack import Stack
from prequent.engine.results import COMPOSITE_NUMBER
from prequent.errors import UsageError
from prequent.monitor.forecasts import quantile_levels
from prequent.monitor.queries import Query, View, check_models, query
from prequent.monitor.scores import Judged, Judging, selection_of
from prequent.monitor.workspace import Workspace
from prequent.reporting import calibration, comparison
from prequent.reporting import reliability as corp
from prequent.reporting.table import Table
from prequent.reporting.tally import whole
lazy from prequent.engine.replay import Replay
lazy from prequent.monitor.layouts import replays

_ROWS_AT_ONCE = 20_000
_EVEN_LEVELS = (np.arange(100) + 0.5) / 100


class _Originals:
    """The forecasts behind some scored rows. It takes `task` as those rows give it."""

    def __init__(self, replay: Replay) -> None:
        self.timeline, self._replay = replay.timeline, replay
        self._serials = self.timeline.tasks["serial"].to_numpy()

    @classmethod
    def each(cls, view: View, rows: pl.DataFrame) -> Iterator[tuple[_Originals, pl.DataFrame]]:
        """The rows, in order of round and in runs that fit in memory."""
        for replay, rounds in replays(view):
            source = cls(replay)
            own = rows.filter(pl.col("round").is_in(rounds.tolist()))
            yield from ((source, part) for part in own.iter_slices(_ROWS_AT_ONCE))

    def forecasts(self, task: Ints, model: Ints) -> Stack:
        task = np.searchsorted(self._serials, task)
        timeline, tasks = self.timeline, np.unique(task)
        panel = timeline.panel(tasks)
        voices, combined = panel.voices, panel.combined
        everyone = Stack.of([voices.forecasts, self._replay.issued(tasks).composite])
        keys = self._key(
            tasks[np.concatenate([voices.task, combined])],
            np.concatenate([voices.model, np.full(len(combined), COMPOSITE_NUMBER)]),
        )
        order = np.argsort(keys)
        return everyone.take(order[np.searchsorted(keys, self._key(task, model), sorter=order)])

    def limits(self, pairs: pl.DataFrame) -> Floats:
        """The most by which each pair's losses could have differed, whatever the outcome."""
        task, count = pairs["task"].to_numpy(), len(pairs)
        models = pl.concat([pairs["model_number"], pairs["model_number_against"]]).to_numpy()
        both = self.forecasts(np.tile(task, 2), models)
        first, second = both.take(np.arange(count)), both.take(count + np.arange(count))
        if not both.numeric:
            outcomes = np.arange(max(len(self.timeline.roster.categories), 2), dtype=float)
            each = np.repeat(outcomes[:, None], count, axis=1)
            return reduce(np.maximum, (abs(first.crps(y) - second.crps(y)) for y in each))
        limits, grid = np.empty(count), self._grids[1][pairs["round"].to_numpy()]
        for number in np.unique(grid).tolist():
            rows = np.flatnonzero(grid == number)
            limits[rows] = score_limit(first.take(rows), second.take(rows), self._grids[0][number])
        return limits

    @cached_property
    def _grids(self) -> tuple[list[Floats], Ints]:
        """The distinct levels that losses are taken at, and which of them each round uses."""
        used = [tuple(own if exact else _EVEN_LEVELS) for own, exact in self.timeline.levels]
        numbers = {levels: number for number, levels in enumerate(dict.fromkeys(used))}
        return [np.array(levels) for levels in numbers], np.array([numbers[own] for own in used])

    def _key(self, task: Ints, model: Ints) -> Ints:
        return task.astype(np.int64) * (len(self.timeline.roster.models) + 1) + model


def _current(found: Query, judging: Judging) -> Judged:
    """Scores that are numbered as the inputs are now, so that their forecasts can be found."""
    if judging.get("scale") == "log":
        raise UsageError("This table is on the natural scale only. Leave out --scale.")
    return Judged(found, judging, afresh=not all(view.stored.current for view in found.views))


def compare(
    self: Workspace,
    first: str,
    second: str,
    /,
    *,
    history: bool = False,
    **judging: Unpack[Judging],
) -> Table:
    """Which model has the lower score on their shared tasks, however often it is asked.

    `lower` and `upper` hold the expected `difference` at every round at once, 95% of the time.
    With `history` there is a row for each round.
    """
    if first == second or judging.get("model"):
        raise UsageError("Name two different models, as in `prequent compare composite naive`.")
    with query(self, selection_of(judging)) as found:
        if found.views:
            check_models(found.views[0].connection, [first, second])
        judged, frames = _current(found, judging), []
        for view, scored in judged.each():
            by = scored.groups(judged.by)
            chunks = scored.counted({*comparison.NEEDED, *by})
            if len(pairs := whole(comparison.paired(rows, first, second) for rows in chunks)):
                parts = _Originals.each(view, pairs)
                pairs = whole(own.with_columns(limit=source.limits(own)) for source, own in parts)
                frames.append(comparison.comparison(scored.shown(pairs), by, each_round=history))
        note = (
            f"A difference below zero favours {first!r}. Rounds in which the forecasts lay "
            "unusually far apart are scaled down in it."
        )
        if not frames:
            note = f"{first!r} and {second!r} share no selected task that has an outcome."
        columns = comparison.COLUMNS[: -1 if history else None]
        return found.table(frames, columns, notes=[note], brief=comparison.brief)


def reliability(
    self: Workspace,
    *,
    quantiles: float | Sequence[float] | None = None,
    curve: bool = False,
    **judging: Unpack[Judging],
) -> Table:
    """The score of each event, category or quantile, as miscalibration less discrimination plus
    uncertainty. With `curve`, what each forecast value should have been."""
    levels = quantile_levels(quantiles)
    with query(self, selection_of(judging)) as found:
        judged, frames = _current(found, judging), []
        for view, scored in judged.each():
            by = ["target", "model", *scored.groups(judged.by)]
            if len(
                rows := whole(scored.counted({*by, "round", "task", "model_number", "outcome"}))
            ):
                parts = [
                    (own, source.forecasts(own["task"].to_numpy(), own["model_number"].to_numpy()))
                    for source, own in _Originals.each(view, rows)
                ]
                rows, forecasts = whole(own for own, _ in parts), Stack.of([f for _, f in parts])
                chosen = corp.LEVELS if levels is None else levels
                frames.append(
                    scored.shown(corp.reliability(rows, forecasts, by, chosen, curve=curve))
                )
        return judged.table(frames, corp.CURVE_COLUMNS if curve else corp.COLUMNS)


def errors(self: Workspace, **judging: Unpack[Judging]) -> Table:
    """Standardised errors round by round. A calibrated model's have mean 0 and size 1."""
    with query(self, selection_of(judging)) as found:
        judged = Judged(found, judging)
        frames = judged.summaries(calibration.errors_over_time)
        return judged.table(frames, ("target", "model", "origin", "n", "z_mean", "z_rms"))
