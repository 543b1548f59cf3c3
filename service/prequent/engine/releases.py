"""The news as alarms see it: each outcome counts once, as it was first released."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.point import Point
from prequent.core.quantiles import Quantiles
from prequent.core.stack import Stack, by_form
from prequent.engine.issued import News
from prequent.engine.panel import Panel
from prequent.engine.results import COMPOSITE_NUMBER

_LEVELS = np.array([0.01, 0.25, 0.5, 0.75, 0.99])


class Dates(NamedTuple):
    """For each task of some news: its time, and when and how its outcome was released."""

    time: Ints
    as_of: Ints
    first: Floats
    first_as_of: Ints
    fresh: Bools


@dataclass(frozen=True)
class Releases:
    """A row for each task of the news. A `fresh` one has not been in the news before.

    `quantiles` are the composite's, or NaN where there is no such thing.
    """

    numeric: bool
    quantiles: Floats
    round: Ints
    series: Ints
    horizon: Ints
    previous: Floats
    outcome: Floats
    time: Ints
    as_of: Ints
    first: Floats
    first_as_of: Ints
    fresh: Bools

    @classmethod
    def of(cls, news: News, dates: Dates) -> Releases:
        panel, tasks = news.panel, news.panel.tasks
        quantiles = np.full((len(tasks), len(_LEVELS)), np.nan)
        if panel.numeric and len(panel.combined):
            quantiles[panel.combined] = news.issued.composite.quantile(_LEVELS)
        about = (tasks.round, tasks.series, tasks.horizon, news.previous, news.outcome)
        return cls(panel.numeric, quantiles, *about, *dates)

    @classmethod
    def joined(cls, pieces: Sequence[Releases]) -> Releases:
        if len(pieces) == 1:
            return pieces[0]
        columns = ([getattr(piece, field.name) for piece in pieces] for field in fields(cls)[1:])
        return cls(all(piece.numeric for piece in pieces), *map(np.concatenate, columns))

    @property
    def median(self) -> Floats:
        return self.quantiles[:, 2]

    @cached_property
    def spread(self) -> Floats:
        """The width of the composite's middle half, or 0 where there is no such thing."""
        return np.fmax(self.quantiles[:, 3] - self.quantiles[:, 1], 0)

    def stray(self, least: Floats, most: Floats) -> Bools:
        """Whether each range lies below, and whether above, the composite's central 98%."""
        return np.array([most < self.quantiles[:, 0], least > self.quantiles[:, -1]]).T

    def within(self, usual: Floats) -> tuple[Floats, Floats]:
        """The least and the most that each first release becomes under the usual revisions."""
        if not usual.any():
            return self.first, self.first
        return self.first - usual[0] * self.scale, self.first + usual[1] * self.scale

    @cached_property
    def scale(self) -> Floats:
        """What revisions are measured in: the value itself, or the spread when it is near zero."""
        if not self.numeric:
            return np.ones(len(self.first))
        return np.where(self.first == 0, np.maximum(self.spread, 1), abs(self.first) + self.spread)

    def distinct(self, which: Bools) -> Ints:
        """One task for each outcome, which forecasts from several origins share."""
        tasks = np.flatnonzero(which)
        if len(tasks) < 2:
            return tasks
        outcome = self.series[tasks] + 1j * self.time[tasks]
        return tasks[np.unique(outcome, return_index=True)[1]]

    def moved(self, values: Floats) -> Floats:
        """How far those values are from the first release, relative to the scale."""
        distance = values - self.first
        return distance / self.scale if (abs(distance) > 0).any() else distance


def answers(news: News, fresh: Bools) -> list[tuple[Ints, Ints, Stack]]:
    """The task, model and forecast of each answer to a fresh task, the composite's too."""
    panel, members = news.panel, news.panel.members
    voices, combined = panel.voices, panel.combined
    composite = _as_stated(news.issued.composite, members.forecasts, members.task)
    given = [
        (voices.task, voices.model, _over_scenarios(panel)),
        (combined, np.full(len(combined), COMPOSITE_NUMBER), composite),
    ]
    if fresh.all():
        return given
    return [
        (task[rows], model[rows], forecasts.take(rows))
        for task, model, forecasts in given
        if len(rows := np.flatnonzero(fresh[task]))
    ]


def _as_stated(mixed: Stack, sources: Stack, group: Ints) -> Stack:
    """A mixture of bare quantiles answers for their levels alone. The rest of its shape is
    interpolation, which nobody vouched for. `group` has each source's row in `mixed`."""
    whole, stated = np.ones(len(sources)), []
    for rows, form in by_form(sources):
        if (own := form.stated_quantiles()) is not None:
            whole[rows] = 0
            stated.append(own[0])
    if not stated or not len(bare := np.flatnonzero(np.bincount(group, whole) == 0)):
        return mixed
    levels = np.unique(np.concatenate(stated))
    return mixed.replace(bare, Quantiles.at(levels, mixed.take(bare).quantile(levels)))


def _over_scenarios(panel: Panel) -> Stack:
    """Each model's mixture, claiming no more than its forecasts did: points give a point."""
    mixed = panel.voices.forecasts
    if len(mixed) == len(panel):
        return mixed
    mixed = _as_stated(mixed, panel.forecasts, panel.voice)
    if not len(bare := np.flatnonzero(np.bincount(panel.voice, ~panel.points) == 0)):
        return mixed
    means = np.bincount(panel.voice, panel.scenario_share * panel.forecasts.mean())
    return mixed.replace(bare, Point(means[bare, None].astype(float)))
