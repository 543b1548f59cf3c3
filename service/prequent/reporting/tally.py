"""Scored forecasts added up by group and round, since rounds are the unit of evidence."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.dependence import Rounds, ratio

LOW, HIGH = pl.col("pit_low"), pl.col("pit_high")

# An outcome that equals a stated quantile has that level as its PIT, up to rounding.
ROUNDING = 1e-9


def pit_below(level: float) -> pl.Expr:
    """The part of each forecast's PIT that is below `level`.

    The PIT is spread evenly from F(y-) to F(y), so ties need no random numbers. A PIT that sits
    on `level` counts half.
    """
    return ((level - LOW + ROUNDING) / (HIGH - LOW + 2 * ROUNDING)).clip(0, 1)


class Tally:
    """The sums of `terms` over each round of each group. `groups` is sorted, a row a group."""

    def __init__(
        self, scored: pl.DataFrame, by: Sequence[str], terms: Mapping[str, pl.Expr]
    ) -> None:
        keys = list(dict.fromkeys([*by, "round"]))
        # Prefixed, because a key column can have any name.
        named = {f"\0{name}": term.cast(pl.Float64) for name, term in terms.items()}
        self._sums = (
            scored.lazy()
            .select(*keys, pl.col("lag").alias("\0lag"), **named)
            .group_by(keys)
            .agg(pl.col("\0lag").max().fill_null(1), *(pl.col(name).sum() for name in named))
            .sort(keys)
            .collect()
        )
        run = self._sums.select(pl.struct(by).rle_id()).to_series().to_numpy()
        starts = np.flatnonzero(np.diff(run.astype(np.int64), prepend=-1))
        self.groups = self._sums.select(by)[starts]
        self.rounds = Rounds(starts, self._sums["\0lag"].to_numpy())

    def sums(self, *names: str) -> Floats:
        """A row for each round of each group, and a column for each name."""
        return np.column_stack([self._sums[f"\0{name}"].to_numpy() for name in names])

    def total(self, name: str) -> Floats:
        return self.rounds.total(self.sums(name))[:, 0]

    def mean(self, name: str, count: str) -> Floats:
        """NaN where nothing was counted."""
        n = self.total(count)
        return np.where(n > 0, ratio(self.total(name), n), np.nan)

    def long(self, **columns: Floats) -> pl.DataFrame:
        """A row for each group and each column of the arrays, which broadcast together."""
        arrays = np.broadcast_arrays(*columns.values())
        groups = self.groups[np.repeat(np.arange(len(self.groups)), arrays[0].shape[1])]
        return groups.with_columns(
            pl.Series(name, array.ravel()) for name, array in zip(columns, arrays, strict=True)
        )
