"""Gathers cells into forecasts, and forecasts with like labels into matrices."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Floats, Ints
from prequent.ingest.cells import Cells, read_cells
from prequent.ingest.columns import split
from prequent.ingest.identity import Identities
from prequent.ingest.repeats import order_of, refuse_repeats, repeats, unused_columns
from prequent.ingest.rows import Rows, Shape
from prequent.ingest.table import Table

# The forms whose labels are stored once for a whole matrix.
_LABELLED = ("quantiles", "categories")


@dataclass(frozen=True)
class Block:
    """`n` forecasts of `k` entries each. `entries` has shape (n, k), and indexes `cells`."""

    table: Table
    shape: Shape
    identities: Identities
    cells: Cells
    tasks: Ints
    entries: Ints

    def take(self, forecasts: Ints | Bools) -> Self:
        return replace(self, tasks=self.tasks[forecasts], entries=self.entries[forecasts])

    def values(self) -> Floats:
        """Each parameter's `k` values in turn, with shape (n, parameters * k)."""
        columns = [column[self.entries] for column in self.cells.values.T]
        return (
            columns[0]
            if len(columns) == 1
            else np.hstack([np.empty((len(self.tasks), 0)), *columns])
        )

    def labels(self) -> pl.Series:
        """Those of the first forecast."""
        return self.cells.labels.gather(self.cells.label[self.entries[0]])

    def label_matrix(self) -> Floats:
        return self.cells.labels.to_numpy()[self.cells.label[self.entries]]

    def flag(
        self,
        wrong: Bools,
        rule: str | Callable[[int, int], str],
        remedy: str,
        column: str | None = None,
    ) -> None:
        """Refuse each forecast at its first `wrong` cell, of those that `values` gives.

        A callable `rule` is given the forecast and the entry. The fault is put in the cell's own
        column, unless `column` names another.
        """
        forecasts = np.flatnonzero(wrong.any(axis=1))
        parameters, places = np.divmod(wrong[forecasts].argmax(axis=1), self.entries.shape[1])
        entries = self.entries[forecasts, places]
        columns = (self.cells.column[entries] + parameters).clip(max=len(self.shape.columns) - 1)
        for own in split(columns):

            def said(at: int, own: Ints = own) -> str:
                forecast, place = int(forecasts[own[at]]), int(places[own[at]])
                named = self.identities.describe(int(self.tasks[forecast]), self.shape.model)
                return f"{rule if isinstance(rule, str) else rule(forecast, place)} ({named})"

            name = column or self.shape.columns[columns[own[0]]]
            self.table.flag(self.cells.row[entries[own]], name, said, remedy)


def gather_blocks(
    rows: Rows, shape: Shape, identities: Identities, picked: Ints
) -> Iterator[Block]:
    """The forecasts in the `picked` rows, less those with a cell that was refused."""
    cells = _in_order(rows, shape, identities, read_cells(rows.table, shape, picked))
    tasks = identities.of_row[cells.row]
    starts = np.flatnonzero(np.diff(tasks, prepend=-1))
    sizes = np.diff(starts, append=len(tasks))
    if (refused := np.isnan(cells.values).any(axis=1)).any():
        sound = ~np.logical_or.reduceat(refused, starts)
        starts, sizes = starts[sound], sizes[sound]
    for own in split(sizes):
        entries = starts[own, None] + np.arange(sizes[own[0]])
        block = Block(rows.table, shape, identities, cells, tasks[starts[own]], entries)
        yield from _by_labels(block) if shape.form in _LABELLED else [block]


def _in_order(rows: Rows, shape: Shape, identities: Identities, cells: Cells) -> Cells:
    """Sorted by task and label, each once, and without the rows that have no task."""
    tasks = identities.of_row[cells.row]
    keys = tasks * len(cells.labels) + cells.label
    order = order_of(keys)
    if order is None and (not len(keys) or keys[0] >= 0):
        return cells
    order = np.arange(len(keys)) if order is None else order
    order = order[tasks[order] >= 0]
    cells = cells.take(order)
    again, first = repeats(keys[order])
    if not len(again):
        return cells
    unequal = cells.values[again] != cells.values[first]
    refused = np.isnan(cells.values).sum(axis=1) > 0
    differ = unequal.any(axis=1) & ~refused[again] & ~refused[first]
    refuse_repeats(
        rows.table,
        shape.label or (shape.columns or ("value",))[-1],
        cells.row[again],
        cells.row[first],
        differ,
        lambda row: identities.describe(int(identities.of_row[row]), shape.model),
        unused_columns(rows),
    )
    rows.table.note("Read once {n} forecast values that their file repeats.", len(again))
    cells.values[first[differ]] = np.nan
    return cells.take(np.delete(np.arange(len(order)), again))


def _by_labels(block: Block) -> list[Block]:
    codes = block.cells.label[block.entries]
    changes = np.flatnonzero((codes[1:] != codes[:-1]).any(axis=1)) + 1
    if not len(changes):
        return [block]
    heads = np.concatenate([[0], changes])
    _, kinds = np.unique(codes[heads], axis=0, return_inverse=True)
    return [block.take(own) for own in split(np.repeat(kinds, np.diff(heads, append=len(codes))))]
