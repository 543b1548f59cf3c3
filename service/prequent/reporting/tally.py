"""Scored forecasts added up by group and round, since rounds are the unit of evidence."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.cores import side_by_side
from prequent.core.dependence import Rounds, ratio

# Gives scored forecasts in chunks of whole tasks, with at least the columns that it is asked for.
type Chunks = Callable[[Collection[str]], Iterable[pl.DataFrame]]

LOW, HIGH = pl.col("pit_low"), pl.col("pit_high")

# An outcome that equals a stated quantile has that level as its PIT, up to rounding.
ROUNDING = 1e-9


def pit_below(level: float) -> pl.Expr:
    """The part of each forecast's PIT that is below `level`.

    The PIT is spread evenly from F(y-) to F(y), so ties need no random numbers. A PIT that sits
    on `level` counts half.
    """
    return ((level - LOW + ROUNDING) / (HIGH - LOW + 2 * ROUNDING)).clip(0, 1)


def columns_of(expressions: Iterable[pl.Expr]) -> set[str]:
    return {name for expression in expressions for name in expression.meta.root_names()}


def whole(chunks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    frames = list(chunks)
    return pl.concat(frames, how="diagonal") if frames else pl.DataFrame()


def grouped(rows: pl.DataFrame, keys: Sequence[str]) -> tuple[pl.DataFrame, Ints]:
    """The distinct keys in order of appearance, and each row's place among them."""
    numbered = rows.lazy().select(keys).with_row_index("\0row")
    first = (
        numbered.select(pl.first("\0row").over(keys))
        .collect(engine="in-memory")["\0row"]
        .to_numpy()
    )
    heads = np.flatnonzero(first == np.arange(len(first)))
    place = np.empty(len(first), np.int64)
    place[heads] = np.arange(len(heads))
    return rows.select(keys)[heads], place[first]


class Sums:
    """Columns added up by group, over any number of frames. A null counts as 0.

    The additions are made in the order of the rows. Polars would share them out between threads,
    and so round differently each time. The columns in `greatest` keep their maximum instead.
    """

    def __init__(self, keys: Sequence[str], greatest: Collection[str] = ()) -> None:
        self._keys, self._greatest = list(dict.fromkeys(keys)), greatest
        self._parts: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame, terms: Mapping[str, pl.Expr]) -> None:
        self.add_all([(rows, terms)])

    def add_all(self, chunks: Iterable[tuple[pl.DataFrame, Mapping[str, pl.Expr]]]) -> None:
        """Other threads add up each frame while this one makes the next."""
        for part in side_by_side(self._of_chunk, (chunk for chunk in chunks if len(chunk[0]))):
            self._parts.append(part)
            # Where the same groups come again and again, memory then follows their number.
            if len(self._parts) > 16 and sum(map(len, self._parts)) > 3 * len(self._parts[0]):
                self._parts = [self._merged()]

    def _of_chunk(self, chunk: tuple[pl.DataFrame, Mapping[str, pl.Expr]]) -> pl.DataFrame:
        rows, terms = chunk
        named = {name: term.cast(pl.Float64).fill_null(0) for name, term in terms.items()}
        return self._added(rows.lazy().select(*self._keys, **named).collect(engine="in-memory"))

    def frame(self) -> pl.DataFrame:
        """A row for each group, in order."""
        return self._merged().sort(self._keys) if self._parts else pl.DataFrame()

    def _merged(self) -> pl.DataFrame:
        if len(self._parts) == 1:
            return self._parts[0]
        return self._added(whole(self._parts).with_columns(pl.selectors.float().fill_null(0)))

    def _added(self, rows: pl.DataFrame) -> pl.DataFrame:
        groups, place = grouped(rows, self._keys)
        sums = []
        for column in rows.drop(self._keys):
            total = np.zeros(len(groups))
            (np.maximum if column.name in self._greatest else np.add).at(
                total, place, column.to_numpy()
            )
            sums.append(pl.Series(column.name, total))
        return groups.hstack(sums)


class Tally:
    """The sums of `terms` over each round of each group. `groups` is sorted, a row a group.

    `event_terms` are added too if any forecast has a Brier score, as `events` then says.
    """

    def __init__(
        self,
        chunks: Chunks,
        by: Sequence[str],
        terms: Mapping[str, pl.Expr],
        event_terms: Mapping[str, pl.Expr] | None = None,
    ) -> None:
        # Prefixed, because a key column can have any name.
        usual = {f"\0{name}": term for name, term in {**terms, "lag": pl.col("lag")}.items()}
        all_terms = usual | {f"\0{name}": term for name, term in (event_terms or {}).items()}
        sums = Sums([*by, "round"], greatest=["\0lag"])
        sums.add_all(
            (rows, all_terms if event_terms and rows["brier"].count() else usual)
            for rows in chunks({*by, "round", *columns_of(all_terms.values())})
        )
        self._sums = sums.frame()
        self.events = any(name in self._sums.columns for name in all_terms.keys() - usual.keys())
        self.groups = pl.DataFrame()
        if len(self._sums):
            run = self._sums.select(pl.struct(by).rle_id()).to_series().to_numpy()
            starts = np.flatnonzero(np.diff(run.astype(np.int64), prepend=-1))
            self.groups = self._sums.select(by)[starts]
            self.rounds = Rounds(starts, self._sums["\0lag"].to_numpy().astype(np.int64))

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
