"""Stored composites, read some thousands of tasks at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from msgspec import structs

from prequent.core.arrays import Floats, Ints, ranges
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.issued import Issued
from prequent.engine.results import Heading
from prequent.monitor.queries import View
from prequent.reporting.forecasts import tasks_of

_TASKS_AT_ONCE = 30_000


@dataclass(frozen=True)
class Composites:
    """Some selected tasks, and what was issued for each. Their rounds have the same `levels`.

    `tasks` has the columns of `Scope.named`, the origin's `tick`, and the task's `composite_row`
    within its round. `columns` are those that name a task.
    """

    tasks: pl.DataFrame
    issued: Issued
    levels: Floats
    columns: Sequence[str] = ()

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Composites:
        own = [part for part in parts if len(part.tasks)]
        if not own:
            return cls(pl.DataFrame(), Issued.of([]), np.empty(0))
        tasks = pl.concat((part.tasks for part in own), how="vertical_relaxed")
        return cls(tasks, Issued.of([part.issued for part in own]), own[-1].levels, own[-1].columns)

    def take(self, rows: Ints) -> Self:
        if self.tasks.is_empty():
            return self
        return replace(self, tasks=self.tasks[rows], issued=self.issued.take(rows.astype(np.int64)))

    def filter(self, which: pl.Expr) -> Self:
        return self.take(np.flatnonzero(self.tasks.select(which).to_series().to_numpy()))


class _Piece(NamedTuple):
    view: View
    heading: Heading
    issued: Issued
    start: int  # within its round

    @property
    def shape(self) -> object:
        """Pieces that agree in this can be joined, whichever targets they are of."""
        target, issued = self.view.scope.target, self.issued
        notes = [
            (name, own.shape[1:]) for name, own in (issued.per_task | issued.per_voice).items()
        ]
        kinds = {(form.numeric, form.numeric or form.labels) for form in issued.composite.parts}
        return target.clock, target.keys, self.heading.levels.tobytes(), notes, kinds


def composites(*views: View) -> Iterator[Composites]:
    """Those of the views' tasks, in order. Small targets share a part, and no part is empty."""
    run: list[_Piece] = []
    size = 0
    for piece in chain.from_iterable(map(_pieces, views)):
        if run and (size > _TASKS_AT_ONCE or piece.shape != run[0].shape):
            yield from _selected(run)
            run, size = [], 0
        run.append(piece)
        size += len(piece.heading.series)
    if run:
        yield from _selected(run)


def _pieces(view: View) -> Iterator[_Piece]:
    origin, start = None, 0
    for heading, issued in view.results.pieces(view.scope.first, view.scope.last):
        origin, start = heading.origin, start if heading.origin == origin else 0
        if len(heading.series):
            yield _Piece(view, heading, issued, start)
        start += len(heading.series)


def _selected(run: Sequence[_Piece]) -> Iterator[Composites]:
    series: list[str] = []
    headings, first = [], {}
    for view, heading, _, _ in run:
        if view.stored.id not in first:
            first[view.stored.id] = len(series)
            series += view.catalogue.roster.series
        headings.append(structs.replace(heading, series=heading.series + first[view.stored.id]))
    scope = replace(run[0].view.scope, first=EARLIEST, last=LATEST)
    if (tasks := tasks_of(headings, series, scope)).is_empty():
        return
    sizes, rows = np.array([len(each.series) for each in headings]), tasks["row"].to_numpy()
    starts = np.array([piece.start for piece in run])
    names = pl.Series([piece.view.stored.name for piece in run])
    issued = Issued.of([piece.issued for piece in run])
    yield Composites(
        tasks.drop("row").with_columns(
            target=names.gather(np.repeat(np.arange(len(run)), sizes)[rows]),
            composite_row=ranges(starts, starts + sizes)[rows],
        ),
        issued if len(rows) == len(issued.sizes) else issued.take(rows),
        headings[0].levels,
        scope.task_columns,
    )
