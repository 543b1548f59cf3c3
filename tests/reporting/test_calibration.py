import numpy as np
import polars as pl
import pytest
from scipy import special, stats

from prequent.reporting import calibration as tables

BY = ["target", "model"]
OPTIONAL = ["pit_low", "pit_high", "z", "log_score", "brier", "outcome"]
COVERAGES = ["coverage_50", "coverage_90", "coverage_95"]


def in_chunks(table):
    return lambda frame, by: table(lambda columns: frame.iter_slices(50_000), by)


calibration, coverage_curve, pit_histogram = map(
    in_chunks, (tables.calibration, tables.coverage_curve, tables.pit_histogram)
)


def scored(lag=1, **columns):
    """Arrays have the shape (models, rounds, series)."""
    shape = np.broadcast_shapes(*(np.shape(values) for values in columns.values()))
    model, round_, _ = np.indices(shape).reshape(3, -1)
    given = {k: np.broadcast_to(v, shape).ravel().astype(float) for k, v in columns.items()}
    absent = {name: pl.lit(None, pl.Float64) for name in OPTIONAL + COVERAGES if name not in given}
    frame = pl.DataFrame({"model": model, "model_number": model, "round": round_, **given})
    return frame.with_columns(target=pl.lit("t"), lag=pl.lit(lag, pl.Int64), **absent)


def from_pit(low, high, lag=1, **more):
    held = {f"coverage_{p}": (high >= 0.5 - p / 200) & (low <= 0.5 + p / 200) for p in (50, 90, 95)}
    return scored(lag, pit_low=low, pit_high=high, **held, **more)


def normal(z, lag=1):
    return from_pit(special.ndtr(z), special.ndtr(z), lag, z=z, log_score=z**2 / 2)


def events(p, happened):
    low, high = np.where(happened, 1 - p, 0), np.where(happened, 1, 1 - p)
    return scored(pit_low=low, pit_high=high, outcome=happened, brier=p, log_score=p)


def kinds(frame):
    return calibration(frame, BY)["verdict"].str.split(":").list.first()


def blamed(frame):
    return (~kinds(frame).is_in(["calibrated", "too little data"])).mean()


def shocks(seed, shape, correlation=0.0, overlap=1):
    rng = np.random.default_rng(seed)
    models, rounds, series = shape
    common = rng.normal(size=(models, rounds + overlap - 1, 1))
    own = rng.normal(size=(models, rounds + overlap - 1, series))
    steps = np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own
    return sum(steps[:, k : k + rounds] for k in range(overlap)) / np.sqrt(overlap)


@pytest.mark.parametrize(
    ("scale", "shift", "kind"),
    [
        (1, 0, "calibrated"),
        (2, 0, "too narrow"),
        (0.5, 0, "too wide"),
        (1, 1, "too low"),
        (1, -3, "too high"),
    ],
)
def test_the_verdict_names_the_error(scale, shift, kind):
    assert (kinds(normal(scale * shocks(1, (50, 150, 1)) + shift)) == kind).mean() >= 0.85


@pytest.mark.parametrize(
    ("series", "correlation", "overlap"), [(1, 0, 1), (30, 0.5, 1), (30, 0.9, 1), (10, 0.5, 4)]
)
def test_outcomes_that_move_together_are_not_taken_for_an_error(series, correlation, overlap):
    frame = normal(shocks(2, (400, 40, series), correlation, overlap), overlap)
    assert blamed(frame) <= (0.06 if overlap == 1 else 0.08)


def test_the_figures_are_those_of_the_rows():
    z = 2 * shocks(3, (1, 60, 5))
    row = calibration(normal(z), BY).row(0, named=True)
    held = (abs(z) <= stats.norm.ppf(0.95)).mean()
    assert (row["n"], row["rounds"]) == (300, 60)
    assert [row["z_mean"], row["z_sd"]] == pytest.approx([z.mean(), z.std(ddof=1)])
    assert row["coverage_90"] == pytest.approx(held)
    assert f"% intervals held {row['coverage_95']:.0%} of outcomes" in row["verdict"]


@pytest.mark.parametrize("mass", [{}, {"log_score": 1.0}])
def test_counts_with_ties_are_not_too_wide(mass):
    y = np.random.default_rng(4).poisson(0.4, (20, 100, 20))
    frame = from_pit(stats.poisson.cdf(y - 1, 0.4), stats.poisson.cdf(y, 0.4), **mass)
    assert frame["coverage_50"].mean() > 0.9
    assert set(kinds(frame)) == {"calibrated"}


@pytest.mark.parametrize(
    ("scale", "kind"), [(1, "calibrated"), (2, "too narrow"), (0.5, "too wide")]
)
def test_quantiles_that_state_none_of_the_usual_intervals_are_still_judged(scale, kind):
    pit = special.ndtr(scale * shocks(10, (1, 200, 1)))
    assert kinds(scored(pit_low=pit, pit_high=pit)).item() == kind


def test_errors_at_two_levels_do_not_cancel():
    pit = np.random.default_rng(5).choice(
        [0.01, 0.4, 0.6, 0.99], (1, 400, 1), p=[0.15, 0.35, 0.35, 0.15]
    )
    words = calibration(from_pit(pit, pit), BY)["verdict"].item()
    assert words.startswith("too narrow")
    assert "too wide: its 50% intervals held" in words


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 1, 500), (1, 10, 1)])
def test_a_short_record_is_too_little_data(shape):
    assert kinds(normal(shocks(6, shape))).item() == "too little data"


@pytest.mark.parametrize("table", [calibration, pit_histogram, coverage_curve])
def test_no_forecasts_give_no_rows(table):
    frame = normal(shocks(7, (1, 5, 1)))
    assert table(frame.clear(), BY).is_empty()
    assert table(frame.clear(), BY).is_empty()


def test_points_and_unordered_categories_are_named_as_such():
    ones = np.ones((1, 30, 1))
    assert kinds(scored(outcome=ones)).item() == "point forecasts"
    assert kinds(scored(outcome=ones, brier=0.2)).item() == "unordered categories"
    assert pit_histogram(scored(outcome=ones), BY).is_empty()


def test_events_are_judged_by_their_frequency_and_confidence():
    rng = np.random.default_rng(8)
    p, luck = rng.uniform(0.1, 0.9, (2, 1, 2000, 1))[0], rng.random((1, 2000, 1))
    assert kinds(events(p, luck < p)).item() == "calibrated"
    assert kinds(events(p / 2, luck < p)).item() == "too low"
    assert kinds(events(special.expit(3 * special.logit(p)), luck < p)).item() == "too narrow"
    assert blamed(events(np.array(0.02), rng.random((400, 100, 1)) < 0.02)) <= 0.05


def test_a_tie_is_shared_between_the_bins_that_it_spans():
    histogram = pit_histogram(from_pit(np.full((1, 1, 1), 0.2), np.full((1, 1, 1), 0.6)), BY)
    assert histogram["share"].to_list() == pytest.approx([0, 0, *[0.25] * 4, 0, 0, 0, 0], abs=1e-7)


@pytest.mark.parametrize(
    ("table", "column"), [(pit_histogram, "share"), (coverage_curve, "observed")]
)
def test_bands_hold_calibrated_models_whose_series_move_together(table, column):
    rows = table(normal(shocks(9, (200, 50, 30), 0.7)), BY)
    assert 0.92 <= rows.select(pl.col(column).is_between("band_low", "band_high").mean()).item() < 1


def test_the_composites_mass_on_its_median_is_taken_as_stated():
    """It gives no rain 70%, and there never is any."""
    dry = from_pit(np.zeros((1, 60, 20)), np.full((1, 60, 20), 0.7))
    assert "too high" in calibration(dry.with_columns(model_number=-1), BY)["verdict"][0]
    assert "too high" not in calibration(dry, BY)["verdict"][0]
