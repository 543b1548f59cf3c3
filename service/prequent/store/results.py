"""The cache of results: rounds, weights, checkpoints and scores."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Any

import polars as pl
import sqlalchemy as sa

from prequent.engine.events import Event
from prequent.engine.issued import Issued
from prequent.engine.results import ALGORITHM, SCORE_ROW, Catalogue, Heading, Weights
from prequent.store.codec import decode, encode, unpack
from prequent.store.schema import alarm_events, checkpoints, results, rounds, scores, weights

if TYPE_CHECKING:
    from prequent.engine.methods.method import Method
    from prequent.engine.replay import Played
    from prequent.engine.step import State

# Most changes touch the newest rounds. An older one costs at most this many rounds of replay more.
_RECENT_CHECKPOINTS = 3
_CHECKPOINT_SPACING = 50

_REPLAYED = (rounds, checkpoints, weights, alarm_events)


@dataclass
class Update:
    """A target's new results, which replace the stored ones from round `start` on."""

    catalogue: Catalogue
    start: int
    count: int
    rows: dict[sa.Table, list[dict[str, Any]]] = field(
        default_factory=lambda: {table: [] for table in (*_REPLAYED, scores)}
    )

    def add_round(self, played: "Played", fingerprint: str) -> None:
        number, origin = played.number, played.heading.origin
        packed = {"heading": encode(played.heading), "issued": encode(played.issued)}
        self.rows[rounds].append(
            {"number": number, "origin": origin, "fingerprint": fingerprint, **packed}
        )
        if number >= self.count - _RECENT_CHECKPOINTS or (number + 1) % _CHECKPOINT_SPACING == 0:
            self.rows[checkpoints].append({"number": number, "state": encode(played.state)})
        self.add_weights(number, origin, played.weights)

    def add_weights(self, number: int, origin: int | None, given: Weights) -> None:
        reasons = {name: values.tolist() for name, values in given.reasons.items()}
        for row, (scenario, model, weight) in enumerate(given.named(self.catalogue.roster)):
            why = json.dumps({name: values[row] for name, values in reasons.items()})
            shares = {"scenario": scenario, "model": model, "weight": weight}
            self.rows[weights].append(
                {"number": number, "origin": origin, "reasons": why, **shares}
            )

    def add_events(self, replayed: Sequence[Event], lapses: Sequence[Event]) -> None:
        """Lapses are found anew by every run, so they go with the last step, which is too."""
        steps = {number: list(own) for number, own in groupby(replayed, lambda event: event.step)}
        steps.setdefault(self.count, []).extend(lapses)
        self.rows[alarm_events] += [
            {"number": n, "events": encode(own)} for n, own in steps.items()
        ]

    def add_scores(self, number: int, origin: int, fingerprint: str, rows: bytes) -> None:
        self.rows[scores].append(
            {"number": number, "origin": origin, "fingerprint": fingerprint, "rows": rows}
        )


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
        return list(self._connection.scalars(self._select(scores, "fingerprint")))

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

    def recall(self, numbers: Sequence[int]) -> dict[int, Issued]:
        query = self._select(rounds, "number", "issued")
        return {
            number: decode(data, Issued)
            for start in range(0, len(numbers), 500)
            for number, data in self._connection.execute(
                query.where(rounds.c.number.in_(numbers[start : start + 500]))
            )
        }

    def rounds(self, first: int, last: int) -> Iterator[tuple[Heading, Issued]]:
        query = self._select(rounds, "heading", "issued").where(
            rounds.c.origin.between(first, last)
        )
        for heading, issued in self._connection.execute(query):
            yield decode(heading, Heading), decode(issued, Issued)

    def scores(self, first: int, last: int) -> pl.DataFrame:
        query = self._select(scores, "rows").where(scores.c.origin.between(first, last))
        return unpack(b"".join(self._connection.scalars(query)), SCORE_ROW)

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
        for table in _REPLAYED:
            self._delete(table, table.c.number >= update.start)
        self._delete(scores, scores.c.number >= update.count)
        if rescored := [{"old": row["number"]} for row in update.rows[scores]]:
            self._delete(scores, scores.c.number == sa.bindparam("old"), rescored)
        old = checkpoints.c.number < update.count - _RECENT_CHECKPOINTS
        self._delete(checkpoints, old & ((checkpoints.c.number + 1) % _CHECKPOINT_SPACING != 0))
        for table, rows in update.rows.items():
            if rows:
                self._connection.execute(table.insert().values(target_id=self._target_id), rows)
        self._delete(results, sa.true())
        summary = {"run_id": run_id, "revision": revision, "catalogue": encode(update.catalogue)}
        self._connection.execute(
            results.insert().values(target_id=self._target_id, algorithm=ALGORITHM, **summary)
        )

    def clear(self) -> None:
        for table in (*_REPLAYED, scores, results):
            self._delete(table, sa.true())

    def _delete(
        self,
        table: sa.Table,
        which: sa.ColumnElement[bool],
        each: list[dict[str, int]] | None = None,
    ) -> None:
        mine = table.delete().where(table.c.target_id == self._target_id, which)
        self._connection.execute(mine, each)
