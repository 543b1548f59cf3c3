"""Bayes' rule on the priors, with the members' mixture: Draper's equation 6."""

from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints, grown
from prequent.engine.issued import News
from prequent.engine.likelihood import log_likelihood
from prequent.engine.methods.method import Method
from prequent.engine.settings import Settings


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
            own = log_likelihood(members, outcome[members.task])
            mixed = np.full(len(outcome), -np.inf)
            np.logaddexp.at(mixed, members.task, log_weight + own)
            np.add.at(evidence, members.model, (own - mixed[members.task]) * sign[members.task])
        return type(self)(evidence)

    def log_merit(self, models: Ints, number: int) -> Floats:
        return grown(self.evidence, models.max() + 1)[models]

    def reasons(self, models: Ints, number: int) -> dict[str, Floats]:
        return {"log_evidence": self.log_merit(models, number)}
