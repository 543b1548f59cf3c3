"""Writes files for users, and those that others may be reading."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prequent.errors import PrequentError


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns a failure to write there into a message for the user."""
    if Path(path).suffix.lower() == ".db" and Path(path).is_file():
        raise PrequentError(f"{path} may be a store, so it is not written over. Name another file.")
    try:
        yield
    except OSError as error:
        raise PrequentError(f"{path} cannot be written: {error.strerror or error}.") from error


def publish(path: str | os.PathLike[str], content: bytes) -> None:
    """Readers see the old file or the new one, never a part. A missing folder is made."""
    place = Path(path)
    with writing(path):
        if place.exists() and not place.is_file():
            place.write_bytes(content)
            return
        place = place.resolve()
        place.parent.mkdir(parents=True, exist_ok=True)
        draft = place.with_name(f".{secrets.token_hex(6)}.part")
        try:
            with draft.open("wb") as file:
                if place.exists():
                    shutil.copymode(place, draft)  # A report that was made private stays so.
                file.write(content)
            draft.replace(place)
        finally:
            draft.unlink(missing_ok=True)
