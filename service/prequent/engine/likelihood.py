"""How likely each forecast made the outcome, on a footing that all of a task's forecasts share."""

import numpy as np

from prequent.core.arrays import Floats
from prequent.engine.panel import Panel

# Stands for the log of zero, so that a revision can take it back.
_RULED_OUT = -1e6
_LEAST_CELL_PROBABILITY = 1e-9


def log_likelihood(members: Panel, outcome: Floats) -> Floats:
    """Log densities. Where a task has a member with none, all its members are judged on the
    probability that they gave to a narrow cell around the outcome."""
    logs = members.forecasts.log_density(outcome)
    lacking = (members.total(np.isnan(logs).astype(float)) > 0)[members.task]
    if lacking.any():
        quartiles = members.forecasts.quantile(np.array([0.25, 0.75]))
        width = members.total(members.normalised(members.prior) * np.diff(quartiles)[:, 0])
        half = width[members.task] / 20
        cell = members.forecasts.cdf(outcome + half) - members.forecasts.cdf_left(outcome - half)
        logs = np.where(lacking, np.log(np.maximum(cell, _LEAST_CELL_PROBABILITY)), logs)
    return np.clip(logs, _RULED_OUT, -_RULED_OUT)
