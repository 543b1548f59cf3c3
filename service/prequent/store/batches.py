"""The ledger: one batch for each file, frame, retraction or exclusion."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
import sqlalchemy as sa

from prequent.engine.settings import Target
from prequent.errors import PrequentError
from prequent.store import lasting
from prequent.store.schema import batch_targets, batches, targets, undoings


def live(batch_id: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    return batch_id.not_in(sa.select(undoings.c.batch_id))


def among(column: sa.ColumnElement[int], ids: Collection[int]) -> sa.ColumnElement[bool]:
    """The ids are written into the statement, since a database takes only so many parameters."""
    return column.in_(sa.bindparam(None, list(ids), expanding=True, literal_execute=True))


@dataclass(frozen=True)
class Batch:
    kind: str
    source: str
    digest: str = ""
    restated: bool = False
    reason: str | None = None
    forecasts: int = 0
    outcomes: int = 0
    signature: str = ""


def add(connection: sa.Connection, new: Sequence[Batch], now: datetime) -> list[int]:
    """Records the batches of one command, and gives their ids."""
    delivery = newest_delivery(connection) + 1
    rows = [vars(batch) | {"delivery": delivery, "ingested_at": now} for batch in new]
    connection.execute(batches.insert(), rows)
    mine = sa.select(batches.c.id).where(batches.c.delivery == delivery).order_by(batches.c.id)
    return list(connection.scalars(mine))


def add_targets(connection: sa.Connection, names: Iterable[str]) -> None:
    rows = [{"name": name, "settings": {}, "revision": 0} for name in sorted(names)]
    connection.execute(targets.insert(), rows)


def describe(
    connection: sa.Connection,
    pairs: Iterable[tuple[int, int]],
    stamped: Mapping[int, tuple[Target, int]],
) -> None:
    """A target's clock, keys and layout live with its batches, so an undo takes them back too.

    `pairs` are the ids of a target and a batch. `stamped` has each target and moment of ingest.
    """
    shared = {
        target_id: {"target_id": target_id, "stamp": stamp}
        | {"description": lasting.encode_target(msgspec.structs.replace(target, chosen={}))}
        for target_id, (target, stamp) in stamped.items()
    }
    rows = [shared[target_id] | {"batch_id": batch} for target_id, batch in pairs]
    connection.execute(batch_targets.insert(), rows)


def newest(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(batches.c.id))) or 0


def newest_delivery(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(batches.c.delivery))) or 0


def stored_test(connection: sa.Connection, *, restate: bool) -> Callable[[str, str], bool]:
    """Tells whether a source is stored already, by its name and its digest or signature."""
    columns = batches.c["source", "digest", "signature", "restated"]
    rows = connection.execute(sa.select(*columns).where(live(batches.c.id)).order_by("id")).all()
    known = {mark for _, *marks, restated in rows if restated or not restate for mark in marks}
    latest = {source: marks for source, *marks, _ in rows}
    # A file that was changed and then changed back is news, although we have seen those bytes.
    return lambda name, mark: mark in known and mark in latest.get(name, [mark])


def listing(
    connection: sa.Connection, target_ids: Sequence[int] | None = None
) -> Sequence[Mapping[str, object]]:
    hidden = ("digest", "signature", "delivery")
    shown = [column for column in batches.c if column.name not in hidden]
    query = sa.select(*shown, undoings.c.undone_at, undoings.c.reason.label("undo_reason"))
    if target_ids is not None:
        theirs = sa.select(batch_targets.c.batch_id).where(
            batch_targets.c.target_id.in_(target_ids)
        )
        query = query.where(batches.c.id.in_(theirs))
    rows = connection.execute(query.outerjoin(undoings).order_by(batches.c.id)).mappings()
    return [dict(row) for row in rows]


def void(connection: sa.Connection, batch: int, reason: str | None, now: datetime) -> str:
    """Marks a batch as undone, and gives its source."""
    query = sa.select(batches.c.source, undoings.c.batch_id).outerjoin(undoings)
    found = connection.execute(query.where(batches.c.id == batch)).first()
    if found is None or found.batch_id is not None:
        state = "does not exist" if found is None else "is undone already"
        raise PrequentError(f"Batch {batch} {state}. `prequent ingest list` shows the batches.")
    connection.execute(undoings.insert().values(batch_id=batch, undone_at=now, reason=reason))
    return str(found.source)


def targets_of(connection: sa.Connection, batch: int) -> list[int]:
    query = sa.select(batch_targets.c.target_id).where(batch_targets.c.batch_id == batch)
    return list(connection.scalars(query))
