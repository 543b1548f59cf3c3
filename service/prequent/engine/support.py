"""The values that a target can take: as declared, or else as its known outcomes suggest."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import Distribution
from prequent.engine.settings import Kind, Settings

KINDS: tuple[Kind, ...] = ("real", "nonnegative", "count", "proportion")

_LEAST_OUTCOMES = 10
# Revisions leave the odd negative count, which does not stop a target being a count.
_STRAY_SHARE = 0.01


@dataclass(frozen=True)
class Support:
    lower: float = -inf
    upper: float = inf
    whole: bool = False

    @classmethod
    def of(cls, pieces: Sequence[Support]) -> Support:
        """The least that holds them all."""
        if not pieces:
            return cls()
        lower, upper = min(each.lower for each in pieces), max(each.upper for each in pieces)
        return cls(lower, upper, all(each.whole for each in pieces))


def suggested_kinds(released: pl.DataFrame, origins: Ints) -> Ints:
    """For each origin, the position in KINDS that the outcomes known by then suggest."""
    value, as_of = released["value"].to_numpy(), released["as_of"].to_numpy()
    seen = released["changed"].to_numpy() & ~np.isnan(value)
    value, step = value[seen], np.searchsorted(origins, as_of[seen])
    count, negative, fractional, zero, large = (
        np.cumsum(np.bincount(step[test], minlength=len(origins) + 1))[:-1]
        for test in (slice(None), value < 0, value != value.round(), value == 0, value > 1)
    )
    stray = _STRAY_SHARE * count
    unbounded = (count < _LEAST_OUTCOMES) | (negative > stray)
    choices = [unbounded, fractional == 0, large + negative == 0, zero > stray]
    return np.select(choices, [0, 2, 3, 1], 0)


def support(settings: Settings, suggested: Kind, members: Distribution) -> Support:
    """A suggested bound gives way to a member whose median is past it: prices can go negative."""
    kind = settings.kind or suggested
    lower = -inf if kind == "real" else 0.0
    upper = 1.0 if kind == "proportion" else inf
    if settings.kind is None and kind != "real":
        medians: Floats = members.quantile(np.array([0.5]))
        lower = lower if (medians >= lower).all() else -inf
        upper = upper if (medians <= upper).all() else inf
    return Support(
        lower if settings.lower is None else settings.lower,
        upper if settings.upper is None else settings.upper,
        kind == "count",
    )
