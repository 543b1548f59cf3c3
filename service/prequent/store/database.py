"""Connections, transactions, locks and the schema's version."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
lazy from alembic import command
lazy from alembic.config import Config

from prequent.errors import StoreError
from prequent.resources import shipped
from prequent.store import schema
from prequent.store.engines import BUSY_SECONDS, engine_for
from prequent.store.faults import NO_ROOM, explained
from prequent.store.locks import ADVISORY_KEY, AdvisoryLocks, FileLocks, Locks

_WRITING = "write"
_MIGRATING = threading.Lock()  # Alembic keeps its context in module globals.


class Database:
    """A store at a path or a SQLAlchemy URL. The first write creates it.

    `path` is the file, for a store that is one. `name` is fit to show: it has no password.
    `location` has the password, and opens the store from any process, unless it is in memory.
    """

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self._engine = engine_for(os.fspath(location))
        url = self._engine.url
        self.sqlite = url.get_backend_name() == "sqlite"
        on_disk = self.sqlite and url.database not in (None, "", ":memory:")
        self.path = Path(str(url.database)).resolve() if on_disk else None
        self.name = str(url.database) if on_disk else url.set(query={}).render_as_string()
        self.location = str(self.path) if self.path else os.fspath(location)
        self._locks: Locks = (
            FileLocks(self.path and Path(f"{self.path}.locks"))
            if self.sqlite
            else AdvisoryLocks(self._engine)
        )
        self._checked = self._logged = False

    def close(self) -> None:
        self._engine.dispose()

    def revision(self) -> str | None:
        """The store's format, whatever it is, or None where there is no store."""
        if self.path and not self.path.exists():
            return None
        with self.transaction(write=False) as connection:
            return revision_of(connection)

    def exists(self) -> bool:
        if not self._checked and (revision := self.revision()) is not None:
            self._accept(revision)
            self._checked = True
        return self._checked

    def require(self) -> None:
        if not self.exists():
            raise StoreError(
                f"There is no store at {self.name}. Name one with --db or PREQUENT_DB, or start "
                "one with `prequent ingest`. `prequent demo` makes one to try."
            )

    def create(self) -> None:
        if not self.exists():
            with self.transaction(write=True) as connection:
                if revision_of(connection) is None:
                    migrate(connection, schema.REVISION)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One snapshot: no write that commits meanwhile is seen."""
        self.require()
        with self.transaction(write=False) as connection:
            yield connection

    @contextmanager
    def write(self, *, create: bool = True) -> Iterator[sa.Connection]:
        """All or nothing, and one writer at a time."""
        if create:
            self.create()
        self.require()
        with self.transaction(write=True) as connection:
            # A service may outlive an upgrade that a newer release makes.
            self._accept(_stated_revision(connection))
            counter = schema.generation
            if not connection.execute(
                counter.update().values(number=counter.c.number + 1)
            ).rowcount:
                connection.execute(counter.insert().values(id=1, number=1))
            yield connection

    def generation(self) -> int:
        """A number that changes whenever anything in the store does."""
        with self.read() as connection:
            return connection.scalar(sa.select(schema.generation.c.number)) or 0

    @contextmanager
    def lock(self, name: str, waiting: Callable[[], None]) -> Iterator[None]:
        """Keeps out all others who ask for that name, but not readers or writers.

        `waiting` is called over and over while another has it, and may raise to give up.
        """
        while True:
            with ExitStack() as held:
                with self._explaining(OSError):
                    taken = self._locks.take(name, 0.25, held)
                if taken:
                    yield
                    return
            waiting()

    @contextmanager
    def transaction(self, *, write: bool, foreign_keys: bool = True) -> Iterator[sa.Connection]:
        """What `read` and `write` give, on a store of any format or none."""
        with self._explaining(), self._turn(write), self._engine.connect() as connection:
            if self.sqlite:
                connection.execution_options(begin="BEGIN IMMEDIATE" if write else "BEGIN")
                self._set_up(connection, write, foreign_keys)
            else:
                # A writer's snapshot must not be taken until it has the lock.
                level = "READ COMMITTED" if write else "REPEATABLE READ"
                connection.execution_options(isolation_level=level)
            with connection.begin():
                if write and not self.sqlite:
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'")
                    turn = sa.text(f"SELECT pg_advisory_xact_lock({ADVISORY_KEY})")
                    connection.execute(turn, {"name": _WRITING})
                yield connection

    @contextmanager
    def maintenance(self, *, write: bool) -> Iterator[sa.Connection]:
        """A connection with no transaction, for the statements that cannot run in one."""
        with self._explaining(), self._turn(write), self._engine.connect() as connection:
            if not self.sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @contextmanager
    def _turn(self, write: bool) -> Iterator[None]:
        """SQLite's writers also queue on a file: before 3.51.3, a write that races another
        connection's checkpoint can corrupt the log."""
        if not (write and self.sqlite):
            yield
            return
        deadline = time.monotonic() + BUSY_SECONDS

        def waiting() -> None:
            if time.monotonic() > deadline:
                raise StoreError(
                    f"Another command has been writing to {self.name} for {BUSY_SECONDS} seconds. "
                    "Try again when it has finished."
                )

        with self.lock(_WRITING, waiting):
            yield

    def _set_up(self, connection: sa.Connection, write: bool, foreign_keys: bool) -> None:
        """Pragmas that have no effect inside a transaction."""
        if not write:
            return
        driver: Any = connection.connection.driver_connection
        driver.execute(f"PRAGMA foreign_keys = {int(foreign_keys)}")
        if not self._logged:
            # Large pages suit large blocks. Both settings stay with the file.
            driver.execute("PRAGMA page_size = 16384")
            driver.execute("PRAGMA journal_mode = WAL")
            self._logged = True

    @contextmanager
    def _explaining(self, *others: type[Exception]) -> Iterator[None]:
        caught: tuple[type[Exception], ...] = (sa.exc.DBAPIError, sqlite3.Error, *others)
        try:
            yield
        except caught as error:
            raise explained(error, self.name) from error
        except OSError as error:
            # A transaction's temporary files can fill a disk too. Other faults are the caller's.
            if error.errno not in NO_ROOM:
                raise
            raise explained(error, self.name) from error

    def _accept(self, revision: str) -> None:
        if revision != schema.REVISION:
            remedy = (
                "Run `prequent db upgrade`, which makes a backup first"
                if revision < schema.REVISION
                else "It was written by a newer prequent: upgrade this one"
            )
            raise StoreError(
                f"The store at {self.name} has format {revision}, and this release reads format "
                f"{schema.REVISION}. {remedy}."
            )


def revision_of(connection: sa.Connection) -> str | None:
    made = sa.inspect(connection).has_table("prequent_version")
    return _stated_revision(connection) if made else None


def _stated_revision(connection: sa.Connection) -> str:
    return str(connection.exec_driver_sql("SELECT * FROM prequent_version").scalar())


def migrate(connection: sa.Connection, revision: str) -> None:
    """Brings the schema up to that revision, inside the connection's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
    with _MIGRATING:
        command.upgrade(config, revision)
