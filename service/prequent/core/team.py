"""Weights that favour skilful members, and share them out among members that are alike."""

from dataclasses import dataclass

import numpy as np

from prequent.core.arrays import Floats
from prequent.core.skill import PRIOR_EVIDENCE, Record

# The distance within which two members are one for all purposes.
_SAME = 0.02
# Records do not always last, so a quarter of the weight is given out a fifth as sharply.
_MILD_SHARE, _MILD = 0.25, 0.2
_ITERATIONS = 24


@dataclass(frozen=True)
class Team:
    """`copies` counts a member's doubles, itself included. `overlap` is the weight on its like."""

    log_weight: Floats
    copies: Floats
    overlap: Floats


def team(record: Record, priors: Floats, *, sharpness: float, alike: float) -> Team:
    """Weights in proportion to prior / copies * exp(-sharpness * (excess + alike * overlap)).

    Among members closer than `alike`, the exponent is the gradient of their mixture's own loss, as
    in stacking. Further apart they earn no more for being different, so a wild one earns nothing.
    The overlap depends on the weights, which damped iteration finds.
    """
    copies = np.exp(-record.distance / _SAME).sum(axis=1)
    likeness = np.exp(-record.distance / alike)
    start = np.log(priors) - np.log(copies)
    alone = start - sharpness * record.excess
    evidence = record.evidence.max()
    pressure = sharpness * alike * evidence / (evidence + PRIOR_EVIDENCE)
    logs = alone - _crowding(np.exp(alone - alone.max()), pressure * likeness, 1 + pressure / 4)
    mild = start - _MILD * sharpness * record.excess
    log_weight = np.logaddexp(_summing_to(1 - _MILD_SHARE, logs), _summing_to(_MILD_SHARE, mild))
    return Team(log_weight, copies, likeness @ np.exp(log_weight))


def _crowding(alone: Floats, pressure: Floats, damping: float) -> Floats:
    """What each member's log weight loses to its like. `alone` are the weights before that."""
    # One product gives both the step and, in its last row, the weights' total.
    terms = np.vstack([pressure / damping, np.ones(len(alone))]) * alone
    lost, kept = np.zeros(len(alone)), 1 - 1 / damping
    for _ in range(_ITERATIONS):
        sums = terms.dot(np.exp(-lost))
        lost = kept * lost + sums[:-1] / sums[-1]
    return lost


def _summing_to(total: float, logs: Floats) -> Floats:
    scaled: Floats = logs - np.logaddexp.reduce(logs) + np.log(total)
    return scaled
