"""The arithmetic of fitting a mixture's weights to its past CRPS."""

import numpy as np
lazy from scipy.optimize import nnls  # slow to import, and only this method needs it

from prequent.core.arrays import Floats
from prequent.core.mixture import Mixture

_LEVELS = np.array([0.001, 0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.999])
_CELLS = 48


def cells(mixture: Mixture) -> tuple[Floats, Floats]:
    """The starts and widths of cells that cover each task, finest where its members have mass."""
    knots = mixture.members.quantile(_LEVELS).ravel()
    ordered = knots[np.lexsort((knots, np.repeat(mixture.task, len(_LEVELS))))]
    spans = (mixture.sizes * len(_LEVELS) - 1)[:, None] * np.linspace(0, 1, _CELLS + 1)
    places = (mixture.starts * len(_LEVELS))[:, None] + spans
    edges = np.interp(places, np.arange(len(ordered)), ordered)
    return edges[:, :-1], np.diff(edges)


def least_on_simplex(curvature: Floats, slope: Floats) -> Floats:
    """The weights, none negative and summing to 1, that minimise `w @ curvature @ w + 2 w @ slope`.

    `curvature` must be positive definite.

    >>> least_on_simplex(np.eye(3), np.array([0.0, 0.5, 2.0])).round(9)
    array([0.75, 0.25, 0.  ])
    """
    size = np.trace(curvature) / len(slope)
    root = np.linalg.cholesky(curvature / size)
    # On the simplex the sum is |A w|^2 plus a constant, and that is homogeneous: the best weights
    # with a loose constraint on their total differ from the answer only by a factor.
    homogeneous = root.T + np.linalg.solve(root, slope / size)[:, None]
    loose: Floats = nnls(
        np.vstack([homogeneous, np.ones(len(slope))]),
        np.append(np.zeros(len(slope)), 1),
        maxiter=50 * len(slope),
    )[0]
    return loose / float(loose.sum())
