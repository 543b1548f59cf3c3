"""Brings stored results up to date with the inputs."""

from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from functools import partial

from prequent.monitor.computation import compute
from prequent.monitor.workspace import Workspace, with_data
from prequent.reporting.selection import Names, listed
from prequent.reporting.wording import counted
from prequent.store import runs, targets
from prequent.store.results import Results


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
                update, done = compute(connection, stored, stored.target, self.progress, full=full)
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
