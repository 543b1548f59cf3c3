"""All that is stored about one target. The forecasts' numbers are loaded on demand."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

import polars as pl

from prequent.core.arrays import Ints
from prequent.core.stack import Stack
from prequent.engine.clock import Span
from prequent.engine.settings import Role, Settings, Target

# Gives the forecasts at those (block, row) places, in that order.
type Load = Callable[[Ints, Ints], Stack]


@dataclass(frozen=True)
class ModelRule:
    pattern: str
    role: Role | None
    prior: float | None


def fits(model: str, pattern: str) -> bool:
    """A name that holds brackets or stars also fits itself."""
    return model == pattern or fnmatchcase(model, pattern)


def standing(model: str, rules: Sequence[ModelRule]) -> tuple[Role, float]:
    """A model's role and prior weight. For each, the last rule that matches and sets it wins."""
    role: Role = "member"
    prior = 1.0
    for rule in rules:
        if fits(model, rule.pattern):
            role = rule.role or role
            prior = prior if rule.prior is None else rule.prior
    return role, prior


@dataclass(frozen=True)
class Inputs:
    """Every version in a batch that has not been undone.

    Both frames have `block` and `row` (where the version is kept), `delivery` (the command that
    brought it, counting up) and `stamp` (the moment of ingest). `forecasts` adds FORECAST_KEY,
    issued_at, restated, form, labels and width. `outcomes` adds OUTCOME_KEY, as_of, value, lower,
    upper and category. Names are enums in text order, so nothing depends on the order of arrival.
    """

    target: Target
    forecasts: pl.DataFrame
    outcomes: pl.DataFrame
    load: Load
    rules: Sequence[ModelRule] = ()
    exclusions: Sequence[tuple[str, int]] = ()  # model and origin
    scenario_priors: Mapping[str, float] = field(default_factory=dict)
    peers: Callable[[], Sequence[Inputs]] = list  # the other targets in its scenario group
    known_step: Span | None = None  # for a frame that holds only some of the forecasts

    @cached_property
    def settings(self) -> Settings:
        return self.target.settings

    @cached_property
    def step(self) -> Span:
        if self.known_step:
            return self.known_step
        return self.step_given(self.forecasts["origin"].unique(), self.forecasts["time"].unique())

    def step_given(self, origins: pl.Series, times: pl.Series) -> Span:
        if step := self.settings.step:
            return Span.parse(step)
        clock = self.target.clock
        # One file's count can be an accident, such as horizon 1 from a Monday to its Saturday.
        fitting = [s for s in map(Span.parse, self.target.horizon_steps) if clock.divides(s, times)]
        return fitting[0] if len(fitting) == 1 else clock.common_step(origins, times)

    def later(self, ticks: pl.Series, span: str) -> pl.Series:
        """Those moments moved on by a span, which may be a number of steps."""
        return self.target.clock.shift(ticks, Span.parse(span).in_steps_of(self.step))

    def horizons(self, tasks: pl.DataFrame) -> pl.Series:
        horizons = self.target.clock.horizons(tasks["origin"], tasks["time"], self.step)
        return horizons.alias("horizon")
