"""Backups, restores and upgrades. A backup of either database is one SQLite file.

A backup can be opened or moved into place as well as restored, so its own tokens are suspended.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from prequent.errors import PrequentError, StoreError
from prequent.store import copies, schema, tokens
from prequent.store.database import Database, migrate, revision_of

_DRAFT = ".prequent-draft"
_ABANDONED_SECONDS = 86_400  # since a draft last grew: its writer was killed
_ROWS_AT_ONCE = 50  # a row can be a block of 16 MB


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[Path]:
    """Gives a draft to write, which takes the name only once it is safely on the disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}{_DRAFT}")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for old in path.parent.glob(f".*{_DRAFT}*"):
            if old == draft or time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                old.unlink()
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PrequentError(
            f"{path} cannot be written: {error.strerror}. Check the folder and the free space."
        ) from error


def back_up(database: Database, path: Path, now: datetime) -> None:
    """Copies one snapshot, in whatever format the store has. Writers are not held up."""
    if path.exists():
        raise PrequentError(f"{path} exists already, and a backup never replaces a file.")
    with _whole_or_absent(path) as draft:
        draft.touch(mode=0o600)
        try:
            _to_file(database, draft, now)
        except StoreError as error:
            raise StoreError(f"The backup {path} was not made. {error}") from error


def _to_file(database: Database, path: Path, now: datetime) -> None:
    if database.sqlite:
        with database.maintenance(write=False) as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), poolclass=sa.NullPool)
    with database.transaction(write=False) as source, engine.begin() as copy:
        if not database.sqlite:
            _copy(source, copy)
        tokens.suspend_all(copy, now)


def restore(path: Path, database: Database, now: datetime) -> None:
    with closing(Database(path)) as backup:
        if backup.revision() is None:
            raise StoreError(f"{path} is not a backup of a store. Check the path.")
        if database.path and not database.path.exists():
            with _writing(database.path):
                database.path.parent.mkdir(parents=True, exist_ok=True)
                # Whoever could not read the backup must not be able to read its copy.
                database.path.touch(path.stat().st_mode & 0o666 | 0o600)
        with backup.transaction(write=False) as source, database.transaction(write=True) as copy:
            if revision_of(copy) is not None:
                raise PrequentError(
                    f"There is a store at {database.name} already. Name a new one with --db."
                )
            _copy(source, copy)
            tokens.suspend_all(copy, now)
            # A backup does not list itself, and a purge must be able to point to it.
            copies.add(copy, path, "backup", datetime.fromtimestamp(path.stat().st_mtime, UTC))


def _copy(source: sa.Connection, copy: sa.Connection) -> None:
    revision = str(revision_of(source))
    if revision > schema.REVISION:
        raise StoreError(f"Format {revision} is that of a newer prequent: upgrade this one.")
    migrate(copy, revision)
    before, after = sa.MetaData(), sa.MetaData()
    before.reflect(source)
    after.reflect(copy)
    for table in after.sorted_tables:
        if table.name == "prequent_version":
            continue
        query = sa.select(before.tables[table.name]).execution_options(yield_per=_ROWS_AT_ONCE)
        for rows in source.execute(query).mappings().partitions():
            copy.execute(table.insert(), [dict(row) for row in rows])
        if copy.dialect.name == "postgresql" and (id_ := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, id_.name)
            copy.execute(sa.select(sa.func.setval(sequence, sa.func.max(id_))))


def upgrade(database: Database, first: Callable[[], None]) -> None:
    """Calls `first` once writers are locked out, and then migrates, all or nothing."""
    # With foreign keys on, SQLite's way of altering a table would drop the rows that refer to it.
    with database.transaction(write=True, foreign_keys=False) as connection:
        if revision_of(connection) == schema.REVISION:
            return
        first()
        try:
            migrate(connection, schema.REVISION)
            if database.sqlite and connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise ValueError("some rows would refer to rows that do not exist")
        except Exception as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StoreError(
                f"The upgrade failed: {cause}. It was rolled back, and the store is as it was."
            ) from error
