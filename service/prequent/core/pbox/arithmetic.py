"""Functions of two p-boxes that have the same number of equally likely cells."""

from collections.abc import Callable
from functools import reduce
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import as_strided

from prequent.core.arrays import Floats
from prequent.core.pbox.edges import Edges
from prequent.core.rows import quiet

type Dependence = Literal["unknown", "independent", "perfect", "opposite"]
type Binary = Callable[[Floats, Floats], Floats]
# Gives the range of a function over pairs of intervals, which broadcast and need not ascend.
type OnIntervals = Callable[[Edges, Edges], Edges]

_BLOCK = 128
_ABOVE = ~np.tri(_BLOCK, dtype=bool)


@quiet
def paired(operation: OnIntervals, a: Edges, b: Edges, dependence: Dependence) -> Edges:
    """The result under a known dependence. Independence gives a cell for every pair of cells."""
    if dependence == "independent":
        a = Edges(a.left[:, None], a.right[:, None])
    elif dependence == "opposite":
        b = Edges(b.left[::-1], b.right[::-1])
    left, right = operation(a, b)
    return Edges(np.sort(left, axis=None), np.sort(right, axis=None))


def plus(a: Edges, b: Edges) -> Edges:
    return Edges(a.left + b.left, a.right + b.right)


def times(a: Edges, b: Edges) -> Edges:
    if a.left.min() >= 0 and b.left.min() >= 0:
        return Edges(a.left * b.left, _product(a.right, b.right))
    return outermost([_product(x, y) for x in a for y in b])


def outermost(corners: list[Floats]) -> Edges:
    return Edges(reduce(np.minimum, corners), reduce(np.maximum, corners))


@quiet
def _product(x: Floats, y: Floats) -> Floats:
    """An infinite edge stands for a finite value of unknown size, so zero times it is zero."""
    product = x * y
    product[np.isnan(product)] = 0
    return product


def frechet_left(rising: Binary, a: Floats, b: Floats) -> Floats:
    """The left edge of a non-decreasing function of two variables, whatever their dependence.

    Both variables reach cells j and k with a chance of at least 1 - (j + k) / n, so cell i of the
    result starts no lower than the greatest f(a[j], b[k]) with j + k = i.
    """
    return _along_diagonals(np.max, rising, a, b)


def frechet_right(rising: Binary, a: Floats, b: Floats) -> Floats:
    return _along_diagonals(np.min, rising, a[::-1], b[::-1])[::-1]


@quiet
def _along_diagonals(best: Callable[..., Floats], function: Binary, a: Floats, b: Floats) -> Floats:
    n = len(a)
    # Row i holds b[i], b[i - 1], ... b[0], and then padding, whose results are overwritten.
    backwards = np.concatenate([b[::-1], np.full(n, b[0])])
    shifted = as_strided(backwards[n - 1 :], (n, n), (-8, 8), writeable=False)
    result = np.empty(n)
    for start in range(0, n, _BLOCK):
        stop = min(start + _BLOCK, n)
        values = function(a[:stop], shifted[start:stop, :stop])
        size = stop - start
        np.copyto(values[:, start:], values[:, :1].copy(), where=_ABOVE[:size, :size])
        result[start:stop] = best(values, axis=1)
    return result


def frechet(rising: Binary, a: Edges, b: Edges) -> Edges:
    return Edges(frechet_left(rising, a.left, b.left), frechet_right(rising, a.right, b.right))


def frechet_product(a: Edges, b: Edges) -> Edges:
    """A product is not monotone across zero, so its two signs are bounded apart.

    Its positive part is the greater of A⁺B⁺ and A⁻B⁻, and its negative part that of A⁺B⁻ and A⁻B⁺.
    At most one of the two parts is not zero.
    """
    (a_up, a_down), (b_up, b_down) = _signs(a), _signs(b)
    gain = _greater_product([(a_up, b_up), (a_down, b_down)])
    loss = _greater_product([(a_up, b_down), (a_down, b_up)]).negated()
    return Edges(
        np.where(gain.left > 0, gain.left, loss.left),
        np.where(loss.right < 0, loss.right, gain.right),
    )


def _signs(edges: Edges) -> list[Edges]:
    return [Edges(*np.maximum(side, 0)) for side in (edges, edges.negated())]


def _greater_product(pairs: list[tuple[Edges, Edges]]) -> Edges:
    products = [frechet(_product, a, b) for a, b in pairs if a.right[-1] and b.right[-1]]
    if len(products) == 2:
        first, second = products
        right = frechet_right(np.maximum, first.right, second.right)
        return Edges(np.maximum(first.left, second.left), right)
    return products[0] if products else Edges(*np.zeros((2, len(pairs[0][0].left))))
