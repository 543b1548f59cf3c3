"""Which of a target's batches came from model expansion."""

import sqlalchemy as sa

from prequent.store.batches import live
from prequent.store.schema import batch_targets, batches, targets

ONCE, ROLLED = "expansion", "rolled expansion"


def kinds_of_batches(connection: sa.Connection, target: str) -> dict[int, str]:
    """The kind of each batch that holds data for the target, and has not been undone."""
    query = (
        sa.select(batches.c.id, batches.c.kind)
        .join(batch_targets, batch_targets.c.batch_id == batches.c.id)
        .join(targets, targets.c.id == batch_targets.c.target_id)
        .where(targets.c.name == target, live(batches.c.id))
    )
    return dict(connection.execute(query).all())
