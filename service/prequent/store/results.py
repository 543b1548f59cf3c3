"""The cache of results: rounds, weights, checkpoints and scores."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import polars as pl
import sqlalchemy as sa

from prequent.engine.issued import Issued, Key
from prequent.engine.results import ALGORITHM, Catalogue, Heading
from prequent.engine.scales import Scales
from prequent.store import rosters
from prequent.store.codec import decode, encode
from prequent.store.schema import checkpoints, issued, results, rounds, scores, weights
from prequent.store.update import CHECKPOINT_SPACING, RECENT_CHECKPOINTS, REPLAYED, Update
lazy from prequent.engine.digests import Digests
lazy from prequent.engine.methods.method import Method
lazy from prequent.engine.step import State
lazy from prequent.engine.survey import Survey


def _deleting(table: sa.Table, *which: sa.ColumnElement[bool]) -> sa.Delete:
    return table.delete().where(table.c.target_id == sa.bindparam("target"), *which)


# Building a statement takes longer than running it, so those for every target are built once.
_FROM_ROUND = [_deleting(t, t.c.number >= sa.bindparam("start")) for t in (*REPLAYED, scores)]
_SHEET = _deleting(
    scores, scores.c.number == sa.bindparam("round"), scores.c.piece == sa.bindparam("sheet")
)
_PASSING_CHECKPOINTS = _deleting(
    checkpoints,
    checkpoints.c.number < sa.bindparam("recent"),
    (checkpoints.c.number + 1) % CHECKPOINT_SPACING != 0,
)
_SUMMARY = _deleting(results)
_SPAN = (sa.bindparam("first", type_=sa.BigInteger), sa.bindparam("last", type_=sa.BigInteger))
_HEADINGS = sa.select(rounds.c.number, rounds.c.heading).where(
    rounds.c.target_id == sa.bindparam("target"), rounds.c.origin.between(*_SPAN)
)
_ISSUED = (
    sa.select(issued.c.number, issued.c.data)
    .where(issued.c.target_id == sa.bindparam("target"), issued.c.number.between(*_SPAN))
    .order_by(issued.c.number, issued.c.piece)
    .execution_options(yield_per=8)
)
_WHOLE = {
    name: sa.select(results.c[name]).where(results.c.target_id == sa.bindparam("target"))
    for name in ("catalogue", "survey", "scales")
}


class Results:
    """One target's stored results. `first` and `last` limit the origins."""

    def __init__(self, connection: sa.Connection, target_id: int) -> None:
        self._connection, self._target_id = connection, target_id

    def _select(self, table: sa.Table, *columns: str) -> sa.Select[*tuple[Any, ...]]:
        query = sa.select(*(table.c[name] for name in columns))
        return query.where(table.c.target_id == self._target_id).order_by(table.c.number)

    def catalogue(self) -> Catalogue:
        return self._whole("catalogue", Catalogue)

    def survey(self) -> Survey:
        return self._whole("survey", Survey)

    def scales(self) -> Scales:
        return self._whole("scales", Scales)

    def _whole[T](self, column: str, kind: type[T]) -> T:
        found = self._connection.execute(_WHOLE[column], {"target": self._target_id})
        return decode(found.scalar_one(), kind)

    def score_fingerprints(self, numbers: Sequence[int]) -> dict[tuple[int, int], str]:
        """By round and piece."""
        query = self._select(scores, "number", "piece", "fingerprint")
        return {
            (number, piece): fingerprint
            for start in range(0, len(numbers), 500)
            for number, piece, fingerprint in self._connection.execute(
                query.where(scores.c.number.in_(numbers[start : start + 500]))
            )
        }

    def origins(self) -> list[int]:
        return list(self._connection.scalars(self._select(rounds, "origin")))

    def checkpoint(
        self, fingerprints: Digests, kind: type[State[Method]]
    ) -> tuple[int, State[Method] | None]:
        """The latest round that follows only rounds with those fingerprints and can be started
        from, and its state. A fingerprint covers the rounds before it too."""
        same = (rounds.c.target_id == checkpoints.c.target_id) & (
            rounds.c.number == checkpoints.c.number
        )
        made = sa.select(rounds.c.fingerprint).where(same).scalar_subquery()
        query = self._select(checkpoints, "number").add_columns(made)
        found = self._connection.execute(query.where(checkpoints.c.number < len(fingerprints)))
        standing = [number for number, made in found if made == str(fingerprints[number])]
        if not standing:
            return 0, None
        query = self._select(checkpoints, "state").where(checkpoints.c.number == standing[-1])
        return standing[-1] + 1, decode(self._connection.execute(query).scalar_one(), kind)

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
        span = {"target": self._target_id, "first": first, "last": last}
        if not (headings := dict(self._connection.execute(_HEADINGS, span).all())):
            return
        span |= {"first": min(headings), "last": max(headings)}
        with self._connection.execute(_ISSUED, span) as found:
            for number, own in groupby(found, lambda row: row[0]):
                heading, start = decode(headings[number], Heading), 0
                for each in (decode(data, Issued) for _, data in own):
                    yield heading.take(slice(start, start := start + len(each.sizes))), each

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
        run, mine = self._connection.execute, {"target": self._target_id}
        for statement in _FROM_ROUND:
            run(statement, mine | {"start": update.start})
        old = [row for row in update.rows[scores] if row["number"] < update.start]
        if old:
            run(_SHEET, [mine | {"round": row["number"], "sheet": row["piece"]} for row in old])
        run(_PASSING_CHECKPOINTS, mine | {"recent": update.count - RECENT_CHECKPOINTS})
        for table, rows in update.batches():
            run(table.insert(), [row | {"target_id": self._target_id} for row in rows])
        summary = {name: encode(getattr(update, name)) for name in _WHOLE}
        if run(_WHOLE["catalogue"], mine).scalar() != summary["catalogue"]:
            rosters.replace(self._connection, self._target_id, update.catalogue.roster)
        run(_SUMMARY, mine)
        about = {"target_id": self._target_id, "run_id": run_id, "revision": revision}
        run(results.insert(), about | summary | {"algorithm": ALGORITHM})

    def clear(self) -> None:
        rosters.replace(self._connection, self._target_id, None)
        for statement in (*_FROM_ROUND, _SUMMARY):
            self._connection.execute(statement, {"target": self._target_id, "start": 0})
