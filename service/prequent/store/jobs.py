"""What the service has done and has still to do: its jobs, and the files that it has met."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime

import sqlalchemy as sa

from prequent.store.schema import jobs, watched_files


@dataclass(frozen=True)
class Job:
    """`failures` counts those since the last success.

    A job is `served` if a service has undertaken to do it on time. A single pass does not.
    """

    name: str
    schedule: str
    due_at: datetime | None = None
    succeeded_at: datetime | None = None
    failing_since: datetime | None = None
    failures: int = 0
    error: str | None = None
    served: bool = False


@dataclass(frozen=True)
class Sighting:
    """A file as it was when it was last read, and why it was refused, if it was."""

    signature: str
    problem: str | None = None


def listing(connection: sa.Connection) -> dict[str, Job]:
    return {row.name: Job(*row) for row in connection.execute(sa.select(jobs))}


def save(connection: sa.Connection, job: Job) -> None:
    connection.execute(jobs.delete().where(jobs.c.name == job.name))
    connection.execute(jobs.insert().values(asdict(job)))


def keep_only(connection: sa.Connection, names: Collection[str]) -> None:
    """Forgets what is no longer configured, so that it is not reported for ever."""
    connection.execute(jobs.delete().where(jobs.c.name.not_in(names)))
    gone = watched_files.c.watch.not_in(names) & watched_files.c.problem.is_not(None)
    connection.execute(watched_files.delete().where(gone))


def sightings(connection: sa.Connection, watch: str) -> dict[str, Sighting]:
    rows = connection.execute(sa.select(watched_files).where(watched_files.c.watch == watch))
    return {row.file: Sighting(row.signature, row.problem) for row in rows}


def note(connection: sa.Connection, watch: str, files: Mapping[str, Sighting | None]) -> None:
    """None forgets a file."""
    mine = (watched_files.c.watch == watch) & (watched_files.c.file == sa.bindparam("old"))
    connection.execute(watched_files.delete().where(mine), [{"old": file} for file in files])
    if rows := [{"file": file, **asdict(seen)} for file, seen in files.items() if seen]:
        connection.execute(watched_files.insert().values(watch=watch), rows)


def refusals(connection: sa.Connection) -> list[str]:
    problem = watched_files.c.problem
    return sorted(connection.scalars(sa.select(problem).where(problem.is_not(None))))
