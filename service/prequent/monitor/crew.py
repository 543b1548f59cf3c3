"""Other processes that work for a run: a few on this machine, or those of a cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Protocol

lazy from loky import ProcessPoolExecutor
lazy from loky.backend import get_context

from prequent.core.cores import side_by_side, thread_count
from prequent.errors import PrequentError

ONE_THREAD = dict.fromkeys(("PREQUENT_THREADS", "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"), "1")

_POLL_SECONDS = 0.05
# Each helper holds a whole target, so this bounds the memory that helpers add.
_LARGEST_BYTES = 32_000_000


class ClusterError(PrequentError):
    """The cluster cannot do the work. What was stored before it failed is sound."""


class Crew(Protocol):
    """Processes that take whole targets from a run, or the pieces of one."""

    hands: int
    """How many tasks it works on at once."""

    delay: float
    """The seconds for which a run works alone."""

    in_charge: bool
    """Whether the run leaves shared targets to it, or takes what it can of them too."""

    def shareable(self, sizes: Mapping[str, int]) -> Collection[str]:
        """The targets that it can take whole."""

    def submit(self, work: Callable[[Any], Any], piece: Any) -> Future[Any]: ...

    def result(self, future: Future[Any]) -> Any: ...

    def check(self) -> None:
        """Raises if waiting for it has become pointless."""

    def map(self, work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
        """Does the pieces of a target that the run has kept."""


def first_done(crew: Crew, futures: Collection[Future[Any]]) -> set[Future[Any]]:
    """Those that are done after a short wait, which may be none."""
    done = wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done
    if not done:
        crew.check()
    return done


class Helpers:
    """Processes on the other cores. Small targets are bound by the interpreter, so threads lose.

    loky starts them without forking, which polars does not survive, and without importing the
    user's script again.
    """

    delay = 1.5  # Starting one takes about a second.
    in_charge = False

    def __init__(self) -> None:
        self.hands = thread_count() - 1
        self._pool: Any = None

    def shareable(self, sizes: Mapping[str, int]) -> Collection[str]:
        return [name for name, size in sizes.items() if self.hands and size <= _LARGEST_BYTES]

    def submit(self, work: Callable[[Any], Any], piece: Any) -> Future[Any]:
        if self._pool is None:
            # It tells of replacing a helper that has grown, which nobody need act on.
            warnings.filterwarnings("ignore", module=r"loky\.")
            self._pool = ProcessPoolExecutor(
                self.hands,
                context=get_context("loky"),
                initializer=_serve,
                initargs=(os.getpid(),),
                env=ONE_THREAD,
            )
        future: Future[Any] = self._pool.submit(work, piece)
        return future

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def check(self) -> None:
        """loky fails the futures of a process that dies."""

    def map(self, work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
        return side_by_side(work, pieces)

    def close(self) -> None:
        if self._pool is not None:
            # A target is stored whole or not at all, so a helper may be ended at any point.
            self._pool.shutdown(kill_workers=True)


def _serve(parent: int) -> None:
    """A helper leaves Ctrl-C to its parent, and does not outlive it."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()
