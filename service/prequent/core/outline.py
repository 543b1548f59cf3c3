"""A few quantiles of a forecast: the footing on which every form is judged alike for the pool."""

import numpy as np

from prequent.core.arrays import Floats
from prequent.core.losses import wis

JUDGED: Floats = np.array([0.05, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.95])
MIDDLE = len(JUDGED) // 2


def loss(outlines: Floats, outcomes: Floats) -> Floats:
    """The WIS of `outlines[..., task, level]`."""
    shape = outlines.shape[:-1]
    outcomes = np.broadcast_to(outcomes, shape).reshape(-1)
    return wis(outlines.reshape(-1, len(JUDGED)), outcomes=outcomes, levels=JUDGED).reshape(shape)


def scale_of(outlines: Floats) -> Floats:
    """The standard deviation, were it normal. The tails give it where the middle is an atom."""
    inner, outer = outlines[:, -2] - outlines[:, 1], outlines[:, -1] - outlines[:, 0]
    return np.maximum(inner / 2.56, outer / 10)
