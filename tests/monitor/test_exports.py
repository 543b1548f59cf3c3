import json
import shutil

import pandas as pd
import polars as pl
import pytest

from histories import (
    all_results,
    assert_identical,
    day,
    history,
    ingest_in_forms,
    normals,
    outcomes,
    points,
)
from prequent import Monitor, PrequentError


def copied(monitor, folder):
    monitor.recalibrate()
    monitor.export_store(folder)
    copy = Monitor(":memory:")
    copy.ingest_export(folder)
    copy.recalibrate()
    return copy


def test_a_mended_store_ingests_back_to_equal_results(monitor, tmp_path):
    forecasts, versions = history(8)
    ingest_in_forms(monitor, forecasts)
    monitor.ingest_outcomes(versions)
    first = forecasts.filter(model="a")
    monitor.ingest_forecasts(first.head(3).with_columns(mean=0.0))
    monitor.ingest_forecasts(first.tail(3).with_columns(mean=45.0), restate=True)
    monitor.ingest_outcomes(versions.head(1).drop("as_of").with_columns(value=1.0))
    monitor.retract_forecasts(day(14), model="b", reason="mistake")
    monitor.retract_outcomes(day(21), as_of=day(60), reason="fault")
    monitor.exclude("a", day(35), reason="units")
    monitor.set_models("b", prior=3)
    monitor.set_target("t", lower=0)
    monitor.rename_model("c", "z")

    copy = copied(monitor, tmp_path / "export")
    assert_identical(all_results(monitor), all_results(copy))
    assert len(copy.late()) == len(monitor.late()) == 3


def one(target, **columns):
    return pl.DataFrame({"target": target, "model": "a", "origin": 2000, "time": 2001, **columns})


def test_every_form_survives_an_export(monitor, tmp_path):
    edges = {"lower": [-float("inf"), 1, 2], "upper": [1, 2, float("inf")]}
    forms = [
        one("gamma", family="gamma", shape=[2.0], rate=0.5),
        one("mixture", family="mixnorm", means=["0 4"], sds="1 2", weights="0.25 0.75"),
        one("quantiles", quantile=[0.00001, 0.5, 1], value=[1, 2, 5]),
        one("samples", sample=["x", "y", "z"], value=[3, 1, 2]),
        one(
            "histogram",
            **{k: pl.Series(v, dtype=float, strict=False) for k, v in edges.items()},
            probability=[0.25, 0.5, 0.25],
        ),
        one("event", probability=[0.3]),
        one("interval", lower=[0.0], upper=[3.0]),
        one("scenarios", scenario=["low", "high"], point=[1, 3]),
        one("categories", category=["dry", "wet"], probability=[0.25, 0.75]),
    ]
    monitor.ingest_forecasts(forms)
    numeric = [form["target"][0] for form in forms[:-1]]
    monitor.ingest_outcomes(pl.DataFrame({"target": numeric, "time": 2001, "value": 1}))
    monitor.ingest_outcomes(pl.DataFrame({"target": ["categories"], "time": 2001, "value": "wet"}))
    monitor.set_scenario("low", prior=0.9)

    copy = copied(monitor, tmp_path / "export")
    for table in (Monitor.forecast, Monitor.scores, Monitor.bounds, Monitor.outcomes):
        pd.testing.assert_frame_equal(table(monitor), table(copy))


def test_a_time_zone_survives_an_export(monitor, tmp_path):
    monitor.ingest_forecasts(normals(("a", 0, 1, 0, 1)), timezone="Asia/Tokyo")
    monitor.ingest_outcomes(outcomes((1, 1, 2)))
    copy = copied(monitor, tmp_path / "export")
    assert copy.outcomes().equals(monitor.outcomes())


def test_an_export_does_not_write_into_a_folder_that_is_in_use(monitor, tmp_path):
    monitor.ingest_forecasts(points(("a", 0, 1, 0)))
    with pytest.raises(PrequentError, match="not empty"):
        monitor.export_store(tmp_path)


@pytest.mark.parametrize("name", ["v6/target_file", "v4/flusight", "simple"])
def test_a_submission_fits_tasks_json_and_reads_back_as_the_composite(
    monitor, unpacked, tmp_path, name
):
    hub = shutil.copytree(unpacked("hubverse") / "testhubs" / name, tmp_path / "hub")
    monitor.ingest_hub(hub)
    monitor.recalibrate()
    path, _ = monitor.export_submission(hub, model="our-mix")
    written = pl.read_csv(path, infer_schema=False)

    config = json.loads((hub / "hub-config" / "tasks.json").read_text())
    tasks = [task for round_ in config["rounds"] for task in round_["model_tasks"]]

    def listed(values):
        return [str(v) for part in ("required", "optional") for v in values.get(part) or []] or [
            "NA"
        ]

    for row in written.drop("value", "output_type_id").unique().to_dicts():
        kind = row.pop("output_type")
        assert any(
            kind in task["output_type"]
            and all(v in listed(task["task_ids"].get(k, {})) for k, v in row.items())
            for task in tasks
        ), row

    with pytest.raises(PrequentError, match="--replace"):
        monitor.export_submission(hub, model="our-mix")
    before = monitor.forecast(quantiles=0.5).dropna(subset="value")
    monitor.ingest_hub(hub)
    monitor.recalibrate()
    assert monitor.forecast(quantiles=0.5).dropna(subset="value").equals(before), "it is no member"
    back = monitor.forecast(model="our-mix", quantiles=0.5).dropna(subset="value")
    both = back.merge(before, on=[c for c in back.columns if c not in ("model", "value")])
    assert len(both) > 0
    assert both["value_x"].to_numpy() == pytest.approx(both["value_y"].to_numpy(), abs=0.5)


def test_the_step_survives_the_retraction_of_the_forecasts_that_gave_it(monitor, tmp_path):
    monitor.ingest_forecasts(points(("a", 0, 14, 1.0), ("b", 0, 7, 1.0)))
    monitor.retract_forecasts(day(0), model="b", reason="a slip")
    copy = copied(monitor, tmp_path / "export")
    assert set(copy.forecast()["horizon"]) == set(monitor.forecast()["horizon"]) == {2}


def test_a_withdrawal_of_undone_outcomes_is_not_exported(monitor, tmp_path):
    monitor.ingest_forecasts(points(("a", 0, 7, 1.0)))
    told = monitor.ingest_outcomes(outcomes((7, 1.0))).batches
    monitor.retract_outcomes(day(7), reason="a slip")
    monitor.undo(told)
    assert copied(monitor, tmp_path / "export").outcomes().empty


def test_an_order_that_omits_stored_categories_survives_an_export(monitor, tmp_path):
    monitor.ingest_forecasts(one("t", category=["x", "y", "z"], probability=[0.2, 0.3, 0.5]))
    monitor.ingest_outcomes(pl.DataFrame({"target": "t", "time": [2001], "value": "w"}))
    monitor.set_target("t", categories=["z", "x"])
    copy = copied(monitor, tmp_path / "export")
    assert copy.forecast().equals(monitor.forecast())
    assert copy.targets()["categories"].tolist() == ["z, x"]
