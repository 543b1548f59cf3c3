"""A run in progress, which several processes may share. Its first result gives it a number."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

import sqlalchemy as sa

from prequent.store import runs, schema
from prequent.store.schema import blocks, run_targets, targets


class Replayed(NamedTuple):
    """How many rounds a target has, and how many of them a run played."""

    rounds: int
    replayed: int
    newest_origin: str | None


@dataclass(frozen=True)
class Ongoing:
    """A run is known by its start, and by the newest run that there was then."""

    started_at: datetime
    full: bool
    after: int

    @classmethod
    def begin(cls, connection: sa.Connection, now: datetime, *, full: bool) -> Self:
        return cls(now, full, connection.scalar(sa.select(sa.func.max(schema.runs.c.id))) or 0)

    def number(self, connection: sa.Connection) -> int | None:
        """None until the run has stored something."""
        run = schema.runs.c
        ours = (run.id > self.after, run.started_at == self.started_at, run.rebuilt == self.full)
        number: int | None = connection.scalar(sa.select(run.id).where(*ours))
        return number

    def numbered(self, connection: sa.Connection) -> int:
        """For a writer. Writers take turns, so only one of them starts the run."""
        return self.number(connection) or runs.start(connection, self.started_at, full=self.full)

    def finished(self, connection: sa.Connection, name: str | None = None) -> dict[str, Replayed]:
        """The targets that the run has stored, or only the one of that name."""
        if (number := self.number(connection)) is None:
            return {}
        done = run_targets.c
        query = (
            sa.select(targets.c.name, done.rounds, done.replayed, done.newest_origin)
            .join_from(run_targets, targets)
            .where(done.run_id == number, sa.true() if name is None else targets.c.name == name)
        )
        return dict(sorted((row[0], Replayed(*row[1:])) for row in connection.execute(query)))


class Held(NamedTuple):
    """How many blocks a target has, up to the newest. Only a purge ever removes one."""

    target_id: int
    blocks: int
    newest: int

    @classmethod
    def now(cls, connection: sa.Connection, target_id: int) -> Self:
        query = sa.select(sa.func.count(), sa.func.coalesce(sa.func.max(blocks.c.id), 0))
        count, newest = connection.execute(query.where(blocks.c.target_id == target_id)).one()
        return cls(target_id, count, newest)

    def was_purged(self, connection: sa.Connection) -> bool:
        same = (blocks.c.target_id == self.target_id, blocks.c.id <= self.newest)
        return connection.scalar(sa.select(sa.func.count()).where(*same)) != self.blocks


def sizes(connection: sa.Connection) -> dict[int, int]:
    """The bytes of each target's inputs, by its id. Neither database reads them to tell."""
    size = sa.func.sum(sa.func.length(blocks.c["keys"]) + sa.func.length(blocks.c.numbers))
    query = sa.select(blocks.c.target_id, size).group_by(blocks.c.target_id)
    return {target_id: int(total) for target_id, total in connection.execute(query)}
