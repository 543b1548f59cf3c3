"""Replays the stored history under other methods and settings. Nothing is written to the store."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from prequent.core.arrays import Ints
from prequent.engine.inputs import ModelRule
from prequent.engine.methods import METHODS, method_named
from prequent.engine.settings import COMPOSITE, Settings
from prequent.engine.what_if import with_settings
from prequent.errors import UsageError
from prequent.monitor.queries import View, query
from prequent.monitor.scored import Scored, Source
from prequent.monitor.scores import Judging, on_log_scale, selection_of
from prequent.monitor.workspace import Progress, Workspace, unknown
from prequent.reporting import backtest as views
from prequent.reporting.selection import Names, listed
from prequent.reporting.table import Table
from prequent.reporting.tally import whole
from prequent.store.spool import Shelf
lazy from prequent.engine.replay import Replay
lazy from prequent.engine.scoring import Scoring
lazy from prequent.engine.timeline import Timeline

_VARIABLE = ("memory", "sharpness", "corrections", "forgetting", "kind", "lower", "upper")
# Each member costs a whole replay, so more than this many are left out unless they are asked for.
_FEW_MEMBERS = 10


def backtest(
    self: Workspace,
    *,
    methods: Names = None,
    baseline: str = "equal",
    contributions: bool | None = None,
    chart: str | os.PathLike[str] | None = None,
    **judging: Unpack[Judging],
) -> Table:
    """How the composite would have scored under each method, and without each member.

    A method may carry settings, as in "bma:forgetting=0.9". `baseline` is a method or a model.
    `contributions` replays the first method without each member that `model` selects; by default
    it does so for up to 10. `chart` names a file for the table's chart.
    """
    named = list(dict.fromkeys(listed(methods)))
    for method in named:
        _changes(method)
    frames: list[pl.DataFrame] = []
    notes = []
    with query(self, selection_of(judging)) as found:
        by = found.by(judging.get("by"))
        for view in found.views:
            history = _History(view, judging, view.groups(by), self.progress)
            if not history.resolved:
                notes.append(f"Too little data: {view.stored.name!r} has no outcome to score.")
                continue
            members = [] if contributions is False else history.members()
            if contributions is None and len(members) > _FEW_MEMBERS:
                notes.append(
                    f"{view.stored.name!r} has {len(members)} members, and each one's contribution "
                    "takes a replay. Pick some with --model, or add --contributions."
                )
                members = []
            own = named or list(dict.fromkeys([view.scope.target.settings.method, *METHODS]))
            frames += history.rows(own, baseline, members)
    table = views.table(frames, notes)
    if chart is not None:
        views.chart(table.frame).save(chart)
    return table


def _changes(method: str) -> dict[str, object]:
    """The settings that "name:setting=value,setting=value" stands for."""
    name, _, rest = method.partition(":")
    method_named(name)
    changes: dict[str, object] = {"method": name}
    for pair in filter(None, rest.split(",")):
        setting, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or setting not in _VARIABLE:
            raise UsageError(
                f"{pair!r} in {method!r} is not SETTING=VALUE with one of: {', '.join(_VARIABLE)}."
            )
        changes[setting] = value
    Settings.parse(changes)
    return changes


class _History:
    """One target's inputs, to be replayed in any number of ways."""

    def __init__(self, view: View, judging: Judging, by: Sequence[str], progress: Progress) -> None:
        self._by = by
        self._view, self._progress, self._inputs = view, progress, view.inputs()
        self._log = on_log_scale(judging)
        self._release = Settings.parse({"release": judging.get("outcomes")}).release
        self._as_of = view.tick(judging.get("as_of"))

    def rows(
        self, methods: Sequence[str], baseline: str, members: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        by = self._by
        scored: dict[str, pl.DataFrame] = {}
        if baseline.partition(":")[0] not in METHODS:
            scored[baseline] = self._model(baseline)
        waiting = [method for method in dict.fromkeys([*methods, baseline]) if method not in scored]
        replays = len(waiting) + len(members)
        for done, method in enumerate(waiting):
            self._progress(f"Backtest of {self._view.stored.name}", done, replays)
            scored[method] = self._composite(method)
        for method in dict.fromkeys([*methods, baseline]):
            yield views.compared(scored[method], scored[baseline], by, method, None, baseline)
        for done, member in enumerate(members, len(waiting)):
            self._progress(f"Backtest of {self._view.stored.name}", done, replays)
            without = self._composite(methods[0], member)
            yield views.compared(without, scored[methods[0]], by, methods[0], member, methods[0])

    @property
    def resolved(self) -> bool:
        timeline = self._as_stored.timeline
        if self._log and timeline.entries["form"].is_in(["categories", "event"]).any():
            return False
        return not np.isnan(timeline.outcomes(self._release, self._as_of)).all()

    def members(self) -> list[str]:
        timeline = self._as_stored.timeline
        numbers = timeline.entries.filter("member")["model"].unique()
        names = sorted(timeline.roster.models[number] for number in numbers)
        return [name for name in names if self._view.scope.wants(name) and len(names) > 1]

    @cached_property
    def _as_stored(self) -> Replay:
        return self._replay({})

    def _replay(self, changes: dict[str, object], without: str | None = None) -> Replay:
        inputs = with_settings(self._inputs, **changes)
        benched = [] if without is None else [ModelRule(glob.escape(without), "benchmark", None)]
        timeline = Timeline(replace(inputs, rules=[*inputs.rules, *benched]))
        replay = Replay(timeline, alarms=False)
        replay.kept_by(Shelf())
        return replay

    def _composite(self, method: str, without: str | None = None) -> pl.DataFrame:
        replay = self._replay(_changes(method), without)
        scoring, rounds = self._played(replay)
        return self._frame(scoring.composite_rows(rounds, replay.issued), COMPOSITE)

    def _model(self, name: str) -> pl.DataFrame:
        replay = self._replay({"method": "equal"})
        if name not in replay.timeline.roster.models:
            raise unknown("method or model", name, [*METHODS, *replay.timeline.roster.models])
        scoring, rounds = self._played(replay)
        return self._frame(scoring.rows(rounds, replay.issued), name)

    def _played(self, replay: Replay) -> tuple[Scoring, Ints]:
        """Plays up to the last selected round, and gives the selected rounds and their scoring."""
        timeline = replay.timeline
        rounds = self._view.until(self._as_of).rounds(timeline.origins)
        for played in replay if len(rounds) else ():
            if played.number == rounds[-1]:
                break
        outcomes = timeline.outcomes(self._release, self._as_of)
        return Scoring(timeline, outcomes, log=self._log), rounds

    def _frame(self, pieces: Iterable[NDArray[np.void]], model: str) -> pl.DataFrame:
        roster, packed = self._as_stored.timeline.roster, (piece.tobytes() for piece in pieces)
        scored = Scored([Source(self._view, roster, lambda: packed)])
        chunks = scored.everyone({*views.NEEDED, *self._by, "model"})
        own = ~pl.col("apart") & (pl.col("model") == model)
        return scored.shown(whole(rows.filter(own) for rows in chunks))
