"""Computes one target's new results from a snapshot of the store. Nothing here writes."""

from collections.abc import Mapping
from functools import partial

import msgspec
import numpy as np
import sqlalchemy as sa

from prequent.core.arrays import Ints
from prequent.engine.events import Event
from prequent.engine.lapses import lapses
from prequent.engine.replay import Replay
from prequent.engine.results import Catalogue
from prequent.engine.scoring import Scoring
from prequent.engine.settings import Target
from prequent.engine.step import state_type
from prequent.engine.timeline import Timeline
from prequent.engine.windows import Steps, Windows
from prequent.monitor.workspace import Progress
from prequent.store import batches, inputs, runs
from prequent.store.results import Results
from prequent.store.spool import Shelf
from prequent.store.targets import StoredTarget
from prequent.store.update import Update


def resume(
    connection: sa.Connection,
    stored: StoredTarget,
    timeline: Timeline,
    *,
    latest: int | None = None,
) -> Replay:
    """A replay that starts from the last checkpoint which the current inputs leave standing,
    and from round `latest` at the latest."""
    results, kind = Results(connection, stored.id), state_type(timeline.settings)
    start, state = 0, None
    if stored.readable:
        start, state = results.checkpoint(timeline.fingerprints[:latest], kind)
    replay = Replay(timeline, results.recall, start=start, state=state)
    replay.kept_by(Shelf())
    return replay


def windows_of(
    connection: sa.Connection, stored: StoredTarget, target: Target, *, afresh: bool = False
) -> Windows:
    """A way to lay out chosen rounds of the current inputs, without reading the others."""
    survey = Results(connection, stored.id).survey() if stored.readable and not afresh else None
    return Windows(inputs.stock(connection, stored.id, target), survey)


def compute(
    connection: sa.Connection,
    stored: StoredTarget,
    target: Target,
    progress: Progress,
    *,
    full: bool,
) -> tuple[Update, runs.TargetRun]:
    windows = windows_of(connection, stored, target, afresh=full)
    work = _Work(windows, Results(connection, stored.id), resumed=stored.readable and not full)
    work.rescore_old_rounds()
    work.play(progress)

    history, update = windows.history, work.update
    settings = msgspec.structs.asdict(history.settings) | {"step": str(history.inputs.step)}
    return update, runs.TargetRun(
        newest_batch=batches.newest(connection),
        settings=msgspec.to_builtins(settings | {"models": history.inputs.rules}),
        rounds=update.count,
        replayed=update.count - update.start,
        newest_origin=target.clock.text(history.origins[-1]) if update.count else None,
    )


class _Work:
    """Fills an update. It lets go of each window before it lays out the next."""

    def __init__(self, windows: Windows, results: Results, *, resumed: bool) -> None:
        self._windows, self._results, history = windows, results, windows.history
        self._fingerprints = windows.survey.summaries.fingerprints(history)
        kind = state_type(history.settings_in_force)
        start, self._state = results.checkpoint(self._fingerprints, kind) if resumed else (0, None)
        catalogue = Catalogue(history.inputs.target, history.roster)
        self.update = Update(catalogue, windows.survey, history.scales, start)

    def rescore_old_rounds(self) -> None:
        windows = self._windows
        for rounds in windows.runs(windows.changed[windows.changed < self.update.start]):
            known = self._results.score_fingerprints(rounds.tolist())
            self._score(self._replay(windows.whole(rounds), self.update.start), rounds, known)

    def play(self, progress: Progress) -> None:
        windows, update = self._windows, self.update
        spans = windows.steps(update.start)
        events = [event for steps in spans for event in self._play(steps, progress)]
        update.add_events(events, lapses(windows.history, windows.survey.summaries))

    def _hear(self, step: int) -> list[Event]:
        parts, among = self._windows.hearing(step)
        replay = self._replay(self._windows.whole(np.arange(0)), step)
        replay.hear(map(partial(self._replay, start=step), parts), among)
        self._state = replay.state
        return replay.events

    def _play(self, steps: Steps, progress: Progress) -> list[Event]:
        update, events = self.update, self._hear(steps.start) if steps.heavy else []
        replay = self._replay(self._windows.playing(steps), steps.start)
        for played in replay:
            update.add_round(played, str(self._fingerprints[played.number]))
            progress(update.catalogue.target.name, played.number + 1, update.count)
        self._score(replay, np.arange(steps.start, min(steps.stop, update.count)), {})
        if steps.stop > update.count:
            update.add_weights(update.count, None, replay.next_weights())
        self._state = replay.state
        return events + replay.events

    def _replay(self, timeline: Timeline, start: int) -> Replay:
        replay = Replay(timeline, self._results.recall, start=start, state=self._state)
        replay.kept_by(self.update.shelf)
        return replay

    def _score(self, replay: Replay, rounds: Ints, known: Mapping[tuple[int, int], str]) -> None:
        """Scores the sheets of those rounds, apart from those whose fingerprints are `known`."""
        timeline = replay.timeline
        scoring = Scoring(timeline, timeline.outcomes())
        sheets = scoring.sheets(rounds)
        listed = sheets[["round", "piece", "digest"]].tolist()
        stale = [known.get((number, piece)) != str(digest) for number, piece, digest in listed]
        for sheet, rows in scoring.filled(sheets[np.array(stale, bool)], replay.issued):
            number, piece, _, _, digest = sheet.tolist()
            origin = int(timeline.origins[number])
            self.update.add_scores(number, piece, origin, str(digest), rows.tobytes())
