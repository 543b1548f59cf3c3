"""Bets against a forecast. If it is calibrated, none can expect to return more than its stake.

Each bet pays a likelihood ratio: how much likelier the outcome's PIT would be if the forecast were
off by a given shift or scale, on the normal scale. The ratio is flat beyond three deviations, so
that no single outcome decides. The forecast itself need not be normal.
"""

from statistics import NormalDist

import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import Form

KINDS = ("too_narrow", "too_wide", "too_low", "too_high")
NARROW, WIDE, LOW, HIGH = range(4)

# For each kind, a slight, a plain and a gross error, as (shift, scale). An error less than half as
# large as the slight one raises nothing. Three more carry no stake, and only help to name an error.
# The last of a shift's has too narrow a spread as well.
_SHIFTS = ((0.45, 1.0), (1.0, 1.0), (1.8, 1.0), (2.6, 1.0), (3.7, 1.0), (1.8, 2.2))
_ERRORS = (
    [(0.0, scale) for scale in (1.3, 2.0, 3.5, 1.6, 2.6, 8.0)],
    [(0.0, scale) for scale in (0.75, 0.5, 0.25, 0.6, 0.35, 0.125)],
    _SHIFTS,
    [(-shift, scale) for shift, scale in _SHIFTS],
)
SHAPE = (len(KINDS), len(_SHIFTS))
STAKES = np.outer([0.25, 0.15, 0.3, 0.3], [0.15, 0.45, 0.4])

_CUTS = np.linspace(-3, 3, 31).tolist()


def _edges(shift: float, scale: float) -> Floats:
    return np.array([0.0, *map(NormalDist(shift, scale).cdf, _CUTS), 1.0])


_EDGES = _edges(0, 1)
_PAID_UP_TO = np.column_stack([_edges(*error) for kind in _ERRORS for error in kind])
# A fiftieth of each stake is held back, so that one stray outcome cannot undo all the evidence.
_PAID_UP_TO = 0.98 * _PAID_UP_TO + 0.02 * _EDGES[:, None]
_PAYS = np.diff(_PAID_UP_TO, axis=0) / np.diff(_EDGES)[:, None]
_ON_TAILS = np.flatnonzero([scale > 1 for kind in _ERRORS for _, scale in kind])
_TROUGHS = _PAYS[:, _ON_TAILS].argmin(axis=0)


def payoffs(forecasts: Form, *, least: Floats, most: Floats) -> Floats:
    """What each bet is sure to return on an outcome between `least` and `most`: (n, *SHAPE)."""
    paid = cell_payoffs(forecasts.cell(least, upper=False), forecasts.cell(most, upper=True))
    if not forecasts.ordered:
        paid[:, [LOW, HIGH]] = 1
    return paid


def staked(paid: Floats) -> Floats:
    return paid[..., : STAKES.shape[1]]


def cell_payoffs(lowest: tuple[Floats, Floats], highest: tuple[Floats, Floats]) -> Floats:
    """The same, for a PIT that is even on one of those two cells or on one between them.

    Ties and bare quantiles leave the cell in doubt, and all doubt goes to the forecaster.
    """
    (low, inner_low), (inner_high, high) = lowest, highest
    paid = _average(low, inner_low)
    doubt = np.flatnonzero((low != inner_high) | (inner_low != high))
    if len(doubt):
        paid[doubt] = np.minimum(paid[doubt], _average(inner_high[doubt], high[doubt]))
        # Between the two ends, only a bet on the tails can pay less: it does so near its trough.
        gap = doubt[inner_low[doubt] < inner_high[doubt], None]
        worst = np.clip(_TROUGHS, _step(inner_low[gap]), _step(inner_high[gap]))
        paid[gap, _ON_TAILS] = np.minimum(paid[gap, _ON_TAILS], _PAYS[worst, _ON_TAILS])
    return paid.reshape(-1, *SHAPE)


def _step(pit: Floats) -> Ints:
    return np.searchsorted(_EDGES[1:-1], pit, side="right")


def _average(low: Floats, high: Floats) -> Floats:
    first, last = _step(low), _step(high)
    paid = _PAYS[first]
    wide = np.flatnonzero(last > first)
    if len(wide):
        # Quantiles give few distinct cells, however many forecasts there are.
        cells, seen, cell = np.unique(
            low[wide] + 1j * high[wide], return_index=True, return_inverse=True
        )
        start, stop = cells.real[:, None], cells.imag[:, None]
        first, last = first[wide[seen]], last[wide[seen]]
        total = _PAID_UP_TO[last] - _PAID_UP_TO[first + 1]
        total += _PAYS[first] * (_EDGES[first + 1, None] - start)
        total += _PAYS[last] * (stop - _EDGES[last, None])
        paid[wide] = (total / (stop - start))[cell]
    return paid
