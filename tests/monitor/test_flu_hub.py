"""The main job on a real hub, against other tools' values."""

import json
import subprocess
import sys

import pandas as pd
import pytest

from prequent import Monitor

TARGET = "wk inc flu hosp"
SEASONS = {"2023-24": ("2023-10-14", "2024-05-04"), "2024-25": ("2024-11-23", "2025-05-31")}

pytestmark = pytest.mark.xdist_group("flu")


@pytest.fixture(scope="module")
def flu(unpacked, tmp_path_factory):
    with Monitor(tmp_path_factory.mktemp("flu") / "flu.db") as monitor:
        monitor.ingest_hub(unpacked("flusight"))
        monitor.set_models("FluSight-*", role="benchmark")
        monitor.recalibrate(target=TARGET)
        yield monitor


def ours(name):
    return name.removeprefix("interval_").removeprefix("wis_")


@pytest.mark.parametrize("season", SEASONS)
def test_the_leaderboard_equals_scoringutils(flu, shared, season):
    theirs = pd.read_csv(
        shared / "reference" / f"scoringutils_by_model_{season}.csv", index_col="model"
    )
    start, end = SEASONS[season]
    scores = flu.scores(
        target=TARGET, start=start, end=end, horizon=[0, 1, 2, 3], baseline="FluSight-baseline"
    )
    scores = scores.set_index("model").drop("composite")
    assert set(scores.index) == set(theirs.index)
    theirs = theirs.rename(columns=ours)
    pd.testing.assert_frame_equal(
        scores.loc[theirs.index, theirs.columns], theirs, rtol=1e-9, atol=1e-12, check_dtype=False
    )


def test_single_forecasts_equal_scoringutils(flu, shared):
    path = shared / "reference" / "scoringutils_per_forecast_2023-24.csv"
    theirs = pd.read_csv(path, dtype={"location": str}, parse_dates=["reference_date"]).rename(
        columns=ours
    )
    scores = flu.scores(
        target=TARGET, end="2024-05-04", horizon=[0, 1, 2, 3], by=["origin", "horizon", "location"]
    )
    keys = theirs[["model", "reference_date", "horizon", "location"]].itertuples(index=False)
    figures = theirs.loc[:, "wis":].astype(float)
    found = scores.set_index(["model", "origin", "horizon", "location"]).loc[
        list(keys), figures.columns
    ]
    assert found.to_numpy() == pytest.approx(figures.to_numpy(), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("season", SEASONS)
def test_the_composite_beats_the_hubs_ensemble(flu, shared, unpacked, tmp_path, season):
    start, end = SEASONS[season]
    flu.forecast(target=TARGET, start=start, end=end).to_parquet(tmp_path / "composite.parquet")
    arguments = [tmp_path / "composite.parquet", unpacked("flusight"), "FluSight-ensemble"]
    command = [
        sys.executable,
        shared / "tools" / "referee.py",
        *arguments,
        "--from",
        start,
        "--to",
        end,
    ]
    assert json.loads(subprocess.check_output(command))["wis_ratio"] <= 0.95


def test_the_ensemble_gets_a_verdict_in_plain_words(flu):
    row = flu.calibration(target=TARGET, model="FluSight-ensemble", start="2024-11-01").iloc[0]
    assert row["verdict"].startswith("too narrow")
    assert row["coverage_95"] == pytest.approx(0.82, abs=0.01)


def test_the_same_hub_again_changes_nothing(flu, unpacked):
    receipt = flu.ingest_hub(unpacked("flusight"))
    assert (receipt.batches, receipt.already_stored) == ([], 2455)


def test_the_hubs_ensemble_is_found_too_narrow_in_the_second_season(flu):
    found = flu.alarms(target=TARGET, model="FluSight-ensemble", kind="too_narrow")
    (raised_at,) = found["raised_at"]
    assert pd.Timestamp("2024-11-23") <= raised_at <= pd.Timestamp("2025-03-01")
