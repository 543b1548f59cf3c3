"""How the work is spread over the processor's cores. No result depends on their number."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack
from contextvars import copy_context
from functools import cache
from itertools import chain, islice

from threadpoolctl import ThreadpoolController

from prequent.errors import UsageError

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
    return min(os.process_cpu_count() or 1, _MOST_THREADS)


@cache
def _threads(process: int, count: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked one inherits none of its parent's threads."""
    return ThreadPoolExecutor(count, _NAME)


def side_by_side[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`, but a few items ahead, on threads. NumPy releases the GIL in its loops.

    `items` is advanced in the caller's thread. Work that is already on a thread stays on it.
    """
    if threading.current_thread().name.startswith(_NAME) or (count := thread_count()) == 1:
        return map(work, items)
    pool = _threads(os.getpid(), count)

    def submit(work: Callable[[T], R], item: T) -> Future[R]:
        return pool.submit(copy_context().run, work, item)  # with the caller's np.errstate

    return in_order(work, items, ahead=count + 1, submit=submit, abandon=wait)


def in_order[T, R](
    work: Callable[[T], R],
    items: Iterable[T],
    *,
    ahead: int,
    submit: Callable[[Callable[[T], R], T], Future[R]],
    result: Callable[[Future[R]], R] = Future.result,
    abandon: Callable[[list[Future[R]]], object] = lambda _: None,
) -> Iterator[R]:
    """As `map`, with up to `ahead` items submitted at a time. A lone item is worked on here.

    If the caller stops early, `abandon` is given the work that is too far on to be cancelled.
    """
    items = iter(items)
    opening = deque(islice(items, 2))
    if len(opening) < 2:
        yield from map(work, opening)
        return
    pending: deque[Future[R]] = deque()
    try:
        # Items may be large, so none is held after its turn.
        for item in chain((opening.popleft() for _ in range(2)), items):
            pending.append(submit(work, item))
            if len(pending) >= ahead:
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
    finally:
        abandon([future for future in pending if not future.cancel()])


def for_each[T](work: Callable[[T], None], items: Iterable[T]) -> None:
    """Does independent pieces of array work side by side."""
    for _ in side_by_side(work, items):
        pass


class _OneBlasThread:
    """The limit is the whole process's, so it is lifted only when its last holder leaves."""

    def __init__(self) -> None:
        self._lock, self._holders, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS rounds differently with more threads, and on our small matrices they only spin."""
    return _ONE_BLAS_THREAD


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
