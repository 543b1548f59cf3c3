"""Bayes' rule on the priors, with the members' mixture: Draper's equation 6."""

from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints, grown
from prequent.engine.issued import News
from prequent.engine.methods.method import Method
from prequent.engine.panel import Panel
from prequent.engine.settings import Settings

# Stands for the log of zero, so that a revision can take it back.
_RULED_OUT = -1e6
_LEAST_CELL_PROBABILITY = 1e-9


class Bayes(Method, frozen=True):
    """`evidence` is each model's log likelihood, less that of the mixture on the same tasks.

    The mixture's part is common to all who took part, so it leaves Bayes' rule as it is. It keeps
    the weight of a model that was absent where it was.
    """

    evidence: Floats = msgspec.field(default_factory=lambda: np.zeros(0))

    def learn(self, news: News, number: int, settings: Settings) -> Self:
        members = news.panel
        evidence = grown(self.evidence, members.model.max() + 1)
        with np.errstate(divide="ignore"):
            log_weight = np.log(news.issued.per_voice["weight"])
        for outcome, sign in news.entries():
            own = _log_likelihood(members, outcome[members.task])
            mixed = np.full(len(outcome), -np.inf)
            np.logaddexp.at(mixed, members.task, log_weight + own)
            np.add.at(evidence, members.model, (own - mixed[members.task]) * sign[members.task])
        return type(self)(evidence)

    def log_merit(self, models: Ints, number: int) -> Floats:
        return grown(self.evidence, models.max() + 1)[models]

    def reasons(self, models: Ints, number: int) -> dict[str, Floats]:
        return {"log_evidence": self.log_merit(models, number)}


def _log_likelihood(members: Panel, outcome: Floats) -> Floats:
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
