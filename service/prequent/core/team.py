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
    logs, pace = alone, 1 / (1 + pressure / 4)
    for _ in range(_ITERATIONS):
        shares = np.exp(logs - logs.max())
        logs = logs + pace * (alone - likeness @ shares * (pressure / shares.sum()) - logs)
    mild = start - _MILD * sharpness * record.excess
    log_weight = np.logaddexp(_summing_to(1 - _MILD_SHARE, logs), _summing_to(_MILD_SHARE, mild))
    return Team(log_weight, copies, likeness @ np.exp(log_weight))


def _summing_to(total: float, logs: Floats) -> Floats:
    scaled: Floats = logs - np.logaddexp.reduce(logs) + np.log(total)
    return scaled
