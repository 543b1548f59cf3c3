"""What every method of combining offers."""

from dataclasses import dataclass, field
from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import Distribution
from prequent.core.pools import mixture, tabulate_by_task
from prequent.engine.issued import News
from prequent.engine.panel import Panel
from prequent.engine.settings import Settings
from prequent.engine.support import Support

_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Occasion:
    """The round at hand. `levels` are those at which a composite is tabulated."""

    number: int
    settings: Settings
    support: Support
    levels: Floats

    def tabulated(self, members: Panel, quantiles: Floats) -> Distribution:
        bounds = (self.support.lower, self.support.upper)
        return tabulate_by_task(members.forecasts, members.task, self.levels, quantiles, *bounds)


@dataclass(frozen=True)
class Combined:
    """`weight` has a row per voice. The notes come back in `News.issued`."""

    composite: Distribution
    weight: Floats
    per_task: dict[str, Floats] = field(default_factory=dict)
    per_voice: dict[str, Floats] = field(default_factory=dict)


class Method(msgspec.Struct, frozen=True):
    """A method's fields are its state. By default it mixes the members by their priors."""

    def learn(self, news: News, number: int, settings: Settings) -> Self:
        """The state before round `number`. The news holds members' voices alone."""
        return self

    def log_merit(self, models: Ints, number: int) -> Floats:
        """The log of the factor on each model's prior."""
        return np.zeros(len(models))

    def reasons(self, models: Ints, number: int) -> dict[str, Floats]:
        """Figures that explain those models' weights, shown beside them."""
        return {}

    def combine(self, members: Panel, occasion: Occasion) -> Combined:
        weight = self.weights(members, occasion.number)
        return Combined(bounded_mixture(members, weight, occasion), weight)

    def weights(self, members: Panel, number: int) -> Floats:
        logs = np.log(members.prior) + self.log_merit(members.model, number)
        best = np.full(len(members.tasks), -np.inf)
        np.maximum.at(best, members.task, logs)
        return members.normalised(np.exp(logs - best[members.task]))


def bounded_mixture(members: Panel, weight: Floats, occasion: Occasion) -> Distribution:
    """The members' mixture. Any mass past a bound is moved onto that bound."""
    mixed = mixture(members.forecasts, members.task, weight, occasion.levels)
    if np.isinf([occasion.support.lower, occasion.support.upper]).all():
        return mixed
    reach = mixed.quantile(np.array([_NEGLIGIBLE, 1 - _NEGLIGIBLE]))
    if reach.min() >= occasion.support.lower and reach.max() <= occasion.support.upper:
        return mixed
    return occasion.tabulated(members, mixed.quantile(occasion.levels))
