"""Named locks that hold between threads and processes, and that die with their holder."""

import threading
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol

import sqlalchemy as sa
import xxhash
lazy from filelock import FileLock, Timeout

# A schema is a store of its own, so it is part of the key.
ADVISORY_KEY = "hashtextextended(coalesce(current_schema(), '') || '/prequent/' || :name, 0)"


class Locks(Protocol):
    def take(self, name: str, seconds: float, held: ExitStack) -> bool:
        """Waits that long at most. What was taken is released when `held` closes."""


class FileLocks:
    """For SQLite. Threads queue in memory first, since files can only be polled."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._threads: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._registry = threading.Lock()

    def take(self, name: str, seconds: float, held: ExitStack) -> bool:
        with self._registry:
            own = self._threads[name]
        if not own.acquire(timeout=seconds):
            return False
        held.callback(own.release)
        if self._folder is None:
            return True
        # Names come from users' files, and must not outlive a purge in a file's name.
        lock = FileLock(self._folder / xxhash.xxh3_64_hexdigest(name.encode()))
        try:
            held.enter_context(lock.acquire(timeout=seconds, poll_interval=0.004))
        except Timeout:
            return False
        return True


class AdvisoryLocks:
    """For PostgreSQL. Each lock has a connection to itself for as long as it is held."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")

    def take(self, name: str, seconds: float, held: ExitStack) -> bool:
        connection = held.enter_context(self._engine.connect())
        if connection.scalar(
            sa.text(f"SELECT pg_try_advisory_lock({ADVISORY_KEY})"), {"name": name}
        ):
            held.callback(_unlock, connection)
            return True
        threading.Event().wait(min(seconds, 0.1))
        return False


def _unlock(connection: sa.Connection) -> None:
    # A connection that has been lost has lost its lock too.
    with suppress(sa.exc.DBAPIError):
        connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")
