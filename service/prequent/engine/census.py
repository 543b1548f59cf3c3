"""Counts a target's rounds, and lists its names in order of first appearance.

A census can be cut back to an origin and taken further, so a new round needs no look at old ones.
"""

import json
from bisect import bisect_left
from typing import Any

import msgspec
import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.columns import Records, integers, opening, records, runs
from prequent.engine.results import Roster

_ROUND = np.dtype([(name, np.int64) for name in ("origin", "tasks", "earliest", "latest")])


class Firsts(msgspec.Struct, frozen=True):
    """Distinct values in order of first appearance, with the origin at which each appeared."""

    values: list[Any] = []
    since: list[int] = []

    def before(self, origin: int) -> Firsts:
        count = bisect_left(self.since, origin)
        return Firsts(self.values[:count], self.since[:count])

    def then(self, column: pl.Series, origins: Ints) -> Firsts:
        """`origins` has a row for each of the column's, and must be in order."""
        rows = column.arg_unique().to_numpy()
        found = dict(zip(column[rows].to_list(), origins[rows].tolist(), strict=True))
        for known in self.values:
            found.pop(known, None)
        return Firsts([*self.values, *found], [*self.since, *found.values()])


class Census(msgspec.Struct, frozen=True):
    """`rounds` has each one's origin, its number of tasks, and their earliest and latest times.

    `labels` are the sets of categories that forecasts have named.
    """

    rounds: Records = msgspec.field(default_factory=lambda: np.empty(0, _ROUND))
    models: Firsts = Firsts()
    scenarios: Firsts = Firsts()
    series: Firsts = Firsts()
    labels: Firsts = Firsts()

    def before(self, origin: int) -> Census:
        names = (self.models, self.scenarios, self.series, self.labels)
        kept = self.rounds[self.rounds["origin"] < origin]
        return Census(kept, *(each.before(origin) for each in names))

    def then(self, counted: pl.DataFrame) -> Census:
        """Adds the counted forecasts of later rounds."""
        origin, series, time = (integers(counted[name]) for name in ("origin", "series", "time"))
        first, _ = runs(origin)
        rounds = records(
            origin=origin[first],
            tasks=np.add.reduceat(opening(origin, series, time), first, dtype=np.int64),
            earliest=np.minimum.reduceat(time, first),
            latest=np.maximum.reduceat(time, first),
        )
        labels = self.labels
        if (categorical := counted["form"] == "categories").any():
            labels = labels.then(counted["labels"].filter(categorical), origin[categorical])
        return Census(
            np.concatenate([self.rounds, rounds]),
            self.models.then(counted["model"], origin),
            self.scenarios.then(counted["scenario"], origin),
            self.series.then(counted["series"], origin),
            labels,
        )

    def roster(self, declared: tuple[str, ...]) -> Roster:
        """The `declared` categories come first."""
        named = {label for labels in self.labels.values for label in json.loads(labels)}
        return Roster(
            models=tuple(self.models.values),
            scenarios=tuple(self.scenarios.values),
            series=tuple(self.series.values),
            categories=(*declared, *sorted(named - set(declared))) if named else (),
        )
