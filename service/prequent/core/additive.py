"""Evidence that can be gathered in pieces and then added up."""

from typing import Any, Self

import msgspec
import numpy as np
from msgspec.structs import astuple

from prequent.core.arrays import Floats


class Additive(msgspec.Struct, frozen=True):
    """Adds field by field. Every field has a default, which is its zero."""

    def __add__(self, other: Self) -> Self:
        zeros = type(self).__struct_defaults__
        return type(self)(*map(_added, astuple(self), astuple(other), zeros, strict=True))


def _added(first: Any, second: Any, zero: object) -> Any:
    if first is zero or second is zero:
        return second if first is zero else first
    return padded_sum(first, second) if isinstance(first, np.ndarray) else first + second


def padded_sum(first: Floats, second: Floats) -> Floats:
    """The sum, with zeros wherever only one of the two reaches.

    >>> padded_sum(np.ones((1, 2)), np.ones((2, 1)))
    array([[2., 1.],
           [1., 0.]])
    """
    if first.shape == second.shape:
        return first + second
    total = np.zeros(tuple(map(max, first.shape, second.shape, strict=True)))
    for part in (first, second):
        total[tuple(map(slice, part.shape))] += part
    return total
