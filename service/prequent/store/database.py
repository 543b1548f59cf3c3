"""Connections, transactions and the schema's version."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from prequent.errors import StoreError
from prequent.resources import shipped
from prequent.store.schema import REVISION

_BUSY_SECONDS = 600


class Database:
    """A store at a path or a SQLAlchemy URL. The first write creates it."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        text = os.fspath(location)
        try:
            url = sa.make_url(text) if "://" in text else sa.URL.create("sqlite", database=text)
            self._engine = sa.create_engine(url)
        except (sa.exc.ArgumentError, ImportError, ValueError) as error:
            raise StoreError(f"That database URL cannot be used: {error}.") from error
        self._sqlite = url.get_backend_name() == "sqlite"
        on_disk = self._sqlite and url.database not in (None, "", ":memory:")
        self._path = Path(str(url.database)).absolute() if on_disk else None
        self.name = str(url.database) if on_disk else url.render_as_string(hide_password=True)
        self._checked = False
        if self._sqlite:
            sa.event.listen(self._engine, "connect", _prepare_sqlite)
            sa.event.listen(self._engine, "begin", _begin_sqlite)

    def close(self) -> None:
        self._engine.dispose()

    def exists(self) -> bool:
        if self._checked:
            return True
        if self._path and not self._path.exists():
            return False
        with self._transaction(write=False) as connection:
            revision = self._revision(connection)
        self._checked = revision is not None
        return self._checked

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """One snapshot: no write that commits meanwhile is seen."""
        self._require()
        with self._transaction(write=False) as connection:
            yield connection

    @contextmanager
    def write(self, *, create: bool = True) -> Iterator[sa.Connection]:
        """All or nothing, and one writer at a time."""
        if create and not self.exists():
            self._create()
        self._require()
        with self._transaction(write=True) as connection:
            yield connection

    def _require(self) -> None:
        if not self.exists():
            raise StoreError(
                f"There is no store at {self.name}. Name one with --db or PREQUENT_DB, or start "
                "one with `prequent ingest`. `prequent demo` makes one to try."
            )

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[sa.Connection]:
        try:
            with self._turn() if write else nullcontext(), self._engine.connect() as connection:
                if self._sqlite:
                    connection.execution_options(write=write)
                else:
                    level = "SERIALIZABLE" if write else "REPEATABLE READ"
                    connection.execution_options(isolation_level=level)
                with connection.begin():
                    yield connection
        except (sa.exc.DatabaseError, OSError) as error:
            cause = getattr(error, "orig", error)
            raise StoreError(
                f"The store at {self.name} cannot be used: {cause}. Check that it is a prequent "
                "store, that you may write there, and that the disk has room."
            ) from error

    def _turn(self) -> AbstractContextManager[object]:
        """Writers also queue on a file: before SQLite 3.51.3, a write that races another
        connection's checkpoint can corrupt the log."""
        if self._path is None:
            return nullcontext()
        from filelock import FileLock

        return FileLock(f"{self._path}.lock", timeout=_BUSY_SECONDS)

    def _revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table("prequent_version"):
            return None
        revision: str = connection.exec_driver_sql("SELECT * FROM prequent_version").scalar_one()
        if revision != REVISION:
            raise StoreError(
                f"The store at {self.name} has format {revision}, and this release reads format "
                f"{REVISION}. It was written by a newer prequent: upgrade this one."
            )
        return revision

    def _create(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(shipped("migrations")).replace("%", "%%"))
        with self._transaction(write=True) as connection:
            if self._revision(connection) is None:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")


def _prepare_sqlite(connection: Any, _record: object) -> None:
    # The driver sends no BEGIN before a SELECT or DDL, so we send our own.
    connection.isolation_level = None
    connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
    connection.execute("PRAGMA foreign_keys = ON")
    if connection.execute("PRAGMA page_count").fetchone() == (0,):
        # Large pages suit large blocks. Both settings stay with the file.
        connection.execute("PRAGMA page_size = 16384")
        connection.execute("PRAGMA journal_mode = WAL")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A reader that later writes fails at once if another has committed, whatever the timeout.
    write = connection.get_execution_options()["write"]
    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
