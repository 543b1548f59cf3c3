"""Fits every structure to one set of rows, and weighs them (Draper, equation 6)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import chdtrc, softmax

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import Distribution
from prequent.core.stack import Stack, by_form
from prequent.expansion.design import Rows, Unfit, design, extrapolations, is_redundant
from prequent.expansion.effects import over_effects
from prequent.expansion.formula import Variable
from prequent.expansion.options import EVIDENCE, Errors, Evidence, Family, Predict
from prequent.expansion.predictions import count_prediction, normal_prediction
from prequent.expansion.regression import Fit, fit_counts, fit_measured, fit_normal
from prequent.expansion.shapes import over_shapes
from prequent.expansion.structures import Structure

_SURPRISE = 0.001


@dataclass(frozen=True)
class Plan:
    """Structures that were not `listed` may repeat one another, as x and x^2 do for a binary x.

    `gauged` are the variables whose range is checked. Counts are taken to have `dispersion` times
    their family's variance.
    """

    structures: Sequence[Structure]
    listed: bool
    gauged: Sequence[Variable]
    family: Family
    errors: Errors | Literal["measured"]
    predict: Predict
    evidence: Evidence
    dispersion: float = 1.0


@dataclass(frozen=True)
class Expansion:
    """`forecasts` has every model for the first point, then for the second, and so on.

    `evidence` has a row per model and a column for each of EVIDENCE. `outside` says, for each
    point, how it lies beyond the data. `left_out` gives each unfit structure's reason.
    `dispersion` is above 1 where counts scatter more than their family and chance can explain.
    """

    models: list[str]
    evidence: Floats
    weights: Floats
    forecasts: Stack
    outside: list[str | None]
    left_out: dict[str, str]
    dispersion: float

    @property
    def members(self) -> tuple[Distribution, Ints, Floats]:
        """The forecasts, points and weights, as the pools take them."""
        points = len(self.outside)
        point = np.repeat(np.arange(points), len(self.models))
        return self.forecasts, point, np.tile(self.weights, points)


@dataclass(frozen=True)
class _Model:
    name: str
    evidence: Floats
    forecasts: Distribution
    fit: Fit


def weigh(
    plan: Plan, data: Rows, points: Rows, tick: Callable[[], None] = lambda: None
) -> Expansion:
    """Structures have equal priors. Raises Unfit if the one that the data favour cannot be used,
    since the rest would then give a confident answer that the data contradict."""
    models: list[_Model] = []
    unfit: dict[str, Unfit] = {}
    for structure in plan.structures:
        tick()
        try:
            # Anything that overflows is refused below, as a number that is not finite.
            with np.errstate(all="ignore"):
                models += list(_models(plan, structure, data, points))
        except Unfit as error:
            unfit[str(structure)] = error
        except np.linalg.LinAlgError:
            unfit[str(structure)] = Unfit("its numbers are too large or too small to fit")
    name, worst = max(unfit.items(), key=lambda each: each[1].evidence, default=("", None))
    if worst and (not models or worst.evidence > max(each.evidence[0] for each in models)):
        role = ", which the data favour," if models else ""
        raise Unfit(f"the structure {name!r}{role} cannot be used: {worst.reason}")
    evidence = np.array([model.evidence for model in models])
    weights = softmax(evidence[:, EVIDENCE.index(plan.evidence)])
    if plan.dispersion == 1 and (excess := _excess(plan, data, models[weights.argmax()].fit)):
        return weigh(replace(plan, dispersion=excess), data, points)
    by_point = np.arange(len(models) * len(points)).reshape(len(models), -1).T.ravel()
    return Expansion(
        [model.name for model in models],
        evidence,
        weights,
        Stack.of([model.forecasts for model in models]).take(by_point),
        extrapolations(plan.gauged, data, points),
        {name: error.reason for name, error in unfit.items()},
        plan.dispersion,
    )


def _models(plan: Plan, structure: Structure, data: Rows, points: Rows) -> Iterator[_Model]:
    if not plan.listed and is_redundant(structure.terms, data):
        return
    matrix, wanted = design(structure.terms, data, points)
    variants: Iterable[tuple[str, float, Distribution]]
    if plan.family != "normal":
        fit = fit_counts(matrix, data, plan.family, structure.link, plan.dispersion)
        how = (plan.family, structure.link, plan.predict)
        variants = [("", 0, count_prediction(fit, wanted, points.size, *how))]
    elif plan.errors == "measured":
        fit = fit_measured(matrix, data.outcome, data.size)
        variants = over_effects(matrix, data, wanted, plan.predict)
    elif plan.errors == "power":
        fit = fit_normal(matrix, data.outcome)
        variants = over_shapes(fit, matrix, data.outcome, wanted, plan.predict)
    else:
        fit = fit_normal(matrix, data.outcome)
        variants = [("", 0, normal_prediction(fit, wanted, plan.predict))]
    for variant, log_factor, forecasts in variants:
        if not _is_sound(forecasts) or not np.isfinite(fit.evidence + log_factor).all():
            raise Unfit("its numbers are too large or too small to fit", fit.evidence[0])
        alone = variant and len(plan.structures) == 1 and not structure.terms
        name = variant if alone else ", ".join(filter(None, [str(structure), variant]))
        yield _Model(name, fit.evidence + log_factor, forecasts, fit)


def _is_sound(forecasts: Distribution) -> bool:
    forms = [form for _, form in by_form(forecasts)]
    return not any(np.isnan(form.numbers).any() or any(form.faults()) for form in forms)


def _excess(plan: Plan, data: Rows, fit: Fit) -> float | None:
    """The scatter of counts, if it is too large to be chance. Single trials cannot have any."""
    if plan.family == "normal" or (plan.family == "binomial" and (data.size == 1).all()):
        return None
    surprising = fit.freedom > 0 and chdtrc(fit.freedom, fit.scatter * fit.freedom) < _SURPRISE
    return fit.scatter if surprising else None
