"""What a purged name leaves behind: mentions in notes and paths, and bytes in freed pages."""

import glob
import re
from collections.abc import Collection

import sqlalchemy as sa

from prequent.engine.inputs import fits
from prequent.errors import StoreError
from prequent.store import schema
from prequent.store.database import Database

BLANK = "[purged]"

_FREE_TEXT = (
    *schema.batches.c["source", "reason"],
    schema.undoings.c.reason,
    schema.acknowledgements.c.note,
    *schema.outbox.c["title", "body"],
    schema.jobs.c.error,
    schema.watched_files.c.problem,
)


def blank_mentions(
    connection: sa.Connection, names: Collection[str], others: Collection[str]
) -> None:
    """Whole words only, and not within one of the `others`, as "arima" is within "arima-2".

    A name with no letter is left, since it cannot be told from a date or a figure.
    """
    wordy = {name for name in names if any(map(str.isalpha, name))}
    longer = {other for other in others if any(name in other for name in wordy)}
    choices = "|".join(map(re.escape, sorted(wordy | longer, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])")
    for column in _FREE_TEXT if wordy else ():
        changes = []
        for old in connection.scalars(sa.select(column).where(column.is_not(None)).distinct()):
            if (new := pattern.sub(lambda m: BLANK if m[0] in wordy else m[0], old)) != old:
                changes.append({"old": old, "new": new})
        if changes:
            update = column.table.update().where(column == sa.bindparam("old"))
            connection.execute(update.values({column: sa.bindparam("new")}), changes)


def drop_rules(connection: sa.Connection, names: Collection[str], others: Collection[str]) -> None:
    """Drops the roles and priors that spell out one of those models and cover no other."""
    rules, runs = schema.model_rules, schema.run_targets
    spellings = {*names, *map(glob.escape, names)}
    doomed = {
        pattern
        for pattern in connection.scalars(sa.select(rules.c.pattern))
        if any(name in pattern for name in spellings)
        and any(fits(name, pattern) for name in names)
        and not any(fits(other, pattern) for other in others)
    }
    connection.execute(rules.delete().where(rules.c.pattern.in_(doomed)))
    query = sa.select(*runs.c["target_id", "run_id", "settings"])
    for target, run, settings in connection.execute(query).all() if doomed else ():
        kept = [rule for rule in settings["models"] if rule["pattern"] not in doomed]
        if kept != settings["models"]:
            own = runs.update().where(runs.c.target_id == target, runs.c.run_id == run)
            connection.execute(own.values(settings=settings | {"models": kept}))


def compact(database: Database) -> None:
    """Writes the store afresh, so that nothing that was deleted stays in its files."""
    with database.maintenance(write=True) as connection:
        if not database.sqlite:
            for table in schema.metadata.sorted_tables:
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table.name}")
            return
        connection.exec_driver_sql("VACUUM")
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise StoreError("A long read is keeping the store's log from being emptied.")
