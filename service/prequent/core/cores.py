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

T = TypeVar("T")

_NAME = "prequent-core"
# Between NumPy's loops a thread needs the interpreter, so more than a few only queue for it.
_MOST_THREADS = 4


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked one inherits none of its parent's threads."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS), _NAME)


def for_each(work: Callable[[T], None], items: Iterable[T]) -> None:
    """Does independent pieces of array work side by side. NumPy releases the GIL in its loops."""
    pieces = list(items)
    if len(pieces) < 2 or threading.current_thread().name.startswith(_NAME):
        for piece in pieces:
            work(piece)
        return
    # The context carries the caller's np.errstate.
    pool = _threads(os.getpid())
    for future in [pool.submit(copy_context().run, work, piece) for piece in pieces]:
        future.result()


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS rounds differently with more threads, and on our small matrices they only spin."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
