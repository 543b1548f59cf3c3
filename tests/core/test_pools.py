import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from prequent.core.pools import (
    fine_levels,
    mean_quantiles,
    median_quantiles,
    mixture,
    mixture_moments,
    mixture_quantiles,
    tabulate,
)
from prequent.core.quantiles import Quantiles
from prequent.core.scores import STANDARD_LEVELS
from prequent.core.stack import Stack, by_form

FINE = fine_levels(STANDARD_LEVELS)
POOLS = [mixture_quantiles, mean_quantiles, median_quantiles]


def one_task(members, *weights):
    weights = np.array(weights or [1 / len(members)] * len(members))
    return members, np.zeros(len(members), int), weights


def random_tasks(random, count):
    task = np.repeat(np.arange(count), random.integers(1, 9, size=count))
    weights = random.integers(1, 4, size=len(task)).astype(float)
    return task, weights / np.bincount(task, weights)[task]


def hub_like(random, count):
    """Skewed quantiles of very different widths, a third of them rounded into ties."""
    steps = random.gamma(2, size=(count, 23)) * random.lognormal(-1, 1, size=(count, 1))
    values = steps.cumsum(axis=1) + random.normal(0, 5, size=(count, 1))
    values[::3] = values[::3].round().clip(0)
    return Quantiles.at(STANDARD_LEVELS, values)


def bisected(members, task, weights, levels):
    share = (task == np.arange(task[-1] + 1)[:, None]) * weights
    low, high = (np.full((len(share), len(levels)), end) for end in (-1e7, 1e7))
    for _ in range(70):
        middle = (low + high) / 2
        reached = share @ members.cdf(middle[task]) >= levels - 1e-14
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return high


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ["mean", "median", "linear_pool"])
def test_pools_match_hubensembles(shared, name, weighted):
    def read(part):
        path = shared / f"reference/hubEnsembles_{part}.csv"
        return pl.read_csv(path, schema_overrides={"location": pl.String})

    keys = ["location", "horizon"]
    table = (
        read("input").join(read("weights"), "model_id").sort(*keys, "model_id", "output_type_id")
    )
    heads = table.gather_every(23)
    task = heads.select(pl.struct(keys).rle_id()).to_series().to_numpy().astype(int)
    weights = heads["weight"].to_numpy() if weighted else np.ones(len(task))
    weights = weights / np.bincount(task, weights)[task]
    members = Quantiles.at(STANDARD_LEVELS, table["value"].to_numpy().reshape(-1, 23))
    output = read("output").filter(model_id="weighted_" * weighted + name)
    expected = output.sort(*keys, "output_type_id")["value"].to_numpy().reshape(-1, 23)
    if name == "linear_pool":
        # Theirs are quantiles of 10,000 draws, so allow two standard errors in the level.
        error = 2 * np.sqrt(STANDARD_LEVELS * (1 - STANDARD_LEVELS) / 10_000)
        low = mixture_quantiles(members, task, weights, STANDARD_LEVELS - error)
        high = mixture_quantiles(members, task, weights, STANDARD_LEVELS + error)
        assert ((low <= expected) & (expected <= high)).all()
        return
    pool = mean_quantiles if name == "mean" else median_quantiles
    values = pool(members, task, weights, STANDARD_LEVELS)
    differing = np.argwhere(~np.isclose(values, expected, rtol=1e-12, atol=0))
    assert len(differing) == (2 if weighted and name == "median" else 0)
    for number, level in differing:
        # The weight splits exactly in half here. We give the midpoint, and they give one side.
        own, weight = members.numbers[task == number, level], weights[task == number]
        below = own < values[number, level]
        assert weight[below].sum() == pytest.approx(0.5, abs=1e-12)
        sides = own[below].max(), own[~below].min()
        assert min(abs(side - expected[number, level]) for side in sides) < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_the_linear_pool_of_quantiles_inverts_the_mean_cdf(seed):
    random = np.random.default_rng(seed)
    task, weights = random_tasks(random, 25)
    members = hub_like(random, len(task))
    expected = bisected(members, task, weights, FINE)
    spread = expected[:, -7:-6] - expected[:, 6:7]
    error = np.abs(mixture_quantiles(members, task, weights, FINE) - expected) / (spread + 1e-6)
    assert error[:, 5:-5].max() < 5e-4
    assert error.max() < 5e-3


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("kinds", "tolerance"), [("families", 1e-8), ("all", 2e-3)])
def test_the_linear_pool_of_any_forms_inverts_the_mean_cdf(every_form, seed, kinds, tolerance):
    random = np.random.default_rng(seed)
    task, weights = random_tasks(random, 20)
    stack = Stack.of([form for form in every_form if kinds == "all" or form.precedence == 0])
    members = stack.take(random.integers(len(stack), size=len(task)))
    levels = np.array([1e-5, 0.0013, 0.0517, 0.3017, 0.5017, 0.7717, 0.9917])
    expected = bisected(members, task, weights, levels)
    assert_allclose(mixture_quantiles(members, task, weights, levels), expected, atol=tolerance)


@pytest.mark.parametrize("name", ["point", "normal", "quantiles", "samples", "histogram"])
def test_a_level_that_ends_at_a_gap_gives_its_near_side(make, name):
    rows = {
        "point": lambda x: [x],
        "normal": lambda x: [x, 0],
        "quantiles": lambda x: [x, x],
        "samples": lambda x: [x, 0],
        "histogram": lambda x: [x, x, 1],
    }
    members = make(name, [rows[name](x) for x in range(10)], [0.1, 0.9] * (name == "quantiles"))
    levels = np.arange(21) / 20
    expected = np.r_[0, np.repeat(np.arange(10), 2)]
    assert_array_equal(mixture_quantiles(*one_task(members), levels), [expected])


def test_a_level_within_the_lowest_atom_gives_that_atom(make):
    pooled = mixture_quantiles(*one_task(make("point", [[3], [8]])), np.array([0.1, 0.6]))
    assert_array_equal(pooled, [[3, 8]])


def test_a_pool_of_counts_is_whole(make):
    pooled = one_task(make("poisson", [[0.2], [30], [900]]))
    levels = FINE[::5]
    assert_array_equal(mixture_quantiles(*pooled, levels), bisected(*pooled, levels).round())


@pytest.mark.parametrize("factor", [1e-9, 1e3, 1e15])
def test_one_member_on_another_scale_does_not_spoil_the_pool(factor):
    members = hub_like(np.random.default_rng(5), 6)
    members.numbers[1] *= factor
    values = mixture_quantiles(*one_task(members), FINE)[np.zeros(6, int)]
    assert (members.cdf(values + 1e-12).mean(axis=0) > FINE - 5e-5).all()
    assert (members.cdf_left(values - 1e-12).mean(axis=0) < FINE + 5e-5).all()


@pytest.mark.parametrize("pool", POOLS)
def test_members_that_agree_keep_their_quantiles(pool):
    one = hub_like(np.random.default_rng(6), 1)
    pooled = pool(*one_task(one.take(np.zeros(7, int))), STANDARD_LEVELS)
    assert_array_equal(pooled, one.numbers)


@pytest.mark.parametrize("pool", POOLS)
def test_a_task_is_the_same_in_any_batch(every_form, pool):
    random = np.random.default_rng(7)
    task, weights = random_tasks(random, 150)
    stack = Stack.of([hub_like(random, 600), *every_form])
    members = stack.take(random.integers(len(stack), size=len(task)))
    together = pool(members, task, weights, FINE)
    for number in range(0, 150, 3):
        rows = np.flatnonzero(task == number)
        alone = pool(*one_task(members.take(rows), *weights[rows]), FINE)
        assert_array_equal(alone[0], together[number])


@pytest.mark.parametrize("pool", POOLS)
@pytest.mark.parametrize("unit", [1e-12, 1 / 7, 1e12])
def test_the_unit_does_not_matter(make, pool, unit):
    random = np.random.default_rng(8)
    task, weights = random_tasks(random, 40)
    for members in (
        hub_like(random, len(task)),
        make("normal", random.gamma(4, size=(len(task), 2))),
    ):
        scaled = type(members)(members.numbers * unit, members.labels)
        expected = pool(members, task, weights, FINE)
        assert_allclose(pool(scaled, task, weights, FINE) / unit, expected, rtol=1e-7, atol=1e-7)


@pytest.mark.parametrize("pool", POOLS)
def test_a_member_of_no_weight_has_no_effect(make, pool):
    members = Stack.of([make("uniform", [[0, 1], [1, 2]]), make("t", [[0, 1, 1]])])
    levels = np.array([0, 0.3, 1])
    expected = pool(*one_task(members.take(np.arange(2))), levels)
    assert_array_equal(pool(*one_task(members, 0.5, 0.5, 0), levels), expected)


@pytest.mark.parametrize("pool", POOLS)
def test_no_tasks_give_no_rows(pool):
    nothing = Stack.of([]), np.empty(0, int), np.empty(0)
    assert pool(*nothing, FINE).shape == (0, len(FINE))
    assert len(mixture(*nothing, FINE)) == len(mixture_moments(*nothing)[0]) == 0


def test_the_weighted_median_does_not_interpolate(make):
    points, half = make("point", [[1], [2], [4], [9]]), np.array([0.5])
    assert median_quantiles(*one_task(points), half) == 3
    assert median_quantiles(*one_task(points, 0.1, 0.2, 0.3, 0.4), half) == 4
    assert median_quantiles(*one_task(points, 0.5, 0.1, 0.2, 0.2), half) == 1.5


def test_variance_splits_between_and_within_members(make):
    moments = mixture_moments(*one_task(make("normal", [[0, 1], [4, 3]]), 0.75, 0.25))
    assert_allclose(np.ravel(moments), [1, 3, 3])


def test_normals_and_their_mixtures_mix_exactly(make):
    members = Stack.of(
        [make("mixnorm", [[0, 5, 1, 2, 0.3, 0.7]]), make("normal", [[1, 2], [3, 1]])]
    )
    mixed = mixture(members, np.array([0, 0, 1]), np.array([0.5, 0.5, 1]), FINE)
    expected = [[0, 5, 1, 1, 2, 2, 0.15, 0.35, 0.5], [3, 0, 0, 1, 0, 0, 1, 0, 0]]
    assert_allclose(mixed.numbers, expected)


def test_categories_mix_by_label_and_events_by_probability(make):
    short = make("ordered categories", [[0.5, 0.5]], "ab")
    long = make("ordered categories", [[0.1, 0.1, 0.8]], "abc")
    mixed = mixture(*one_task(Stack.of([short, long])), FINE)
    assert (mixed.name, mixed.labels) == ("ordered categories", ("a", "b", "c"))
    assert_allclose(mixed.numbers, [[0.3, 0.3, 0.4]])
    assert_allclose(mixture(*one_task(make("event", [[0.2], [0.6]])), FINE).numbers, [[0.4]])


def test_each_task_states_what_its_own_members_state(make):
    gamma, poisson = make("gamma", [[2, 1], [5, 1]]), make("poisson", [[2], [5]])
    members = Stack.of([poisson, hub_like(np.random.default_rng(9), 2), gamma, poisson, gamma])
    mixed = mixture(
        members, np.array([0, 0, 1, 1, 2, 2, 3, 3, 3, 3]), np.r_[[0.5] * 6, [0.25] * 4], FINE
    )
    names = {form.name: rows.tolist() for rows, form in by_form(mixed)}
    assert names == {"tabulated counts": [0], "gridded": [1, 3], "tabulated": [2]}
    assert_array_equal(mixed.quantile(np.zeros(1))[[0, 2, 3]], 0)
    density = np.exp(members.log_density(np.full(10, 3.0))).reshape(5, 2).mean(axis=1)
    assert_allclose(np.exp(mixed.log_density(np.full(4, 3.0)))[[0, 2]], density[[0, 2]], rtol=0.05)


def test_a_table_keeps_within_its_bounds(make):
    normal = make("normal", [[0.5, 1]])
    table = tabulate(normal, FINE, normal.quantile(FINE), 0, 1)
    assert_array_equal(table.quantile(np.array([0, 1e-9, 0.5, 1 - 1e-9, 1])), [[0, 0, 0.5, 1, 1]])
    assert table.cdf(np.zeros(1)) == pytest.approx(normal.cdf(np.zeros(1)), abs=0.01)


def test_a_tables_bounds_replace_its_values_at_levels_0_and_1(make):
    levels = np.array([0, 0.3, 0.7, 1])
    table = tabulate(make("normal", [[0, 1]]), levels, np.array([[1.0, 2, 3, 4]]), 0, 9)
    assert_array_equal([table.levels, table.numbers[0]], [levels, [0, 2, 3, 9]])


def test_fine_levels_hold_the_extra_ones_once():
    levels = fine_levels(np.array([0, 1 / 3, 0.35000000000000003, 0.5]))
    assert {1e-4, 0.025, 1 / 3, 0.35000000000000003, 0.975, 0.9999} <= set(levels)
    assert levels[0] > 0
    assert np.diff(levels).min() > 1e-5
    assert set(STANDARD_LEVELS) <= set(fine_levels(np.empty(0)))
