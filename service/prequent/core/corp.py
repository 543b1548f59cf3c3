"""CORP reliability: forecasts set against their best monotone recalibration.

After Dimitriadis, Gneiting and Jordan (PNAS, 2021). The mean score is miscalibration, less
discrimination, plus uncertainty: what recalibration would gain, what the recalibrated forecasts
gain on the best constant, and that constant's score.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from prequent.core.arrays import Floats, Ints


@dataclass(frozen=True)
class Reliability:
    """The curve has a point for each distinct `forecast`, ascending, which was made `n` times."""

    forecast: Floats
    recalibrated: Floats
    n: Ints
    score: float
    miscalibration: float
    discrimination: float
    uncertainty: float


def event_reliability(probabilities: Floats, *, happened: Floats) -> Reliability:
    """Splits the Brier score."""
    forecast, place, n = np.unique(probabilities, return_inverse=True, return_counts=True)
    fitted = scipy.optimize.isotonic_regression(np.bincount(place, happened) / n, weights=n).x
    guesses = (probabilities, fitted[place], happened.mean())
    return _split(forecast, fitted, n, *(float(np.mean((p - happened) ** 2)) for p in guesses))


def quantile_reliability(quantiles: Floats, *, outcomes: Floats, level: float) -> Reliability:
    """Splits twice the pinball loss, which is this level's term in the WIS."""
    forecast, place, n = np.unique(quantiles, return_inverse=True, return_counts=True)
    fitted = _isotonic_quantile(place, outcomes, level)
    guesses = (quantiles, fitted[place], np.quantile(outcomes, level, method="inverted_cdf"))
    losses = (2 * np.mean((q - outcomes) * ((outcomes <= q) - level)) for q in guesses)
    return _split(forecast, fitted, n, *losses)


def _split(
    forecast: Floats, fitted: Floats, n: Ints, own: float, recalibrated: float, constant: float
) -> Reliability:
    gains = max(own - recalibrated, 0.0), max(constant - recalibrated, 0.0)
    return Reliability(forecast, fitted, n, own, *gains, constant)


def _isotonic_quantile(place: Ints, outcomes: Floats, level: float) -> Floats:
    """The non-decreasing values, one for each place, with the least pinball loss.

    Each is some outcome, so their ranks are found together, bit by bit from the top: in every run
    of places that agree so far, the suffix that gains most by rising gets the next bit.
    """
    values, rank = np.unique(outcomes, return_inverse=True)
    fitted = np.zeros(place.max() + 1, np.int64)
    position = np.arange(len(fitted))
    for bit in reversed(range((len(values) - 1).bit_length())):
        gain = np.bincount(place, level - (rank < (fitted + (1 << bit))[place]))
        opens = np.diff(fitted, prepend=-1) > 0
        starts, run = np.flatnonzero(opens), np.cumsum(opens) - 1
        onward = np.append(np.cumsum(gain[::-1])[::-1], 0)
        suffix = onward[:-1] - onward[np.append(starts[1:], len(fitted))][run]
        best = np.maximum.reduceat(suffix, starts)[run]
        rises = (suffix == best) & (best > 1e-9)
        cut = np.minimum.reduceat(np.where(rises, position, len(fitted)), starts)[run]
        fitted += (position >= cut) << bit
    return values[fitted]
