"""What every method of combining offers."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from prequent.core.additive import Additive
from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.categories import Categories
from prequent.core.distribution import Distribution
from prequent.core.pools import mixture, tabulate_by_task
from prequent.core.stack import Stack, by_form
from prequent.engine.issued import News
from prequent.engine.panel import Panel
from prequent.engine.settings import Settings
from prequent.engine.support import Support

_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Occasion:
    """The round at hand. `levels` are those at which a composite is tabulated.

    A method may be handed the round in pieces. `series_tasks` counts all its tasks, by series.
    """

    beat: float
    settings: Settings
    support: Support
    levels: Floats
    series_tasks: Floats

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


class Method(Additive, frozen=True):
    """A method's fields are its state, to which evidence is added. By default it learns nothing,
    and mixes the members by their priors."""

    @classmethod
    def learns(cls) -> bool:
        """One that has no state leaves the scenarios' priors alone too."""
        return bool(cls.__struct_fields__)

    def taught(self, news: News, settings: Settings) -> Self:
        """What one piece of a step's news adds to the state. It holds members' voices alone."""
        return type(self)()

    def settled(self) -> Self:
        """The state once every piece of a step has been added."""
        return self

    def bare(self, members: Panel) -> Bools:
        """Which voices are given a spread from their earlier errors, before they are combined."""
        return members.points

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
    least, most = mixed.quantile(np.array([_NEGLIGIBLE, 1 - _NEGLIGIBLE])).T
    past = (least < occasion.support.lower) | (most > occasion.support.upper)
    if not len(tasks := np.flatnonzero(past)):
        return mixed
    own = members.take(np.flatnonzero(past[members.task]))
    bounded = occasion.tabulated(own, mixed.take(tasks).quantile(occasion.levels))
    return Stack.of([mixed]).replace(tasks, bounded)
