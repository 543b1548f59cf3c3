"""Notifications: a row for each message and channel, kept after sending so that none repeats."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from prequent.store.schema import outbox


@dataclass(frozen=True)
class Message:
    """`id` is the same whenever, and by whichever service, the same thing is reported."""

    id: str
    event: str
    title: str
    body: str


@dataclass(frozen=True)
class Waiting:
    row: int
    channel: str
    message: Message
    due_at: datetime
    failures: int
    error: str | None


def add(
    connection: sa.Connection, message: Message, channels: Sequence[str], now: datetime
) -> None:
    query = sa.select(outbox.c.channel).where(outbox.c.message == message.id)
    text = {"event": message.event, "title": message.title, "body": message.body}
    for channel in sorted(set(channels) - set(connection.scalars(query))):
        connection.execute(
            outbox.insert().values(
                message=message.id, channel=channel, queued_at=now, due_at=now, failures=0, **text
            )
        )


def known(connection: sa.Connection, event: str) -> set[tuple[str, str]]:
    """The ids and channels of all such messages, sent or not."""
    query = sa.select(outbox.c.message, outbox.c.channel).where(outbox.c.event == event)
    return {(message, channel) for message, channel in connection.execute(query)}


def waiting(connection: sa.Connection) -> list[Waiting]:
    """Oldest first."""
    query = sa.select(outbox).where(outbox.c.due_at.is_not(None)).order_by(outbox.c.id)
    return [
        Waiting(
            *(row.id, row.channel, Message(row.message, row.event, row.title, row.body)),
            *(row.due_at, row.failures, row.error),
        )
        for row in connection.execute(query)
    ]


def mark_sent(connection: sa.Connection, row: int, now: datetime) -> None:
    sent = outbox.update().values(sent_at=now, due_at=None, error=None)
    connection.execute(sent.where(outbox.c.id == row))


def put_off(connection: sa.Connection, row: int, error: str, until: datetime) -> None:
    failed = outbox.update().values(due_at=until, error=error, failures=outbox.c.failures + 1)
    connection.execute(failed.where(outbox.c.id == row))


def give_up(connection: sa.Connection, channels: Collection[str]) -> int:
    unsent = outbox.c.channel.in_(channels) & outbox.c.due_at.is_not(None)
    return connection.execute(outbox.update().where(unsent).values(due_at=None)).rowcount


def listing(connection: sa.Connection) -> list[dict[str, object]]:
    shown = [column for column in outbox.c if column.name != "id"]
    rows = connection.execute(sa.select(*shown).order_by(outbox.c.id)).mappings()
    return [dict(row) for row in rows]
