import operator
from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from prequent import PBox, UsageError
from prequent.core.pbox.sums import _under_independence, total

INF = np.inf
LEVELS = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
OPERATIONS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
DRAWS = 6000  # a multiple of the steps, so that ranks fill every step equally


def random_box(rng, shift, steps):
    left = np.sort(rng.normal(shift, 1, steps))
    return PBox(left, np.sort(left + rng.uniform(0, 0.3, steps)))


def holds(box, values):
    """Whether the distribution of those equally likely values lies in the box."""
    levels = (np.arange(len(values)) + 0.5) / len(values)
    (low, high), values = box.quantile(levels), np.sort(values)
    return (low <= values + 1e-9).all() and (values <= high + 1e-9).all()


def copulas(rng, terms):
    """Exactly uniform margins, a column each, coupled in many ways."""
    rank, shape = np.arange(DRAWS)[:, None], (DRAWS, terms)
    noise, common = rng.normal(size=shape), rng.normal(size=(DRAWS, 1))
    signs = (-1) ** np.arange(terms)
    scores = [noise, rank + 0 * noise, rank * signs, noise - noise.mean(axis=1, keepdims=True)]
    scores += [common * rho + noise for rho in (0.5, 3, 3 * signs)]
    scores.append((common + noise) / np.sqrt(rng.chisquare(2, (DRAWS, 1))))  # Student's
    scores.append(rng.gamma(0.3, size=(DRAWS, 1)) / rng.exponential(size=shape))  # Clayton's
    scores += [(rank + np.arange(terms) * shift) % DRAWS for shift in (600, 3000)]
    for cut in (0.05, 0.5, 0.95):  # opposed within one tail: the extremes of a sum's quantile
        upper = rank >= cut * DRAWS
        scores.append(upper * 1e6 + rank * signs)
    return [(stats.rankdata(score, "ordinal", axis=0) - 0.5) / DRAWS for score in scores]


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("shifts", [(6, 6), (0, 6), (0, -6), (-6, -6), (0, 0), (1, -0.5)])
def test_arithmetic_holds_every_pairing_of_the_cells(name, shifts):
    rng, operation = np.random.default_rng(2), OPERATIONS[name]
    a, b = (random_box(rng, shift, 5) for shift in shifts)
    if name == "divide" and abs(shifts[1]) < 6:
        with pytest.raises(UsageError, match="can be zero"):
            a.divide(b)
        return
    result = {d: getattr(a, name)(b, d) for d in ("independent", "perfect", "opposite")}
    unknown = operation(a, b)
    for x, y in product((a.left, a.right), (b.left, b.right)):
        assert holds(result["independent"], operation(x[:, None], y).ravel())
        assert holds(result["perfect"], operation(x, y))
        assert holds(result["opposite"], operation(x, y[::-1]))
        assert all(holds(unknown, operation(x, np.array(order))) for order in permutations(y))
    cells = [
        [operation(x, y) for x in one for y in other]
        for one in zip(a.left, a.right, strict=True)
        for other in zip(b.left, b.right, strict=True)
    ]
    assert_allclose(result["independent"].left, sorted(map(min, cells)))
    assert_allclose(result["independent"].right, sorted(map(max, cells)))


def test_unknown_dependence_is_a_plain_search_and_no_wider():
    rng, n = np.random.default_rng(3), 150
    a, b = random_box(rng, 6, n), random_box(rng, 8, n)
    for op in (operator.add, operator.mul):
        left = [max(op(a.left[j], b.left[i - j]) for j in range(i + 1)) for i in range(n)]
        right = [min(op(a.right[j], b.right[i - j - 1]) for j in range(i, n)) for i in range(n)]
        for box in op(a, b), a.combine(b, op):
            assert_array_equal((box.left, box.right), (left, right))
    assert_array_equal(a.combine(b, operator.sub).left, (a - b).left)


@pytest.mark.parametrize("name", OPERATIONS)
def test_results_under_many_copulas_lie_within_the_frechet_bounds(name):
    a, b = PBox.family("normal", mean=0.5, sd=2), PBox.family("gamma", shape=2, rate=1)
    shift = 0 if name == "divide" else 1.5
    box = OPERATIONS[name](a, b - shift)
    for u in copulas(np.random.default_rng(4), 2):
        x, y = stats.norm.ppf(u[:, 0], 0.5, 2), stats.gamma.ppf(u[:, 1], 2) - shift
        assert holds(box, OPERATIONS[name](x, y))


def test_the_frechet_bounds_that_ferson_gives():
    uniform, z = PBox.family("uniform", min=0, max=24), np.linspace(-1, 49, 101)
    low, high = (uniform + uniform).cdf(z)
    for excess in (np.clip(z / 24 - 1, 0, 1) - low, high - np.clip(z / 24, 0, 1)):
        assert -1e-12 <= excess.min() <= excess.max() <= 1.001 / 200


@pytest.mark.parametrize("terms", [2, 3, 12])
def test_totals_under_many_copulas_lie_within_the_bounds(make, terms):
    shapes = np.linspace(0.8, 9, terms)
    gammas = make("gamma", np.column_stack([shapes, np.ones(terms)]))
    low, high = total(gammas, LEVELS)["unknown"]
    boxes = [PBox.family("gamma", shape=shape, rate=1) for shape in shapes]
    box, found = PBox.sum(boxes), []
    grid = stats.gamma.ppf((np.arange(DRAWS)[:, None] + 0.5) / DRAWS, shapes)
    for u in copulas(np.random.default_rng(5), terms):
        sums = np.sort(np.take_along_axis(grid, (u * DRAWS).astype(int), axis=0).sum(axis=1))
        assert holds(box, sums)
        place = (LEVELS * DRAWS).round().astype(int)
        assert (low <= sums[place]).all()
        assert (sums[place - 1] <= high).all()
        found.append(sums[place])
    if terms == 2:  # the bounds are reached
        assert_allclose(np.max(found, axis=0)[[1, 3, 5]], high[[1, 3, 5]], rtol=0.005)
    folded = sum(boxes[1:], boxes[0])
    assert (box.left >= folded.left - 1e-9).all()
    assert (box.right <= folded.right + 1e-9).all()


@pytest.mark.parametrize("terms", [1, 2, 52])
def test_totals_of_normals_bracket_the_closed_forms_closely(make, terms):
    mean, sd = np.random.default_rng(6).uniform(1, 50, (2, terms))
    found = total(make("normal", np.column_stack([mean, sd])), LEVELS)
    z, spread = stats.norm.ppf(LEVELS), np.hypot.reduce(sd)
    assert_allclose(found["perfect"], [mean.sum() + z * sd.sum()] * 2)
    low, high = found["independent"]
    assert (low <= mean.sum() + z * spread + 1e-9).all()
    assert (mean.sum() + z * spread <= high + 1e-9).all()
    assert (high - low).max() < 0.06 * spread
    if terms == 52:  # no dependence takes a quantile past the sum of the tails' means
        tail_means = mean.sum() + sd.sum() * stats.norm.pdf(z) / (1 - LEVELS)
        assert_allclose(found["unknown"].right, tail_means, atol=0.03 * sd.sum())


def test_a_total_of_counts_is_exact_and_one_of_bare_quantiles_invents_no_tail(make):
    exact = stats.poisson.ppf(LEVELS, 9)
    assert_array_equal(total(make("poisson", [[2], [3], [4]]), LEVELS)["independent"], [exact] * 2)
    bare = make("quantiles", [[1, 2, 3]] * 2, [0.025, 0.5, 0.975])
    found = total(bare, np.array([0.95, 0.96]))
    assert found["unknown"].right.tolist() == found["independent"].right.tolist() == [6, INF]


def test_a_sum_of_independent_boxes_holds_the_exact_one():
    box = PBox.sum([PBox.family("gamma", shape=2, rate=1, steps=1000)] * 5, "independent")
    assert holds(box, stats.gamma.ppf((np.arange(DRAWS) + 0.5) / DRAWS, 10))
    assert np.subtract(*box.quantile(0.5)) > -0.1


@pytest.mark.parametrize(
    ("low", "high", "variance"),
    [(0, 12, 1), (0, 12, 30), (0, 12, None), (3, INF, 9), (-INF, 6, 4), (-INF, INF, 2)],
)
def test_constraints_give_what_a_linear_programme_finds(low, high, variance):
    box = PBox.constrained(low, high, mean=5, variance=variance, steps=2000)
    far = np.geomspace(1, 3000, 60)
    x = np.unique(np.r_[np.arange(-100, 300) / 20, 15 + far, -5 - far].clip(low, high))
    moments = [(x - 5) ** power for power in range(2 if variance is None else 3)]
    wanted = [1, 0, variance][: len(moments)]
    for at in (3.5, 4.5, 5.2, 5.9, 8):
        least = optimize.linprog(1.0 * (x < at), A_eq=moments, b_eq=wanted).fun
        most = -optimize.linprog(-1.0 * (x <= at), A_eq=moments, b_eq=wanted).fun
        if at < high:
            assert box.cdf(at)[0] - 1e-7 <= least <= most <= box.cdf(at)[1] + 1e-7
            assert box.cdf(at) == pytest.approx((least, most), abs=0.005)


def test_interval_parameters_hold_every_distribution_between_them():
    box = PBox.family("t", location=(-1, 2), scale=(1, 3), df=(2, 9))
    u = (np.arange(DRAWS) + 0.5) / DRAWS
    for location, scale, df in np.random.default_rng(7).uniform([-1, 1, 2], [2, 3, 9], (10, 3)):
        assert holds(box, stats.t.ppf(u, df, location, scale))
    assert box.quantile(0.9)[1] == pytest.approx(stats.t.ppf(0.9, 2, 2, 3))
    assert PBox.family("poisson", lambda_=(3, 9)).quantile(0.5) == (3, 9)


def test_mixtures_envelopes_and_functions():
    a, b = PBox([0, 1], [1, 2]), PBox([4, 5, 6, 7], [4, 5, 6, 7])
    mixed = PBox.mixture([a, b, 99], [1, 1, 0])
    assert (mixed.left.tolist(), mixed.right.tolist()) == ([0, 1, 4, 6], [1, 2, 5, 7])
    assert PBox.envelope([a, b, (0.5, 4.5)]).quantile(0.2) == (0, 4.5)
    assert (10 - np.float64(2) * b + (0, 1)).mean() == (-1, 0)
    assert b.apply(lambda x: 1 / x).quantile(1) == (1 / b).quantile(1) == (0.25, 0.25)
    logged = PBox.family("lognormal", meanlog=1, sdlog=2).apply(np.log)
    assert_allclose(logged.right, PBox.family("normal", mean=1, sd=2).right)
    known = b.through([(4.5, 10), (6, 20)], minimum=0)
    assert (known.left.tolist(), known.right.tolist()) == ([0, 10, 20, 20], [10, 20, 20, INF])
    assert b.through([(4.5, 20), (6, 10)], rising=False).left.tolist() == [-INF, 10, 10, 20]
    assert (0 * PBox.family("normal", mean=0, sd=1)).mean() == (0, 0)
    assert PBox.quantiles([0.25, 0.75], [1, 2]).quantile(0.5) == (1, 2)


def test_a_family_of_functions_holds_each_of_them():
    rng = np.random.default_rng(8)
    a, b = random_box(rng, 0, 20), random_box(rng, 5, 20)

    def blend(x, y, t):
        return t * (x + y) + (1 - t) * x * y

    box = a.combine(b, blend, "independent", parameter=(0, 1), pieces=3)
    for t in np.linspace(0, 1, 23):
        assert holds(box, blend(a.left[:, None], b.right, t).ravel())


NORMAL = PBox.family("normal", mean=0, sd=1)


@pytest.mark.parametrize(
    ("make_it", "message"),
    [
        (lambda: PBox([2, 1], [3, 3]), "ascending"),
        (lambda: PBox.family("gauss", mean=0), "Choose from"),
        (lambda: PBox.family("normal", mean=0), "takes mean, sd"),
        (lambda: PBox.family("normal", mean=0, sd=(-1, 1)), "cannot be negative"),
        (lambda: PBox.family("normal", mean=(2, 1), sd=1), "lesser first"),
        (lambda: PBox.family("negbinom", size=(1, 2), mu=1), "not monotone"),
        (lambda: PBox.constrained(0, 1, mean=0.5, variance=1), "only 0 to 0.25"),
        (lambda: PBox.constrained(0, 1, steps=10**6), "1 to 2,000"),
        (lambda: PBox.quantiles([0.9, 0.1], [1, 2]), "rising levels"),
        (lambda: PBox.mixture([NORMAL], [-1]), "none negative"),
        (lambda: PBox.envelope([]), "one or more"),
        (lambda: NORMAL.add(NORMAL, "positive"), "no dependence"),
        (lambda: NORMAL + "one", "Give a number"),
        (lambda: NORMAL.apply(np.square), "rises and falls"),
        (lambda: NORMAL.apply(np.log), "no value at"),
        (lambda: NORMAL.clip(-1, 1).combine(NORMAL.clip(-1, 1), np.multiply), "always rise"),
        (lambda: NORMAL.through([(0, 1), (1, 0)]), "No rising function"),
        (lambda: NORMAL.through([(0, 1, 2)]), "pairs"),
        (lambda: NORMAL.quantile(95), "from 0 to 1"),
    ],
)
def test_what_cannot_be_bounded_is_refused(make_it, message):
    with pytest.raises(UsageError, match=message):
        make_it()


def test_a_product_keeps_a_sign_that_only_the_last_cell_reaches():
    box = PBox([-3, -2, -1], [-3, -2, 5])
    assert_allclose((box * box).quantile(1.0)[1], 25)


def test_the_cdf_counts_the_steps_that_lie_on_the_value():
    assert PBox([0, 1, 2, 3], [1, 2, 3, 4]).cdf(2) == (0.5, 0.75)


def test_dependence_matters_beside_a_box_with_one_flat_edge():
    box = PBox([0, 0], [1, 5], steps=2)
    assert box.add(box, "perfect").right.tolist() == [2, 10]
    assert box.add(box, "opposite").right.tolist() == [6, 6]


def test_a_function_may_reach_infinity_on_one_edge_but_not_over_a_whole_step():
    assert PBox([0, 0], [np.e, INF], steps=2).apply(np.log).right.tolist() == [1, INF]
    assert PBox([1, np.e], [INF, INF], steps=2).apply(np.log).left.tolist() == [0, 1]
    with pytest.raises(UsageError, match="infinite over a whole step"):
        PBox([0, 1], [0, 2], steps=2).apply(np.log)


def test_an_independent_sum_is_bounded_as_often_as_all_its_terms_are():
    right = np.array([[1, INF], [2, INF]])
    found = _under_independence(right, np.array([0, 0.5, 1]), np.array([0.2, 0.3]))
    assert found.tolist() == [3, INF]


def test_the_lattice_of_an_independent_sum_spans_its_terms_lowest_cells():
    right = np.array([[0, 0.3], [0, 0.3]])
    found = _under_independence(right, np.array([0, 0.5, 1]), np.array([0.2, 0.5, 0.9]))
    assert_allclose(found, [0, 0.3, 0.6], atol=0.01)
