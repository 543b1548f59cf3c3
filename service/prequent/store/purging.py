"""Erases a model's or a series' rows from the packed blocks, results and publications."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import numpy as np
import sqlalchemy as sa
from msgspec.structs import replace

from prequent.core.arrays import Bools
from prequent.engine.results import Publication
from prequent.store import schema, targets
from prequent.store.batches import among
from prequent.store.blocks import FORECAST_ROW, OUTCOME, OUTCOME_ROW
from prequent.store.blocks import extent as block_extent
from prequent.store.lasting import decode_publication, decode_target, encode_publication
from prequent.store.results import Results
from prequent.store.schema import batches, blocks, publications, repeats


@dataclass(frozen=True)
class Subject:
    """A model under all the names that it has had, or some series: each id with its text."""

    kind: Literal["model", "series"]
    names: dict[int, str]
    target_ids: Collection[int]


@dataclass
class Extent:
    """The versions that the store holds of a subject, and when the first arrived."""

    counts: Counter[str] = field(default_factory=Counter)
    target_ids: set[int] = field(default_factory=set)
    since: datetime | None = None


def keys_by_series(connection: sa.Connection, target_id: int) -> dict[int, tuple[str, ...]]:
    """The key columns under which each series last came. Undone batches may have had others."""
    own = schema.batch_targets.c
    described = (own.batch_id == blocks.c.batch_id) & (own.target_id == blocks.c.target_id)
    query = sa.select(own.description, *blocks.c["form", "keys"]).where(described)
    query = query.where(own.target_id == target_id).order_by(own.batch_id)
    found: dict[int, tuple[str, ...]] = {}
    for description, form, keys in connection.execute(query.execution_options(yield_per=100)):
        ids = np.unique(np.frombuffer(keys, _layout(form))["series"]).tolist()
        found |= dict.fromkeys(ids, decode_target(description).keys)
    return found


def _holders(connection: sa.Connection, subject: Subject) -> Iterator[tuple[Any, Bools]]:
    """The blocks that hold any of it, undone ones too, and which of their rows do."""
    query = sa.select(*blocks.c["id", "target_id", "form", "keys"], batches.c.ingested_at)
    query = query.join(batches).where(blocks.c.target_id.in_(subject.target_ids))
    if subject.kind == "model":
        query = query.where(blocks.c.form != OUTCOME)
    for block in connection.execute(query.order_by(blocks.c.id).execution_options(yield_per=100)):
        keys = np.frombuffer(block.keys, _layout(block.form))
        if (doomed := np.isin(keys[subject.kind], list(subject.names))).any():
            yield block, doomed


def _layout(form: str) -> np.dtype[np.void]:
    return OUTCOME_ROW if form == OUTCOME else FORECAST_ROW


def _tally(form: str) -> str:
    return "outcomes" if form == OUTCOME else "forecasts"


def extent(connection: sa.Connection, subject: Subject) -> Extent:
    found = Extent()
    for block, doomed in _holders(connection, subject):
        found.counts[_tally(block.form)] += int(doomed.sum())
        found.target_ids.add(block.target_id)
        found.since = min(found.since or block.ingested_at, block.ingested_at)
    return found


def erase(connection: sa.Connection, subject: Subject) -> None:
    touched = set()
    for target_id, block, doomed in [
        (b.target_id, b.id, d) for b, d in _holders(connection, subject)
    ]:
        _rewrite(connection, block, doomed)
        touched.add(target_id)
    for target_id in touched:
        # Every weight and later composite has learnt from it, so the whole cache goes.
        Results(connection, target_id).clear()
        _republish(connection, target_id, subject)
    targets.touch(connection, sorted(touched))
    ids = list(subject.names)
    if subject.kind == "series":
        connection.execute(schema.names.delete().where(among(schema.names.c.id, ids)))
        return
    for table in (schema.exclusions, schema.tokens):
        connection.execute(table.delete().where(table.c.model_id.in_(ids)))
    notes = schema.acknowledgements
    connection.execute(notes.delete().where(notes.c.model.in_(subject.names.values())))
    connection.execute(schema.models.delete().where(schema.models.c.id.in_(ids)))


def _rewrite(connection: sa.Connection, old_id: int, doomed: Bools) -> None:
    """What is left becomes a block with a new id, since results know contents by id."""
    block = dict(connection.execute(blocks.select().where(blocks.c.id == old_id)).mappings().one())
    repeated = connection.execute(repeats.select().where(repeats.c.block_id == old_id)).all()
    connection.execute(repeats.delete().where(repeats.c.block_id == old_id))
    connection.execute(blocks.delete().where(blocks.c.id == block.pop("id")))
    _recount(connection, block["batch_id"], block["form"], doomed)
    new_id = None
    if not doomed.all():
        numbers = np.frombuffer(block["numbers"], "<f8").reshape(len(doomed), block["width"])
        keys = np.frombuffer(block["keys"], _layout(block["form"]))[~doomed]
        block |= block_extent(block["form"], keys) | {"keys": keys.tobytes()}
        block["numbers"] = numbers[~doomed].tobytes()
        new_id = connection.scalar(blocks.insert().values(block).returning(blocks.c.id))
    for _, batch, undated, mask in repeated:
        held = np.unpackbits(np.frombuffer(mask, np.uint8), count=len(doomed)).astype(bool)
        _recount(connection, batch, block["form"], held & doomed)
        if (kept := held[~doomed]).any():
            row = {"block_id": new_id, "batch_id": batch, "undated": undated}
            connection.execute(repeats.insert().values(mask=np.packbits(kept).tobytes(), **row))


def _recount(connection: sa.Connection, batch: int, form: str, gone: Bools) -> None:
    # After an undo a batch has some rows twice: as repeats, and as copies of its own.
    left = batches.c[_tally(form)] - int(gone.sum())
    fewer = {_tally(form): sa.case((left > 0, left), else_=0)}
    connection.execute(batches.update().where(batches.c.id == batch).values(fewer))


def _republish(connection: sa.Connection, target_id: int, subject: Subject) -> None:
    columns = publications.c
    mine = columns.target_id == target_id
    kept = sa.select(columns.run_id, columns.piece).where(mine, columns.data.is_not(None))
    for run, piece in connection.execute(kept).all():
        own = mine & (columns.run_id == run) & (columns.piece == piece)
        data = connection.execute(sa.select(columns.data).where(own)).scalar_one()
        left = _without(decode_publication(data), subject)
        # With no fingerprint, the next run publishes anew.
        values = {"data": left and encode_publication(left), "fingerprint": None}
        connection.execute(publications.update().where(own).values(values))


def _without(published: Publication, subject: Subject) -> Publication | None:
    names, heading = set(subject.names.values()), published.heading
    if subject.kind == "model":
        # A member's forecasts can be worked back from the composite, its weights and the others'.
        return None if any(model in names for _, model, _ in published.weights) else published
    series = published.catalogue.roster.series
    if not len(kept := np.flatnonzero([series[number] not in names for number in heading.series])):
        return None
    return replace(published, heading=heading.take(kept), composite=published.composite.take(kept))
