"""Sums of forecasts as a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.envelope import Envelope
from prequent.core.pbox.edges import Edges
from prequent.core.samples import Samples
from prequent.core.stack import Stack
from prequent.errors import UsageError
from prequent.reporting.answers import NO_SPREAD
from prequent.reporting.bounds import spread_out
from prequent.reporting.table import KEY_MARK
from prequent.reporting.wording import counted

COLUMNS = ("target", "origin", "model", "dependence", "terms", "quantile", "lower", "upper")
MOST_TERMS = 2000

_LEAST_PARTS = 4
_NEAR = 0.25
_SAME = 0.02
_LEAST_TIMES = 3


def aggregate(outcomes: pl.DataFrame, key: str, others: Sequence[str]) -> str | None:
    """The value of `key`, if there is one, whose outcomes have been the sum of all the rest's."""
    value = pl.col("value")
    whole, rest = value.max(), value.sum() - value.max()
    sums = (
        outcomes.group_by("time", *others)
        .agg(
            largest=pl.col(key).get(value.arg_max()),
            same=(whole - rest).abs() <= _SAME * whole,
            telling=((value > 0).sum() > _LEAST_PARTS) & (value.min() >= 0),
        )
        .filter("telling")
    )
    found = sums.filter("same")["largest"]
    sure = len(found) >= max(_LEAST_TIMES, 0.9 * len(sums)) and found.n_unique() == 1
    return found[0] if sure else None


@dataclass
class Totals:
    """Collects one target's sums. Tasks that agree on the columns `kept` are the terms of one."""

    kept: Sequence[str]
    summed: Sequence[str]
    levels: Floats
    frames: list[pl.DataFrame] = field(default_factory=list)
    unmatched: set[str] = field(default_factory=set)
    aggregates: set[str] = field(default_factory=set)
    unspread: bool = False
    _partial: set[str] = field(default_factory=set)
    _wholes: set[str] = field(default_factory=set)
    _paired: bool = False

    def sums(self, rows: pl.DataFrame, tasks: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, Ints]]:
        """For each sum, its heading and the places of its terms in `rows`, which are forecasts.

        A model that lacks any of the `tasks` of a sum has none, as it would be of something else.
        """
        voice = [name for name in ("scenario", "model") if name in rows.columns]
        span = {"first_time": pl.min("time"), "last_time": pl.max("time")}
        due = tasks.group_by(self.kept).agg(terms=pl.len().cast(pl.Int64))
        found = (
            rows.with_row_index("place")
            .group_by(*self.kept, *voice, maintain_order=True)
            .agg("place", **({} if "time" in self.kept else span))
            .join(due, self.kept, nulls_equal=True, maintain_order="left")
        )
        whole = pl.col("place").list.len() == pl.col("terms")
        self._partial.update(found.filter(~whole)["model"])
        for each in found.filter(whole).iter_slices(1):
            if (terms := each["terms"][0]) > MOST_TERMS:
                raise UsageError(
                    f"The total has {terms:,} terms, but the limit is {MOST_TERMS:,}. "
                    "Narrow it with --where or --horizon."
                )
            yield each.drop("place"), each["place"][0].cast(pl.Int64).to_numpy()

    def add(
        self,
        heading: pl.DataFrame,
        terms: Envelope,
        names: pl.DataFrame,
        found: Iterable[tuple[str, Edges]],
    ) -> None:
        for dependence, edges in found:
            self._add(heading, dependence, edges)
        size = terms.quantile_bounds(np.array([0.5]))[0][:, 0]
        if self.summed and len(size) > _LEAST_PARTS and np.isfinite(size).all() and size.min() >= 0:
            rest = size.sum() - size.max()
            if abs(size.max() - rest) < _NEAR * rest:
                largest = names.row(int(size.argmax()), named=True)
                self._wholes.add(
                    ", ".join(f"{key.removeprefix(KEY_MARK)}={largest[key]}" for key in self.summed)
                )

    def add_joint(self, heading: pl.DataFrame, terms: Stack, lower: float, upper: float) -> None:
        """Draws are joint where every term has the same ids."""
        form, *others = (part for part in terms.parts if len(part))
        if others or not isinstance(form, Samples):
            return
        ids, draws = form.by_id()
        if (ids == ids[0]).all():
            total = Samples(np.concatenate([draws.clip(lower, upper).sum(axis=0), ids[0]])[None])
            self._add(heading, "joint", Edges(*total.quantile_bounds(self.levels)))
            self._paired = True

    def _add(self, heading: pl.DataFrame, dependence: str, edges: Edges) -> None:
        last = [name for name in ("scenario", "model") if name in heading.columns]
        rows = heading.select(
            pl.exclude(*last, "terms"), *last, dependence=pl.lit(dependence), terms="terms"
        )
        self.frames.append(spread_out(rows, pl.Series("quantile", self.levels), *edges))

    def notes(self) -> list[str]:
        notes = [
            f"{name} is about as large as all the other terms together. "
            f"If it is already their total, leave it out: --without {name}."
            for name in sorted(self._wholes)[:1]
        ]
        notes += [
            f"Left out: {name}, whose outcomes have been the sum of the other terms' already."
            for name in sorted(self.aggregates)
        ]
        if self.unmatched:
            notes.append(f"No term has {', '.join(sorted(self.unmatched))}, so none was left out.")
        if self.unspread:
            notes.append(NO_SPREAD)
        if self._paired:
            notes.append("A joint total adds up the draws that share an id in all of its terms.")
        if self._partial:
            names = ", ".join(sorted(self._partial)[:5]) + (", ..." * (len(self._partial) > 5))
            notes.append(
                f"Left out, for lacking some of the terms: totals of "
                f"{counted(len(self._partial), 'model')} ({names}). "
                "Choose terms that they have with --horizon, --where or --without."
            )
        return notes
