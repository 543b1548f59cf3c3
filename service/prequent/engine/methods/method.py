"""What every method of combining offers."""

from dataclasses import dataclass, field
from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.categories import Categories
from prequent.core.distribution import Distribution
from prequent.core.pools import mixture, tabulate_by_task
from prequent.core.stack import by_form
from prequent.engine.issued import News
from prequent.engine.panel import Panel
from prequent.engine.settings import Settings
from prequent.engine.support import Support

_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Occasion:
    """The round at hand. `levels` are those at which a composite is tabulated."""

    beat: float
    settings: Settings
    support: Support
    levels: Floats

    def tabulated(self, members: Panel, quantiles: Floats) -> Distribution:
        bounds = (self.support.lower, self.support.upper)
        return tabulate_by_task(members.forecasts, members.task, self.levels, quantiles, *bounds)


@dataclass(frozen=True)
class Standings:
    """The log of each model's weight, give or take a constant, and the figures that explain it."""

    log_weight: Floats
    reasons: dict[str, Floats] = field(default_factory=dict)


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

    def standings(self, models: Ints, priors: Floats, beat: float, settings: Settings) -> Standings:
        """How those members stand when they take part together in a round at that beat."""
        return Standings(np.log(priors))

    def combine(self, members: Panel, weight: Floats, occasion: Occasion) -> Combined:
        """`weight` follows from the standings, and sums to 1 in each task."""
        return Combined(bounded_mixture(members, weight, occasion), weight)


def chances(forecasts: Distribution) -> Categories:
    """Forecasts of an event or of categories, which within a target all have the same columns."""
    ((_, form),) = by_form(forecasts)
    assert isinstance(form, Categories)
    return form


def bounded_mixture(members: Panel, weight: Floats, occasion: Occasion) -> Distribution:
    """The members' mixture. Any mass past a bound is moved onto that bound."""
    mixed = mixture(members.forecasts, members.task, weight, occasion.levels)
    if np.isinf([occasion.support.lower, occasion.support.upper]).all():
        return mixed
    reach = mixed.quantile(np.array([_NEGLIGIBLE, 1 - _NEGLIGIBLE]))
    if reach.min() >= occasion.support.lower and reach.max() <= occasion.support.upper:
        return mixed
    return occasion.tabulated(members, mixed.quantile(occasion.levels))
