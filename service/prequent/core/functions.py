"""Scores and the linear pool on plain arrays. docs/arrays.md states the conventions.

Every argument is given by name. The last axis holds one forecast's quantiles, draws or components,
and the axes before it broadcast. A NaN makes its own forecast's score NaN, and no other.
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from prequent.core.arguments import (
    ascending_levels,
    common_shape,
    in_blocks,
    numbers,
    refuse,
    refuse_infinite,
    refuse_negative,
    width_of,
)
from prequent.core.arrays import Floats
from prequent.core.distribution import SUM_TOLERANCE
from prequent.core.families.normal import mixture_crps
from prequent.core.losses import checked_normal_crps, checked_wis
from prequent.core.pools import mixture_quantiles
from prequent.core.quantiles import Quantiles
from prequent.core.rows import falls, quiet
from prequent.core.samples import step_middles
from prequent.errors import UsageError

_FORECASTS = "the forecasts and outcomes, without the axis within a forecast,"


def wis(*, outcomes: ArrayLike, quantiles: ArrayLike, levels: ArrayLike) -> Floats:
    """The weighted interval score: the mean over levels of twice the pinball loss.

    `quantiles[..., j]` is at `levels[j]`. Levels ascend, and need not come in pairs. For a median
    and central intervals this is the WIS of Bracher, Ray, Gneiting and Reich (2021).

    >>> wis(outcomes=[10, 14], quantiles=[8, 10, 12], levels=[0.25, 0.5, 0.75]).round(3)
    array([0.667, 3.333])
    """
    y, values = numbers("outcomes", outcomes), numbers("quantiles", quantiles)
    at = _levels_of(values, levels)
    shape = common_shape(_FORECASTS, outcomes=y.shape, quantiles=values.shape[:-1])
    score = partial(checked_wis, levels=at)
    scores = in_blocks(score, shape, (values, at.shape), (y, ()), width=len(at) // 8)
    if _in_doubt(scores):
        refuse_infinite(outcomes=y, quantiles=values)
        _refuse_crossed(values)
    return scores


def crps_normal(*, outcomes: ArrayLike, mean: ArrayLike, sd: ArrayLike) -> Floats:
    """The continuous ranked probability score of normals. With `sd` 0 it is the absolute error.

    >>> crps_normal(outcomes=[0, 3], mean=0, sd=[1, 0]).round(3)
    array([0.234, 3.   ])
    """
    y, mean, sd = numbers("outcomes", outcomes), numbers("mean", mean), numbers("sd", sd)
    shape = common_shape("the arguments", outcomes=y.shape, mean=mean.shape, sd=sd.shape)
    scores = in_blocks(checked_normal_crps, shape, (mean, ()), (sd, ()), (y, ()), width=2)
    if _in_doubt(scores):
        refuse_infinite(outcomes=y, mean=mean, sd=sd)
        refuse_negative("sd", sd)
    return scores


@quiet
def crps_normal_mixture(
    *, outcomes: ArrayLike, means: ArrayLike, sds: ArrayLike, weights: ArrayLike | None = None
) -> Floats:
    """The CRPS of mixtures of normals, with components along the last axis.

    Each forecast's weights sum to 1. They are equal unless given.

    >>> crps_normal_mixture(outcomes=[0, 2], means=[-1, 1], sds=0.5, weights=[0.25, 0.75]).round(3)
    array([0.457, 0.955])
    """
    y, means, sds = numbers("outcomes", outcomes), numbers("means", means), numbers("sds", sds)
    width_of("means", means, "the components")
    shares = np.ones(()) if weights is None else numbers("weights", weights)
    full = common_shape("the components", means=means.shape, sds=sds.shape, weights=shares.shape)
    shape = common_shape(_FORECASTS, outcomes=y.shape, components=full[:-1])
    refuse_negative("sds", sds)
    refuse_negative("weights", shares)
    shares = shares / full[-1] if weights is None else shares
    totals = shares @ np.ones(full[-1]) if shares.shape[-1:] == full[-1:] else shares * full[-1]
    rule = "a forecast's weights must sum to 1. Divide them by their sum."
    refuse("the sum of weights", totals, np.abs(totals - 1) > SUM_TOLERANCE, rule)
    components = [(part, full[-1:]) for part in (means, sds, shares)]
    scores = in_blocks(mixture_crps, shape, *components, (y, ()), width=4 * full[-1])
    if _in_doubt(scores):
        refuse_infinite(outcomes=y, means=means, sds=sds)
    return scores


@quiet
def crps_samples(*, outcomes: ArrayLike, samples: ArrayLike) -> Floats:
    """The CRPS of the empirical distribution of the draws along the last axis, in any order.

    That is `mean |X - y| - mean |X - X'| / 2` over all pairs, and not the fair estimator.

    >>> crps_samples(outcomes=[2, 5], samples=[3, 1])
    array([0.5, 2.5])
    """
    y, draws = numbers("outcomes", outcomes), numbers("samples", samples)
    width = width_of("samples", draws, "each forecast's draws")
    shape = common_shape(_FORECASTS, outcomes=y.shape, samples=draws.shape[:-1])
    levels = step_middles(width)
    scores = in_blocks(
        lambda draws, y: checked_wis(np.sort(draws), y, levels),
        shape,
        (draws, (width,)),
        (y, ()),
        width=width,
    )
    if _in_doubt(scores):
        refuse_infinite(outcomes=y, samples=draws)
    return scores


@quiet
def linear_pool(
    *,
    quantiles: ArrayLike,
    levels: ArrayLike,
    weights: ArrayLike = 1.0,
    at: ArrayLike | None = None,
) -> Floats:
    """The quantiles of the mixture of the members `quantiles[..., member, level]`.

    The result has no axis of members, and is at `levels` unless `at` gives others. A member whose
    quantiles are all NaN is absent. `weights[..., member]` are rescaled to sum to 1 over the
    members present, and a task that has none with any weight gives NaN.

    >>> linear_pool(quantiles=[[1, 2, 3], [5, 6, 7]], levels=[0.25, 0.5, 0.75]).round(2)
    array([1.99, 4.  , 6.01])
    """
    values, shares = numbers("quantiles", quantiles), numbers("weights", weights)
    stated = _levels_of(values, levels)
    wanted = stated if at is None else ascending_levels("at", at)
    if values.ndim < 2 or not values.shape[-2]:
        raise UsageError(f"quantiles has shape {values.shape}. Give a row for each member.")
    full = common_shape("the members", quantiles=values.shape[:-1], weights=shares.shape)
    _refuse_bad_members(values, shares)
    members = full[-1:]
    arguments = (values, members + stated.shape), (shares, members)
    pool = partial(_pooled, stated=stated, wanted=wanted)
    return in_blocks(pool, full[:-1], *arguments, width=full[-1] * len(stated))


def _pooled(values: Floats, shares: Floats, stated: Floats, wanted: Floats) -> Floats:
    speaks = ~np.isnan(values[:, :, 0]) & (shares > 0)
    answered = speaks.any(axis=1)
    task, weights = np.nonzero(speaks[answered])[0], shares[speaks]
    members = Quantiles.at(stated, values[speaks])
    pooled = np.full((len(values), len(wanted)), np.nan)
    weights = weights / np.bincount(task, weights)[task]
    pooled[answered] = mixture_quantiles(members, task, weights, wanted)
    return pooled


def _refuse_bad_members(values: Floats, shares: Floats) -> None:
    refuse_infinite(quantiles=values)
    _refuse_crossed(values)
    missing = np.isnan(values)
    rule = "a member gives all its quantiles or none. Fill this one in, or make them all NaN."
    refuse("quantiles", values, missing & ~missing.all(axis=-1, keepdims=True), rule)
    rule = "a weight must be a finite number. Give 0 to leave a member out."
    refuse("weights", shares, ~np.isfinite(shares), rule)
    refuse_negative("weights", shares)


def _levels_of(quantiles: Floats, given: ArrayLike) -> Floats:
    levels = ascending_levels("levels", given)
    if quantiles.shape[-1:] != levels.shape:
        raise UsageError(
            f"quantiles has shape {quantiles.shape}, and there are {len(levels)} levels. "
            "Put a value for each level along its last axis."
        )
    return levels


def _refuse_crossed(quantiles: Floats) -> None:
    rule = "quantiles cannot fall as the level rises. Correct them, or sort along the last axis."
    refuse("quantiles", quantiles, falls(quantiles), rule)


def _in_doubt(scores: Floats) -> bool:
    """Bad values leave a score that is not finite, so only then need they be looked for."""
    return not scores.size or int(np.count_nonzero(np.isfinite(scores))) < scores.size
