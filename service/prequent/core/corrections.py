"""Recalibration of a pool from its own earlier errors.

Each kind of correction is proposed in every round and then scored, whether it was used or not. It
is used as far as that record has earned it. A correction is a row of numbers: a shift, in units of
the pool's scale, and the log of a stretch about the median at each of the ANCHORS.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import product
from typing import Self

import numpy as np
from msgspec.structs import replace

from prequent.core import gaussian
from prequent.core.additive import Additive
from prequent.core.arrays import Floats, Ints
from prequent.core.dependence import ratio
from prequent.core.ledger import Fading, Lesson, horizon_group
from prequent.core.merit import TRIALS, Merit, steadiness
from prequent.core.outline import JUDGED, loss, scale_of
from prequent.core.scores import STANDARD_LEVELS
from prequent.core.stretch import ANCHORS, Reaches

KINDS = ("bias", "local_bias", "recent_bias", "spread", "skew", "local_spread")

_BIAS, _LOCAL_BIAS, _RECENT_BIAS, _SPREAD, _SKEW, _LOCAL_SPREAD = range(len(KINDS))
_PRESUMED = np.arange(len(KINDS)) == _SPREAD
# The right spread depends on which biases are taken out, so it is learned for each subset of them.
_SUBSETS = np.array(list(product([0.0, 1.0], repeat=_SPREAD)))
_LONG, _SHORT = 32, 3
_LOCAL_PRIOR, _RECENT_PRIOR, _SPREAD_PRIOR = 8, 4, 16
_LARGEST_ERROR = 2
# Members may already allow for revisions, or not at all.
_REVISION_SHARE = 0.5


@dataclass(frozen=True)
class Pool:
    """Each task's quantiles at STANDARD_LEVELS, and its lower and upper bound."""

    quantiles: Floats
    bounds: Floats

    def at(self, levels: Floats) -> Floats:
        return self.quantiles[:, STANDARD_LEVELS.searchsorted(levels)]

    @property
    def centre(self) -> Floats:
        return self.quantiles[:, len(STANDARD_LEVELS) // 2]

    @cached_property
    def scale(self) -> Floats:
        return scale_of(self.at(JUDGED))

    def corrected(self, values: Floats, levels: Floats, correction: Floats) -> Floats:
        """The pool's `values` at those levels, moved. Mass that lies on a bound stays there."""
        stretch = np.expm1(correction[..., 1:] @ _between_anchors(levels.tobytes()))
        shift = correction[..., :1] * self.scale[:, None]
        lower, upper = self.bounds[:, :1], self.bounds[:, 1:]
        moved: Floats = np.multiply(stretch, values - self.centre[:, None], out=stretch)
        moved += values + shift
        np.copyto(moved, values, where=(values <= lower) | (values >= upper))
        np.minimum(np.maximum(moved, lower, out=moved), upper, out=moved).sort()
        return moved


@lru_cache(maxsize=64)
def _between_anchors(levels: bytes) -> Floats:
    z, anchors = gaussian.quantile(np.frombuffer(levels)), gaussian.quantile(ANCHORS)
    return np.array([np.interp(z, anchors, row) for row in np.eye(len(ANCHORS))])


@dataclass(frozen=True)
class Proposals:
    """`offered[task, kind]` is used by `shares[task, kind]`, and the `revision` shift in full."""

    revision: Floats
    offered: Floats
    shares: Floats

    @cached_property
    def applied(self) -> Floats:
        total: Floats = (self.offered * self.shares[..., None]).sum(axis=1)
        total[:, 0] += self.revision
        return total


class Corrections(Additive, frozen=True):
    """The fading sums have a count, the errors in units of the scale, and their sizes as issued.

    `revisions` sums, over the rounds, the revision per new outcome, its square, and 1. Until a step
    is settled, its new outcomes are counted in `arrived` and its revisions summed in `moved`.
    """

    by_series: Fading = Fading()
    by_horizon: Fading = Fading()
    recent: Fading = Fading()
    reaches: Reaches = Reaches()
    merit: Merit = Merit()
    revisions: Floats = np.zeros(3)
    arrived: int = 0
    moved: float = 0.0

    def taught(self, lesson: Lesson, pool: Pool, made: Proposals) -> Self:
        scale, biases = pool.scale, made.offered[:, :_SPREAD, 0]
        misses = [
            (ratio(outcome - pool.centre, scale) - made.revision, sign * (scale > 0))
            for outcome, sign in lesson.entries
        ]
        errors = reduce(np.add, (_errors(miss, made) * sign[:, None] for miss, sign in misses))
        lasting = errors[:, 0] * biases[:, :_RECENT_BIAS].sum(axis=1)
        passing = np.column_stack([errors[:, 0], errors[:, 1] - lasting])
        sides = ratio(pool.at(ANCHORS) - pool.centre[:, None], scale[:, None])
        unbiased = [(miss[:, None] - biases @ _SUBSETS.T, sign) for miss, sign in misses]
        moves = reduce(np.add, (miss * sign for miss, sign in misses))[lesson.change == 0]
        return type(self)(
            Fading.posted(lesson.beat, lesson.series, errors, _LONG),
            Fading.posted(lesson.beat, horizon_group(lesson.horizon), errors, 3 * _LONG),
            Fading.posted(lesson.beat, lesson.series, passing, _SHORT),
            self.reaches.taught(lesson, sides, unbiased),
            Merit.scored(lesson, _trial_losses(lesson, pool, made), scale),
            arrived=int(np.count_nonzero(lesson.change > 0)),
            moved=float(moves.clip(-1, 1).sum()),
        )

    def settled(self) -> Self:
        """Revisions count in the round when they came, so one restatement is one round's worth."""
        revisions, kept = self.revisions, 0.5 ** (1 / _LONG)
        if self.arrived:
            each = min(max(self.moved / self.arrived, -1), 1)
            revisions = revisions * [kept, kept**2, kept] + [each, each**2, 1]
        return replace(self, merit=self.merit.settled(), revisions=revisions, arrived=0, moved=0.0)

    def propose(self, series: Ints, horizon: Ints, siblings: Floats, beat: float) -> Proposals:
        """`siblings` has, for each task, the number of the round's tasks in its series."""
        offered = np.zeros((len(series), len(KINDS), 1 + len(ANCHORS)))
        shares = self.merit.shares(beat, _PRESUMED)
        if not self.merit.ledger.tasks.any():
            return Proposals(np.zeros(len(series)), offered, np.zeros(offered.shape[:2]))
        count, error, _ = self.by_series.sums.sum(axis=0)
        offered[:, _BIAS, 0] = error / max(count, 1)
        for sums, group in ((self.by_series, series), (self.by_horizon, horizon_group(horizon))):
            bias, spread = _departures(sums, group)
            offered[:, _LOCAL_BIAS, 0] += bias
            offered[:, _LOCAL_SPREAD, 1:] += spread[:, None]
        count, error = self.recent.of(series).T
        offered[:, _RECENT_BIAS, 0] = error / (count + _RECENT_PRIOR * siblings)
        blend = np.where(_SUBSETS, shares[:_SPREAD], 1 - shares[:_SPREAD]).prod(axis=1)
        stretches = self.reaches.stretches(blend, self.merit.ledger, beat)
        offered[:, _SPREAD, 1:], offered[:, _SKEW, 1:] = stretches
        total, squares, rounds = self.revisions
        revision = _REVISION_SHARE * total / max(rounds, 1) * steadiness(total, squares)
        used = np.full(offered.shape[:2], shares)
        return Proposals(np.full(len(series), revision), offered, used)


def _errors(miss: Floats, made: Proposals) -> Floats:
    """By task: 1, the error before any bias was taken out, and its size after. Both are capped."""
    bias = made.applied[:, 0] - made.revision
    limit = _LARGEST_ERROR * np.exp(made.applied[:, 1:].sum(axis=1) / len(ANCHORS))
    left = np.minimum(np.maximum(miss - bias, -limit), limit)
    return np.array([np.ones(len(miss)), left + bias, abs(left)]).T


def _departures(sums: Fading, group: Ints) -> tuple[Floats, Floats]:
    """How each group's bias and log spread differ from the whole's, shrunk towards not at all."""
    total = sums.sums.sum(axis=0)
    bias, size = total[1:] / max(total[0], 1e-9)
    count, errors, sizes = sums.of(group).T
    sizes = np.maximum(sizes, 0) / size if size > 1e-9 else count
    spread = np.log((sizes + _SPREAD_PRIOR) / (count + _SPREAD_PRIOR))
    return (errors - count * bias) / (count + _LOCAL_PRIOR), spread


def _trial_losses(lesson: Lesson, pool: Pool, made: Proposals) -> Floats:
    """The loss with each of the TRIALS of each kind, and the other kinds as they were issued."""
    steps = TRIALS[:, None, None] - made.shares.T
    trials = made.applied + steps[..., None] * made.offered.transpose(1, 0, 2)
    values = pool.corrected(pool.at(JUDGED), JUDGED, trials)
    total: Floats = reduce(np.add, (loss(values, y) * sign for y, sign in lesson.entries))
    return total
