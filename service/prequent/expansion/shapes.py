"""Continuous expansion over the shape of the errors (Draper, section 4.1).

Errors have density proportional to exp(-|e|^c / 2), with c = 2 / (1 + shape) and the shape uniform
on (-1, 1]: from uniform errors, through normal at 0, to double exponential. Priors are flat on the
coefficients and on log sigma, which integrates out exactly. Each quarter of the range is one
model, so their mixture is equation 4, and the audit shows what the shape adds.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.special import betaincinv, gammaln, logsumexp, stdtrit
from scipy.stats import qmc

from prequent.core.arrays import Floats
from prequent.core.distribution import Distribution
from prequent.core.stack import Stack
from prequent.expansion.design import Unfit
from prequent.expansion.options import Predict
from prequent.expansion.predictions import from_draws
from prequent.expansion.regression import Fit

BANDS = tuple(pairwise((-1, -0.5, 0, 0.5, 1)))

_MOST_COEFFICIENTS = 8
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(4)
_PILOTS, _PILOT_DRAWS, _DRAWS = 4, 2**10, 2**14
_LEAST_EFFECTIVE = 200
_NEGLIGIBLE = 1e-4
_PROPOSAL_FREEDOM = 4
_CELLS = 100_000


@dataclass(frozen=True)
class _Posterior:
    """Importance draws of the coefficients, in standard errors from the least-squares fit.

    `log_weights` and `norms`, the residuals' c-norms, have a row for each of the band's `powers`.
    """

    draws: Floats
    powers: Floats
    norms: Floats
    log_weights: Floats

    @property
    def log_mass(self) -> float:
        return float(logsumexp(self.log_weights))

    @property
    def weights(self) -> Floats:
        return np.exp(self.log_weights - self.log_mass)


def over_shapes(
    fit: Fit, matrix: Floats, outcome: Floats, points: Floats, predict: Predict
) -> Iterator[tuple[str, float, Distribution]]:
    """Each band's name, its log Bayes factor against normal errors, and its predictions."""
    count, width = matrix.shape
    if width > _MOST_COEFFICIENTS:
        rule = f"expansion over the shape is limited to {_MOST_COEFFICIENTS} coefficients"
        raise Unfit(rule, fit.evidence[0])
    sigma, root = math.sqrt(fit.scatter), np.linalg.cholesky(fit.covariance)
    residuals, basis = (outcome - matrix @ fit.coefficients) / sigma, matrix @ root / sigma
    bands = [_adapted(residuals, basis, band) for band in BANDS]
    total = logsumexp([band.log_mass for band in bands])
    for (low, high), band in zip(BANDS, bands, strict=True):
        if 1 / (band.weights.sum(axis=0) ** 2).sum() < _LEAST_EFFECTIVE:
            if band.log_mass - total > math.log(_NEGLIGIBLE):
                raise Unfit("the integral over its errors' shape did not settle", fit.evidence[0])
            continue
        means = points @ (fit.coefficients + band.draws @ root.T).T
        noise = sigma * _new_errors(band, count) if predict == "next" else np.zeros_like(band.norms)
        weights = band.weights.ravel()
        yield (
            f"shape {low:g} to {high:g}",
            band.log_mass - _normal_log_mass(count, width),
            Stack.of([from_draws((mean + noise).ravel(), weights) for mean in means]),
        )


def _adapted(residuals: Floats, basis: Floats, band: tuple[float, float]) -> _Posterior:
    """Pilot runs move the proposal onto the posterior, which outliers put far from the start."""
    width = basis.shape[1]
    centre, covariance = np.zeros(width), np.eye(width)
    for _ in range(_PILOTS):
        pilot = _sampled(residuals, basis, band, (centre, covariance), _PILOT_DRAWS)
        weights = pilot.weights.sum(axis=0)
        centre = weights @ pilot.draws
        gaps = pilot.draws - centre
        covariance = 0.8 * (gaps.T * weights) @ gaps + 0.2 * covariance
    return _sampled(residuals, basis, band, (centre, covariance), _DRAWS)


def _sampled(
    residuals: Floats,
    basis: Floats,
    band: tuple[float, float],
    proposal: tuple[Floats, Floats],
    size: int,
) -> _Posterior:
    count, root = len(residuals), np.linalg.cholesky(proposal[1])
    standard, log_density = _student_draws(basis.shape[1], size)
    draws = proposal[0] + standard @ root.T
    powers = 2 / (1 + np.mean(band) + _NODES * (band[1] - band[0]) / 2)
    blocks = np.array_split(draws, 1 + size * count // _CELLS)
    norms = np.hstack([_norms(residuals - block @ basis.T, powers) for block in blocks])
    constants = gammaln(1 + count / powers) - count * gammaln(1 + 1 / powers)
    log_weights = (constants + np.log(_NODE_WEIGHTS / 2))[:, None] - count * np.log(norms)
    volume = np.log(np.diag(root)).sum() - math.log(size)
    return _Posterior(draws, powers, norms, log_weights - log_density + volume)


def _norms(residuals: Floats, powers: Floats) -> Floats:
    sizes = np.abs(residuals)
    # Relative to the largest, since high powers would overflow.
    largest = sizes.max(axis=1)
    logs = np.log(sizes / largest[:, None])
    return np.array([largest * np.exp(c * logs).sum(axis=1) ** (1 / c) for c in powers])


def _normal_log_mass(count: int, width: int) -> float:
    """The same integral at shape 0, where the residuals' squared norm is freedom + |draw|^2."""
    freedom = count - width
    constant = math.lgamma(1 + count / 2) - count * math.lgamma(1.5)
    ratio = math.lgamma(freedom / 2) - math.lgamma(count / 2)
    return constant + ratio + (width * math.log(math.pi) - freedom * math.log(freedom)) / 2


def _new_errors(band: _Posterior, count: int) -> Floats:
    """With sigma integrated out, (|error| / norm)^c has a beta prime distribution."""
    signed = 2 * _uniforms(band.draws.shape[1], len(band.draws))[:, -1] - 1
    power = band.powers[:, None]
    share = betaincinv(1 / power, count / power, np.abs(signed))
    rest = betaincinv(count / power, 1 / power, 1 - np.abs(signed))
    return np.asarray(np.sign(signed) * band.norms * (share / rest) ** (1 / power))


@lru_cache
def _uniforms(width: int, size: int) -> Floats:
    """Evenly spread points, the same in every run. The last column is for a new error."""
    return qmc.Sobol(width + 1, scramble=False).random(size) + 0.5 / size


@lru_cache
def _student_draws(width: int, size: int) -> tuple[Floats, Floats]:
    freedom = _PROPOSAL_FREEDOM
    draws = stdtrit(freedom, _uniforms(width, size)[:, :-1])
    peak = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)
    peak -= math.log(freedom * math.pi) / 2
    return draws, (peak - (freedom + 1) / 2 * np.log1p(draws**2 / freedom)).sum(axis=1)
