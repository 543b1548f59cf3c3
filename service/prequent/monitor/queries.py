"""Turns a selection into the targets that it covers, inside one snapshot of the store."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from prequent.core.arrays import Ints
from prequent.engine.clock import EARLIEST, LATEST, Clock
from prequent.engine.inputs import Inputs, fits
from prequent.engine.results import Catalogue
from prequent.engine.settings import COMPOSITE, POOL, Target
from prequent.errors import UsageError, check_keywords
from prequent.monitor.workspace import Workspace, unknown, with_data
from prequent.reporting.selection import Moment, Names, Scope, Selection, listed
from prequent.reporting.table import Table, stacked
from prequent.store import inputs, models
from prequent.store.results import Results
from prequent.store.targets import StoredTarget
lazy from prequent.ingest.moments import parse_period

_GROUPINGS = ("horizon", "origin", "time", "series", "scenario")


@dataclass(frozen=True)
class View:
    """One target, as a query sees it."""

    connection: sa.Connection
    stored: StoredTarget
    scope: Scope

    @cached_property
    def results(self) -> Results:
        return Results(self.connection, self.stored.id)

    @cached_property
    def catalogue(self) -> Catalogue:
        return self.results.catalogue()

    def inputs(self) -> Inputs:
        return inputs.read(self.connection, self.stored.id, self.scope.target)

    def scoped(self, **changes: Any) -> View:
        """The same target, with those fields of its scope changed."""
        return replace(self, scope=replace(self.scope, **changes))

    def until(self, tick: int) -> View:
        return self.scoped(last=min(self.scope.last, tick))

    def tick(self, as_of: Moment | None) -> int:
        """The end of that moment on the target's clock. None sets no limit."""
        return LATEST if as_of is None else period(as_of, self.scope.target.clock)[1]

    def rounds(self, origins: Ints) -> Ints:
        """The positions of the selected origins."""
        return np.flatnonzero((origins >= self.scope.first) & (origins <= self.scope.last))

    def at(self, origin: Moment | None, origins: Sequence[int]) -> View:
        """Narrowed to one origin. None means the newest, unless a range of them is selected."""
        scope = self.scope
        if origin is None and scope.every_round and len(origins):
            return self.scoped(first=origins[-1], last=origins[-1])
        if origin is None or origin == "all":
            return self
        first, last = period(origin, scope.target.clock)
        return self.scoped(first=max(first, scope.first), last=min(last, scope.last))

    def groups(self, by: Sequence[str]) -> list[str]:
        """Those of the columns that this target has. `series` stands for all its keys."""
        keys = self.scope.keys
        own = dict(zip(self.scope.target.keys, keys, strict=True))
        wanted = [c for name in by for c in (keys if name == "series" else [own.get(name, name)])]
        return [name for name in dict.fromkeys(wanted) if name in (*keys, *_GROUPINGS)]


@dataclass(frozen=True)
class Query:
    """The selected targets. What is `held` is closed when the query ends."""

    views: list[View]
    held: ExitStack = field(default_factory=ExitStack)

    @property
    def computed(self) -> list[View]:
        """The targets that have results to read."""
        return [view for view in self.views if view.stored.readable]

    def by(self, by: Names) -> list[str]:
        keys = [key for view in self.views for key in view.scope.target.keys]
        usable = list(dict.fromkeys([*_GROUPINGS, *keys]))
        names = [name for text in listed(by) for name in text.split(",")]
        for name in names:
            if name not in (*usable, "target", "model"):
                raise UsageError(f"Cannot group by {name!r}. Choose from: {', '.join(usable)}.")
        return names

    def table(self, frames: Sequence[pl.DataFrame], columns: Sequence[str], **rest: Any) -> Table:
        stale = [view.stored.name for view in self.views if not view.stored.current]
        return Table(stacked(frames, columns), stale=stale, **rest)


@contextmanager
def query(workspace: Workspace, selection: Selection) -> Iterator[Query]:
    with workspace.database.read() as connection:
        found = select(connection, selection)
        with found.held:
            yield found


def select(connection: sa.Connection, selection: Selection) -> Query:
    check_keywords(selection, Selection.__optional_keys__)
    chosen = with_data(connection, listed(selection.get("target")))
    check_models(connection, listed(selection.get("model")))
    keys = {key for _, target in chosen for key in target.keys}
    where = selection.get("where") or {}
    if strange := where.keys() - keys:
        have = ", ".join(sorted(keys)) or "none"
        raise UsageError(f"{min(strange)!r} is not a key column. The keys are: {have}.")
    fitting = [(stored, target) for stored, target in chosen if where.keys() <= set(target.keys)]
    return Query(
        [View(connection, stored, _scope(target, selection)) for stored, target in fitting]
    )


def check_models(connection: sa.Connection, patterns: Sequence[str]) -> None:
    names = {COMPOSITE, POOL, *models.current_names(connection).values()} if patterns else set()
    for pattern in patterns:
        if not any(fits(name, pattern) for name in names):
            raise unknown("model", pattern, names)


def period(moment: Moment, clock: Clock) -> tuple[int, int]:
    """The first and last tick that a moment covers: a date covers the timestamps of its day."""
    return parse_period(str(moment), clock)


def _scope(target: Target, selection: Selection) -> Scope:
    start, end = selection.get("start"), selection.get("end")
    where = selection.get("where") or {}
    return Scope(
        target,
        first=EARLIEST if start is None else period(start, target.clock)[0],
        last=LATEST if end is None else period(end, target.clock)[1],
        models=listed(selection.get("model")),
        horizons=listed(selection.get("horizon")),
        where={key: [str(value) for value in listed(values)] for key, values in where.items()},
    )
