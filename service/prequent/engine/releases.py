"""The news as alarms see it: each outcome counts once, as it was first released."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.quantiles import Quantiles
from prequent.core.stack import Stack, by_form
from prequent.engine.issued import News
from prequent.engine.results import COMPOSITE_NUMBER

_LEVELS = np.array([0.01, 0.25, 0.5, 0.75, 0.99])


@dataclass(frozen=True)
class Releases:
    """A row for each task of the news. A `fresh` one has not been in the news before."""

    news: News
    first: Floats
    first_as_of: Ints
    fresh: Bools
    time: Ints

    @cached_property
    def _quantiles(self) -> Floats:
        panel = self.news.panel
        quantiles = np.full((len(panel.tasks), len(_LEVELS)), np.nan)
        if panel.numeric and len(panel.combined):
            quantiles[panel.combined] = self.news.issued.composite.quantile(_LEVELS)
        return quantiles

    @property
    def median(self) -> Floats:
        """The composite's, or NaN where there is no such thing."""
        return self._quantiles[:, 2]

    @cached_property
    def spread(self) -> Floats:
        """The width of the composite's middle half, or 0 where there is no such thing."""
        return np.nan_to_num(self._quantiles[:, 3] - self._quantiles[:, 1])

    def stray(self, least: Floats, most: Floats) -> Bools:
        """Whether each range lies below, and whether above, the composite's central 98%."""
        return np.column_stack([most < self._quantiles[:, 0], least > self._quantiles[:, -1]])

    def within(self, usual: Floats) -> tuple[Floats, Floats]:
        """The least and the most that each first release becomes under the usual revisions."""
        if not usual.any():
            return self.first, self.first
        return self.first - usual[0] * self.scale, self.first + usual[1] * self.scale

    @cached_property
    def scale(self) -> Floats:
        """What revisions are measured in: the value itself, or the spread when it is near zero."""
        if not self.news.panel.numeric:
            return np.ones(len(self.first))
        return np.where(self.first == 0, np.maximum(self.spread, 1), abs(self.first) + self.spread)

    def distinct(self, which: Bools) -> Ints:
        """One task for each outcome, which forecasts from several origins share."""
        tasks = np.flatnonzero(which)
        if len(tasks) < 2:
            return tasks
        outcome = self.news.panel.tasks.series[tasks] + 1j * self.time[tasks]
        return tasks[np.unique(outcome, return_index=True)[1]]

    def moved(self, values: Floats) -> Floats:
        """How far those values are from the first release, relative to the scale."""
        distance = values - self.first
        return distance / self.scale if (abs(distance) > 0).any() else distance

    def answers(self) -> list[tuple[Ints, Ints, Stack]]:
        """The task, model and forecast of each answer to a fresh task, the composite's too."""
        voices, combined = self.news.panel.voices, self.news.panel.combined
        answers = [
            (voices.task, voices.model, voices.forecasts),
            (combined, np.full(len(combined), COMPOSITE_NUMBER), self._composite()),
        ]
        if self.fresh.all():
            return answers
        return [
            (task[rows], model[rows], forecasts.take(rows))
            for task, model, forecasts in answers
            if len(rows := np.flatnonzero(self.fresh[task]))
        ]

    def _composite(self) -> Stack:
        """Where the members state only quantiles, the composite answers for their levels alone.

        The rest of its shape is interpolation, which no member vouched for.
        """
        members, composite = self.news.panel.members.voices, self.news.issued.composite
        whole, stated = np.ones(len(members)), []
        for rows, form in by_form(members.forecasts):
            if (own := form.stated_quantiles()) is not None:
                whole[rows] = 0
                stated.append(own[0])
        if not stated or not len(bare := np.flatnonzero(members.total(whole) == 0)):
            return composite
        levels = np.unique(np.concatenate(stated))
        return composite.replace(bare, Quantiles.at(levels, composite.take(bare).quantile(levels)))
