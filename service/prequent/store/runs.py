"""The record of each run. These rows are never rewritten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from prequent.engine.results import ALGORITHM
from prequent.store import publications
from prequent.store.schema import run_targets, runs, targets


@dataclass(frozen=True)
class TargetRun:
    """What one run did for one target."""

    newest_batch: int
    settings: dict[str, object]
    rounds: int
    replayed: int
    newest_origin: str | None


def start(connection: sa.Connection, now: datetime, *, full: bool) -> int:
    added = runs.insert().values(started_at=now, rebuilt=full, algorithm=ALGORITHM)
    return int(connection.execute(added.returning(runs.c.id)).scalar_one())


def record(
    connection: sa.Connection, run_id: int, target_id: int, done: TargetRun, now: datetime
) -> None:
    """The run's results must have been saved, since it publishes from them."""
    publications.publish(connection, run_id, target_id)
    about = {"run_id": run_id, "target_id": target_id, "finished_at": now}
    connection.execute(run_targets.insert(), about | vars(done))


def listing(connection: sa.Connection) -> Sequence[Mapping[str, object]]:
    done = run_targets.c
    query = sa.select(
        *(runs.c.id.label("run"), targets.c.name.label("target"), runs.c.started_at),
        *(done.finished_at, runs.c.rebuilt.label("full"), done.rounds, done.replayed),
        *(done.newest_origin, done.newest_batch, done.settings),
    ).select_from(run_targets.join(runs).join(targets))
    return [dict(row) for row in connection.execute(query.order_by("run", "target")).mappings()]
