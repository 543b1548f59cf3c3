"""What earlier rounds issued. Only the pieces used last are held, if the rest can be had again."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from prequent.core.arrays import Ints
from prequent.engine.issued import PIECE_ROWS, Issued, Key

# Gives those of the pieces that it has.
type Recall = Callable[[Sequence[Key]], Mapping[Key, Issued]]

_ROWS_HELD = 100_000
# However few rows a piece has, its objects take the room of about this many.
_OVERHEAD_ROWS = 4
_PIECES_AT_ONCE = 32


class Keeper(Protocol):
    def keep(self, key: Key, issued: Issued) -> None: ...

    def recall(self, keys: Sequence[Key]) -> Mapping[Key, Issued]: ...


class Memory:
    """`recall` gives what was issued before this replay, and a `keeper` takes what it issues."""

    def __init__(self, recall: Recall) -> None:
        self._recall = recall
        self.keeper: Keeper | None = None
        self._held: OrderedDict[Key, Issued] = OrderedDict()
        self._rows = 0

    def keep(self, key: Key, issued: Issued) -> None:
        if self.keeper:
            self.keeper.keep(key, issued)
        self._hold(key, issued)

    def gather(self, rounds: Ints, rows: Ints) -> Issued:
        """The composites in those rows of those rounds, which must be in order."""
        if not len(rows):
            return Issued.of([])
        pieces, rows = np.divmod(rows, PIECE_ROWS)
        changes = (rounds[1:] != rounds[:-1]) | (pieces[1:] != pieces[:-1])
        starts = [0, *(changes.nonzero()[0] + 1).tolist()]
        keys = list(zip(rounds[starts].tolist(), pieces[starts].tolist(), strict=True))
        runs = zip(self._fetched(keys), pairwise([*starts, len(rows)]), strict=True)
        return Issued.of([each.only(rows[start:stop]) for each, (start, stop) in runs])

    def _fetched(self, keys: list[Key]) -> Iterator[Issued]:
        for start in range(0, len(keys), _PIECES_AT_ONCE):
            some = keys[start : start + _PIECES_AT_ONCE]
            found = {key: self._held[key] for key in some if key in self._held}
            for source in (self.keeper and self.keeper.recall, self._recall):
                if source and len(found) < len(some):
                    found |= source([key for key in some if key not in found])
            for key in some:
                self._hold(key, found[key])
                yield found.pop(key)

    def _hold(self, key: Key, issued: Issued) -> None:
        if key in self._held:
            self._held.move_to_end(key)
            return
        self._held[key] = issued
        self._rows += len(issued.sizes) + _OVERHEAD_ROWS
        while self.keeper and self._rows > _ROWS_HELD:
            self._rows -= len(self._held.popitem(last=False)[1].sizes) + _OVERHEAD_ROWS
