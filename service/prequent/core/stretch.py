"""The stretch that would have given a pool's intervals their stated coverage."""

from typing import Self

import numpy as np

from prequent.core.additive import Additive
from prequent.core.arrays import Floats
from prequent.core.dependence import ratio
from prequent.core.ledger import Fading, Ledger, Lesson, fading, worth

ANCHORS: Floats = np.array([0.025, 0.1, 0.25, 0.75, 0.9, 0.975])

_TAILS = np.minimum(ANCHORS, 1 - ANCHORS)
# How precisely the same normal outcomes give each anchor's stretch, relative to the best.
_PRECISION = np.array([1, 0.9, 0.55, 0.55, 0.9, 1])
# No edge is at a stretch of 1, where counts tie with their quantiles.
_STEP = 0.1
_EDGES = (np.arange(-40, 40) + 0.5) * _STEP
_STRETCHES, _BINS = np.exp(_EDGES), len(_EDGES) + 1
_MEMORY = 300
_NOISE = 0.5
_SHAPE_PRIOR = 10
_MOST_FOR_TAILS = 0.5


class Reaches(Additive, frozen=True):
    """Histograms of the stretch at which an anchor would just have met the outcome.

    There is one for each anchor under each of several centres. An outcome on the other side of the
    centre is in the lowest bin.
    """

    counts: Fading = Fading()

    def taught(self, lesson: Lesson, sides: Floats, misses: list[tuple[Floats, Floats]]) -> Self:
        """`sides[task, anchor]` is how far it lies from the median. Each of the `misses` has the
        outcome's distance `[task, centre]` in the same unit, and the sign of its entry."""
        # A revision must fade as what it takes back did, so the pace is settled once.
        half_life = self.counts.half_life or _MEMORY / worth(float(lesson.among))
        newest, kept = fading(lesson.beat, half_life)
        inverse = ratio(np.sign(sides), abs(sides))[:, None]
        histograms = misses[0][0].shape[1] * len(ANCHORS)
        first = np.arange(0, histograms * _BINS, _BINS).reshape(-1, len(ANCHORS))
        counts = np.zeros(histograms * _BINS)
        for miss, sign in misses:
            cells = first + _STRETCHES.searchsorted(miss[..., None] * inverse)
            weight = np.repeat((sign * kept)[:, None, None] * (inverse != 0), len(first), axis=1)
            counts += np.bincount(cells.ravel(), weight.ravel(), len(counts))
        return type(self)(Fading(half_life, newest, counts.reshape(len(first), -1)))

    def stretches(self, blend: Floats, rounds: Ledger, beat: float) -> tuple[Floats, Floats]:
        """Log stretches for both sides alike, and what each side on its own would add to them.

        `blend` weighs the centres.
        """
        counts = np.maximum(blend @ self.counts.sums, 0).reshape(len(ANCHORS), _BINS)
        both, apart = _covering(np.array([counts + counts[::-1], counts]))
        skew = apart - both
        # A few shocks would otherwise stretch the tails without limit, long after they are over.
        both = np.minimum(both, both[len(both) // 2] + _MOST_FOR_TAILS)
        kept = rounds.kept(beat, self.counts.half_life)
        evidence = float(kept.sum()) / rounds.overlap(kept)
        level = float(both @ _PRECISION / _PRECISION.sum())
        # A large error is put right at once, and one that could be chance hardly at all.
        trust = evidence * level**2 / (evidence * level**2 + _NOISE**2)
        shaping = evidence / (evidence + _SHAPE_PRIOR / _PRECISION)
        return level * trust + (both - level) * shaping, skew * shaping


def _covering(counts: Floats) -> Floats:
    """For each anchor, the log stretch that leaves the right share of outcomes beyond it."""
    total = counts.sum(axis=-1)
    short = ((1 - _TAILS) * total)[..., None] - (np.cumsum(counts, axis=-1) - counts)
    passed = np.minimum(np.maximum(short / (counts + 1e-9), 0), 1).sum(axis=-1)
    found = _EDGES[0] + (passed - 1) * _STEP
    # Where too few outcomes fell on an anchor's side, it is the centre that is wrong.
    return np.where((total > 1e-6) & (passed > 1), found, 0)
