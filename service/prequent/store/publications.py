"""The newest round's composite and weights, as each run gave them. They are kept for good.

A publication is stored in pieces, each whole in itself. It stands until a later run has another,
so a run that changes nothing in the newest round stores nothing.
"""

from collections.abc import Iterator

import sqlalchemy as sa
import xxhash

from prequent.engine.results import Publication
from prequent.errors import PrequentError
from prequent.store.lasting import decode_publication, encode_publication, encode_target
from prequent.store.results import Results
from prequent.store.schema import publications, rounds, runs


def publish(connection: sa.Connection, run_id: int, target_id: int) -> None:
    """Publishes the newest round of the results that have been saved."""
    results = Results(connection, target_id)
    query = sa.select(rounds.c.origin, rounds.c.fingerprint).where(rounds.c.target_id == target_id)
    newest = connection.execute(query.order_by(rounds.c.number.desc()).limit(1)).first()
    insert = publications.insert().values(target_id=target_id, run_id=run_id)
    if newest is None:
        connection.execute(insert, {"piece": 0})
        return
    catalogue, origin = results.catalogue(), newest.origin
    about = newest.fingerprint + encode_target(catalogue.target)
    fingerprint = xxhash.xxh3_128_hexdigest(about.encode())
    standing = sa.select(publications.c.fingerprint).where(_standing(run_id, target_id))
    if connection.scalar(standing.limit(1)) == fingerprint:
        return
    weights = results.weights((origin, origin)).select("scenario", "model", "weight").rows()
    for piece, (heading, issued) in enumerate(results.pieces(origin, origin)):
        data = encode_publication(Publication(catalogue, heading, issued.composite, weights))
        connection.execute(insert, {"piece": piece, "fingerprint": fingerprint, "data": data})


def published(connection: sa.Connection, run_id: int, target_id: int) -> Iterator[Publication]:
    """The pieces of what stood after that run, which may have had nothing new for this target."""
    if connection.scalar(sa.select(runs.c.id).where(runs.c.id == run_id)) is None:
        raise PrequentError(f"There is no run {run_id}. `prequent runs` lists them.")
    own = publications.c
    standing = _standing(run_id, target_id) & own.data.is_not(None)
    for piece in connection.scalars(sa.select(own.piece).where(standing).order_by(own.piece)).all():
        data = connection.execute(sa.select(own.data).where(standing, own.piece == piece))
        yield decode_publication(data.scalar_one())


def _standing(run_id: int, target_id: int) -> sa.ColumnElement[bool]:
    mine = publications.c.target_id == target_id
    latest = sa.select(sa.func.max(publications.c.run_id)).where(
        mine, publications.c.run_id <= run_id
    )
    return mine & (publications.c.run_id == latest.correlate(None).scalar_subquery())
