"""The backups and reports that were made from a store, so that a purge can point to them."""

from datetime import datetime
from pathlib import Path
from typing import Literal

import sqlalchemy as sa

from prequent.store.schema import copies

type Kind = Literal["backup", "report"]


def add(connection: sa.Connection, path: Path, kind: Kind, now: datetime) -> None:
    forget(connection, path)
    connection.execute(copies.insert().values(path=str(path.absolute()), kind=kind, made_at=now))


def forget(connection: sa.Connection, path: Path) -> None:
    connection.execute(copies.delete().where(copies.c.path == str(path.absolute())))


def listing(connection: sa.Connection, kind: Kind) -> dict[Path, datetime]:
    """Oldest first."""
    query = sa.select(copies.c.path, copies.c.made_at).where(copies.c.kind == kind)
    rows = connection.execute(query.order_by(copies.c.made_at))
    return {Path(path): made_at for path, made_at in rows}
