"""Continuous expansion from fixed to random effects (Draper, section 4.2, equation 5).

Each row is a study's estimate, with a known variance V. The studies' own effects scatter about the
regression with variance tau^2. A priori the shrinkage V / (V + tau^2) is uniform for a study of
average precision: a proper prior, which follows the data's units and has nothing to tune.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_expit, logsumexp

from prequent.core.arrays import Floats
from prequent.core.distribution import Distribution
from prequent.core.families.normal import Normal, NormalMixture
from prequent.expansion.design import Rows
from prequent.expansion.options import Predict

_SEARCH = np.arange(-16, 48, 0.25)  # log(tau^2 / V)
_NODES = 64
_NEGLIGIBLE_LOG = 20


def over_effects(
    matrix: Floats, data: Rows, points: Floats, predict: Predict
) -> Iterator[tuple[str, float, Distribution]]:
    """Each alternative's name, its log Bayes factor against fixed effects, and its predictions.

    The `next` prediction is of a new study's own effect, before any error of measurement.
    """
    fixed, means, variances = _given(np.zeros(1), matrix, data, points)
    yield "fixed effects", 0.0, Normal(np.hstack([means, np.sqrt(variances)]))

    typical = 1 / np.mean(data.size**-2.0)
    rough = _given(typical * np.exp(_SEARCH), matrix, data, points[:0])[0] + _log_prior(_SEARCH)
    held = _SEARCH[rough > rough.max() - _NEGLIGIBLE_LOG]
    nodes = np.linspace(held[0] - 0.25, held[-1] + 0.25, _NODES)
    between = typical * np.exp(nodes)
    logs, means, variances = _given(between, matrix, data, points)
    logs += _log_prior(nodes) + np.log(nodes[1] - nodes[0])
    total = float(logsumexp(logs))
    sds = np.sqrt(variances + (between if predict == "next" else 0))
    weights = np.broadcast_to(np.exp(logs - total), means.shape)
    yield "random effects", total - fixed[0], NormalMixture(np.hstack([means, sds, weights]))


def _log_prior(log_ratio: Floats) -> Floats:
    return np.asarray(log_expit(log_ratio) + log_expit(-log_ratio))


def _given(
    between: Floats, matrix: Floats, data: Rows, points: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each tau^2: the log likelihood with the coefficients integrated out, up to a constant,
    and then, with a row per point, the regression's mean and variance."""
    logs = np.empty(len(between))
    means, variances = np.empty((2, len(points), len(between)))
    for node, extra in enumerate(between):
        precision = 1 / (data.size**2 + extra)
        covariance = np.linalg.inv((matrix.T * precision) @ matrix)
        coefficients = covariance @ (matrix.T @ (precision * data.outcome))
        misfit = precision @ (data.outcome - matrix @ coefficients) ** 2
        logs[node] = (np.log(precision).sum() + np.linalg.slogdet(covariance)[1] - misfit) / 2
        means[:, node] = points @ coefficients
        variances[:, node] = ((points @ covariance) * points).sum(axis=1)
    return logs, means, variances
