from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from histories import day, normals, outcomes, points
from prequent import InputError, Monitor
from prequent.ingest import inputs
from prequent.ingest.inputs import Input
from prequent.monitor import depot
from prequent.store import targets


def test_the_same_file_under_another_name_changes_nothing(monitor, tmp_path):
    for name in ("one.csv", "two.csv"):
        normals(("a", 0, 1, 0, 1)).write_csv(tmp_path / name)
    monitor.ingest_forecasts(tmp_path / "one.csv")
    monitor.recalibrate()
    receipt = monitor.ingest_forecasts(tmp_path / "two.csv")
    assert "already stored" in str(receipt)
    assert len(monitor.batches()) == 1
    assert monitor.recalibrate().run is None


def test_a_file_that_changes_back_is_a_revision(monitor, tmp_path):
    for value in (10, 12, 10):
        outcomes((1, value)).write_csv(tmp_path / "sales.csv")
        monitor.ingest_outcomes(tmp_path / "sales.csv")
    assert monitor.outcomes(versions=True)["value"].tolist() == [10, 12, 10]


def test_one_bad_input_does_not_stop_the_others(monitor):
    with pytest.raises(InputError) as refusal:
        monitor.ingest_forecasts(
            [normals(("a", 0, 1, 0, 1)), normals(("b", 0, 1, 0, 1), ("b", 0, 2, 0, -1))]
        )
    assert (refusal.value.receipt.refused, refusal.value.receipt.batches) == (1, [1])
    assert monitor.models()["model"].tolist() == ["a"]


def test_a_dry_run_stores_nothing(monitor, store):
    receipt = monitor.ingest_forecasts(normals(("a", 0, 1, 0, 1)), dry_run=True)
    assert receipt.targets[0].forecasts.new == 1
    assert not Path(store).exists()
    monitor.ingest_outcomes(outcomes((1, 1)))
    assert (
        monitor.ingest_forecasts(normals(("a", 0, 1, 0, 1)), dry_run=True).targets[0].matched == 1
    )
    assert len(monitor.batches()) == 1


def test_the_receipt_counts_new_revised_and_unchanged(monitor):
    monitor.ingest_outcomes(outcomes((1, 1, 5), (2, 2, 5), (3, 3, 5)))
    counts = (
        monitor.ingest_outcomes(outcomes((1, 1, 5), (2, 2, 6), (3, 4, 6), (4, 4, 6)))
        .targets[0]
        .outcomes
    )
    assert (counts.new, counts.revised, counts.unchanged) == (1, 1, 2)


def test_keys_that_differ_by_a_leading_zero_get_a_hint(monitor):
    monitor.ingest_forecasts(points(("a", 0, 1, 1), series="01"))
    receipt = monitor.ingest_outcomes(outcomes((1, 1), series="1"))
    assert receipt.targets[0].matched == 0
    assert "'01' and outcomes '1'" in str(receipt)


def test_dates_a_day_apart_get_a_hint(monitor):
    monitor.ingest_forecasts(points(("a", 0, 7, 1), ("a", 0, 14, 1)))
    assert f"outcome is for {day(8)}" in str(monitor.ingest_outcomes(outcomes((8, 1), (15, 1))))


def test_a_negative_count_is_stored_flagged_and_left_out_of_log_scores(monitor):
    monitor.ingest_forecasts(normals(*(("a", n, n + 1, 20, 3) for n in range(12))))
    monitor.ingest_outcomes(outcomes(*((n, 20, n) for n in range(1, 13))))
    assert "Negative" in str(monitor.ingest_outcomes(outcomes((3, -2, 20))))
    monitor.recalibrate()
    logged = monitor.scores(model="a", scale="log")
    assert (monitor.scores(model="a")["n"].item(), logged["n"].item()) == (12, 11)
    assert "negative outcome: 1 task" in logged.attrs["notes"][0]


def vintages(factor, scatter):
    rng = np.random.default_rng(0)
    level = 100 + np.arange(20.0)
    again = level * factor * (1 + rng.normal(0, scatter, 20))
    return outcomes(
        *zip(range(20), level, [30] * 20, strict=True),
        *zip(range(20), again, [40] * 20, strict=True),
    )


def test_a_rebasing_stops_the_ingest_until_a_release_is_chosen(monitor):
    with pytest.raises(InputError, match=r"by about 1\.5.*--release first"):
        monitor.ingest_outcomes(vintages(1.5, 0.005))
    assert monitor.batches().empty
    assert monitor.ingest_outcomes(vintages(1.5, 0.005), settings={"release": "first"}).batches


def test_ordinary_revisions_are_no_rebasing(monitor):
    assert monitor.ingest_outcomes(vintages(1.05, 0.05)).targets[0].outcomes.revised == 20


@pytest.mark.parametrize(("absent", "scored"), [("zero", 28), ("unknown", 14)])
def test_small_counts_with_gaps_and_no_zero_need_a_choice(monitor, absent, scored):
    sales = outcomes(*((n, 1 + n % 3) for n in (1, *range(4, 29, 2))))
    monitor.ingest_forecasts(points(*(("a", n, n + 1, 0) for n in range(40))))
    with pytest.raises(InputError, match="--absent zero"):
        monitor.ingest_outcomes(sales)
    monitor.ingest_outcomes(sales, settings={"absent": absent})
    monitor.recalibrate()
    row = monitor.scores(model="a").iloc[0]
    assert (row["n"], row["ae_median"]) == (scored, pytest.approx(sales["value"].sum() / scored))


def test_an_absent_row_is_not_zero_before_a_later_row_is_known(monitor):
    monitor.ingest_forecasts(points(("a", 0, 1, 0), ("a", 0, 2, 0)))
    monitor.ingest_outcomes(outcomes((2, 4, 9)), settings={"absent": "zero"})
    monitor.recalibrate()
    assert [monitor.scores(as_of=day(n), model="a")["n"].sum() for n in (8, 9)] == [0, 2]


def test_pandas_frames_are_read_as_polars_ones_are(monitor):
    monitor.ingest_forecasts(normals(("a", 0, 1, 3, 1)).to_pandas())
    monitor.ingest_outcomes(
        outcomes((1, 5)).with_columns(pl.col("value").cast(pl.Int8)).to_pandas()
    )
    monitor.recalibrate()
    assert monitor.scores(model="a")["ae_median"].item() == 2


def test_an_untouched_file_is_not_read_again(monitor, tmp_path, monkeypatch):
    path, read = tmp_path / "sales.csv", []
    monkeypatch.setattr(inputs, "time", SimpleNamespace(time_ns=lambda: 2**62))
    monkeypatch.setattr(Input, "load", lambda place: read.append(1) or path.read_bytes())
    outcomes((1, 10)).write_csv(path)
    assert [len(monitor.ingest_outcomes(path).batches) for _ in range(2)] == [1, 0]
    assert len(read) == 1
    outcomes((1, 100)).write_csv(path)
    assert monitor.ingest_outcomes(path).targets[0].outcomes.revised == 1


def test_settings_given_to_an_ingest_go_with_its_undo(monitor):
    def chosen():
        with monitor.database.read() as connection:
            return targets.listing(connection)["t"].chosen

    monitor.set_target("t", delay="1d")
    monitor.ingest_outcomes([outcomes((1, 1)), outcomes((2, 1))], settings={"delay": "2d"})
    monitor.ingest_outcomes(outcomes((3, 1)), settings={"delay": "3d", "release": "first"})
    monitor.set_target("t", release="first")
    monitor.undo([1, 3])
    assert chosen() == {"delay": "2d", "release": "first"}
    monitor.undo(2)
    assert chosen() == {"delay": "1d", "release": "first"}


def test_a_source_that_clashes_with_the_store_leaves_no_trace(monitor):
    monitor.ingest_forecasts(normals(("a", 0, 1, 0, 1, 0)))
    clashing = normals(("a", 0, 1, 5, 1, 0), ("b", 0, 1, 0, 1, 0))
    with pytest.raises(InputError, match="another value") as refusal:
        monitor.ingest_forecasts([clashing, normals(("c", 0, 1, 0, 1))])
    assert refusal.value.receipt.batches == [2]
    assert monitor.models()["model"].tolist() == ["a", "c"]


def test_targets_that_arrive_together_are_kept_apart(monitor):
    weekly = [normals(("a", 0, 7, 0, 1), ("a", 0, 14, 0, 1), target=name) for name in "tu"]
    monitor.ingest_forecasts(pl.concat([*weekly, normals(("a", 0, 1, 0, 1), target="v")]))
    monitor.ingest_outcomes(outcomes((7, 1), target="u"))
    receipt = monitor.ingest_outcomes(pl.concat(outcomes((7, 2), target=name) for name in "tuv"))
    found = [(each.outcomes.new, each.outcomes.revised, each.matched) for each in receipt.targets]
    assert found == [(1, 0, 1), (0, 1, 1), (1, 0, 0)]


def test_a_command_too_large_for_memory_is_stored_as_a_small_one_is(tmp_path, monkeypatch):
    told = outcomes((1, 1), (2, 2), (3, None)).with_columns(
        lower=pl.Series([None, None, 0]), upper=5
    )
    asked = [normals(*((model, n, n + 1, n, 1) for n in range(3))) for model in "ab"]

    def stored(name):
        with Monitor(tmp_path / name) as monitor:
            said = [monitor.ingest_forecasts(asked), monitor.ingest_outcomes(told)]
            said += [monitor.ingest_outcomes(told.reverse()), monitor.undo(3)]
            monitor.recalibrate()
            tables = monitor.outcomes(), monitor.forecast(origin="all", model="b")
            return [each.targets[0].outcomes for each in said[:3]], [t.to_csv() for t in tables]

    small = stored("small.db")
    monkeypatch.setattr(depot, "IN_MEMORY", 0)
    monkeypatch.setattr(depot, "SLAB_BYTES", 500)
    assert stored("large.db") == small


def test_revisions_far_apart_are_each_set_against_their_own_block(monitor, monkeypatch):
    monkeypatch.setattr("prequent.store.blocks._OUTCOME_BLOCK_BYTES", 150)
    monitor.ingest_outcomes(outcomes(*((n, float(n), n) for n in range(12))))
    receipt = monitor.ingest_outcomes(outcomes((2, 9.0, 20), (6, 6.0, 6), (9, 1.0, 20)))
    assert "2 revised" in str(receipt)
    assert len(monitor.outcomes(versions=True)) == 14
    with pytest.raises(InputError, match="another value"):
        monitor.ingest_outcomes(outcomes((0, 0.0, 0), (11, 5.0, 11)))
