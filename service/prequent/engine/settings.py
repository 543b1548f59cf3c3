"""Everything about a target, other than its data, that changes results."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec

from prequent.engine.clock import Clock, Span
from prequent.errors import UsageError

COMPOSITE = "composite"
# The composite before its recalibration.
POOL = "pool"

type Role = Literal["member", "benchmark"]
type Kind = Literal["real", "nonnegative", "count", "proportion"]
type Release = Literal["first", "latest"] | Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]

_NUMBER = r"[0-9]{0,20}\.?[0-9]{1,20}(?:e[-+]?[0-9]{1,2})?"


class Settings(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """None means that nobody has said, so the value is inferred or has its stated default."""

    method: str = "adaptive"
    memory: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 60.0
    sharpness: Annotated[float, msgspec.Meta(ge=0, le=100)] = 20.0
    forgetting: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    corrections: bool = True
    step: str | None = None
    grace: str = "1"
    delay: str | None = None
    release: Release | None = None
    absent: Literal["unknown", "zero"] | None = None
    kind: Kind | None = None
    lower: float | None = None
    upper: float | None = None
    categories: tuple[str, ...] = ()
    ordered: bool = False
    spread: str | None = None
    scenario_group: str | None = None
    false_alarms: str = "5%"

    def __post_init__(self) -> None:
        for span in (self.grace, self.delay):
            if span is not None:
                Span.parse(span)
        if self.step is not None and Span.parse(self.step).size <= 0:
            raise UsageError(f"The step is {self.step}, but it must be longer than zero.")
        if not 0 < self.false_alarm_rate <= 0.5:
            raise UsageError(
                f"{self.false_alarms!r} is not a rate of false alarms. Give the chance that a "
                "calibrated model raises one within 100 rounds, up to 50%: say 5% or '1 in 20'."
            )
        if self.spread is not None and not re.fullmatch(rf"{_NUMBER}%?", self.spread):
            raise UsageError(
                f"{self.spread!r} is not a spread. Give the standard deviation to assume around "
                "each point forecast, in the target's unit (2.5) or relative to the point (25%)."
            )
        for name, bound in (("lower", self.lower), ("upper", self.upper)):
            if bound is not None and not math.isfinite(bound):
                raise UsageError(f"The {name} bound is {bound}. Give a number, or reset it.")
        if self.lower is not None and self.upper is not None and not self.lower < self.upper:
            raise UsageError(f"The lower bound, {self.lower}, must be below {self.upper}.")

    @property
    def false_alarm_rate(self) -> float:
        """The chance that a calibrated model raises any alarm within 100 rounds."""
        given = re.fullmatch(
            rf"({_NUMBER}) ?(%?)|1 in ([1-9][0-9]{{0,11}})", self.false_alarms.strip()
        )
        if not given:
            return 0.0
        return 1 / int(given[3]) if given[3] else float(given[1]) / (100 if given[2] else 1)

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Settings:
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            rule, _, place = str(error).partition(" - at `$.")
            name = re.split(r"\W", place)[0]
            given = f"The setting {name} cannot be {values[name]!r}. " if name in values else ""
            rule = rule.replace("`float`", "a number").replace("`int`", "a whole number")
            raise UsageError(f"{given}{rule}. See `prequent targets set --help`.") from error


class Target(msgspec.Struct, frozen=True):
    """`clock` and `keys` are fixed by the first data. The user's settings override a layout's.

    `horizon_steps` are the steps that the horizon columns of its inputs count in.
    """

    name: str
    clock: Clock
    keys: tuple[str, ...]
    categorical: bool = False
    declared: dict[str, object] = {}
    chosen: dict[str, object] = {}
    horizon_steps: tuple[str, ...] = ()

    @property
    def settings(self) -> Settings:
        return Settings.parse(self.declared | self.chosen)
