"""A Dask cluster as a run's crew. Its workers read and write the store themselves."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
lazy import dask
lazy from distributed import Client, KilledWorker

from prequent.core.cores import in_order
from prequent.errors import PrequentError, UsageError
from prequent.extras import needing
from prequent.monitor.crew import ClusterError, first_done
from prequent.monitor.parcels import Parcel, prequent_task, refusal, release
from prequent.store.database import Database

CONNECT_SECONDS = 10.0
# In mid-run: long enough for Dask to restart a worker that was killed.
PATIENCE_SECONDS = 30.0
_CHECK_SECONDS = 1.0
_MOST_PIECES = 16

_ANYWAY = "Targets that were finished are stored, and the next run does the rest"


def require(database: Database) -> None:
    """Refuses where no cluster could work."""
    if database.sqlite:
        raise ClusterError(
            f"A cluster needs a PostgreSQL store, and {database.name} is SQLite. Move it with "
            f"`prequent db restore {database.name} --db postgresql://...`, or name no cluster."
        )
    with needing("cluster", "Running on a cluster"):
        import distributed  # noqa: F401


@contextmanager
def joined(cluster: Any, database: Database, heed: Callable[[], None]) -> Iterator[Cluster]:
    """`cluster` is a scheduler's address, or a Client, which is left open.

    `heed` is called while the run waits for a piece, and may raise to give up.
    """
    require(database)
    with ExitStack() as held:
        if isinstance(cluster, str):
            cluster = _connect(cluster)
            held.callback(_quietly, cluster.close, CONNECT_SECONDS)
        elif not isinstance(cluster, Client) or cluster.asynchronous:
            raise UsageError(
                f"cluster is a {type(cluster).__name__}. Give a scheduler's address, or a "
                "dask.distributed.Client that is not asynchronous."
            )
        # A piece travels inside its task, so that the scheduler can give it to another worker.
        held.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        crew = Cluster(cluster, heed)
        held.callback(_quietly, crew.close)
        yield crew


def _connect(address: str) -> Any:
    class Punctual(Client):
        """Client's own timeout leaves out the handshake, which a silent port never ends."""

        def start(self, **given: Any) -> None:
            try:
                given["callback_timeout"] = 1.5 * CONNECT_SECONDS
                super().start(**given)  # type: ignore[no-untyped-call]
            except BaseException:
                _quietly(self.close, CONNECT_SECONDS)
                raise

    try:
        return Punctual(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except Exception as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address!r}: {_first_line(error)}. Start one with "
            "`dask scheduler`, and give the address that it prints, such as tcp://HOST:8786."
        ) from None


def _quietly(close: Callable[..., object], *arguments: object) -> None:
    """Leaving a cluster that has gone must not hide why the run ended."""
    with suppress(Exception):
        close(*arguments)


class Cluster:
    """The largest target stays with the run, which sends out its pieces. Others go whole."""

    delay = 0.0
    in_charge = True

    def __init__(self, client: Any, heed: Callable[[], None]) -> None:
        self._client, self._heed = client, heed
        self._name = f"The cluster at {getattr(client.scheduler, 'address', 'that address')}"
        self._checked = self._staffed = time.monotonic()
        while not (hands := self._threads()):
            self._unless_deserted(CONNECT_SECONDS)
            heed()
            time.sleep(0.1)
        self.hands = hands
        self._check_releases()
        self._executor = client.get_executor(pure=False)

    def shareable(self, sizes: Mapping[str, int]) -> Collection[str]:
        return sorted(sizes, key=sizes.__getitem__)[:-1]

    def submit(self, work: Callable[[Any], Any], piece: Any) -> Future[Any]:
        parcel = Parcel((work, piece, np.geterr()))
        with self._explaining():
            future: Future[Any] = self._executor.submit(prequent_task, release(), parcel)
        return future

    def result(self, future: Future[Any]) -> Any:
        with self._explaining():
            return future.result().open()

    def check(self) -> None:
        if (now := time.monotonic()) > self._checked + _CHECK_SECONDS:
            if self._threads() or now > self._checked + PATIENCE_SECONDS:
                self._staffed = now
            self._checked = time.monotonic()
            self._unless_deserted(PATIENCE_SECONDS)

    def map(self, work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
        ahead = min(2 * self.hands, _MOST_PIECES)
        return in_order(work, pieces, ahead=ahead, submit=self.submit, result=self._awaited)

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    def _awaited(self, future: Future[Any]) -> Any:
        while not first_done(self, [future]):
            self._heed()
        return self.result(future)

    def _threads(self) -> int:
        with self._explaining():
            return sum(self._client.nthreads(callback_timeout=PATIENCE_SECONDS).values())

    def _unless_deserted(self, seconds: float) -> None:
        if time.monotonic() > self._staffed + seconds:
            raise ClusterError(
                f"{self._name} has had no workers for {seconds:g} seconds. Start some with "
                "`dask worker ADDRESS --nthreads 1 --nworkers auto`, and run again."
            )

    def _check_releases(self) -> None:
        with self._explaining():
            found = self._client.run(
                release, on_error="return", callback_timeout=2 * PATIENCE_SECONDS
            )
        for worker, theirs in found.items():
            # One that has just died is the scheduler's business.
            if theirs != release() and not isinstance(theirs, OSError):
                if isinstance(theirs, Exception):
                    theirs = f"no prequent that works ({_first_line(theirs)})"
                raise refusal(f"The worker at {worker}", theirs, release())

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except PrequentError:
            raise
        except KilledWorker:
            raise ClusterError(
                f"{self._name} gave up a task after several workers died at it. Look at their "
                f"logs and memory limits. {_ANYWAY}."
            ) from None
        except Exception as error:
            gone = isinstance(error, OSError | CancelledError) or self._client.status != "running"
            fault = "has stopped answering" if gone else f"failed: {_first_line(error)}"
            raise ClusterError(f"{self._name} {fault}. Look at its logs. {_ANYWAY}.") from error


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
