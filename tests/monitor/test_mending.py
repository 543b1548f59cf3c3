import polars as pl
import pytest

from histories import all_results, assert_identical, day, history, normals, outcomes, points
from prequent import Monitor, PrequentError


def members(monitor, origin):
    monitor.recalibrate()
    return sorted(monitor.weights(origin=day(origin))["model"])


def loaded(forecasts, versions):
    monitor = Monitor(":memory:")
    monitor.ingest_forecasts(forecasts)
    monitor.ingest_outcomes(versions)
    monitor.recalibrate()
    return monitor


def test_an_undone_file_is_as_if_it_had_never_come(monitor):
    forecasts, versions = history(5)
    wrong = forecasts.with_columns(pl.col("mean") * 1000, pl.col("origin", "time").dt.year())
    receipt = monitor.ingest_forecasts(
        wrong.unique(["model", "series"]).rename({"series": "shop"}), keys=["shop"]
    )
    monitor.recalibrate()
    monitor.undo(receipt.batches, reason="wrong file")
    monitor.ingest_forecasts(forecasts)
    monitor.ingest_outcomes(versions)
    monitor.recalibrate()
    assert_identical(all_results(monitor), all_results(loaded(forecasts, versions)))
    assert monitor.batches()["undo_reason"].dropna().tolist() == ["wrong file"]


def test_undo_keeps_the_rows_that_later_files_repeated(monitor):
    forecasts, versions = history(6)
    first = monitor.ingest_forecasts(forecasts.head(60)).batches
    first += monitor.ingest_outcomes(versions.head(9)).batches
    assert monitor.ingest_forecasts(forecasts).targets[0].forecasts.unchanged == 60
    monitor.ingest_outcomes(versions)
    monitor.undo(first)
    monitor.recalibrate()
    assert_identical(all_results(monitor), all_results(loaded(forecasts, versions)))


def test_after_an_undo_the_same_file_can_come_again(monitor):
    frame = points(("a", 0, 1, 1))
    monitor.undo(monitor.ingest_forecasts(frame).batches)
    assert monitor.ingest_forecasts(frame).targets[0].forecasts.new == 1


@pytest.mark.parametrize(("batch", "message"), [(1, "undone already"), (9, "does not exist")])
def test_undo_names_a_batch_that_it_cannot_void(monitor, batch, message):
    monitor.undo(monitor.ingest_forecasts(points(("a", 0, 1, 1))).batches)
    with pytest.raises(PrequentError, match=message):
        monitor.undo(batch)


@pytest.fixture
def rivals(monitor):
    monitor.ingest_forecasts(
        normals(*((m, n, n + h, 0, 1) for m in "ab" for n in range(5) for h in (1, 2)))
    )
    monitor.ingest_outcomes(outcomes(*((n, 0.5) for n in range(1, 7))))
    return monitor


def test_an_excluded_model_is_back_in_the_next_round_and_still_scored(rivals):
    batch = rivals.exclude("a", day(3), reason="wrong units")
    assert (members(rivals, 3), members(rivals, 4)) == (["b"], ["a", "b"])
    assert rivals.scores(model="a")["n"].item() == 10
    rivals.undo(batch)
    assert members(rivals, 3) == ["a", "b"]


def test_excluding_from_a_round_that_does_not_exist_stores_nothing(rivals):
    with pytest.raises(PrequentError, match="no round"):
        rivals.exclude("a", [day(3), day(30)], reason="typo")
    assert len(rivals.batches()) == 2


def test_a_retracted_forecast_enters_nothing_until_it_is_restated(rivals):
    assert rivals.retract_forecasts(day(3), model="a", horizon=2, reason="mistake")[1] == 1
    for restate, count in ((None, 9), (False, 9), (True, 10)):
        if restate is not None:
            rivals.ingest_forecasts(normals(("a", 3, 5, 0.5, 1)), restate=restate)
        rivals.recalibrate()
        assert rivals.scores(model="a")["n"].item() == count


def test_a_withdrawn_outcome_is_gone_until_it_comes_back(monitor):
    monitor.ingest_forecasts(points(("a", 0, 1, 0)))
    monitor.ingest_outcomes(outcomes((1, 5, 1)))
    monitor.retract_outcomes(day(1), as_of=day(2), reason="meter fault")
    monitor.ingest_outcomes(outcomes((1, 5, 3)))
    monitor.recalibrate()
    assert [len(monitor.scores(model="a", as_of=day(n))) for n in (1, 2, 3)] == [1, 0, 1]


def test_a_withdrawn_outcome_takes_its_evidence_back(monitor):
    monitor.set_target("t", method="bma")
    monitor.ingest_forecasts(
        normals(*((m, n, n + 1, mean, 1) for n in range(4) for m, mean in (("a", 0), ("b", 1))))
    )
    monitor.ingest_outcomes(outcomes((1, 0, 1)))
    monitor.retract_outcomes(day(1), as_of=day(3), reason="meter fault")
    monitor.recalibrate()
    weights = monitor.weights(origin="all", model="a")["weight"].round(6).tolist()
    assert weights == [0.5, 0.622459, 0.622459, 0.5]


def test_a_rename_carries_the_record_and_role_and_later_files(rivals):
    rivals.set_models("a", role="benchmark")
    rivals.rename_model("a", "z")
    rivals.ingest_forecasts(normals(("a", 5, 6, 0, 1)))
    rivals.recalibrate()
    assert rivals.models().set_index("model")["role"].to_dict() == {"b": "member", "z": "benchmark"}
    assert rivals.scores(model="z")["n"].item() == 11


def test_a_rename_joins_two_records_unless_they_overlap(rivals):
    rivals.ingest_forecasts(normals(("a2", 5, 6, 0, 1)))
    rivals.rename_model("a", "a2")
    rivals.recalibrate()
    assert rivals.scores(model="a2")["n"].item() == 11
    with pytest.raises(PrequentError, match="both answer"):
        rivals.rename_model("b", "a2")


def test_a_withdrawal_dated_before_any_value_is_refused(monitor):
    monitor.ingest_outcomes(outcomes((1, 5.0, 3)))
    with pytest.raises(PrequentError, match="nothing was withdrawn"):
        monitor.retract_outcomes(day(1), as_of=day(2), reason="a slip")


@pytest.mark.parametrize("name", ["", "a\x1b[2J", "a" * 1001])
def test_a_new_name_is_one_that_a_file_could_give(monitor, name):
    monitor.ingest_forecasts(normals(("a", 0, 1, 0.0, 1.0)))
    with pytest.raises(PrequentError, match="cannot be the new name"):
        monitor.rename_model("a", name)
