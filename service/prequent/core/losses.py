"""The two formulas under the WIS and the CRPS of normals, their mixtures and samples.

Each is written once, to serve whole arrays and single numbers alike. A replay gives it arrays,
since loading numba would cost more than it saves. Where numba is installed, the public functions
compile a loop around it, which checks and scores in one pass. numba renews its cache when this file
changes and for no other, so all that it compiles stays here.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, cast

import numpy as np

from prequent.core import gaussian
from prequent.core.arrays import Floats
from prequent.core.rows import falls, quiet

OWN_SPREAD = 1 / math.sqrt(math.pi)  # E|Z - Z'| / 2

_STEPS = 2048.0  # to a standard deviation
_LAST_STEP = 8.5 * _STEPS


def _pinball(error: Any, level: Any) -> Any:
    """The loss of a quantile that lies `error` above the outcome."""
    loss = np.maximum(error, 0.0)
    loss -= error * level
    return loss


def _distance(mean: Any, sd: Any, less: float, cubics: Floats) -> Any:
    """E|X| for a normal X, minus `less` standard deviations."""
    place = np.fmin(np.abs(mean / sd) * _STEPS, _LAST_STEP)  # fmin also settles 0 / 0
    step = np.int64(place)
    excess = cubics[3][step]
    for power in (2, 1, 0):
        excess *= place
        excess += cubics[power][step]
    excess -= less
    excess *= sd
    excess += np.abs(mean)
    return excess


@cache
def _cubics() -> Floats:
    """For each step of z, the Taylor cubic of E|z + Z| - z about its middle. The last one is 0.

    Row p multiplies z, counted in steps, to the power p. Steps are short enough for the cubics to
    be right to rounding, and looking one up is several times quicker than erf and exp.
    """
    z = np.arange(0.5, _LAST_STEP) / _STEPS
    tails = np.array([math.erfc(each) for each in (z / math.sqrt(2)).tolist()])
    height, square = gaussian.density(z), z * z
    cubics = np.zeros((4, len(z) + 1))
    cubics[0, :-1] = height * (2 + square + square * square / 3)
    cubics[1, :-1] = -(tails + height * z * (2 + square)) / _STEPS
    cubics[2, :-1] = height * (1 + square) / _STEPS**2
    cubics[3, :-1] = -height * z / 3 / _STEPS**3
    return cubics


def mean_distance(mean: Floats, sd: Floats) -> Floats:
    """E|X| for a normal X, whose `sd` may be 0."""
    distance: Floats = _distance(mean, sd, 0.0, _cubics())
    return distance


@quiet
def normal_crps(mean: Floats, sd: Floats, outcomes: Floats) -> Floats:
    crps: Floats = _distance(outcomes - mean, sd, OWN_SPREAD, _cubics())
    return crps


def wis(quantiles: Floats, *, outcomes: Floats, levels: Floats) -> Floats:
    """The weighted interval score: the mean over levels of twice the pinball loss.

    >>> quartiles = np.array([0.25, 0.5, 0.75])
    >>> wis(np.array([[8.0, 10, 12]]), outcomes=np.array([10.0]), levels=quartiles)
    array([0.66666667])
    """
    errors = np.subtract(quantiles, outcomes[:, None], order="C")
    if levels[0] == 0 or levels[-1] == 1:
        errors[np.isinf(quantiles)] = 0  # an absent bound is never crossed
    total: Floats = np.einsum("ij->i", _pinball(errors, levels))
    return total * (2 / len(levels))


def checked_wis(quantiles: Floats, outcomes: Floats, levels: Floats) -> Floats:
    """As `wis`, but not finite where quantiles cross or are infinite."""
    # Reordering the sum lets it use vector instructions. NaN and infinity keep their meaning.
    if loop := _compiled(_each_wis, "reassoc"):
        return loop(quantiles, outcomes, levels)
    scores = quiet(wis)(quantiles, outcomes=outcomes, levels=levels)
    scores[np.flatnonzero(np.isinf(quantiles) | falls(quantiles)) // len(levels)] = np.nan
    return scores


def checked_normal_crps(mean: Floats, sd: Floats, outcomes: Floats) -> Floats:
    """The CRPS of normals, with NaN where `sd` is negative."""
    if loop := _compiled(_each_normal_crps):
        return loop(mean, sd, outcomes, _cubics())
    return np.where(sd < 0, np.nan, normal_crps(mean, sd, outcomes))


def _each_wis(quantiles: Floats, outcomes: Floats, levels: Floats) -> Floats:
    scores = np.empty(len(outcomes))
    for row, outcome in enumerate(outcomes):
        values, total, crossed = quantiles[row], 0.0, False
        for column in range(len(levels)):
            total += _pinball(values[column] - outcome, levels[column])
        for column in range(len(levels) - 1):
            crossed |= values[column + 1] < values[column]
        scores[row] = np.nan if crossed else total * (2 / len(levels))
    return scores


def _each_normal_crps(mean: Floats, sd: Floats, outcomes: Floats, cubics: Floats) -> Floats:
    scores = np.empty(len(outcomes))
    for row in range(len(outcomes)):
        score = _distance(outcomes[row] - mean[row], sd[row], OWN_SPREAD, cubics)
        scores[row] = np.nan if sd[row] < 0 else score
    return scores


@cache
def _compiled(loop: Callable[..., Floats], *liberties: str) -> Callable[..., Floats] | None:
    if (numba := _numba()) is None:
        return None
    compiled = numba.njit(loop, nogil=True, error_model="numpy", fastmath=set(liberties))
    with suppress(RuntimeError):  # raised where no folder can be written
        compiled.enable_caching()
    return cast(Callable[..., Floats], compiled)


@cache
def _numba() -> Any:
    try:
        numba, extending = import_module("numba"), import_module("numba.extending")
    except ImportError:
        return None
    for formula in (_pinball, _distance):
        extending.register_jitable(error_model="numpy", forceinline=True)(formula)
    return None if numba.config.DISABLE_JIT else numba
