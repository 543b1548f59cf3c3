"""Keeps large results in a temporary file between computing them and writing them."""

import os
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

_IN_MEMORY = 100_000_000


@dataclass(frozen=True)
class Spooled:
    start: int
    size: int


class Spool:
    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115

    def put(self, data: bytes | memoryview) -> Spooled:
        return Spooled(self._file.seek(0, os.SEEK_END), self._file.write(data))

    def get(self, place: Spooled) -> bytes:
        self._file.seek(place.start)
        return self._file.read(place.size)

    def close(self) -> None:
        self._file.close()
