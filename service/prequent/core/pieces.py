"""Work that is cut into pieces, each of which may be done in another process."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from prequent.core.cores import side_by_side

type Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

mapper: ContextVar[Mapper] = ContextVar("mapper", default=side_by_side)


def in_pieces[T, R](work: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
    """The result of each piece, in order. Only a few pieces are in hand at a time.

    `work` must be pure, and it, the pieces and the results must survive pickling.
    """
    return mapper.get()(work, pieces)


@contextmanager
def mapped_by(chosen: Mapper) -> Iterator[None]:
    """Meanwhile, this thread's pieces are done by that function, which acts as `map` does."""
    token = mapper.set(chosen)
    try:
        yield
    finally:
        mapper.reset(token)
