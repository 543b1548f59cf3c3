"""The scores of a batch of forecasts against their outcomes. Lower is better throughout."""

import math
from functools import lru_cache

import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.cores import for_each
from prequent.core.distribution import Distribution, Form
from prequent.core.losses import wis
from prequent.core.rows import blocks, quiet, rank
from prequent.core.score_columns import SCORE_COLUMNS
from prequent.core.stack import by_form

STANDARD_LEVELS: Floats = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
STANDARD_LEVELS.flags.writeable = False

_INTERVALS = {
    "coverage_50": (0.25, 0.75),
    "coverage_90": (0.05, 0.95),
    "coverage_95": (0.025, 0.975),
}
_MEDIAN = np.array([0.5])


def score(forecasts: Distribution, *, outcomes: Floats, levels: Floats) -> dict[str, Floats]:
    """Every one of SCORE_COLUMNS, with NaN where it does not apply or the outcome is NaN.

    Bare quantiles are scored at their own levels, and other forms at the ascending `levels`.
    """
    table = dict(
        zip(SCORE_COLUMNS, np.full((len(SCORE_COLUMNS), len(forecasts)), np.nan), strict=True)
    )

    def fill(piece: tuple[Form, Ints, Ints]) -> None:
        form, own, places = piece
        part = form if len(own) == len(form) else form.take(own)
        for name, values in _score_form(part, outcomes[places], levels).items():
            table[name][places] = values

    pieces = []
    for rows, form in by_form(forecasts):
        known = np.flatnonzero(~np.isnan(outcomes[rows]))
        runs = blocks(len(known), width=max(form.numbers.shape[1], len(levels)))
        pieces += [(form, known[run], rows[known[run]]) for run in runs]
    for_each(fill, pieces)
    return table


@quiet
def _score_form(form: Form, outcomes: Floats, levels: Floats) -> dict[str, Floats]:
    scores = {"crps": form.crps(outcomes)}
    if form.states_density:
        scores["log_score"] = 0.0 - form.log_density(outcomes)  # negation would give -0
    if form.ordered and form.states_uncertainty:
        scores["pit_high"] = form.cdf(outcomes)
        scores["pit_low"] = np.minimum(form.cdf_left(outcomes), scores["pit_high"])
    if not form.numeric:
        return scores | {"brier": form.brier(outcomes)}
    error = outcomes - form.mean()
    scores["squared_error"] = error**2
    if not form.states_uncertainty:
        return scores | {"ae_median": np.abs(error), "bias": np.sign(0.0 - error)}
    sd = np.sqrt(form.variance())
    scores["z"] = np.where((sd > 0) & (sd < np.inf), error / sd, np.nan)
    return scores | _quantile_scores(form, outcomes, levels)


@lru_cache(maxsize=64)
def _with_intervals(levels: tuple[float, ...]) -> Floats:
    return np.union1d(levels, [0.5, *(end for ends in _INTERVALS.values() for end in ends)])


def _quantile_scores(form: Form, outcomes: Floats, levels: Floats) -> dict[str, Floats]:
    if stated := form.stated_quantiles():
        levels, values = known, known_values = stated
    else:
        known = _with_intervals(tuple(levels.tolist()))
        values = known_values = form.quantile(known)
        if len(known) > len(levels):
            values = known_values.take(np.searchsorted(known, levels), axis=1)
    column = {level: j for j, level in enumerate(known.tolist())}
    median = known_values[:, column[0.5]] if 0.5 in column else form.quantile(_MEDIAN)[:, 0]
    scores = _wis_with_parts(values, outcomes, levels)
    scores["ae_median"] = np.abs(outcomes - form.midpoint_of_medians(median))
    scores["bias"] = _bias(values, outcomes, levels, median)
    for name, (low, high) in _INTERVALS.items():
        if low in column and high in column:
            lower, upper = known_values[:, column[low]], known_values[:, column[high]]
            scores[name] = ((lower <= outcomes) & (outcomes <= upper)).astype(np.float64)
    return scores


def _wis_with_parts(values: Floats, outcomes: Floats, levels: Floats) -> dict[str, Floats]:
    """Dispersion is the least WIS that any outcome could give, and the rest is a miss to one side.

    For levels in symmetric pairs the best outcome is the median, and these are the usual parts.
    """
    above_best = max(math.ceil(levels.sum() - 1e-9), 1)
    best = values[:, len(levels) - above_best]
    total = wis(values, outcomes=outcomes, levels=levels)
    dispersion = wis(values, outcomes=best, levels=levels)
    miss = np.maximum(total - dispersion, 0)
    return {
        "wis": total,
        "dispersion": dispersion,
        "overprediction": np.where(outcomes < best, miss, 0),
        "underprediction": np.where(outcomes > best, miss, 0),
    }


def _bias(values: Floats, outcomes: Floats, levels: Floats, median: Floats) -> Floats:
    """1 - 2 level, at the first quantile that the outcome reaches on its way from the median."""
    below = outcomes < median
    # Stepping down one float makes a single count serve for both "at most" and "less than".
    count = rank(values, np.where(below, outcomes, np.nextafter(outcomes, -np.inf)))
    level = np.concatenate([[0], levels, [1]])[count + ~below]
    return np.where(outcomes == median, 0, 1 - 2 * level)
