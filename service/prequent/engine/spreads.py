"""A point forecast enters the composite with a spread learned from its own earlier errors.

The spread is a product: the usual error in its series, a factor for its horizon, one for its model,
and one for how far the points of this task disagree.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prequent.core.additive import Additive
from prequent.core.arrays import Bools, Floats, Ints, grown
from prequent.core.consensus import median, usual
from prequent.core.dependence import ratio
from prequent.core.forms import FORMS
from prequent.core.ledger import Fading, horizon_group
from prequent.engine.issued import News
from prequent.engine.panel import Panel

_SD_PER_MEAN_ERROR = np.sqrt(np.pi / 2)
_SERIES_HALF_LIFE, _HALF_LIFE = 32, 100
_PRIOR_TASKS = 3
_LARGEST, _LARGEST_SHARED, _LARGEST_FIRST = 10, 3, 20
# The variance of a log error, and the most between series for one to stand in for another.
_WITHIN, _ALIKE = 0.5, 0.5


@dataclass(frozen=True)
class Dressing:
    """`spread` is 0 for a voice that has its own, or where there is no record to go by.

    `basis` has each task's usual error in its series, its horizon's factor and its disagreement.
    """

    spread: Floats
    basis: Floats


class Spreads(Additive, frozen=True):
    """Each of the first three sums errors, and what they would be at a factor of 1.

    `by_series` has two such pairs. The second is of shocks that had no record to be capped by.
    `discord` has the sums for a line through error against disagreement: 1, x, y, xx and xy.
    """

    by_series: Fading = Fading()
    by_horizon: Fading = Fading()
    by_model: Fading = Fading()
    discord: Fading = Fading()

    @classmethod
    def taught(cls, news: News, bare: Bools) -> Self:
        """`bare` marks the voices that are given a spread."""
        rows = np.flatnonzero(bare)
        if not len(rows):
            return cls()
        points, lesson = news.panel.take(rows), news.lesson
        tasks, task = np.unique(news.panel.task[rows]), points.task
        level, factor, discord = news.issued.per_task["basis"][tasks].T
        expected = level * factor
        sizes, seen, own = np.zeros((len(tasks), 4)), np.zeros(len(tasks)), np.zeros((len(rows), 2))
        foreseeable = _LARGEST * np.maximum(expected, _disagreement(points))
        for outcome, sign in lesson.entries:
            each, mean = _errors(points, outcome[tasks], expected, foreseeable)
            size = np.column_stack([mean / factor, np.ones(len(mean))]) * sign[tasks, None]
            suspect = ((expected == 0) & (mean > foreseeable))[:, None]
            sizes += np.hstack([size * ~suspect, size * suspect])
            seen += ratio(np.minimum(mean, _LARGEST * expected), expected) * sign[tasks]
            own += (
                np.column_stack([each, mean[task]])
                * ratio(sign[tasks], mean + expected)[task, None]
            )
        beat, change = lesson.beat[tasks], lesson.change[tasks]
        count = change * (expected > 0)
        growth = np.column_stack([seen * factor, count])
        line = np.column_stack([count, count * discord, seen, count * discord**2, seen * discord])
        return cls(
            Fading.posted(beat, points.tasks.series, sizes, _SERIES_HALF_LIFE),
            Fading.posted(beat, horizon_group(points.tasks.horizon), growth, _HALF_LIFE),
            Fading.posted(beat[task], points.model, own, _HALF_LIFE),
            Fading.posted(beat, np.zeros_like(tasks), line, _HALF_LIFE),
        )

    def of(self, members: Panel, bare: Bools) -> Dressing:
        spread, basis = np.zeros(len(members)), np.full((len(members.tasks), 3), [0.0, 1, 0])
        rows = np.flatnonzero(bare)
        if not len(rows) or not self.by_series.sums.size:
            return Dressing(spread, basis)
        points = members.take(rows)
        level = self._levels(points.tasks.series)
        factor = _factor(self.by_horizon, horizon_group(points.tasks.horizon))
        discord = np.minimum(ratio(_disagreement(points), level * factor), _LARGEST)
        basis[np.unique(members.task[rows])] = np.column_stack([level, factor, discord])
        common = _SD_PER_MEAN_ERROR * level * factor * self._for_discord(discord)
        spread[rows] = common[points.task] * _factor(self.by_model, points.model)
        return Dressing(spread, basis)

    def _levels(self, series: Ints) -> Floats:
        """Each series' mean error, drawn towards the others' as far as the series prove alike."""
        record = _vetted(self.by_series.sums)
        errors, counts = record.T
        seen = (errors > 0) & (counts > 1e-9)
        logs = np.log(errors[seen] / counts[seen])
        errors, counts = grown(record, int(series.max()) + 1)[series].T
        own = ratio(errors, counts * (counts > 1e-9))
        if len(logs) < 3:
            return np.maximum(own, 0)
        weights = record[seen, 1]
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


def _vetted(sums: Floats) -> Floats:
    """Each series' errors and their count. Shocks among its first errors could not be capped, so
    they lose their say as far as the other errors show them to be wild."""
    later, first = sums[:, :2], sums[:, 2:]
    # While the later ones are few, they may be small by chance.
    later_mean = ratio(*later.T) * (1 + ratio(first[:, 1], later[:, 1]))
    excess = ratio(ratio(*first.T), _LARGEST_FIRST * later_mean)
    excess[(sums[:, 1::2] < 1e-9).any(axis=1)] = 0
    record: Floats = later + first / np.maximum(excess, 1)[:, None] ** 2
    return record


def _disagreement(points: Panel) -> Floats:
    """The mean distance of each task's points from their median, without any wild ones."""
    task, values = points.task, points.forecasts.mean()
    gaps = abs(values - median(values, task)[task])
    tame = gaps <= _LARGEST * usual(gaps, task)[task]
    return points.total(gaps * tame) / points.total(tame.astype(float))


def _errors(
    points: Panel, outcome: Floats, expected: Floats, foreseeable: Floats
) -> tuple[Floats, Floats]:
    """Each point's absolute error and each task's mean, capped against wild points."""
    task = points.task
    errors = abs(outcome[task] - points.forecasts.mean())
    ordinary = np.maximum(expected, usual(errors, task))[task]
    ordinary[ordinary == 0] = np.inf
    mean = points.total(np.minimum(errors, _LARGEST_SHARED * ordinary)) / np.bincount(task)
    # Nor may a shock that no member foresaw, such as a change of base, set the spread for years.
    kept = np.where(expected > 0, ratio(foreseeable, np.maximum(mean, foreseeable)), 1)
    return np.minimum(errors, _LARGEST * ordinary) * kept[task], mean * kept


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
