"""Draper's uncertainty audit (equation 13): where the weighted mixture's variance comes from."""

import numpy as np

from prequent.core.arrays import Floats
from prequent.core.pools import mixture_moments
from prequent.engine.panel import Panel
from prequent.engine.results import AUDIT_PARTS


def audit(members: Panel, weight: Floats) -> dict[str, Floats]:
    """`members` has a row per model and scenario, and `weight` sums to 1 in each task.

    `unspread` counts the members whose part within is missing, because they are bare points.
    """
    mean, between, within = mixture_moments(members.forecasts, members.task, weight)
    scenarios = np.zeros(len(mean))
    if count := members.scenario.max():
        cell = members.task * (count + 1) + members.scenario
        gap = members.forecasts.mean() - mean[members.task]
        mass, pull = np.bincount(cell, weight)[cell], np.bincount(cell, weight * gap)[cell]
        scenarios = members.total(weight * (pull / np.where(mass > 0, mass, 1)) ** 2)
    parts = (scenarios, np.maximum(between - scenarios, 0), within)
    unspread = members.total(members.points.astype(float))
    return dict(zip(AUDIT_PARTS, parts, strict=True)) | {"unspread": unspread}
