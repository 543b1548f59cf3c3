"""Brings stored results up to date with the inputs."""

from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from functools import partial

import msgspec
import numpy as np
import sqlalchemy as sa

from prequent.engine.lapses import lapses
from prequent.engine.replay import Played, Replay
from prequent.engine.results import Catalogue, Publication
from prequent.engine.scoring import Scoring
from prequent.engine.settings import Target
from prequent.engine.step import state_type
from prequent.engine.timeline import Timeline
from prequent.monitor.workspace import Progress, Workspace, with_data
from prequent.reporting.selection import Names, listed
from prequent.reporting.wording import counted
from prequent.store import batches, inputs, runs, targets
from prequent.store.results import Results
from prequent.store.targets import StoredTarget
from prequent.store.update import Update


@dataclass
class RunSummary:
    """`run` is None where there was nothing to do."""

    run: int | None = None
    targets: dict[str, runs.TargetRun] = field(default_factory=dict)

    def __str__(self) -> str:
        if self.run is None:
            return "Nothing is new: the results are up to date."
        lines = [
            f"  {name}: replayed {done.replayed} of {counted(done.rounds, 'round')}"
            + (f", up to {done.newest_origin}" if done.rounds else "")
            for name, done in self.targets.items()
        ]
        return "\n".join([f"Run {self.run} is done.", *lines])


def recalibrate(self: Workspace, *, full: bool = False, target: Names = None) -> RunSummary:
    """Replays each target from the earliest round that has changed, or with `full` from the first.

    Both give the same results. Runs take turns at each target, and hold up no reader or ingest.
    """
    summary, started = RunSummary(), self.now()
    with self.database.read() as connection:
        chosen = with_data(connection, listed(target))
    waiting = [stored.name for stored, _ in chosen if full or not stored.current]
    while waiting:
        name = waiting.pop(0)
        with turn_at(self, name):
            with self.database.read() as connection:
                stored = targets.listing(connection, name)[name]
                if stored.target is None or (stored.current and not full):
                    continue
                update, done = _compute(connection, stored, stored.target, self.progress, full=full)
            with closing(update), self.database.write() as connection:
                if targets.listing(connection, name)[name].run != stored.run:
                    # Our lock went with its connection, and the results that we built on are gone.
                    waiting.append(name)
                    continue
                summary.run = summary.run or runs.start(connection, started, full=full)
                Results(connection, stored.id).save(update, summary.run, stored.revision)
                runs.record(connection, summary.run, stored.id, done, self.now())
        summary.targets[name] = done
    return summary


def turn_at(workspace: Workspace, target: str) -> AbstractContextManager[None]:
    """Waits until nobody else is computing that target's results, and keeps them out."""
    waiting = partial(workspace.progress, f"Waiting for another run of {target}", 0, 1)
    return workspace.database.lock(f"target {target}", waiting)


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


def _compute(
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
    replay.kept_by(update.recall)
    newest: Played | None = None
    for newest in replay:
        update.add_round(newest, timeline.fingerprints[newest.number])
        progress(stored.name, newest.number + 1, len(timeline))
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
        publication=(
            _publication(update.catalogue, newest)
            if newest
            else _unchanged_publication(connection, stored, update)
        ),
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


def _publication(catalogue: Catalogue, played: Played) -> Publication:
    weights = played.weights.named(catalogue.roster)
    return Publication(catalogue, played.heading, played.issued.composite, weights)


def _unchanged_publication(
    connection: sa.Connection, stored: StoredTarget, update: Update
) -> Publication | None:
    """The newest round needed no replay, so it is published as it is stored."""
    if not update.count:
        return None
    results = Results(connection, stored.id)
    origin = results.origins()[update.count - 1]
    ((heading, issued),) = results.rounds(origin, origin)
    weights = results.weights((origin, origin)).select("scenario", "model", "weight").rows()
    return Publication(update.catalogue, heading, issued.composite, weights)
