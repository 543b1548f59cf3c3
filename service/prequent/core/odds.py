"""Recalibration of pooled probabilities: for base rates, and for too little or too much confidence.

As with quantities, each kind is scored in every round and used as far as its record has earned it.
"""

from typing import Self

import numpy as np

from prequent.core.additive import Additive
from prequent.core.arrays import Floats, grown
from prequent.core.categories import Categories
from prequent.core.ledger import Fading, Lesson
from prequent.core.merit import TRIALS, Merit, steadiness

# In full, the last two square the probabilities and take their root, before they are rescaled.
KINDS = ("base_rate", "bolder", "more_cautious")

_HALF_LIFE = 100
_PRIOR_COUNT = 2


class Odds(Additive, frozen=True):
    """`rates` has, for each category: how often it happened, how often the pool expected it, and
    how often the pool expected it while it was not the likeliest."""

    rates: Fading = Fading()
    merit: Merit = Merit()

    @classmethod
    def taught(cls, lesson: Lesson, pool: Categories, tilt: Floats, shares: Floats) -> Self:
        chances = pool.probabilities
        tasks, categories = chances.shape
        losses, happened = np.zeros((len(TRIALS), len(KINDS), tasks)), np.zeros(chances.shape)
        for trial, kind in np.ndindex(losses.shape[:2]):
            amounts = np.where(np.arange(len(KINDS)) == kind, TRIALS[trial], shares)
            tried = tilted(pool, tilt, amounts)
            losses[trial, kind] = sum(tried.crps(y) * sign for y, sign in lesson.entries)
        for outcome, sign in lesson.entries:
            happened += (outcome[:, None] == np.arange(categories)) * sign[:, None]
        expected = chances * lesson.change[:, None]
        upsets = expected * (np.arange(categories) != chances.argmax(axis=1)[:, None])
        figures = np.column_stack([happened.ravel(), expected.ravel(), upsets.ravel()])
        beat, category = np.repeat(lesson.beat, categories), np.tile(np.arange(categories), tasks)
        return cls(
            Fading.posted(beat, category, figures, _HALF_LIFE),
            Merit.scored(lesson, losses, np.ones(tasks)),
        )

    def settled(self) -> Self:
        return type(self)(self.rates, self.merit.settled())

    def propose(self, pool: Categories, beat: float) -> tuple[Floats, Floats]:
        """By task: the log of a factor on each category's probability, and each kind's share."""
        rates = grown(grown(self.rates.sums, pool.probabilities.shape[1]), 3, axis=1)
        tilt = np.log((rates[:, 0] + _PRIOR_COUNT) / (rates[:, 1] + _PRIOR_COUNT))
        shares = self.merit.shares(beat, np.zeros(len(KINDS), np.bool_))
        # Between rare events a bolder forecast gains in every round, which looks steady. But where
        # n upsets were expected, even none at all is only root n standard errors from the truth.
        upsets = np.maximum(rates[:, 2].sum(keepdims=True), 0)
        shares = shares * steadiness(upsets, upsets)
        return np.tile(tilt, (len(pool), 1)), np.tile(shares, (len(pool), 1))


def tilted(pool: Categories, tilt: Floats, shares: Floats) -> Categories:
    if not shares.any():
        return pool
    chances = pool.probabilities ** (2 ** (shares[:, 1:2] - shares[:, 2:]))
    chances *= np.exp(tilt * shares[:, :1])
    chances /= chances.sum(axis=1, keepdims=True)
    # An event keeps only the probability that it happens, which is the last.
    return type(pool)(chances[:, -pool.numbers.shape[1] :], pool.labels)
