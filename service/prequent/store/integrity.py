"""Looks for damage: in the file, in the schema, and in the packed rows that SQL cannot see."""

from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np
import sqlalchemy as sa
lazy from alembic.autogenerate import compare_metadata
lazy from alembic.migration import MigrationContext

from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.results import ALGORITHM, SCORE_ROW, Catalogue
from prequent.store import lasting, schema
from prequent.store.blocks import FORECAST_ROW, OUTCOME, OUTCOME_ROW
from prequent.store.codec import decode
from prequent.store.results import Results
from prequent.store.schema import batches, blocks, repeats, results, scores

_RESTORE = "Restore a backup."
_UNREADABLE = (msgspec.DecodeError, ValueError, KeyError)
_REBUILD = "Run `prequent recalibrate --full`."


def problems(connection: sa.Connection) -> list[str]:
    """Each check relies on those before it, so the first to find anything is the last."""
    for check in (_file, schema_differences, _inputs, _encodings, _results):
        if found := list(check(connection)):
            return found
    return []


def _file(connection: sa.Connection) -> Iterator[str]:
    if connection.dialect.name == "sqlite":
        for line in connection.exec_driver_sql("PRAGMA integrity_check").scalars().all():
            if line != "ok":
                yield f"The file is damaged: {line}. {_RESTORE}"
        for table, row, parent, _ in connection.exec_driver_sql("PRAGMA foreign_key_check").all():
            yield f"Row {row} of {table} refers to a row that {parent} lacks. {_RESTORE}"


def schema_differences(connection: sa.Connection) -> Iterator[str]:
    """Tables and indexes that people have added are their own affair."""
    for change in compare_metadata(MigrationContext.configure(connection), schema.metadata):
        kind, *details = change[0] if isinstance(change, list) else change
        if kind not in ("remove_table", "remove_index"):
            names = [getattr(each, "name", each) for each in details]
            place = ".".join(name for name in names if isinstance(name, str))
            yield f"The schema differs from this release's at {place} ({kind}). {_RESTORE}"


def _inputs(connection: sa.Connection) -> Iterator[str]:
    known = {
        "model": list(connection.scalars(sa.select(schema.models.c.id))),
        "series": list(connection.scalars(sa.select(schema.names.c.id))),
    }
    held, sizes = Counter[int](), {}
    query = sa.select(*blocks.c["id", "batch_id", "form", "width", "keys"])
    query = query.add_columns(sa.func.length(blocks.c.numbers)).execution_options(yield_per=100)
    for block, batch, form, width, keys, length in connection.execute(query):
        layout = OUTCOME_ROW if form == OUTCOME else FORECAST_ROW
        sizes[block], spare = divmod(len(keys), layout.itemsize)
        held[batch] += sizes[block]
        if spare or length != 8 * width * sizes[block]:
            yield f"Block {block} of batch {batch} has the wrong length. {_RESTORE}"
            continue
        rows = np.frombuffer(keys, layout)
        for column in known.keys() & set(layout.names or ()):
            if not np.isin(rows[column], known[column]).all():
                yield f"Block {block} of batch {batch} has a {column} with no name. {_RESTORE}"
    for block, batch, mask in connection.execute(
        sa.select(*repeats.c["block_id", "batch_id", "mask"])
    ):
        places = np.flatnonzero(np.unpackbits(np.frombuffer(mask, np.uint8)))
        held[batch] += len(places)
        if (places >= sizes[block]).any():
            yield f"Batch {batch} repeats a row that block {block} lacks. {_RESTORE}"
    expected = sa.select(batches.c.id, batches.c.forecasts + batches.c.outcomes)
    for batch, count in connection.execute(expected):
        if held[batch] < count:
            yield f"Batch {batch} has {held[batch]:,} of its {count:,} rows. {_RESTORE}"


def _encodings(connection: sa.Connection) -> Iterator[str]:
    described, published = schema.batch_targets.c, schema.publications.c
    descriptions = sa.select(sa.func.min(described.batch_id), described.description)
    pieces = sa.select(published.run_id, published.data).where(published.data.is_not(None))
    for what, query, read in (
        ("A target of batch", descriptions.group_by(described.description), lasting.decode_target),
        ("A publication of run", pieces, lasting.decode_publication),
    ):
        for number, data in connection.execute(query.execution_options(yield_per=8)):
            try:
                read(data)
            except _UNREADABLE:
                yield f"{what} {number} cannot be read. {_RESTORE}"


def _results(connection: sa.Connection) -> Iterator[str]:
    query = sa.select(schema.targets.c.id, schema.targets.c.name, results.c.catalogue).join(results)
    for target, name, catalogue in connection.execute(
        query.where(results.c.algorithm == ALGORITHM)
    ).all():
        try:
            decode(catalogue, Catalogue)
            stored = Results(connection, target)
            stored.survey()
            stored.scales()
            count = len({heading.origin for heading, _ in stored.pieces(EARLIEST, LATEST)})
        except _UNREADABLE:
            yield f"The results for {name!r} cannot be read. {_REBUILD}"
            continue
        spare = sa.func.max(sa.func.length(scores.c.rows) % SCORE_ROW.itemsize)
        whole = sa.select(scores.c.number).group_by(scores.c.number).having(spare == 0)
        scored = set(connection.scalars(whole.where(scores.c.target_id == target)))
        if len(stored.origins()) != count or scored != set(range(count)):
            yield f"The results for {name!r} lack some rounds. {_REBUILD}"
