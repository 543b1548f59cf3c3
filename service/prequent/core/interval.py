"""Forecasts that give a range and nothing else."""

from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from prequent.core.arrays import Bools, Floats
from prequent.core.distribution import Fault, Form, Precedence
from prequent.core.rows import along

RULE = "an interval needs a finite end, and its upper end cannot be below its lower end"


def improper(lower: Floats, upper: Floats) -> Bools:
    return (upper < lower) | (np.isinf(lower) & np.isinf(upper))


class Interval(Form):
    """Any distribution from `lower` to `upper`. It has bounds, and no one CDF, mean or score."""

    name = "interval"
    precedence = Precedence.INTERVAL
    parameters = ("lower", "upper")

    def cdf_bounds(self, x: Floats, *, strict: bool = False) -> tuple[Floats, Floats]:
        reached = np.less if strict else np.less_equal
        may, must = (reached(along(end, x), x).astype(np.float64) for end in self.numbers.T)
        return must, may

    def quantile_bounds(self, levels: Floats) -> tuple[Floats, Floats]:
        low, high = (np.repeat(end[:, None], len(levels), axis=1) for end in self.numbers.T)
        return low, high

    def _shapeless(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("an interval states no shape, so it has only bounds")

    cdf = quantile = mean = variance = crps = _shapeless

    def _checks(self) -> Iterator[Fault]:
        wrong = improper(*self.numbers.T)
        yield Fault(np.column_stack([wrong, wrong]), RULE, "Correct the ends.")
