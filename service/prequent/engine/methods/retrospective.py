"""Draper's retrospective calibration (1995, section 5.1), refitted in every round.

The weights are those under which the members' mixture would have had the least CRPS so far, a score
that rewards calibration and sharpness together. That score is quadratic in the weights, so its
coefficients are all that needs to be kept.
"""

from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints, grown
from prequent.core.dependence import ratio
from prequent.core.mixture import Mixture
from prequent.core.stacking import cells, least_on_simplex
from prequent.engine.issued import News
from prequent.engine.methods.method import Method, Standings, chances
from prequent.engine.settings import Settings

# The priors are worth this many tasks, which also settles the weights of identical members.
_PRIOR_TASKS = 5
_LEAST_WEIGHT = 1e-9


class Retrospective(Method, frozen=True):
    """The summed loss under weights w is `2 w @ slope + w @ curvature @ w`, plus a constant.

    Each member is measured from the composite of the time, which stands in for it where it was
    absent. `counts` has each model's number of tasks, and `tasks` the number in all.
    """

    newest: float = 0.0
    tasks: float = 0.0
    counts: Floats = msgspec.field(default_factory=lambda: np.zeros(0))
    slope: Floats = msgspec.field(default_factory=lambda: np.zeros(0))
    curvature: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0)))

    def learn(self, news: News, number: int, settings: Settings) -> Self:
        members, lesson = news.panel, news.lesson(number)
        newest = max(self.newest, float(lesson.beat.max()))
        kept = settings.forgetting ** (newest - lesson.beat)
        own, misses = _profiles(news)
        count = max(len(self.counts), int(members.model.max()) + 1)
        gaps = np.zeros((count, *misses.shape))
        gaps[members.model, members.task] = own
        flat, weight = gaps.reshape(count, -1), kept * lesson.change
        counts, slope, curvature = self._sums(count, settings.forgetting ** (newest - self.newest))
        return type(self)(
            newest,
            self.tasks * settings.forgetting ** (newest - self.newest) + float(weight.sum()),
            counts + np.bincount(members.model, weight[members.task], count),
            slope + flat @ (misses * kept[:, None]).ravel(),
            curvature + (gaps * weight[:, None]).reshape(count, -1) @ flat.T,
        )

    def _sums(self, count: int, kept: float = 1.0) -> tuple[Floats, Floats, Floats]:
        curvature = grown(grown(self.curvature, count), count, axis=1)
        return grown(self.counts, count) * kept, grown(self.slope, count) * kept, curvature * kept

    def standings(self, models: Ints, priors: Floats, beat: float, settings: Settings) -> Standings:
        usual = float(np.trace(self.curvature)) / max(float(self.counts.sum()), 1e-9)
        if self.tasks < 1e-6 or usual < 1e-12:
            return Standings(np.log(priors))
        counts, slope, curvature = self._sums(int(models.max()) + 1)
        # Where it was absent, a member is taken to have strayed from the composite as others do.
        doubt = usual * (np.maximum(self.tasks - counts[models], 0) + _PRIOR_TASKS)
        weight = least_on_simplex(
            curvature[models[:, None], models] + np.diag(doubt),
            slope[models] - usual * _PRIOR_TASKS * priors / priors.sum(),
        )
        reasons = {"prior": priors, "evidence": counts[models]}
        return Standings(np.log(np.maximum(weight, _LEAST_WEIGHT)), reasons)


def _profiles(news: News) -> tuple[Floats, Floats]:
    """Each voice's gap from the composite, and the composite's from the signed outcomes.

    They are vectors whose squared length is a CRPS, over the task's scale.
    """
    members, composite = news.panel, news.issued.composite
    if not members.numeric:
        form, pooled = chances(members.forecasts), chances(composite).coordinates
        misses = [(pooled - form.coordinates_of(y)) * sign[:, None] for y, sign in news.entries()]
        return form.coordinates - pooled[members.task], np.sum(misses, axis=0)
    alike = Mixture(members.forecasts, members.task, members.normalised(np.ones(len(members))))
    start, width = cells(alike)
    middle = start + width / 2
    own, pooled = members.forecasts.cdf(middle[members.task]), composite.cdf(middle)
    mean = alike.average(own)
    root = np.sqrt(ratio(width, (mean * (1 - mean) * width).sum(axis=1, keepdims=True)))
    misses = [
        (pooled - ratio(start + width - y[:, None], width).clip(0, 1)) * sign[:, None]
        for y, sign in news.entries()
    ]
    return (own - pooled[members.task]) * root[members.task], np.sum(misses, axis=0) * root
