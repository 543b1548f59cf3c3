"""Keeps large results in a temporary file between computing them and writing them."""

import os
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

from prequent.engine.issued import Issued, Key
from prequent.store.codec import decode, encode

_IN_MEMORY = 100_000_000


@dataclass(frozen=True)
class Spooled:
    start: int
    size: int


class Spool:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)

    def put(self, data: bytes | memoryview) -> Spooled:
        return Spooled(self._file.seek(0, os.SEEK_END), self._file.write(data))

    def get(self, place: Spooled) -> bytes:
        self._file.seek(place.start)
        return self._file.read(place.size)


class Shelf(Spool):
    """A spool that also keeps what a replay issues."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[Key, Spooled] = {}

    def keep(self, key: Key, issued: Issued) -> None:
        self.places[key] = self.put(encode(issued))

    def recall(self, keys: Sequence[Key]) -> dict[Key, Issued]:
        return {k: decode(self.get(self.places[k]), Issued) for k in keys if k in self.places}
