"""Brings stored results up to date with the inputs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from prequent.core.pieces import mapped_by
from prequent.errors import StoreError
from prequent.monitor.backlog import Backlog
from prequent.monitor.crew import ClusterError, Crew, Helpers
from prequent.monitor.workspace import Workspace, with_data
from prequent.reporting.selection import Names, listed
from prequent.reporting.wording import counted
from prequent.store import ongoing, runs, targets
from prequent.store.ongoing import Ongoing, Replayed
from prequent.store.targets import StoredTarget
lazy from prequent.monitor.cluster import joined
lazy from prequent.monitor.computation import compute
lazy from prequent.store.results import Results

if TYPE_CHECKING:
    from distributed import Client

_SHOWN = 20


@dataclass
class RunSummary:
    """`run` is None where there was nothing to do."""

    run: int | None = None
    targets: dict[str, Replayed] = field(default_factory=dict)

    def __str__(self) -> str:
        if self.run is None:
            return "Nothing is new: the results are up to date."
        lines = [
            f"  {name}: replayed {done.replayed} of {counted(done.rounds, 'round')}"
            + (f", up to {done.newest_origin}" if done.rounds else "")
            for name, done in self.targets.items()
        ]
        if len(lines) > _SHOWN + 1:
            lines[_SHOWN:] = [f"  and {len(lines) - _SHOWN:,} more, which `prequent runs` lists"]
        return "\n".join([f"Run {self.run} is done.", *lines])


def recalibrate(
    self: Workspace,
    *,
    full: bool = False,
    target: Names = None,
    cluster: "str | Client | None" = None,  # noqa: UP037 (its signature is read without Dask)
) -> RunSummary:
    """Replays each target from the earliest round that has changed, or with `full` from the first.

    Both give the same results. Runs take turns at each target, and hold up no reader or ingest.
    `cluster` is the address of a Dask scheduler, or a Client. It needs a PostgreSQL store.
    """
    with self.database.read() as connection:
        run = Ongoing.begin(connection, self.now(), full=full)
        chosen = with_data(connection, listed(target))
        due = [stored for stored, _ in chosen if full or not stored.current]
    with _hired(self, cluster) as crew, mapped_by(crew.map):
        if len(due) > 1:
            _share(self, run, due, crew)
        # This takes up whatever a crew found locked, failed at or was killed at.
        finished = _summary(self, run).targets
        for stored in due:
            if stored.name not in finished:
                settle(self, run, stored.name)
    return _summary(self, run)


def _summary(workspace: Workspace, run: Ongoing) -> RunSummary:
    with workspace.database.read() as connection:
        return RunSummary(run.number(connection), run.finished(connection))


@contextmanager
def _hired(workspace: Workspace, cluster: str | Client | None) -> Iterator[Crew]:
    if cluster is None:
        with closing(Helpers()) as helpers:
            yield helpers
        return
    heed = partial(workspace.progress, "Waiting for the cluster", 0, 1)
    with joined(cluster, workspace.database, heed) as crew:
        yield crew


def _share(workspace: Workspace, run: Ongoing, due: Sequence[StoredTarget], crew: Crew) -> None:
    database = workspace.database
    if database.sqlite and database.path is None:
        return  # No other process can see a store in memory.
    with database.read() as connection:
        sizes = ongoing.sizes(connection)
    errand = _Errand(database.location, run, workspace.now() - datetime.now(UTC))
    with Backlog({each.name: sizes.get(each.id, 0) for each in due}, crew, errand) as backlog:
        for name in backlog.own():
            settle(workspace, run, name)
        backlog.wait(partial(workspace.progress, "Targets"))


def settle(
    workspace: Workspace, run: Ongoing, name: str, waiting: Callable[[], None] | None = None
) -> None:
    """Computes and stores one target, unless that has been done. So it is safe to repeat."""
    while True:
        with turn_at(workspace, name, waiting):
            with workspace.database.read() as connection:
                stored = targets.listing(connection, name)[name]
                if stored.target is None or (stored.current and not run.full):
                    return
                if run.finished(connection, name):
                    return
                held = ongoing.Held.now(connection, stored.id)
                update, done = compute(
                    connection, stored, stored.target, workspace.progress, full=run.full
                )
            with closing(update), workspace.database.write() as connection:
                if targets.listing(connection, name)[name].run != stored.run:
                    # Our lock went with its connection, and the results that we built on are gone.
                    continue
                if held.was_purged(connection):
                    continue  # These results would bring back what has been erased.
                number = run.numbered(connection)
                Results(connection, stored.id).save(update, number, stored.revision)
                runs.record(connection, number, stored.id, done, workspace.now())
                return


def turn_at(
    workspace: Workspace, target: str, waiting: Callable[[], None] | None = None
) -> AbstractContextManager[None]:
    """Waits until nobody else is computing that target's results, and keeps them out."""
    told = partial(workspace.progress, f"Waiting for another run of {target}", 0, 1)
    return workspace.database.lock(f"target {target}", waiting or told)


class _Taken(Exception):
    pass


def _never_wait() -> None:
    """The run that has the lock may need this very worker for its pieces."""
    raise _Taken


@dataclass(frozen=True)
class _Errand:
    """Settles targets in another process. `ahead` is the run's clock against the wall's."""

    location: str = field(repr=False)
    run: Ongoing
    ahead: timedelta

    def __call__(self, names: list[str]) -> list[str]:
        import prequent.monitor.computation  # noqa: F401 (the first, empty errand is for this)

        faults = []
        with Workspace(self.location, now=lambda: datetime.now(UTC) + self.ahead) as workspace:
            for name in names:
                try:
                    settle(workspace, self.run, name, _never_wait)
                except _Taken:
                    pass
                except StoreError as error:
                    raise ClusterError(f"A worker cannot use the store. {error}") from None
                except Exception as error:
                    faults.append(f"A worker failed at {name!r}, which is tried here: {error!r}")
        return faults
