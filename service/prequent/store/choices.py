"""Every change to a target's settings, so that those given to an ingest go when it is undone."""

from collections.abc import Mapping

import sqlalchemy as sa

from prequent.store import targets
from prequent.store.batches import live
from prequent.store.schema import batch_targets, batches, choices


def record(
    connection: sa.Connection, target_id: int, changes: Mapping[str, object], delivery: int | None
) -> None:
    """None puts a setting back to its default. `delivery` is the ingest that made the changes."""
    if changes:
        made = {"target_id": target_id, "delivery": delivery, "settings": dict(changes)}
        connection.execute(choices.insert(), made)


def restore(connection: sa.Connection, target_id: int) -> None:
    """Works the settings out again, without those of ingests that have no batch left."""
    standing = sa.select(batches.c.delivery).join(batch_targets)
    standing = standing.where(batch_targets.c.target_id == target_id, live(batches.c.id))
    counts = choices.c.delivery.is_(None) | choices.c.delivery.in_(standing)
    query = sa.select(choices.c.settings, counts).where(choices.c.target_id == target_id)
    made = connection.execute(query.order_by(choices.c.id)).all()
    if not all(stands for _, stands in made):
        chosen = {k: v for changes, stands in made if stands for k, v in changes.items()}
        targets.choose(connection, target_id, {k: v for k, v in chosen.items() if v is not None})
