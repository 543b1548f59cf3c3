"""Stored score rows, read a piece at a time."""

from collections.abc import Iterator

import sqlalchemy as sa

from prequent.store.schema import scores

# Built once, since a store may have thousands of targets.
_PIECES = (
    sa.select(scores.c.rows)
    .where(scores.c.target_id == sa.bindparam("target"))
    .where(scores.c.origin.between(sa.bindparam("first"), sa.bindparam("last")))
    .order_by(scores.c.number, scores.c.piece)
    .execution_options(stream_results=True, max_row_buffer=4)
)


def pieces(connection: sa.Connection, target_id: int, first: int, last: int) -> Iterator[bytes]:
    """The packed SCORE_ROWs of the rounds between two origins, in order."""
    with connection.execute(_PIECES, {"target": target_id, "first": first, "last": last}) as found:
        yield from found.scalars()
