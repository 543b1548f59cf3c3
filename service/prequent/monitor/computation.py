"""Computes one target's new results from a snapshot of the store. Nothing here writes."""

from collections.abc import Mapping
from functools import partial

import msgspec
import numpy as np
import sqlalchemy as sa

from prequent.core.arrays import Ints
from prequent.engine.lapses import lapses
from prequent.engine.replay import Replay
from prequent.engine.results import Catalogue
from prequent.engine.scoring import Scoring
from prequent.engine.settings import Target
from prequent.engine.windows import Steps, Windows
from prequent.monitor.course import Course, windows_of
from prequent.monitor.workspace import Progress
from prequent.store import batches, runs
from prequent.store.results import Results
from prequent.store.targets import StoredTarget
from prequent.store.update import Update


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
    """Fills an update."""

    def __init__(self, windows: Windows, results: Results, *, resumed: bool) -> None:
        self._windows, self._results, history = windows, results, windows.history
        self._course = course = Course(windows, results, resumed=resumed)
        catalogue = Catalogue(history.inputs.target, history.roster)
        self.update = Update(catalogue, windows.survey, history.scales, course.start, course.shelf)

    def rescore_old_rounds(self) -> None:
        windows = self._windows
        for rounds in windows.runs(windows.changed[windows.changed < self.update.start]):
            known = self._results.score_fingerprints(rounds.tolist())
            self._score(self._course.replay(windows.whole(rounds)), rounds, known)

    def play(self, progress: Progress) -> None:
        windows, course, update = self._windows, self._course, self.update
        weights = course.run(partial(self._play, progress=progress))
        update.add_weights(update.count, None, weights)
        update.add_events(course.events, lapses(windows.history, windows.survey.summaries))

    def _play(self, replay: Replay, steps: Steps, progress: Progress) -> None:
        update = self.update
        for played in replay:
            update.add_round(played, str(self._course.fingerprints[played.number]))
            progress(update.catalogue.target.name, played.number + 1, update.count)
        self._score(replay, np.arange(steps.start, min(steps.stop, update.count)), {})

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
