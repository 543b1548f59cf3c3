"""Computes one target's new results from a snapshot of the store. Nothing here writes."""

import msgspec
import numpy as np
import sqlalchemy as sa

from prequent.engine.lapses import lapses
from prequent.engine.replay import Replay
from prequent.engine.results import Catalogue
from prequent.engine.scoring import Scoring
from prequent.engine.settings import Target
from prequent.engine.step import state_type
from prequent.engine.timeline import Timeline
from prequent.monitor.workspace import Progress
from prequent.store import batches, inputs, runs
from prequent.store.results import Results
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
    load, results = timeline.inputs.load, Results(connection, stored.id)
    if not stored.readable:
        return Replay(timeline, load)
    # Each fingerprint covers the rounds before it, so the matches are an unbroken run.
    unchanged = sum(map(str.__eq__, results.round_fingerprints(), timeline.fingerprints))
    before = unchanged if latest is None else min(unchanged, latest)
    start, state = results.checkpoint(before, state_type(timeline.settings))
    return Replay(timeline, load, results.recall, start=start, state=state)


def compute(
    connection: sa.Connection,
    stored: StoredTarget,
    target: Target,
    progress: Progress,
    *,
    full: bool,
) -> tuple[Update, runs.TargetRun]:
    timeline = Timeline(inputs.read(connection, stored.id, target))
    results = Results(connection, stored.id)
    replay = resume(connection, stored, timeline, latest=0 if full else None)
    update = Update(Catalogue(target, timeline.roster), replay.start, len(timeline))
    replay.kept_by(update.shelf)
    for played in replay:
        update.add_round(played, timeline.fingerprints[played.number])
        progress(stored.name, played.number + 1, len(timeline))
    update.add_weights(len(timeline), None, replay.next_weights())
    update.add_events(replay.events, lapses(timeline))
    _rescore(update, replay, [] if full else results.score_fingerprints())

    settings = msgspec.structs.asdict(target.settings) | {"step": str(timeline.inputs.step)}
    return update, runs.TargetRun(
        newest_batch=batches.newest(connection),
        settings=msgspec.to_builtins(settings | {"models": timeline.inputs.rules}),
        rounds=len(timeline),
        replayed=len(timeline) - replay.start,
        newest_origin=target.clock.text(timeline.origins[-1]) if len(timeline) else None,
    )


def _rescore(update: Update, replay: Replay, stored: list[str]) -> None:
    timeline = replay.timeline
    scoring = Scoring(timeline, timeline.outcomes())
    prints = scoring.fingerprints()
    changed = [n for n, new in enumerate(prints) if n >= len(stored) or stored[n] != new]
    unscored = set(changed)
    for rows in scoring.rows(np.array(changed, np.int64), replay.load, replay.issued):
        numbers, first = np.unique(rows["round"], return_index=True)
        for number, own in zip(numbers.tolist(), np.split(rows, first[1:]), strict=True):
            update.add_scores(number, int(timeline.origins[number]), prints[number], own.tobytes())
            unscored.discard(number)
    for number in unscored:
        update.add_scores(number, int(timeline.origins[number]), prints[number], b"")
