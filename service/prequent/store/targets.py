"""Targets and their settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from prequent.engine.results import ALGORITHM
from prequent.engine.settings import Target
from prequent.store import lasting
from prequent.store.batches import live
from prequent.store.schema import batch_targets, batches, results, targets

_MENDINGS = ("exclusion", "retraction")

_DESCRIBED = (
    sa.select(batch_targets.c.description)
    .where(batch_targets.c.target_id == targets.c.id, live(batch_targets.c.batch_id))
    # An exclusion or retraction must not keep the clock of data that were undone.
    .where(batch_targets.c.batch_id == batches.c.id)
    .where(*(batches.c.kind != kind for kind in _MENDINGS))
    .order_by(batch_targets.c.batch_id.desc())
    .limit(1)
    .scalar_subquery()
)
_COMPUTED = (results.c.run_id, results.c.revision.label("computed"), results.c.algorithm)
_ALL = sa.select(targets, _DESCRIBED.label("description"), *_COMPUTED).outerjoin(results)
_NAMED = _ALL.where(targets.c.name == sa.bindparam("name"))


@dataclass(frozen=True)
class StoredTarget:
    """`target` is None while there are settings but no data.

    `revision` counts the changes that could alter results. `run` is the last run to write any.
    """

    id: int
    name: str
    timezone: str | None
    chosen: dict[str, object]
    target: Target | None
    revision: int
    run: int | None
    readable: bool
    current: bool


def listing(connection: sa.Connection, name: str | None = None) -> dict[str, StoredTarget]:
    found = {}
    for row in connection.execute(_ALL if name is None else _NAMED, {"name": name}):
        target = None
        if row.description is not None:
            target = lasting.decode_target(row.description)
            target = msgspec.structs.replace(target, chosen=row.settings)
        readable = row.algorithm == ALGORITHM
        found[row.name] = StoredTarget(
            *(row.id, row.name, row.timezone, row.settings, target, row.revision, row.run_id),
            readable=readable,
            current=readable and row.computed == row.revision,
        )
    return dict(sorted(found.items()))


def ensure(connection: sa.Connection, name: str) -> StoredTarget:
    if name not in (found := listing(connection, name)):
        connection.execute(targets.insert().values(name=name, settings={}, revision=0))
        found = listing(connection, name)
    return found[name]


def choose(connection: sa.Connection, target_id: int, settings: Mapping[str, object]) -> None:
    touch(connection, [target_id])  # the group that it may be leaving
    connection.execute(targets.update().where(targets.c.id == target_id).values(settings=settings))
    touch(connection, [target_id])


def set_timezone(connection: sa.Connection, target_id: int, timezone: str) -> None:
    connection.execute(targets.update().where(targets.c.id == target_id).values(timezone=timezone))


def touch(connection: sa.Connection, target_ids: Sequence[int] | None = None) -> None:
    """Marks as out of date those targets and the others in their scenario groups, or else all."""
    change = targets.update().values(revision=targets.c.revision + 1)
    if target_ids is not None:
        group = targets.c.settings["scenario_group"].as_string()
        groups = connection.scalars(sa.select(group).where(targets.c.id.in_(target_ids))).all()
        change = change.where(targets.c.id.in_(target_ids) | group.in_(set(groups) - {None}))
    connection.execute(change)
