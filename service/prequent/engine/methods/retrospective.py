"""Draper's retrospective calibration (1995, section 5.1), refitted in every round.

The weights are those under which the members' mixture would have had the least CRPS so far, a score
that rewards calibration and sharpness together. That score is quadratic in the weights, so its
coefficients are all that needs to be kept.
"""

from typing import Self

import numpy as np

from prequent.core.arrays import Floats, Ints, grown
from prequent.core.dependence import ratio
from prequent.core.ledger import Fading, fading, half_life_of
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
    absent. `by_model` has each model's number of tasks and its slope. `tasks` counts them all.
    """

    tasks: Fading = Fading()
    by_model: Fading = Fading()
    curvature: Fading = Fading()

    def taught(self, news: News, settings: Settings) -> Self:
        members, half_life = news.panel, half_life_of(settings.forgetting)
        newest, kept = fading(news.lesson.beat, half_life)
        own, misses = _profiles(news)
        count = int(members.model.max()) + 1
        gaps = np.zeros((count, *misses.shape))
        gaps[members.model, members.task] = own
        flat, weight = gaps.reshape(count, -1), kept * news.lesson.change
        counts = np.bincount(members.model, weight[members.task])
        sums = (
            weight.sum().reshape(1, 1),
            np.column_stack([counts, flat @ (misses * kept[:, None]).ravel()]),
            (gaps * weight[:, None]).reshape(count, -1) @ flat.T,
        )
        return type(self)(*(Fading(half_life, newest, each) for each in sums))

    def standings(self, models: Ints, priors: Floats, beat: float, settings: Settings) -> Standings:
        tasks, voices = self.tasks.sums.sum(), self.by_model.sums[:, 0].sum()
        usual = float(np.trace(self.curvature.sums)) / max(float(voices), 1e-9)
        if tasks < 1e-6 or usual < 1e-12:
            return Standings(np.log(priors))
        counts, slope = self.by_model.of(models).T
        curvature = grown(self.curvature.of(models), int(models.max()) + 1, axis=1)[:, models]
        # Where it was absent, a member is taken to have strayed from the composite as others do.
        doubt = usual * (np.maximum(tasks - counts, 0) + _PRIOR_TASKS)
        weight = least_on_simplex(
            curvature + np.diag(doubt),
            slope - usual * _PRIOR_TASKS * priors / priors.sum(),
        )
        reasons = {"prior": priors, "evidence": counts}
        return Standings(np.log(np.maximum(weight, _LEAST_WEIGHT)), reasons)


def _profiles(news: News) -> tuple[Floats, Floats]:
    """Each voice's gap from the composite, and the composite's from the signed outcomes.

    They are vectors whose squared length is a CRPS, over the task's scale.
    """
    members, composite = news.panel, news.issued.composite
    entries = news.lesson.entries
    if not members.numeric:
        form, pooled = chances(members.forecasts), chances(composite).coordinates
        misses = [(pooled - form.coordinates_of(y)) * sign[:, None] for y, sign in entries]
        return form.coordinates - pooled[members.task], np.sum(misses, axis=0)
    alike = Mixture(members.forecasts, members.task, members.normalised(np.ones(len(members))))
    start, width = cells(alike)
    middle = start + width / 2
    own, pooled = members.forecasts.cdf(middle[members.task]), composite.cdf(middle)
    mean = alike.average(own)
    root = np.sqrt(ratio(width, (mean * (1 - mean) * width).sum(axis=1, keepdims=True)))
    misses = [
        (pooled - ratio(start + width - y[:, None], width).clip(0, 1)) * sign[:, None]
        for y, sign in entries
    ]
    return (own - pooled[members.task]) * root[members.task], np.sum(misses, axis=0) * root
