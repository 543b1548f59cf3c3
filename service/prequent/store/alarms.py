"""Alarms: the events that the replay found, and people's acknowledgements."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa

from prequent.engine.events import Event
from prequent.store.codec import decode
from prequent.store.models import current_names
from prequent.store.schema import acknowledgements, alarm_events


@dataclass(frozen=True)
class Acknowledgement:
    """`model` is a name, or None for an alarm about the target. `raised_at` is a tick."""

    model: str | None
    kind: str
    raised_at: int
    note: str
    noted_at: datetime


def events(connection: sa.Connection, target_id: int) -> list[Event]:
    query = sa.select(alarm_events.c.events).where(alarm_events.c.target_id == target_id)
    packed = connection.scalars(query.order_by(alarm_events.c.number))
    return [event for data in packed for event in decode(data, list[Event])]


def acknowledged(connection: sa.Connection, target_id: int) -> list[Acknowledgement]:
    """Oldest first, under the names that the models have now."""
    names, own = current_names(connection), acknowledgements.c
    query = sa.select(own.model, own.kind, own.raised_at, own.note, own.noted_at)
    rows = connection.execute(query.where(own.target_id == target_id).order_by(own.id))
    return [Acknowledgement(names.get(model, model), *rest) for model, *rest in rows]


def acknowledge(connection: sa.Connection, target_id: int, new: Sequence[Acknowledgement]) -> None:
    if new:
        insert = acknowledgements.insert().values(target_id=target_id)
        connection.execute(insert, [asdict(each) for each in new])
