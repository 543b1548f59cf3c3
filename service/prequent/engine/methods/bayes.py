"""Bayes' rule on the priors, with the members' mixture: Draper's equation 6."""

from typing import Self

import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.ledger import Fading, half_life_of
from prequent.engine.issued import News
from prequent.engine.likelihood import log_likelihood
from prequent.engine.methods.method import Method, Standings
from prequent.engine.settings import Settings


class Bayes(Method, frozen=True):
    """`evidence` is each model's log likelihood, less that of the mixture on the same tasks.

    The mixture's part is common to all who took part, so it leaves Bayes' rule as it is. It keeps
    the weight of a model that was absent where it was. Evidence is multiplied by the target's
    `forgetting` factor for each round that passes, and the priors are not.
    """

    evidence: Fading = Fading()

    def taught(self, news: News, settings: Settings) -> Self:
        members, gain = news.panel, np.zeros(len(news.panel))
        with np.errstate(divide="ignore"):
            log_weight = np.log(news.issued.per_voice["weight"])
        for outcome, sign in news.lesson.entries:
            own = log_likelihood(members, outcome[members.task])
            mixed = np.full(len(outcome), -np.inf)
            np.logaddexp.at(mixed, members.task, log_weight + own)
            gain += (own - mixed[members.task]) * sign[members.task]
        half_life = half_life_of(settings.forgetting)
        beat = members.tasks.beat[members.task]
        return type(self)(Fading.posted(beat, members.model, gain[:, None], half_life))

    def standings(self, models: Ints, priors: Floats, beat: float, settings: Settings) -> Standings:
        kept = settings.forgetting ** (beat - self.evidence.newest)
        evidence = self.evidence.of(models)[:, 0] * kept
        return Standings(np.log(priors) + evidence, {"prior": priors, "log_evidence": evidence})
