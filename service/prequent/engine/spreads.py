"""A point forecast enters the composite with a spread learned from its own earlier errors.

The spread is a product: the usual error in its series, a factor for its horizon, one for its model,
and one for how far the points of this task disagree.
"""

from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.consensus import ranked, usual
from prequent.core.dependence import ratio
from prequent.core.forms import FORMS
from prequent.core.ledger import Fading, horizon_group
from prequent.core.stack import by_form
from prequent.engine.issued import News
from prequent.engine.panel import Panel

_SD_PER_MEAN_ERROR = np.sqrt(np.pi / 2)
_SERIES_HALF_LIFE, _HALF_LIFE = 32, 100
_PRIOR_TASKS = 3
_LARGEST = 10
# The variance of a log error, and the most between series for one to stand in for another.
_WITHIN, _ALIKE = 0.5, 0.5


@dataclass(frozen=True)
class Dressing:
    """`spread` is 0 for a voice that has its own, or where there is no record to go by.

    `basis` has each task's usual error in its series, its horizon's factor and its disagreement.
    """

    spread: Floats
    basis: Floats


class Spreads(msgspec.Struct, frozen=True):
    """Each of the first three sums errors, and what they would be at a factor of 1.

    `discord` has the sums for a line through error against disagreement: 1, x, y, xx and xy.
    """

    by_series: Fading = msgspec.field(default_factory=Fading)
    by_horizon: Fading = msgspec.field(default_factory=Fading)
    by_model: Fading = msgspec.field(default_factory=Fading)
    discord: Fading = msgspec.field(default_factory=Fading)

    def learn(self, news: News, number: int) -> Self:
        rows = _points(news.panel)
        if not len(rows):
            return self
        points, lesson = news.panel.take(rows), news.lesson(number)
        kept, task = np.unique(news.panel.task[rows]), points.task
        level, factor, discord = news.issued.per_task["basis"][kept].T
        expected, sizes = level * factor, np.bincount(task)
        errors, own = np.zeros((len(kept), 2)), np.zeros((len(rows), 2))
        for outcome, sign in lesson.entries:
            error = abs(outcome[kept][task] - points.forecasts.mean())
            most = _LARGEST * np.maximum(expected, usual(error, task))[task]
            error = np.where(most > 0, np.minimum(error, most), error)
            mean = points.total(error) / sizes
            seen = ratio(np.minimum(mean, _LARGEST * expected), expected)
            errors += np.column_stack([mean, seen]) * sign[kept, None]
            own += (
                np.column_stack([error, mean[task]])
                * ratio(sign[kept], mean + expected)[task, None]
            )
        beat, change, (error, seen) = lesson.beat[kept], lesson.change[kept], errors.T
        count = change * (expected > 0)
        line = np.column_stack([count, count * discord, seen, count * discord**2, seen * discord])
        horizon = horizon_group(points.tasks.horizon)
        return type(self)(
            self.by_series.posted(
                beat,
                points.tasks.series,
                np.column_stack([error / factor, change]),
                _SERIES_HALF_LIFE,
            ),
            self.by_horizon.posted(
                beat, horizon, np.column_stack([seen * factor, count]), _HALF_LIFE
            ),
            self.by_model.posted(beat[task], points.model, own, _HALF_LIFE),
            self.discord.posted(beat, 0 * horizon, line, _HALF_LIFE),
        )

    def of(self, members: Panel) -> Dressing:
        spread, basis = np.zeros(len(members)), np.tile([0.0, 1, 0], (len(members.tasks), 1))
        rows = _points(members)
        if not len(rows) or not self.by_series.sums.size:
            return Dressing(spread, basis)
        points = members.take(rows)
        task, values = points.task, points.forecasts.mean()
        level = self._levels(points.tasks.series)
        factor = _factor(self.by_horizon, horizon_group(points.tasks.horizon))
        apart = usual(abs(values - ranked(values, task, 0.5)[task]), task)
        discord = np.minimum(ratio(apart, level * factor), _LARGEST)
        basis[np.unique(members.task[rows])] = np.column_stack([level, factor, discord])
        common = _SD_PER_MEAN_ERROR * level * factor * self._for_discord(discord)
        spread[rows] = common[task] * _factor(self.by_model, points.model)
        return Dressing(spread, basis)

    def _levels(self, series: Ints) -> Floats:
        """Each series' mean error, drawn towards the others' as far as the series prove alike."""
        errors, counts = self.by_series.sums.T
        seen = (errors > 0) & (counts > 1e-9)
        logs = np.log(errors[seen] / counts[seen])
        errors, counts = self.by_series.of(series).T
        own = ratio(errors, counts * (counts > 1e-9))
        if len(logs) < 3:
            return np.maximum(own, 0)
        weights = self.by_series.sums[seen, 1]
        between = max(float(logs.var() - np.mean(_WITHIN / np.maximum(weights, 1))), 0.05)
        trust = np.where(own > 0, between * counts / (between * counts + _WITHIN), 0)
        middle = np.exp(np.average(logs, weights=weights))
        drawn = np.maximum(own, 0) ** trust * middle ** (1 - trust)
        return np.where((own > 0) | (between < _ALIKE), drawn, 0)

    def _for_discord(self, discord: Floats) -> Floats:
        count, x, y, xx, xy = self.discord.sums[0]
        if count < 1 or x <= 0 or y <= 0:
            return np.ones(len(discord))
        # As shares of their means, so that the slope lies between none and full proportion.
        scatter, together = count * xx / x**2 - 1, count * xy / (x * y) - 1
        slope = np.clip(count * together / (count * scatter + _LARGEST), 0, 0.9)
        factor: Floats = 1 + slope * (discord * count / x - 1)
        return factor


def _factor(sums: Fading, group: Ints) -> Floats:
    seen, expected = sums.of(group).T
    factor: Floats = (seen + _PRIOR_TASKS) / (expected + _PRIOR_TASKS)
    return factor


def dressed(members: Panel, spread: Floats) -> Panel:
    rows = np.flatnonzero(spread)
    if not len(rows):
        return members
    normal = FORMS["normal"](np.column_stack([members.forecasts.take(rows).mean(), spread[rows]]))
    return replace(members, forecasts=members.forecasts.replace(rows, normal))


def _points(members: Panel) -> Ints:
    rows = [rows for rows, form in by_form(members.forecasts) if not form.states_uncertainty]
    return np.sort(np.concatenate([np.empty(0, np.int64), *rows]))
