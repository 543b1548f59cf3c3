"""P-box arithmetic against the `pba` package, totals, and Ferson's polynomial experiment.

    uv run --with pba python benchmarks/pboxes.py [arithmetic] [totals] [polynomials]

Times are the least CPU time of several runs.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from numpy.polynomial import Legendre

from prequent import PBox
from prequent.core.envelope import Envelope
from prequent.core.families.normal import NormalMixture
from prequent.core.families.positive import Gamma
from prequent.core.pbox.sums import total
from prequent.core.pools import fine_levels, tabulate
from prequent.core.scores import STANDARD_LEVELS

NAMES = {"add": "add", "subtract": "sub", "multiply": "mul", "divide": "div"}
PERCENTILES = np.arange(1, 100) / 100
REPLICATES = 300


def seconds(work, runs):
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def escape(box, values):
    """The most probability by which the distribution of equally likely values leaves a box."""
    values = np.sort(values)
    own = np.searchsorted(values, values, side="right") / len(values)
    low, high = (
        np.searchsorted(edge, values + slack, side="right") / len(edge)
        for edge, slack in ((box.right, -1e-9), (box.left, 1e-9))
    )
    return max((low - own).max(), (own - high).max(), 0)


def arithmetic():
    """Both start from the same edges. `escape` is for the operands' own edges, so should be 0."""
    import pba

    warnings.filterwarnings("ignore", "Number of steps does not match")
    print(
        "steps A           operation dependence   ours ms   pba ms  ratio  widths          escape"
    )
    for steps, middle in (200, 4), (200, 0), (1000, 4):
        a = PBox.family("triangular", min=middle - 2.6, mode=middle, max=middle + 2.6, steps=steps)
        b = PBox.family("triangular", min=2.4, mode=5, max=7.6, steps=steps)
        x, y = (pba.Pbox(box.left.copy(), box.right.copy(), steps=steps) for box in (a, b))
        for name, theirs in NAMES.items():
            for dependence, code in ("unknown", "f"), ("independent", "i"):
                works = (
                    partial(getattr(a, name), b, dependence),
                    partial(getattr(x, theirs), y, code),
                )
                boxes = [work() for work in works]
                ours, other = (1000 * seconds(work, 4000 // steps - 1) for work in works)
                pairs = [(a.left[:, None], b.left), (a.right[:, None], b.right)]
                if code == "f":
                    pairs += [(a.left, b.left), (a.right, b.right[::-1])]
                results = [getattr(np, name)(*pair).ravel() for pair in pairs]
                widths = " ".join(f"{(box.right - box.left).mean():7.4f}" for box in boxes)
                left = " ".join(f"{max(escape(box, r) for r in results):.4f}" for box in boxes)
                print(
                    f"{steps:5} {'positive' if middle else 'across zero':11} {name:9} "
                    f"{dependence:11} {ours:8.2f} {other:8.2f} {other / ours:6.1f} {widths} {left}"
                )


def totals():
    """Terms are gammas, tabulated as composites are. Their exact independent sum is a gamma."""
    print("terms  seconds  holds exact  bracket/SD")
    levels = fine_levels(np.empty(0))
    for terms in 4, 52, 1000:
        shapes = np.random.default_rng(0).lognormal(2, 1, terms)
        gammas = Gamma(np.column_stack([shapes, np.ones(terms)]))
        composites = tabulate(gammas, levels, gammas.quantile(levels), 0, np.inf)
        taken = seconds(partial(total, composites, STANDARD_LEVELS), 3)
        low, high = total(gammas, STANDARD_LEVELS)["independent"]
        exact = Gamma(np.array([[shapes.sum(), 1]])).quantile(STANDARD_LEVELS)[0]
        held = bool(((low <= exact) & (exact <= high)).all())
        print(
            f"{terms:5} {taken:8.3f}  {held!s:11} {(high - low).max() / shapes.sum() ** 0.5:11.3f}"
        )


def scattered(curves, sds):
    """Each curve(X) plus normal scatter, for X even on 100 points in (-1, 1)."""
    x = np.linspace(-0.99, 0.99, 100)
    rows = [np.r_[f(x), sd + 0 * x, 0.01 + 0 * x] for f, sd in zip(curves, sds, strict=True)]
    return NormalMixture(np.array(rows))


def experiment(rng, order, size):
    """Fits every order from the mean to the curve through all the points, with scatter put back."""
    truth = Legendre(rng.normal(0, 1, order + 1))
    x = rng.uniform(-1, 1, size)
    y = truth(x) + rng.normal(0, 0.5, size)
    fits = [Legendre.fit(x, y, k, domain=(-1, 1), full=True)[0] for k in range(size)]
    sds = [np.sqrt(((y - f(x)) ** 2).sum() / max(size - k - 1, 1)) for k, f in enumerate(fits)]
    true = scattered([truth], [0.5]).quantile(PERCENTILES)
    fitted = scattered(fits, sds)
    low, high = (side[0] for side in Envelope(fitted, np.zeros(size, int)).cdf_bounds(true))
    alone = fitted.take(np.array([order])).cdf(true)[0]
    held = (low <= PERCENTILES) & (high >= PERCENTILES)
    tails = [up[4] >= 0.05 and down[94] <= 0.95 for down, up in ((low, high), (alone, alone))]
    return held.all(), held.mean(), *tails, (high - low).mean()


def polynomials():
    print("order points  held whole  percentiles held  both tails  true order's tails  CDF width")
    rng = np.random.default_rng(0)
    for order in 1, 3:
        for size in 6, 12, 24:
            found = np.mean([experiment(rng, order, size) for _ in range(REPLICATES)], axis=0)
            print(f"{order:5} {size:6}", *(f"{share:14.2f}" for share in found))


if __name__ == "__main__":
    for part in arithmetic, totals, polynomials:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
