import numpy as np
import pytest

from prequent.core.forms import FORMS
from prequent.core.pools import fine_levels
from prequent.core.scores import STANDARD_LEVELS

INF = np.inf


def tabulated(name, source, lower):
    levels = fine_levels(np.empty(0))
    values = source.quantile(levels)
    bounds = np.full((len(values), 1), float(lower)), np.full((len(values), 1), INF)
    return FORMS[name].at(np.r_[0, levels, 1], np.hstack([bounds[0], values, bounds[1]]))


def make(name, rows, labels=()):
    return FORMS[name](np.array(rows, dtype=float), tuple(map(str, labels)))


def examples():
    """Ordinary and degenerate rows of every form."""
    skewed = make("gamma", [[2, 0.5], [9, 3]])
    hub = skewed.quantile(STANDARD_LEVELS)
    cases = [
        make("normal", [[1, 2], [-40, 0.1], [3, 0]]),
        make("laplace", [[1, 2], [-3, 0.2]]),
        make("logistic", [[1, 2], [-3, 0.2]]),
        make("t", [[1, 2, 9], [-3, 0.2, 200]]),
        make("lognormal", [[0, 0.5], [3, 0.1]]),
        skewed,
        make("beta", [[2, 5], [0.9, 1.5]]),
        make("uniform", [[-1, 3], [10, 10.5]]),
        make("triangular", [[0, 1, 4], [2, 2, 3], [-5, 1, 1]]),
        make("poisson", [[0.3], [14], [0]]),
        make("negbinom", [[0.7, 3], [20, 40], [2, 0]]),
        make("mixnorm", [[0, 5, 0, 1, 2, 0, 0.3, 0.7, 0], [0, 1, 2, 1, 0, 3, 0.2, 0.5, 0.3]]),
        make("point", [[3], [-1.5]]),
        make("samples", [[3, 0, 1, 0, 1, 2, 3, 4], [2, 2, 2, 2, 1, 2, 3, 4]]),
        make(
            "histogram",
            [
                [0, 1, 4, 1, 3, 5, 0.2, 0.5, 0.3],
                [0, 0, 2, 0, 2, 2, 0.4, 0.5, 0.1],
                [-INF, 1, 3, 1, 3, INF, 0.25, 0.45, 0.3],
                [0, 1, 2, 1, 2, 3, 0, 1, 0],
            ],
        ),
        make("categories", [[0.2, 0.5, 0.3], [0, 1, 0]], "abc"),
        make("ordered categories", [[0.2, 0.5, 0.3], [0.5, 0, 0.5]], "abc"),
        make("event", [[0.3], [0], [1]]),
        make("quantiles", [*hub, *hub.round(), np.full(23, 7)], STANDARD_LEVELS.tolist()),
        make("quantiles", [[1, 4, 5], [0, 0, 2]], [0.1, 0.5, 0.6]),
        make("quantiles", [[4], [-2]], [0.3]),
        make("quantiles", [[0, 1, 5, 6], [-INF, 1, 2, INF], [0, 0, 2, 2]], [0.0, 0.2, 0.7, 1.0]),
        make("quantiles", [[0, 1, 5], [0, 2, INF], [-INF, 2, 2]], [0.0, 0.5, 1.0]),
        tabulated("gridded", make("samples", [[3, 0, 1, 0, 1, 2, 3, 4]]), -INF),
        tabulated("tabulated", skewed, 0),
        tabulated("tabulated counts", make("poisson", [[0.3], [14]]), 0),
    ]
    return {f"{form.name}-{form.numbers.shape[1]}": form for form in cases}


@pytest.fixture(params=list(examples()))
def form(request):
    return examples()[request.param]


@pytest.fixture
def every_form():
    return list(examples().values())


@pytest.fixture(name="make")
def make_fixture():
    """`make("normal", [[0, 1]])` is a batch of that form."""
    return make
