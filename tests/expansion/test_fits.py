"""Each kind of fit against a plain, slow version of its mathematics."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

INVERSES = {
    "logit": special.expit,
    "probit": stats.norm.cdf,
    "cloglog": lambda x: -np.expm1(-np.exp(x)),
    "loglog": lambda x: np.exp(-np.exp(-x)),
    "cauchit": stats.cauchy.cdf,
    "log": np.exp,
    "sqrt": np.square,
    "linear": lambda x: x,
}


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    x, n = rng.uniform(0, 2, 30), rng.integers(3, 12, 30)
    return pd.DataFrame(
        {
            "x": x,
            "n": n,
            "y": 5 + x + rng.standard_t(4, 30),
            "hits": rng.binomial(n, special.expit(x - 1)),
            "calls": rng.poisson(4 + 2 * x),
            "g": rng.choice(["a", "b", "c"], 30),
        }
    )


def maximised(log_likelihood, start):
    """The maximum's place and height, and the inverse of the curvature by finite differences."""
    options = {"xatol": 1e-9, "fatol": 1e-13, "maxiter": 5000}
    best = optimize.minimize(
        lambda b: -log_likelihood(b), start, method="Nelder-Mead", options=options
    )
    steps, f = 1e-4 * np.eye(len(start)), lambda shift: log_likelihood(best.x + shift)
    curvature = [[f(a - b) + f(b - a) - f(a + b) - f(-a - b) for a in steps] for b in steps]
    return best.x, -best.fun, np.linalg.inv(np.array(curvature) / 4e-8)


def test_linear_predictions_and_weights(fitted, data):
    rows = fitted(data, "y ~ x^3", at={"x": 2.5})
    evidence = []
    for order, name in enumerate(["no effect", "linear: x", "linear: x^2", "linear: x^3"]):
        matrix, point = np.vander(data.x, order + 1), np.vander([2.5], order + 1)[0]
        beta, (squares,), *_ = np.linalg.lstsq(matrix, data.y)
        leverage, freedom = point @ np.linalg.solve(matrix.T @ matrix, point), 29 - order
        answer = stats.t(freedom, point @ beta, np.sqrt(squares / freedom * (1 + leverage)))
        assert list(rows.loc[name, ["mean", "sd", "q0.95"]]) == pytest.approx(
            [answer.mean(), answer.std(), answer.ppf(0.95)]
        )
        evidence.append(-15 * np.log(squares) + order / 2 * np.log(2 * np.pi / 30))
    assert rows.weight.dropna().sort_index().tolist() == pytest.approx(
        np.roll(special.softmax(evidence), -1)
    )


def test_categories_and_products_give_each_group_its_own_line(fitted, data):
    rows = fitted(data, "y", structures=["x * g"], at={"x": 1, "g": "b"})
    own = data[data.g == "b"]
    assert rows["mean"].iloc[1] == pytest.approx(np.polyval(np.polyfit(own.x, own.y, 1), 1))


@pytest.mark.parametrize("link", INVERSES)
def test_counts_have_the_moments_of_equation_15(fitted, data, link):
    inverse, binomial = INVERSES[link], link not in ("log", "sqrt", "linear")

    def log_likelihood(b):
        mean = inverse(b[0] + b[1] * data.x.to_numpy())
        if binomial:
            return stats.binom.logpmf(data.hits, data.n, mean).sum()
        return stats.poisson.logpmf(data.calls, mean).sum()

    beta, _, covariance = maximised(log_likelihood, [0.0, 0.1] if binomial else [2.0, 0.5])
    point = np.array([1, 3.0])
    levels = (np.arange(200_000) + 0.5) / 200_000
    means = inverse(stats.norm.ppf(levels, point @ beta, np.sqrt(point @ covariance @ point)))
    how = {"structures": [f"{link}: x"], "family": "binomial" if binomial else "poisson"}
    formula, at = ("hits/n", {"x": 3, "n": 10}) if binomial else ("calls", {"x": 3})
    mean = fitted(data, formula, at=at, predict="mean", **how).iloc[1]
    assert [mean["mean"], mean.sd] == pytest.approx([means.mean(), means.std()], rel=2e-3)
    scatter, size = (10 * means * (1 - means), 10) if binomial else (means, 1)
    expected = [size * means.mean(), np.sqrt(scatter.mean() + size**2 * means.var())]
    count = fitted(data, formula, at=at, **how).iloc[1]
    assert [count["mean"], count.sd] == pytest.approx(expected, rel=2e-3)


def test_many_trials_and_exposures_scale_the_count(fitted, data):
    chance = fitted(data, "hits/n", predict="mean").iloc[1]
    many = fitted(data, "hits/n", at={"n": 100_000}).iloc[1]
    assert [many["mean"], many.sd] == pytest.approx([1e5 * chance["mean"], 1e5 * chance.sd], 3e-3)
    rate = fitted(data, "calls/n", family="poisson", at={"n": 50}).iloc[1]
    # These calls ignore the exposure, so they are overdispersed. The rate is lognormal.
    usual = data.calls.sum() / data.n.sum()
    dispersion = ((data.calls - usual * data.n) ** 2 / (usual * data.n)).sum() / (len(data) - 1)
    expected = 50 * usual * np.exp(dispersion / data.calls.sum() / 2)
    assert rate["mean"] == pytest.approx(expected, rel=1e-6)


def test_equation_10_is_near_the_integral_that_it_approximates(fitted, data):
    z = ((data.x - data.x.mean()) / data.x.std(ddof=0)).to_numpy()
    grid = np.linspace(-2, 2, 161)
    level = special.logit(data.hits.sum() / data.n.sum())
    chances = special.expit(grid[:, None, None] + grid[None, :, None] * z)
    logs = stats.binom.logpmf(data.hits.to_numpy(), data.n.to_numpy(), chances).sum(axis=2)
    by_slope = np.exp(logs).T @ stats.norm.pdf(grid, level, 2.5)
    factor = np.trapezoid(by_slope * stats.norm.pdf(grid, 0, 2.5), grid) / by_slope[80]
    weight = fitted(
        data, "hits/n", structures=["x", "1"], at={"x": 1}, predict="mean", evidence="laplace"
    ).weight
    assert weight["logit: x"] / weight["no effect"] == pytest.approx(factor, rel=0.01)


@pytest.mark.parametrize("options", [{}, {"se": "n"}], ids=["linear", "measured"])
def test_weights_do_not_depend_on_units(fitted, data, options):
    moved = data.assign(x=1e6 + 1e3 * data.x, y=1e-4 * data.y - 7, n=1e-4 * data.n)
    first = fitted(data, "y ~ x", at={"x": 1}, **options)
    second = fitted(moved, "y ~ x", at={"x": 1e6 + 1e3}, **options).loc[first.index]
    for column in ("weight_bic", "weight_laplace"):
        np.testing.assert_allclose(second[column], first[column], rtol=1e-6)


def test_the_shape_of_a_regressions_errors_against_a_grid(fitted, data):
    x, y = (data.x[:12] - 1).to_numpy(), data.y[:12].to_numpy()
    level, slope = np.meshgrid(np.linspace(2, 10, 101), np.linspace(-6, 8, 101))
    gaps = np.abs(y - level[..., None] - slope[..., None] * x)
    sigmas = np.geomspace(0.05, 20, 90)
    masses, means, squares = np.zeros((3, 20))
    for place, shape in enumerate(np.arange(-0.95, 1, 0.1)):
        c, centre = 2 / (1 + shape), level + slope / 2
        errors = stats.gennorm(c)
        misfit = (gaps**c).sum(axis=2)[..., None] / sigmas**c
        density = np.exp(-misfit) * (errors.pdf(0) / sigmas) ** 12
        masses[place], means[place] = density.sum(), (density.sum(axis=2) * centre).sum()
        squares[place] = (density * (centre[..., None] ** 2 + errors.var() * sigmas**2)).sum()
    rows = fitted(data[:12], "y", structures=["x"], errors="power", at={"x": 1.5})
    bands = [f"linear: x, shape {a:g} to {a + 0.5:g}" for a in (-1, -0.5, 0, 0.5)]
    expected = masses.reshape(4, 5).sum(axis=1) / masses.sum()
    assert rows.weight[bands].tolist() == pytest.approx(expected, abs=0.003)
    mean = means.sum() / masses.sum()
    sd = np.sqrt(squares.sum() / masses.sum() - mean**2)
    assert list(rows.loc["composite", ["mean", "sd"]]) == pytest.approx([mean, sd], rel=0.005)


@pytest.mark.parametrize("between", [0, 3])
def test_fixed_and_random_effects_against_a_grid(fitted, between):
    rng = np.random.default_rng(5)
    errors = rng.uniform(0.5, 2, 9)
    effects = rng.normal(2, np.hypot(errors, between))
    mu, shrinkage = np.linspace(-25, 25, 251), (np.arange(1000) + 0.5) / 1000
    extra = (1 / shrinkage - 1) / np.mean(errors**-2)
    spread = np.sqrt(errors**2 + extra[:, None, None])
    random = stats.norm.pdf(effects, mu[:, None], spread).prod(axis=2)
    fixed = stats.norm.pdf(effects, mu[:, None], errors).prod(axis=1)
    rows = fitted(pd.DataFrame({"effect": effects, "se": errors}), "effect", se="se")
    odds = rows.weight["random effects"] / rows.weight["fixed effects"]
    assert odds == pytest.approx(random.mean(axis=0).sum() / fixed.sum(), rel=1e-3)
    assert rows.sd["fixed effects"] == pytest.approx(np.sum(errors**-2) ** -0.5)
    mean = (random * mu).sum() / random.sum()
    variance = (random * ((mu - mean) ** 2 + extra[:, None])).sum() / random.sum()
    assert list(rows.loc["random effects", ["mean", "sd"]]) == pytest.approx(
        [mean, np.sqrt(variance)], rel=2e-3
    )


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_counts_that_scatter_too_much_get_intervals_that_hold(fitted, family):
    rng = np.random.default_rng(8)

    def draw(size):
        if family == "poisson":
            return rng.negative_binomial(5, 0.1, size)
        return rng.binomial(100, rng.beta(4, 6, size))

    table = pd.DataFrame({"y": draw(400), "n": 100, "noise": rng.normal(size=400)})
    formula = "y ~ noise" if family == "poisson" else "y/n ~ noise"
    rows = fitted(table, formula, family=family, at={"noise": 0})
    composite, later = rows.loc["composite"], draw(20_000)
    assert composite["sd"] == pytest.approx(table["y"].std(), rel=0.02)
    held = (composite["q0.05"] <= later) & (later <= composite["q0.95"])
    assert held.mean() == pytest.approx(0.9, abs=0.03)
    assert rows.loc["no effect", "weight"] > 0.5
    assert "widened" in " ".join(rows.attrs["notes"])
