"""The ids under which blocks keep the names of models, scenarios, series and categories."""

from collections.abc import Collection

import polars as pl
import sqlalchemy as sa

from prequent.store import models
from prequent.store.batches import among
from prequent.store.schema import names

_KINDS = ("scenario", "series", "category")
_SCHEMA = pl.Schema({"target": pl.Int32, "text": pl.String, "id": pl.Int32})


class Names:
    """Those of some targets. No two targets share an id, other than a model's."""

    def __init__(self, connection: sa.Connection, target_ids: Collection[int]) -> None:
        self._connection, self._target_ids = connection, target_ids
        self._known: dict[str, pl.DataFrame] = {}

    def numbered(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows, which have a `target`, with ids for their names. Unknown names are added."""
        ids = [self._ids(rows, kind) for kind in _KINDS if kind in rows.columns]
        if "model" in rows.columns:
            known = models.ids(self._connection, rows["model"].unique().to_list())
            ids.append(rows["model"].replace_strict(known, return_dtype=pl.Int32))
        return rows.with_columns(ids)

    def with_series(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows, with text in place of the ids of their series."""
        known = self._of_kind("series")
        return rows.with_columns(pl.col("series").replace_strict(known["id"], known["text"]))

    def _ids(self, rows: pl.DataFrame, kind: str) -> pl.Series:
        wanted, key = rows.select("target", text=kind), ["target", "text"]
        found = wanted.join(self._of_kind(kind), key, "left", maintain_order="left")
        new = found.filter(pl.col("id").is_null()).select(key).drop_nulls().unique().sort(key)
        if new.is_empty():
            return found["id"].alias(kind)
        added = [{"target_id": target, "kind": kind, "text": text} for target, text in new.rows()]
        self._connection.execute(names.insert(), added)
        del self._known[kind]
        return self._ids(rows, kind)

    def _of_kind(self, kind: str) -> pl.DataFrame:
        if kind not in self._known:
            query = sa.select(names.c.target_id, names.c.text, names.c.id)
            query = query.where(among(names.c.target_id, self._target_ids), names.c.kind == kind)
            found = [tuple(row) for row in self._connection.execute(query)]
            self._known[kind] = pl.DataFrame(found, _SCHEMA, orient="row")
        return self._known[kind]
