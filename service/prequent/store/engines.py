"""From a path or a URL to a SQLAlchemy engine whose connections are set up for a store."""

import os
import re
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from prequent.errors import PrequentError, StoreError
from prequent.extras import needing

BUSY_SECONDS = 600
_KEEPALIVES = {"keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}
# The usual pglz takes five times as long over results, and other writers wait meanwhile.
_FAST_COMPRESSION = (
    "SELECT set_config(name, 'lz4', false) FROM pg_settings "
    "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
)
_POSTGRES_DEFAULTS = {"connect_timeout": "20", **_KEEPALIVES}


def _url(location: str) -> sa.URL:
    """A mistyped URL has its password in the wrong place, so no part of one is ever quoted."""
    if not re.search(r"://|^postgres(ql)?:", location):
        # Path's own method fails on a name such as ~old.db.
        return sa.URL.create("sqlite", database=os.path.expanduser(location))  # noqa: PTH111
    with suppress(sa.exc.ArgumentError, ValueError):
        if "@" not in ((url := sa.make_url(location)).host or ""):
            return url
    raise ValueError("write postgresql://USER:PASSWORD@HOST/NAME, with %40 for @ in a password")


def engine_for(location: str) -> sa.Engine:
    try:
        url = _url(location)
        if url.get_backend_name() in ("postgres", "postgresql"):
            return _postgres(url)
        if url.get_backend_name() != "sqlite":
            raise ValueError("prequent works with SQLite and PostgreSQL")
        in_memory = url.database in (None, "", ":memory:")
        url = url.set(drivername="sqlite")
        engine = sa.create_engine(url, **({} if in_memory else {"max_overflow": -1}))
    except (sa.exc.ArgumentError, ValueError) as error:
        raise StoreError(f"That database URL cannot be used: {error}.") from error
    sa.event.listen(engine, "connect", _prepare_sqlite)
    sa.event.listen(engine, "begin", _begin_sqlite)
    sa.event.listen(engine, "handle_error", _refuse_value)
    return engine


def _postgres(url: sa.URL) -> sa.Engine:
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **url.query})
    with needing("postgres", "PostgreSQL"):
        # Each thread of the service may hold a lock and a transaction, so the pool has no cap.
        engine = sa.create_engine(url, pool_pre_ping=True, max_overflow=-1)
    sa.event.listen(engine, "connect", _prepare_postgres)
    sa.event.listen(engine, "handle_error", _refuse_value)
    return engine


def _refuse_value(context: sa.engine.ExceptionContext) -> None:
    """The drivers raise Python's own errors for a value that they cannot send."""
    if isinstance(error := context.original_exception, UnicodeEncodeError):
        raise PrequentError(f"{error.object[:80]!r} is not valid text. Write it in UTF-8.")
    if isinstance(error, OverflowError):
        raise PrequentError("That number is too large for the store. Check it.")


def _prepare_postgres(connection: Any, _record: object) -> None:
    # The server would otherwise keep the locks of a machine that has vanished for two hours.
    connection.execute("; ".join(f"SET tcp_{name} = {n}" for name, n in _KEEPALIVES.items()))
    connection.execute(_FAST_COMPRESSION)
    connection.commit()


def _prepare_sqlite(connection: Any, _record: object) -> None:
    # The driver sends no BEGIN before a SELECT or DDL, so we send our own.
    connection.isolation_level = None
    connection.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute(f"PRAGMA journal_size_limit = {64 * 2**20}")


def _begin_sqlite(connection: sa.Connection) -> None:
    # A reader that later writes fails at once if another has committed, so writers say so first.
    if begin := connection.get_execution_options().get("begin"):
        connection.exec_driver_sql(begin)
