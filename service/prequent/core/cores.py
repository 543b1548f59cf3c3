"""How the work is spread over the processor's cores. No result depends on their number."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from prequent.errors import UsageError

T = TypeVar("T")

_NAME = "prequent-core"
# Between NumPy's loops a thread needs the interpreter, so more than a few only queue for it.
_MOST_THREADS = 4


def thread_count() -> int:
    """PREQUENT_THREADS if it is set, and else the cores that this process may use, up to four."""
    if given := os.environ.get("PREQUENT_THREADS"):
        if not given.isdecimal() or int(given) < 1:
            raise UsageError(
                f"PREQUENT_THREADS is {given!r}. Set it to a whole number from 1, or unset it."
            )
        return int(given)
    # macOS and Windows do not tell Python which cores a process may use.
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, _MOST_THREADS)


@cache
def _threads(process: int, count: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked one inherits none of its parent's threads."""
    return ThreadPoolExecutor(count, _NAME)


def for_each(work: Callable[[T], None], items: Iterable[T]) -> None:
    """Does independent pieces of array work side by side. NumPy releases the GIL in its loops."""
    pieces = list(items)
    alone = len(pieces) < 2 or threading.current_thread().name.startswith(_NAME)
    if alone or (count := thread_count()) == 1:
        for piece in pieces:
            work(piece)
        return
    # The context carries the caller's np.errstate.
    pool = _threads(os.getpid(), count)
    for future in [pool.submit(copy_context().run, work, piece) for piece in pieces]:
        future.result()


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS rounds differently with more threads, and on our small matrices they only spin."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
