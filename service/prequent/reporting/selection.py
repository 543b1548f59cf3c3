"""The filters that every table takes, and the naming of a target's rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Never, TypedDict, overload

import polars as pl

from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.inputs import fits
from prequent.engine.records import KEY_SEPARATOR
from prequent.engine.settings import Target
from prequent.reporting.table import KEY_MARK

type Names = str | Sequence[str] | None
type Moment = str | int | date


def column_of(key: str) -> str:
    """The column that holds a key, whose own name could be that of any other column.

    `Table` gives it its own name back, if that is still free.
    """
    return KEY_MARK + key


class Selection(TypedDict, total=False):
    target: Names
    model: Names
    """Names or glob patterns."""
    start: Moment | None
    end: Moment | None
    """The first and last origin, both included."""
    horizon: int | Sequence[int] | None
    where: Mapping[str, Names] | None
    """The values to keep, for each key column."""


@overload
def listed(values: None) -> list[Never]: ...
@overload
def listed(values: str | Sequence[str]) -> list[str]: ...
@overload
def listed(values: int | Sequence[int]) -> list[int]: ...
@overload
def listed(values: Moment | Sequence[Moment]) -> list[Moment]: ...
def listed(values: Any) -> list[Any]:
    if values is None:
        return []
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [values]


@dataclass(frozen=True)
class Scope:
    """A selection as it applies to one target, with origins as ticks."""

    target: Target
    first: int = EARLIEST
    last: int = LATEST
    models: Sequence[str] = ()
    horizons: Sequence[int] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def every_round(self) -> bool:
        return (self.first, self.last) == (EARLIEST, LATEST)

    def wants(self, model: str) -> bool:
        return not self.models or any(fits(model, pattern) for pattern in self.models)

    def of_models(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not self.models:
            return rows
        wanted = [model for model in rows["model"].unique() if self.wants(model)]
        return rows.filter(pl.col("model").is_in(wanted))

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(column_of, self.target.keys))

    @property
    def task_columns(self) -> list[str]:
        return ["target", *self.keys, "origin", "time", "horizon"]

    def named(self, rows: pl.DataFrame, series: Sequence[str]) -> pl.DataFrame:
        """The selected rows, with `task_columns` as users see them.

        `rows` has origin and time as ticks, horizon, and `series_number`, a position in `series`.
        """
        keys = self.keys_of(series)
        timed = pl.col("time") != EARLIEST
        rows = rows.with_columns(pl.when(timed).then(pl.col("time", "horizon").cast(pl.Int64)))
        rows = rows.filter(pl.col("origin").is_between(self.first, self.last))
        if self.horizons:
            rows = rows.filter(pl.col("horizon").is_in(list(self.horizons)))
        if (wanted := self.wanted_series(keys)) is not None:
            rows = rows.filter(wanted.gather(rows["series_number"]))
        clock = self.target.clock
        return rows.with_columns(
            *(column.gather(rows["series_number"]) for column in keys),
            target=pl.lit(self.target.name),
            origin=clock.exactly(rows["origin"]),
            time=clock.show(rows["time"]),
        )

    def named_versions(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`named`, for rows of stored inputs, whose `series` is an enum."""
        names = rows["series"].dtype
        assert isinstance(names, pl.Enum)
        numbered = rows.with_columns(series_number=pl.col("series").to_physical()).drop("series")
        return self.named(numbered, names.categories.to_list())

    def wanted_series(self, keys: pl.DataFrame) -> pl.Series | None:
        """Which rows of `keys_of` are selected, or None if all are."""
        tests = [pl.col(column_of(key)).is_in(list(values)) for key, values in self.where.items()]
        return keys.select(pl.all_horizontal(tests)).to_series() if tests else None

    def keys_of(self, series: Sequence[str]) -> pl.DataFrame:
        parts = pl.Series(series, dtype=pl.String).str.split(KEY_SEPARATOR)
        return pl.DataFrame(
            {key: parts.list.get(place, null_on_oob=True) for place, key in enumerate(self.keys)}
        )
