"""Tokens for the HTTP API. The store has only their digests."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from prequent.store import models
from prequent.store.schema import models as model_rows
from prequent.store.schema import tokens


@dataclass(frozen=True)
class Token:
    """`model` is the current name of the one model that it may write for, if it is so limited."""

    name: str
    access: str
    model: str | None = None
    created_at: datetime | None = None
    revoked_at: datetime | None = None
    suspended_at: datetime | None = None


_TOKENS = sa.select(
    *(tokens.c.name, tokens.c.access, model_rows.c.name),
    *(tokens.c.created_at, tokens.c.revoked_at, tokens.c.suspended_at),
).outerjoin_from(tokens, model_rows)
_UNREVOKED = tokens.c.revoked_at.is_(None)
_LIVE = _UNREVOKED & tokens.c.suspended_at.is_(None)


def add(connection: sa.Connection, token: Token, digest: str) -> None:
    model_id = None if token.model is None else models.ids(connection, [token.model])[token.model]
    values = {"name": token.name, "access": token.access, "created_at": token.created_at}
    connection.execute(tokens.insert().values(digest=digest, model_id=model_id, **values))


def find(connection: sa.Connection, digest: str) -> Token | None:
    row = connection.execute(_TOKENS.where(tokens.c.digest == digest, _LIVE)).first()
    return Token(*row) if row else None


def listing(connection: sa.Connection) -> list[Token]:
    return [Token(*row) for row in connection.execute(_TOKENS.order_by(tokens.c.id))]


def revoke(connection: sa.Connection, name: str, now: datetime) -> bool:
    revoked = tokens.update().where(tokens.c.name == name, _UNREVOKED).values(revoked_at=now)
    return bool(connection.execute(revoked).rowcount)


def suspend_all(connection: sa.Connection, now: datetime) -> None:
    """For a copy of a store, which will never hear of later revocations."""
    connection.execute(tokens.update().where(_LIVE).values(suspended_at=now))


def suspended(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(sa.select(tokens.c.name).where(_UNREVOKED, ~_LIVE)))


def resume(connection: sa.Connection, names: Collection[str]) -> None:
    chosen = tokens.update().where(tokens.c.name.in_(names), _UNREVOKED)
    connection.execute(chosen.values(suspended_at=None))
