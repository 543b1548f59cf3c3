"""The cache of results: rounds, weights, checkpoints and scores."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import polars as pl
import sqlalchemy as sa

from prequent.engine.issued import Issued, Key
from prequent.engine.results import ALGORITHM, SCORE_ROW, Catalogue, Heading
from prequent.store import rosters
from prequent.store.codec import decode, encode, unpack
from prequent.store.schema import checkpoints, issued, results, rounds, scores, weights
from prequent.store.update import CHECKPOINT_SPACING, RECENT_CHECKPOINTS, REPLAYED, Update

if TYPE_CHECKING:
    from prequent.engine.methods.method import Method
    from prequent.engine.step import State


class Results:
    """One target's stored results. `first` and `last` limit the origins."""

    def __init__(self, connection: sa.Connection, target_id: int) -> None:
        self._connection, self._target_id = connection, target_id

    def _select(self, table: sa.Table, *columns: str) -> sa.Select[*tuple[Any, ...]]:
        query = sa.select(*(table.c[name] for name in columns))
        return query.where(table.c.target_id == self._target_id).order_by(table.c.number)

    def catalogue(self) -> Catalogue:
        query = sa.select(results.c.catalogue).where(results.c.target_id == self._target_id)
        return decode(self._connection.execute(query).scalar_one(), Catalogue)

    def round_fingerprints(self) -> list[str]:
        return list(self._connection.scalars(self._select(rounds, "fingerprint")))

    def score_fingerprints(self) -> list[str]:
        query = self._select(scores, "fingerprint").where(scores.c.piece == 0)
        return list(self._connection.scalars(query))

    def origins(self) -> list[int]:
        return list(self._connection.scalars(self._select(rounds, "origin")))

    def checkpoint(
        self, before: int, kind: "type[State[Method]]"
    ) -> "tuple[int, State[Method] | None]":
        """The latest round, no later than `before`, that a replay can start from, and its state."""
        query = self._select(checkpoints, "number", "state").where(checkpoints.c.number < before)
        latest = query.order_by(None).order_by(checkpoints.c.number.desc()).limit(1)
        found = self._connection.execute(latest).first()
        return (found.number + 1, decode(found.state, kind)) if found else (0, None)

    def recall(self, keys: Sequence[Key]) -> dict[Key, Issued]:
        # SQLite uses no index for a list of pairs, so the rounds are listed for each piece.
        found = {}
        for piece in {piece for _, piece in keys}:
            numbers = [number for number, own in keys if own == piece]
            query = self._select(issued, "number", "data").where(issued.c.piece == piece)
            for number, data in self._connection.execute(query.where(issued.c.number.in_(numbers))):
                found[number, piece] = decode(data, Issued)
        return found

    def pieces(self, first: int, last: int) -> Iterator[tuple[Heading, Issued]]:
        """Those rounds, a few thousand tasks at a time. Every round has at least one piece."""
        for heading, own in self._rounds(first, last):
            start = 0
            for each in own:
                yield heading.take(slice(start, start := start + len(each.sizes))), each

    def rounds(self, first: int, last: int) -> Iterator[tuple[Heading, Issued]]:
        return ((heading, Issued.of(list(own))) for heading, own in self._rounds(first, last))

    def _rounds(self, first: int, last: int) -> Iterator[tuple[Heading, Iterator[Issued]]]:
        query = self._select(rounds, "number", "heading")
        headings = dict(
            self._connection.execute(query.where(rounds.c.origin.between(first, last))).all()
        )
        if not headings:
            return
        query = self._select(issued, "number", "data").order_by(issued.c.piece)
        query = query.where(issued.c.number.between(min(headings), max(headings)))
        with self._connection.execute(query.execution_options(yield_per=8)) as found:
            for number, own in groupby(found, lambda row: row[0]):
                yield decode(headings[number], Heading), (decode(data, Issued) for _, data in own)

    def scores(self, first: int, last: int) -> pl.DataFrame:
        query = self._select(scores, "rows").where(scores.c.origin.between(first, last))
        pieces = self._connection.scalars(query.order_by(scores.c.piece))
        return unpack(b"".join(pieces), SCORE_ROW)

    def weights(self, origins: tuple[int, int] | None) -> pl.DataFrame:
        """Those of the rounds between two origins, or else those that a next round would get."""
        when = weights.c.origin.between(*origins) if origins else weights.c.origin.is_(None)
        query = self._select(weights, "origin", "scenario", "model", "weight", "reasons").where(
            when
        )
        rows = [
            {
                "origin": origin,
                "scenario": scenario,
                "model": model,
                "weight": weight,
                **json.loads(reasons),
            }
            for origin, scenario, model, weight, reasons in self._connection.execute(query)
        ]
        kinds = {
            "origin": pl.Int64,
            "scenario": pl.String,
            "model": pl.String,
            "weight": pl.Float64,
        }
        if not rows:
            return pl.DataFrame(schema=kinds)
        return pl.DataFrame(rows, schema_overrides=kinds, infer_schema_length=None)

    def save(self, update: Update, run_id: int, revision: int) -> None:
        for table in REPLAYED:
            self._delete(table, table.c.number >= update.start)
        self._delete(scores, scores.c.number >= update.count)
        if rescored := [{"old": row["number"]} for row in update.rows[scores] if not row["piece"]]:
            self._delete(scores, scores.c.number == sa.bindparam("old"), rescored)
        old = checkpoints.c.number < update.count - RECENT_CHECKPOINTS
        self._delete(checkpoints, old & ((checkpoints.c.number + 1) % CHECKPOINT_SPACING != 0))
        for table, rows in update.batches():
            self._connection.execute(table.insert().values(target_id=self._target_id), rows)
        rosters.replace(self._connection, self._target_id, update.catalogue.roster)
        self._delete(results, sa.true())
        summary = {"run_id": run_id, "revision": revision, "catalogue": encode(update.catalogue)}
        self._connection.execute(
            results.insert().values(target_id=self._target_id, algorithm=ALGORITHM, **summary)
        )

    def clear(self) -> None:
        rosters.replace(self._connection, self._target_id, None)
        for table in (*REPLAYED, scores, results):
            self._delete(table, sa.true())

    def _delete(
        self,
        table: sa.Table,
        which: sa.ColumnElement[bool],
        each: list[dict[str, int]] | None = None,
    ) -> None:
        mine = table.delete().where(table.c.target_id == self._target_id, which)
        self._connection.execute(mine, each)
