"""The contract that every form keeps, and the conventions of particular forms."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from prequent.core.forms import FORMS
from prequent.core.probit_curve import ProbitCurve, grid_at
from prequent.core.rows import rank
from prequent.core.scores import STANDARD_LEVELS
from prequent.core.stack import Stack

INF = np.inf
LEVELS = np.array([1e-6, 0.013, 0.1, 0.2, 0.25, 0.5, 0.61, 0.7, 0.9, 0.999])


def cells(form, *, through=0.0):
    """Midpoints and widths of small cells that cover one forecast and straddle no jump."""
    low, high = form.quantile(np.array([1e-11, 1 - 1e-11]))[0]
    edges = np.linspace(min(low, through) - 1, max(high, through) + 1, 20_001)
    edges = np.r_[edges, form.quantile(np.linspace(0.001, 0.999, 2000))[0], through]
    jumps = form.last_break(edges[None])[0]
    edges = np.union1d(edges, jumps[jumps > edges[0]])
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


def each_row(form):
    return (form.take(np.array([row])) for row in range(len(form)))


def test_the_examples_cover_every_form(every_form):
    assert {form.name for form in every_form} == set(FORMS) - {"interval"}


def test_the_examples_have_no_faults(form):
    assert not list(form.faults())


def test_a_quantile_is_the_least_value_that_reaches_its_level(form):
    values = form.quantile(LEVELS)
    assert (np.diff(values) >= 0).all()
    assert (form.cdf(values) >= LEVELS - 1e-9).all()
    assert (form.cdf_left(values) <= LEVELS + 1e-9).all()
    assert (form.cdf(values - 1e-4) < LEVELS).all()


def test_the_cdf_runs_from_0_to_1_over_the_support(form):
    ends = form.quantile(np.array([0.0, 1.0]))
    assert_allclose(form.cdf_left(ends[:, 0]), 0, atol=1e-15)
    assert_allclose(form.cdf(ends[:, 1]), 1)
    far = np.tile([-INF, -1e12, 1e12, INF], (len(form), 1))
    assert_allclose(form.cdf(far), far > 0, atol=1e-15)


def test_the_left_limit_is_a_limit(form):
    x = np.hstack([form.quantile(LEVELS), form.quantile(LEVELS).round()])
    assert_allclose(form.cdf_left(x), form.cdf(x - 1e-10), atol=1e-7)
    jumps = form.cdf(x) - form.cdf_left(x) > 1e-9
    assert_array_equal(form.last_break(x)[jumps], x[jumps])
    assert_array_equal(form.cdf(x)[:, 3], form.cdf(x[:, 3]))


def test_moments_match_quadrature(form):
    tolerance = 0.03 if form.name == "tabulated counts" else 1e-5
    for one in each_row(form):
        mean = one.mean()[0]
        x, width = cells(one, through=mean)
        excess = (x > mean) - one.cdf(x[None])[0]
        assert excess @ width == pytest.approx(0, abs=tolerance)
        variance = 2 * ((x - mean) * excess) @ width
        assert one.variance()[0] == pytest.approx(variance, rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("outcome", [-7.0, 0.0, 0.4, 1.0, 2.0, 30.0])
def test_crps_matches_quadrature(form, outcome):
    if not form.numeric:
        outcome = float(np.clip(round(outcome), 0, 1 if form.name == "event" else 5))
    for one in each_row(form):
        x, width = cells(one, through=outcome)
        expected = (one.cdf(x[None])[0] - (x > outcome)) ** 2 @ width
        if not form.ordered:
            expected = ((np.r_[one.numbers[0], 0, 0, 0] - np.eye(6)[int(outcome)]) ** 2).sum()
        tolerance = 0.01 if form.name == "tabulated counts" else 1e-5
        assert one.crps(np.array([outcome]))[0] == pytest.approx(expected, tolerance, tolerance)


def test_a_density_is_the_slope_or_the_jump_of_the_cdf(form):
    for x in form.quantile(np.array([0.123, 0.456, 0.876])).T:
        jump = form.cdf(x) - form.cdf_left(x)
        slope = (form.cdf(x + 1e-7) - form.cdf(x - 1e-7)) / 2e-7
        has_mass = form.whole or not form.numeric or form.name == "histogram"
        expected = np.where(jump > 1e-9, jump if has_mass else np.nan, slope)
        expected = expected if form.states_density else np.nan
        assert_allclose(np.exp(form.log_density(x)), expected, rtol=1e-5)


def test_pieces_follow_the_cdf(every_form):
    for form in (form for form in every_form if form.piecewise):
        pieces = form.pieces()
        mass = np.broadcast_to(pieces.mass, pieces.knots[:, 1:].shape)
        assert_allclose(mass.sum(axis=1), 1)
        width, t = np.diff(pieces.knots), 0.3
        claimed = mass.cumsum(axis=1) - mass + mass * (t + pieces.bend * t * (1 - t))
        actual = form.cdf(pieces.knots[:, :-1] + t * width)
        assert_allclose(claimed[width > 1e-9], actual[width > 1e-9], atol=1e-4)


def answers(batch, x):
    return np.column_stack(
        [
            *(ask(x) for ask in (batch.cdf, batch.cdf_left, batch.crps, batch.log_density)),
            batch.quantile(LEVELS),
            batch.mean(),
            batch.variance(),
        ]
    )


def test_a_row_is_the_same_in_any_batch(form):
    rows = np.random.default_rng(1).integers(len(form), size=1500)
    x = np.ones(len(form))
    alone = np.vstack([answers(one, x[:1]) for one in each_row(form)])
    assert_array_equal(answers(form.take(rows), x[rows]), alone[rows])


def test_an_empty_batch_has_empty_answers(form):
    assert answers(form.take(np.empty(0, int)), np.empty(0)).shape == (0, 16)


def test_a_stack_answers_as_its_forms_do(every_form):
    expected = np.vstack([answers(form, np.ones(len(form))) for form in every_form])
    rows = np.random.default_rng(2).permutation(len(expected))
    stack = Stack.of(every_form).take(rows)
    assert_array_equal(answers(stack, np.ones(len(rows))), expected[rows])


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("width", [1, 2, 7, 64])
def test_rank_agrees_with_searchsorted(width, strict):
    random = np.random.default_rng(width)
    ascending = np.sort(random.integers(9, size=(200, width))).astype(float)
    x = random.integers(-1, 10, size=(200, 200)).astype(float)
    side = "left" if strict else "right"
    expected = [np.searchsorted(*pair, side) for pair in zip(ascending, x, strict=True)]
    assert_array_equal(rank(ascending, x, strict=strict), expected)


@pytest.mark.parametrize("levels", [STANDARD_LEVELS, np.array([0.6, 0.7])])
def test_quantiles_of_a_normal_give_that_normal_back(make, levels):
    normal = make("normal", [[1e6, 3], [-2, 0.01]])
    quantiles = FORMS["quantiles"].at(levels, normal.quantile(levels))
    x = normal.quantile(np.array([1e-5]))[:, 0]
    assert_array_equal(quantiles.quantile(levels), quantiles.numbers)
    assert_allclose(*(np.delete(answers(one, x), 3, axis=1) for one in (quantiles, normal)), 1e-7)


@pytest.mark.parametrize(("edge", "excess"), [(0, 1), (-3, 3), (5, 5)])
def test_tails_from_one_finite_edge_take_their_scale_from_it(make, edge, excess):
    tails = make("histogram", [[-INF, edge, edge, INF, 0.5, 0.5]])
    assert_allclose(tails.cdf(np.array([[edge - excess, edge]], float)), [[0.5 / np.e, 0.5]])


def test_a_table_has_a_density_in_its_tails_but_not_on_an_atom(make):
    table = make("tabulated", [[0, 0, 0, 2, 3, INF]] * 4, [0.0, 0.1, 0.3, 0.5, 0.9, 1.0])
    impossible, atom, knot, tail = table.log_density(np.array([-1, 0, 2, 1e3]))
    assert impossible == -INF
    assert np.isnan(atom)
    assert -INF < tail < knot < 0


def test_a_table_of_counts_calls_no_count_impossible(make):
    table = make("tabulated counts", [[0, 0, 0, 0, INF]] * 4, [0.0, 0.1, 0.5, 0.9999, 1.0])
    negative, zero, fraction, large = table.log_density(np.array([-1, 0, 0.5, 90]))
    assert negative == fraction == -INF
    assert -INF < large < -1e-4 < zero


@pytest.mark.parametrize(
    ("name", "row", "labels", "marked"),
    [
        ("quantiles", [4, 8, 7], [0.2, 0.4, 0.6], [1, 2]),
        ("quantiles", [-INF, 1, INF], [0.0, 0.4, 0.6], [2]),
        ("normal", [0, -1], (), [1]),
        ("normal", [INF, 1], (), [0]),
        ("gamma", [0, 1], (), [0]),
        ("t", [0, 1, 0], (), [2]),
        ("poisson", [-1], (), [0]),
        ("uniform", [2, 2], (), [0, 1]),
        ("triangular", [0, 3, 2], (), [1]),
        ("mixnorm", [0, 0, 1, -1, 0.5, 0.5], (), [3]),
        ("mixnorm", [0, 0, 1, 1, 0.5, 0.3], (), [4, 5]),
        ("categories", [-0.2, 0.7, 0.5], "abc", [0]),
        ("categories", [0.3, 0.5], "ab", [0, 1]),
        ("event", [1.2], (), [0]),
        ("histogram", [0, 1, 2, 3, 0.5, 0.5], (), [1, 2]),
        ("histogram", [2, 1, 1], (), [0, 1]),
        ("samples", [1, INF, 0, 1], (), [1]),
        ("point", [-INF], (), [0]),
    ],
)
def test_a_fault_marks_the_cells_to_blame(make, name, row, labels, marked):
    (fault,) = make(name, [row], labels).faults()
    assert np.flatnonzero(fault.cells).tolist() == marked


def test_the_registry_does_not_load_special_functions():
    check = "import sys, prequent.core.forms; print('scipy.special' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "False"


def test_a_count_is_never_a_fraction(make):
    assert make("poisson", [[2]]).log_density(np.array([1.5])) == -INF


def test_an_open_bin_has_the_mean_width_of_the_closed_ones(make):
    form = make("histogram", [[0, 2, 6, 2, 6, INF, 0.25, 0.25, 0.5]])
    assert_allclose(form.mean(), 0.25 * 1 + 0.25 * 4 + 0.5 * (6 + 3))


def test_a_quantile_at_level_zero_is_the_floor(make):
    form = make("quantiles", [[0, 1, 5, 6]], [0.0, 0.2, 0.7, 1.0])
    assert_allclose(form.quantile(np.array([0.0, 1.0])), [[0, 6]])


def test_the_first_two_quantiles_cannot_cross(make):
    assert list(make("quantiles", [[2, 1, 5]], [0.1, 0.5, 0.9]).faults())


def test_a_value_on_the_border_of_two_bins_has_the_cell_of_either(make):
    form = make("histogram", [[0, 1, 4, 1, 3, 5, 0.2, 0.5, 0.3]] * 2)
    border_and_gap = np.array([1, 3.5])
    assert_allclose(form.cell(border_and_gap, upper=False), [[0, 0.7], [0.2, 0.7]])
    assert_allclose(form.cell(border_and_gap, upper=True), [[0.2, 0.7], [0.7, 0.7]])


def test_a_bound_cuts_the_tail_that_was_given_its_least_slope():
    bounds = np.array([-1.0]), np.array([2.0])
    curve = ProbitCurve(grid_at((-1.0, 1.0)), np.array([[0.0, 0]]), bounds, least_tail_slope=2)
    z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    values = (2 * (z - z.clip(-1, 1))).clip(-1, 2)
    assert_allclose([curve.mean(), curve.variance()], [[values.mean()], [values.var()]], atol=1e-4)


def test_a_table_has_a_density_up_to_its_bounds_and_none_beyond():
    z = np.array([-1.0, 0, 1])
    form = FORMS["tabulated"].at(np.r_[0, stats.norm.cdf(z), 1], np.array([[-2, *z, 2]] * 6))
    found = form.log_density(np.array([-2.1, -2, -1.5, 1.5, 2, 2.1]))
    # A bound holds the mass that it cuts off, and so has no density.
    inside = stats.norm.logpdf(1.5)
    assert_allclose(found, [-np.inf, np.nan, inside, inside, np.nan, -np.inf])
