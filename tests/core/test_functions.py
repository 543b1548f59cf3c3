"""The public functions on arrays."""

import doctest
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import prequent
from prequent import UsageError, crps_normal, crps_normal_mixture, crps_samples, linear_pool, wis
from prequent.core import functions, losses, rows
from prequent.core.pools import mixture_quantiles
from prequent.core.quantiles import Quantiles
from prequent.core.scores import STANDARD_LEVELS, score

NAN, INF = np.nan, np.inf
QUARTILES = [0.25, 0.5, 0.75]
# Each score with one forecast's arguments.
EXAMPLES = {
    "quantiles": (wis, {"quantiles": [8, 10, 12]}, {"levels": QUARTILES}),
    "normal": (crps_normal, {"mean": 10, "sd": 2}, {}),
    "mixnorm": (crps_normal_mixture, {"means": [9, 12], "sds": [1, 2], "weights": [0.3, 0.7]}, {}),
    "samples": (crps_samples, {"samples": [12, 8, 9, 11]}, {}),
}
each_score = pytest.mark.parametrize("name", EXAMPLES)


@pytest.fixture(params=["with numba", "without"])
def either_way(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setitem(sys.modules, "numba.extending", None)
        for name in ("_numba", "_compiled"):
            monkeypatch.setattr(losses, name, getattr(losses, name).__wrapped__)
    assert (losses._numba() is None) == (request.param == "without")


def forecasts(name, *shape):
    """That many forecasts, no two alike."""
    stretch = np.linspace(1, 2, np.prod(shape, dtype=int)).reshape(shape)
    return {
        key: np.multiply.outer(stretch if key != "weights" else np.ones(shape), value)
        for key, value in EXAMPLES[name][1].items()
    }


def scored(name, outcomes, arguments):
    function, _, fixed = EXAMPLES[name]
    return function(outcomes=outcomes, **arguments, **fixed)


@pytest.mark.parametrize("module", [functions, losses])
def test_the_docstrings_are_true(module):
    failed, tried = doctest.testmod(module)
    assert tried
    assert not failed


def test_wis_equals_that_of_scoringutils(shared):
    path = shared / "reference/scoringutils_per_forecast_2023-24.csv"
    table = pl.read_csv(path, infer_schema_length=None)
    quantiles = table.select(f"q{level}" for level in STANDARD_LEVELS)
    scores = wis(outcomes=table["observed"], quantiles=quantiles, levels=STANDARD_LEVELS)
    assert_allclose(scores, table["wis"], rtol=1e-12)


@pytest.mark.usefixtures("either_way")
def test_the_normal_crps_is_right_to_rounding_at_any_distance():
    z = np.r_[np.linspace(-12, 12, 100_001), 1e-300, 50, 1e300]
    tail = np.clip(z, -40, 40)
    exact = z * (2 * stats.norm.cdf(tail) - 1) + 2 * stats.norm.pdf(tail) - 1 / np.sqrt(np.pi)
    assert_allclose(crps_normal(outcomes=z, mean=0, sd=1), exact, rtol=1e-14)
    assert_array_equal(crps_normal(outcomes=[3, 1, 3], mean=1, sd=[0, 0, -0.0]), [2, 0, 2])


@pytest.mark.usefixtures("either_way")
@each_score
def test_scores_are_those_of_the_engine(make, name):
    arguments, outcomes = forecasts(name, 50), np.linspace(0, 30, 50)
    numbers = np.column_stack([*arguments.values()] * (2 if name == "samples" else 1))
    form = make(name, numbers, EXAMPLES[name][2].get("levels", ()))
    expected = score(form, outcomes=outcomes, levels=STANDARD_LEVELS)
    column = "wis" if name == "quantiles" else "crps"
    assert_allclose(scored(name, outcomes, arguments), expected[column], rtol=1e-14)


@each_score
@pytest.mark.parametrize(
    ("own", "other"), [((), ()), ((), (7,)), ((7,), ()), ((5, 1), (7,)), ((5, 7), (5, 7))]
)
def test_arguments_broadcast_in_any_number_of_blocks(monkeypatch, name, own, other):
    monkeypatch.setattr(rows, "_CELLS_IN_CACHE", 16)
    arguments = forecasts(name, *own)
    outcomes = np.linspace(5, 20, np.prod(other, dtype=int)).reshape(other[::-1]).T
    scores = scored(name, outcomes, arguments)
    assert scores.shape == np.broadcast_shapes(own, other)
    for place in np.ndindex(scores.shape):
        one = {
            key: np.broadcast_to(value, scores.shape + value.shape[len(own) :])[place]
            for key, value in arguments.items()
        }
        alone = scored(name, np.broadcast_to(outcomes, scores.shape)[place], one)
        assert isinstance(alone, float)
        assert scores[place] == alone


@pytest.mark.usefixtures("either_way")
@each_score
def test_no_forecasts_have_no_scores(name):
    assert scored(name, 1, forecasts(name, 0, 3)).shape == (0, 3)
    assert scored(name, [], forecasts(name)).shape == (0,)


@pytest.mark.usefixtures("either_way")
@each_score
def test_a_nan_spoils_its_own_score_alone_and_an_infinity_is_refused(name):
    for key in ["outcomes", *EXAMPLES[name][1]]:
        arguments = forecasts(name, 3) | {"outcomes": np.full(3, 10.0)}
        expected = scored(name, arguments.pop("outcomes"), arguments) * [1, NAN, 1]
        arguments["outcomes"] = np.full(3, 10.0)
        function, _, fixed = EXAMPLES[name]
        cell = (1, -1)[: arguments[key].ndim]
        arguments[key][cell] = NAN
        assert_array_equal(function(**arguments, **fixed), expected)
        arguments[key][cell] = INF
        with pytest.raises(UsageError, match=rf"{key}\[1(, \d)?\] is inf"):
            function(**arguments, **fixed)


@pytest.mark.parametrize("outcomes", [[2, None], np.ma.array([2, 7], mask=[0, 1])])
def test_what_is_missing_is_nan(outcomes):
    assert_array_equal(crps_samples(outcomes=outcomes, samples=[1, 3]), [0.5, NAN])


def test_components_share_their_sd_and_have_equal_weights_unless_told():
    expected = crps_normal_mixture(outcomes=1, means=[0, 3], sds=[2, 2], weights=[0.5, 0.5])
    assert crps_normal_mixture(outcomes=1, means=[0, 3], sds=2) == expected


def test_arguments_are_left_as_they_were():
    samples = np.array([[3.0, 1, 2]])
    crps_samples(outcomes=0, samples=samples)
    assert samples.tolist() == [[3, 1, 2]]


def test_the_pool_is_the_engines_without_the_absent_members():
    values = np.random.default_rng(0).gamma(2, size=(3, 3, 3)).cumsum(axis=2)
    values[1, 0] = values[2, :2] = NAN
    at = np.array([0.1, 0.5])
    pooled = linear_pool(quantiles=values, levels=QUARTILES, weights=[1, 3, 0], at=at)
    members = Quantiles.at(np.array(QUARTILES), values[[0, 0, 1], [0, 1, 1]])
    expected = mixture_quantiles(members, np.array([0, 0, 1]), np.array([0.25, 0.75, 1]), at)
    assert_array_equal(pooled, [*expected, [NAN, NAN]])


def test_the_pool_broadcasts_over_weights_and_takes_no_tasks():
    members = [[1, 2, 3], [5, 6, 7]]
    assert_array_equal(linear_pool(quantiles=members, levels=QUARTILES, weights=np.eye(2)), members)
    assert linear_pool(quantiles=np.ones((0, 2, 3)), levels=QUARTILES).shape == (0, 3)


GOOD = {function: {"outcomes": 10} | own | fixed for function, own, fixed in EXAMPLES.values()}
GOOD[linear_pool] = {"quantiles": [[1, 2, 3], [5, 6, 7]], "levels": QUARTILES}


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(
    ("function", "changed", "message"),
    [
        (wis, {"quantiles": [[1, 2, 3], [1, 3, 2]]}, "quantiles[1, 2] is 2.0: quantiles cannot"),
        (wis, {"quantiles": [2, 1, 3], "outcomes": []}, "quantiles[1] is 1.0"),
        (wis, {"quantiles": np.ones((3, 2))}, "shape (3, 2), and there are 3 levels"),
        (wis, {"levels": [25, 50, 75]}, "levels[0] is 25.0, the first of 3 such values: a level"),
        (wis, {"levels": [-0.1, 0.5, 1]}, "levels[0] is -0.1: a level lies"),
        (wis, {"levels": [0, NAN, 1]}, "levels[1] is nan: a level lies"),
        (wis, {"levels": [0.1, 0.5, 0.5]}, "levels[2] is 0.5: levels must rise"),
        (wis, {"levels": [0, 0.5, 1], "quantiles": [0, 1, INF]}, "quantiles[2] is inf"),
        (wis, {"levels": []}, "levels has shape (0,)"),
        (wis, {"levels": 0.5}, "levels has shape ()"),
        (wis, {"outcomes": [1, 2], "quantiles": np.ones((4, 3))}, "outcomes (2,), quantiles (4,)"),
        (crps_normal, {"sd": -1}, "sd is -1.0: it cannot be negative"),
        (crps_normal, {"mean": [1, 2], "sd": [1, 2, 3]}, "mean (2,), sd (3,)"),
        (crps_normal, {"mean": "1"}, "mean is not an array of real numbers"),
        (crps_normal, {"mean": 1j}, "its type is complex128"),
        (crps_normal_mixture, {"sds": [1, -2]}, "sds[1] is -2.0"),
        (crps_normal_mixture, {"weights": [-1, 2]}, "weights[0] is -1.0"),
        (crps_normal_mixture, {"weights": [[0.5, 0.5], [0.5, 0.4]]}, "sum of weights[1] is 0.9"),
        (crps_normal_mixture, {"weights": 1}, "sum of weights is 2.0"),
        (crps_normal_mixture, {"means": 1}, "Put the components along its last axis"),
        (crps_samples, {"samples": []}, "samples has shape (0,)"),
        (crps_samples, {"samples": [[1, 2], [3]]}, "Give rows of equal length"),
        (linear_pool, {"quantiles": [1, 2, 3]}, "Give a row for each member"),
        (linear_pool, {"quantiles": np.ones((0, 3))}, "Give a row for each member"),
        (linear_pool, {"quantiles": [[1, NAN, 3]]}, "quantiles[0, 1] is nan: a member gives all"),
        (linear_pool, {"quantiles": [[1, 2, INF]]}, "quantiles[0, 2] is inf"),
        (linear_pool, {"quantiles": [[3, 2, 4]]}, "quantiles cannot fall"),
        (linear_pool, {"weights": [1, NAN]}, "weights[1] is nan"),
        (linear_pool, {"weights": [1, -1]}, "weights[1] is -1.0"),
        (linear_pool, {"weights": [1, 1, 1]}, "quantiles (2,), weights (3,)"),
        (linear_pool, {"at": [0.5, 0.1]}, "at[1] is 0.1"),
    ],
)
def test_bad_input_is_named(function, changed, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        function(**GOOD[function] | changed)


@pytest.mark.parametrize("function", GOOD)
def test_arguments_cannot_be_given_by_position(function):
    with pytest.raises(TypeError, match="positional"):
        function(*GOOD[function].values())


def test_the_package_lists_its_names_and_has_no_others():
    assert set(prequent.__all__) <= set(dir(prequent))
    assert not hasattr(prequent, "Quantiles")


def test_the_functions_load_no_heavy_library():
    heavy = {"numba", "polars", "pandas", "sqlalchemy", "scipy.special"}
    check = f"import sys; from prequent import wis; print(*{heavy} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", check], text=True).strip()
