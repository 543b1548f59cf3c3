"""Methods that learn nothing."""

from prequent.core.arrays import Floats
from prequent.core.pools import mean_quantiles, median_quantiles
from prequent.engine.methods.method import Combined, Method, Occasion
from prequent.engine.panel import Panel


class Equal(Method, frozen=True):
    """The members' mixture, with the priors left alone."""


class Median(Method, frozen=True):
    """At each level, the median of the members' quantiles, weighted by their priors."""

    average = staticmethod(median_quantiles)

    def combine(self, members: Panel, weight: Floats, occasion: Occasion) -> Combined:
        if not members.numeric:
            return super().combine(members, weight, occasion)
        quantiles = self.average(members.forecasts, members.task, weight, occasion.levels)
        return Combined(occasion.tabulated(members, quantiles), weight)


class Mean(Median, frozen=True):
    """At each level, the mean of the members' quantiles, weighted by their priors."""

    average = staticmethod(mean_quantiles)
