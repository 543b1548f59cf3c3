"""Fits one structure by maximum likelihood, and gives its evidence (Draper, equations 10, 11)."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.optimize import linprog
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.regression.linear_model import OLS

from prequent.core.arrays import Floats
from prequent.expansion.design import Rows, Unfit

type Counts = Literal["binomial", "poisson"]

PRIOR_SD = 2.5

_LOG_2PI = math.log(2 * math.pi)
_LEAST_FREEDOM = 3  # with fewer, a prediction has no variance
_EXTREME = 1e-5
_LINKS = {
    "logit": families.links.Logit,
    "probit": families.links.Probit,
    "cloglog": families.links.CLogLog,
    "loglog": families.links.LogLog,
    "cauchit": families.links.Cauchy,
    "log": families.links.Log,
    "sqrt": families.links.Sqrt,
    "linear": families.links.Identity,
}


@dataclass(frozen=True)
class Fit:
    """`evidence` is ln p(x | S), by equation 11 and then by equation 10.

    `scatter` is the sum of squared Pearson residuals over `freedom`: for normal errors, their
    variance, and for counts about 1 if the family is right. `dispersion` is how many times their
    family's variance the counts were taken to have.
    """

    coefficients: Floats
    covariance: Floats
    evidence: Floats
    scatter: float
    freedom: int
    dispersion: float = 1.0

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """The linear predictor and its variance."""
        return points @ self.coefficients, ((points @ self.covariance) * points).sum(axis=1)


def link_named(name: str) -> Any:
    return _LINKS[name]()


def fit_normal(matrix: Floats, outcome: Floats) -> Fit:
    """With flat priors on the coefficients and on log sigma, predictions are exactly t."""
    count, width = matrix.shape
    if count - width < _LEAST_FREEDOM:
        raise Unfit(f"it needs {_LEAST_FREEDOM} more rows than it has coefficients")
    result = OLS(outcome, matrix, hasconst=True).fit()
    if not result.ssr > 1e-28 * (outcome @ outcome) + 1e-20 * count * outcome.var():
        raise Unfit("it fits every row exactly, which leaves no scatter to measure", np.inf)
    prior = _log_prior(result.params, outcome.mean(), outcome.std())
    information = matrix.T @ matrix * count / result.ssr
    # Log sigma is one more parameter, with information 2n. Its flat prior is common to all.
    volume = np.linalg.slogdet(information)[1] + math.log(2 * count)
    evidence = _evidence(result.llf, width + 1, count, volume, prior)
    return Fit(result.params, result.cov_params(), evidence, result.scale, count - width)


def fit_measured(matrix: Floats, outcome: Floats, errors: Floats) -> Fit:
    """Normal errors whose sizes are known: the fixed-effects model."""
    count, width = matrix.shape
    result = OLS(outcome / errors, matrix / errors[:, None], hasconst=False).fit()
    covariance = result.normalized_cov_params
    likelihood = -(result.ssr + count * _LOG_2PI) / 2 - np.log(errors).sum()
    prior = _log_prior(result.params, outcome.mean(), math.hypot(outcome.std(), errors.mean()))
    evidence = _evidence(likelihood, width, count, -np.linalg.slogdet(covariance)[1], prior)
    return Fit(result.params, covariance, evidence, 1.0, count - width)


def fit_counts(matrix: Floats, data: Rows, family: Counts, link: str, dispersion: float) -> Fit:
    """The covariance is the inverse of the observed information, as in equation 15.

    A `dispersion` above 1 divides the log likelihood, which makes it a quasi-likelihood.
    """
    width = matrix.shape[1]
    count = data.size.sum() if family == "binomial" else len(data)
    # The library warns of what the checks below put in plainer words.
    with warnings.catch_warnings(action="ignore"):
        model = _model(matrix, data, family, link)
        try:
            result = model.fit(maxiter=200, tol=1e-10, rtol=1e-12)
            likelihood = result.llf / dispersion
            information = -model.hessian(result.params, observed=True) / dispersion
        except ValueError, np.linalg.LinAlgError:
            raise Unfit("its fit broke down") from None
        scatter = result.pearson_chi2 / max(len(data) - width, 1)
    if link in ("sqrt", "linear"):
        if not (matrix @ result.params).min() > _EXTREME:
            raise Unfit("its fitted mean reaches zero, where that link ends")
    elif _is_extreme(result.mu, family) and _separates(matrix, data, family):
        rule = "its terms separate the outcomes, so that a coefficient grows without limit"
        rule = rule if width > 1 else "the outcome never happens, or always does"
        raise Unfit(rule, _evidence(likelihood, width, count, 0, 0)[0])
    sound = np.isfinite(information).all() and np.linalg.eigvalsh(information)[0] > 0
    if not (result.converged and sound and math.isfinite(likelihood)):
        raise Unfit("its fit did not converge")
    prior = _log_prior(result.params, *_prior_scale(data, link))
    evidence = _evidence(likelihood, width, count, np.linalg.slogdet(information)[1], prior)
    covariance = np.linalg.inv(information)
    return Fit(result.params, covariance, evidence, scatter, len(data) - width, dispersion)


def _model(matrix: Floats, data: Rows, family: Counts, link: str) -> Any:
    if family == "binomial":
        both = np.column_stack([data.outcome, data.size - data.outcome])
        return GLM(both, matrix, families.Binomial(link_named(link)), hasconst=True)
    offset = np.log(data.size)
    return GLM(data.outcome, matrix, families.Poisson(link_named(link)), offset, hasconst=True)


def _evidence(likelihood: float, k: int, n: float, log_information: float, prior: float) -> Floats:
    shared = likelihood + k * _LOG_2PI / 2
    return np.array([shared - k * math.log(n) / 2, shared - log_information / 2 + prior])


def _prior_scale(data: Rows, link: str) -> tuple[float, float]:
    """The overall level on the link's scale, and a unit there. Only two links carry units."""
    level = float(link_named(link)(data.outcome.sum() / data.size.sum()))
    return level, level if link in ("sqrt", "linear") else 1.0


def _log_prior(coefficients: Floats, level: float, unit: float) -> float:
    """Independent normals on standardised terms, about `level` for the constant and else 0."""
    sd = PRIOR_SD * unit
    gaps = (coefficients - level * (np.arange(len(coefficients)) == 0)) / sd
    return float(-(gaps @ gaps) / 2 - len(gaps) * (math.log(sd) + _LOG_2PI / 2))


def _is_extreme(means: Floats, family: Counts) -> bool:
    return bool(means.min() < _EXTREME or (family == "binomial" and means.max() > 1 - _EXTREME))


def _separates(matrix: Floats, data: Rows, family: Counts) -> bool:
    """Whether some direction moves rows at a bound towards it, and leaves the others alone."""
    full = (data.outcome == data.size) & (family == "binomial")
    side = full.astype(float) - (data.outcome == 0)
    towards, fixed = (matrix * side[:, None])[side != 0], matrix[side == 0]
    if not len(towards):
        return False
    best = linprog(
        -towards.sum(axis=0),
        A_ub=-towards,
        b_ub=np.zeros(len(towards)),
        A_eq=fixed,
        b_eq=np.zeros(len(fixed)),
        bounds=(-1, 1),
    )
    return bool(best.fun is not None and best.fun < -1e-6)
