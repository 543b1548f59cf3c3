"""Evidence that can be gathered in pieces and then added up."""

from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import astuple

from prequent.core.arrays import Floats


class Additive(msgspec.Struct, frozen=True):
    """Adds field by field, and its defaults are zero."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(_added, astuple(self), astuple(other)))


def _added(first: Any, second: Any) -> Any:
    return padded_sum(first, second) if isinstance(first, np.ndarray) else first + second


def padded_sum(first: Floats, second: Floats) -> Floats:
    """The sum, with zeros wherever only one of the two reaches.

    >>> padded_sum(np.ones((1, 2)), np.ones((2, 1)))
    array([[2., 1.],
           [1., 0.]])
    """
    if first.shape == second.shape:
        return first + second
    total = np.zeros(tuple(map(max, first.shape, second.shape)))
    for part in (first, second):
        total[tuple(map(slice, part.shape))] += part
    return total
