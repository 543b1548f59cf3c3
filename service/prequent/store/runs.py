"""The record of each run, and what it published. These rows are never rewritten."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from prequent.engine.results import ALGORITHM, Publication
from prequent.errors import PrequentError
from prequent.store.codec import decode, encode
from prequent.store.schema import run_targets, runs, targets


@dataclass(frozen=True)
class TargetRun:
    """What one run did for one target."""

    newest_batch: int
    settings: dict[str, object]
    rounds: int
    replayed: int
    newest_origin: str | None
    publication: Publication | None


def start(connection: sa.Connection, now: datetime, *, full: bool) -> int:
    added = runs.insert().values(started_at=now, rebuilt=full, algorithm=ALGORITHM)
    return int(connection.execute(added.returning(runs.c.id)).scalar_one())


def record(
    connection: sa.Connection, run_id: int, target_id: int, done: TargetRun, now: datetime
) -> None:
    values = vars(done) | {"publication": done.publication and encode(done.publication)}
    connection.execute(
        run_targets.insert().values(run_id=run_id, target_id=target_id, finished_at=now, **values)
    )


def listing(connection: sa.Connection) -> Sequence[Mapping[str, object]]:
    done = run_targets.c
    query = sa.select(
        *(runs.c.id.label("run"), targets.c.name.label("target"), runs.c.started_at),
        *(done.finished_at, runs.c.rebuilt.label("full"), done.rounds, done.replayed),
        *(done.newest_origin, done.newest_batch, done.settings),
    ).select_from(run_targets.join(runs).join(targets))
    return [dict(row) for row in connection.execute(query.order_by("run", "target")).mappings()]


def published(connection: sa.Connection, run_id: int, target_id: int) -> Publication | None:
    """What stood after that run, which may have had nothing new for this target."""
    if connection.scalar(sa.select(runs.c.id).where(runs.c.id == run_id)) is None:
        raise PrequentError(f"There is no run {run_id}. `prequent runs` lists them.")
    done = run_targets.c
    query = sa.select(done.publication).where(done.target_id == target_id, done.run_id <= run_id)
    data = connection.scalar(query.order_by(done.run_id.desc()).limit(1))
    return decode(data, Publication) if data else None
