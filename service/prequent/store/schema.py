"""The tables. Only the migrations create them; docs/architecture.md says what each is for."""

from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Table, Text

REVISION = "0001"

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)


class Instant(sa.TypeDecorator[datetime]):
    """A moment, kept in UTC. SQLite would otherwise drop an offset without applying it."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value and value.utcoffset() is None:
            raise ValueError("a moment needs a time zone, or it would be given this machine's")
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _link(name: str, table: str, *, key: bool = False, optional: bool = False) -> Column[int]:
    return Column(name, Integer, sa.ForeignKey(f"{table}.id"), primary_key=key, nullable=optional)


# Inputs. Rows are only ever added, apart from a target's settings and a model's current name.

targets = Table(
    "targets",
    metadata,
    _id(),
    Column("name", Text, nullable=False, unique=True),
    Column("timezone", Text),
    Column("settings", JSON, nullable=False),
    Column("revision", Integer, nullable=False),
)

models = Table(
    "models",
    metadata,
    _id(),
    Column("submitted_as", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
)

model_rules = Table(
    "model_rules",
    metadata,
    _id(),
    Column("pattern", Text, nullable=False),
    _link("target_id", "targets", optional=True),
    _link("batch_id", "batches", optional=True),
    Column("role", Text),
    Column("prior", Double),
    Column("set_at", Instant, nullable=False),
)

scenario_rules = Table(
    "scenario_rules",
    metadata,
    _id(),
    Column("name", Text, nullable=False),
    _link("target_id", "targets", optional=True),
    Column("prior", Double, nullable=False),
    Column("set_at", Instant, nullable=False),
)

names = Table(
    "names",
    metadata,
    _id(),
    _link("target_id", "targets"),
    Column("kind", Text, nullable=False),
    Column("text", Text, nullable=False),
    sa.UniqueConstraint("target_id", "kind", "text"),
)

batches = Table(
    "batches",
    metadata,
    _id(),
    Column("delivery", Integer, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("ingested_at", Instant, nullable=False),
    Column("restated", Boolean, nullable=False),
    Column("reason", Text),
    Column("forecasts", Integer, nullable=False),
    Column("outcomes", Integer, nullable=False),
    Column("signature", Text, nullable=False),
)

undoings = Table(
    "undoings",
    metadata,
    _link("batch_id", "batches", key=True),
    Column("undone_at", Instant, nullable=False),
    Column("reason", Text),
)

batch_targets = Table(
    "batch_targets",
    metadata,
    _link("target_id", "targets", key=True),
    _link("batch_id", "batches", key=True),
    Column("stamp", BigInteger, nullable=False),
    Column("description", Text, nullable=False),
)

# `targets.settings` is what these add up to. One that has a delivery counts while that does.
choices = Table(
    "choices",
    metadata,
    _id(),
    _link("target_id", "targets"),
    Column("delivery", Integer),
    Column("settings", JSON, nullable=False),
)

blocks = Table(
    "blocks",
    metadata,
    _id(),
    _link("target_id", "targets"),
    _link("batch_id", "batches"),
    Column("origin", BigInteger),
    Column("form", Text, nullable=False),
    Column("labels", Text, nullable=False),
    Column("width", Integer, nullable=False),
    Column("first_time", BigInteger, nullable=False),
    Column("last_time", BigInteger, nullable=False),
    Column("times", LargeBinary, nullable=False),
    Column("keys", LargeBinary, nullable=False),
    Column("numbers", LargeBinary, nullable=False),
    sa.Index("ix_blocks_last_time", "target_id", "last_time"),
    sa.Index(None, "target_id", "origin", "batch_id"),
    # Results remember blocks by id, so an id must never be used twice.
    sqlite_autoincrement=True,
)

repeats = Table(
    "repeats",
    metadata,
    _link("block_id", "blocks", key=True),
    _link("batch_id", "batches", key=True),
    Column("undated", Boolean, primary_key=True),
    Column("mask", LargeBinary, nullable=False),
)

exclusions = Table(
    "exclusions",
    metadata,
    _link("target_id", "targets", key=True),
    _link("batch_id", "batches", key=True),
    _link("model_id", "models", key=True),
    Column("origin", BigInteger, primary_key=True),
)

acknowledgements = Table(
    "acknowledgements",
    metadata,
    _id(),
    _link("target_id", "targets"),
    Column("model", Text),
    Column("kind", Text, nullable=False),
    Column("raised_at", BigInteger, nullable=False),
    Column("note", Text, nullable=False),
    Column("noted_at", Instant, nullable=False),
)

# Runs, and what each one published.

runs = Table(
    "runs",
    metadata,
    _id(),
    Column("started_at", Instant, nullable=False),
    Column("rebuilt", Boolean, nullable=False),
    Column("algorithm", Integer, nullable=False),
)

run_targets = Table(
    "run_targets",
    metadata,
    _link("target_id", "targets", key=True),
    _link("run_id", "runs", key=True),
    Column("finished_at", Instant, nullable=False),
    Column("newest_batch", Integer, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("rounds", Integer, nullable=False),
    Column("replayed", Integer, nullable=False),
    Column("newest_origin", Text),
)

# In pieces. `data` is null where there was nothing to publish, or it has been purged.
publications = Table(
    "publications",
    metadata,
    _link("target_id", "targets", key=True),
    _link("run_id", "runs", key=True),
    Column("piece", Integer, primary_key=True),
    Column("fingerprint", Text),
    Column("data", LargeBinary),
)

# Results: a cache.

results = Table(
    "results",
    metadata,
    _link("target_id", "targets", key=True),
    _link("run_id", "runs"),
    Column("revision", Integer, nullable=False),
    Column("algorithm", Integer, nullable=False),
    Column("catalogue", LargeBinary, nullable=False),
    Column("survey", LargeBinary),
    Column("scales", LargeBinary),
)

rosters = Table(
    "rosters",
    metadata,
    _link("target_id", "targets", key=True),
    Column("kind", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False),
)


def _per_round(name: str, *columns: sa.schema.SchemaItem) -> Table:
    number = Column("number", Integer, primary_key=True)
    return Table(name, metadata, _link("target_id", "targets", key=True), number, *columns)


rounds = _per_round(
    "rounds",
    Column("origin", BigInteger, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("heading", LargeBinary, nullable=False),
)

# Neither database takes a value of over a gigabyte, so a large round is kept in pieces.
issued = _per_round(
    "issued",
    Column("piece", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

checkpoints = _per_round("checkpoints", Column("state", LargeBinary, nullable=False))

alarm_events = _per_round("alarm_events", Column("events", LargeBinary, nullable=False))

scores = _per_round(
    "scores",
    Column("piece", Integer, primary_key=True),
    Column("origin", BigInteger, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("rows", LargeBinary, nullable=False),
)

weights = _per_round(
    "weights",
    Column("scenario", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("origin", BigInteger),
    Column("weight", Double, nullable=False),
    Column("reasons", Text, nullable=False),
)

# The service's own records. None of them changes a result.

# One row, which every write raises: a reader that sees the same number sees the same store.
generation = Table("generation", metadata, _id(), Column("number", BigInteger, nullable=False))

jobs = Table(
    "jobs",
    metadata,
    Column("name", Text, primary_key=True),
    Column("schedule", Text, nullable=False),
    Column("due_at", Instant),
    Column("succeeded_at", Instant),
    Column("failing_since", Instant),
    Column("failures", Integer, nullable=False),
    Column("error", Text),
    Column("served", Boolean, nullable=False),
)

watched_files = Table(
    "watched_files",
    metadata,
    Column("watch", Text, primary_key=True),
    Column("file", Text, primary_key=True),
    Column("signature", Text, nullable=False),
    Column("problem", Text),
)

outbox = Table(
    "outbox",
    metadata,
    _id(),
    Column("message", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("queued_at", Instant, nullable=False),
    Column("due_at", Instant, index=True),
    Column("sent_at", Instant),
    Column("failures", Integer, nullable=False),
    Column("error", Text),
    sa.UniqueConstraint("message", "channel"),
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("access", Text, nullable=False),
    _link("model_id", "models", optional=True),
    Column("created_at", Instant, nullable=False),
    Column("revoked_at", Instant),
    Column("suspended_at", Instant),
)

copies = Table(
    "copies",
    metadata,
    Column("path", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("made_at", Instant, nullable=False),
)
