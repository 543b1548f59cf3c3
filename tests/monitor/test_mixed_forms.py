"""Targets whose models answer in different forms."""

import polars as pl
import pytest

from histories import day, normals, outcomes, points
from prequent import InputError


def events(*rows):
    return points(*rows).rename({"point": "probability"})


@pytest.mark.both_databases
@pytest.mark.parametrize("order", [1, -1])
def test_an_event_and_a_quantity_cannot_share_a_target(monitor, order):
    first, second = [events(("a", 0, 7, 0.5)), normals(("b", 7, 14, 0.4, 0.2))][::order]
    monitor.ingest_forecasts(first)
    with pytest.raises(InputError, match=r"line 1: .* a target of its own") as caught:
        monitor.ingest_forecasts([second, first.with_columns(model=pl.lit("c"))])
    assert (caught.value.receipt.refused, len(caught.value.receipt.batches)) == (1, 1)
    monitor.set_target("t", method="equal")
    assert monitor.recalibrate().targets["t"].rounds == 1


def test_a_point_may_come_beside_its_own_probability(monitor):
    both = events(("a", 0, 7, 0.3)).with_columns(point=0.0)
    with pytest.raises(InputError, match="its target is an event") as caught:
        monitor.ingest_forecasts([points(("b", 0, 7, 1.0)), both])
    assert caught.value.receipt.targets[0].forecasts.new == 2
    monitor.recalibrate()
    assert monitor.forecast()["probability"].tolist() == [0.3]


def test_points_with_a_spread_are_scored_on_their_own_tasks_beside_normals(monitor):
    monitor.set_target("t", spread=2, method="equal")
    monitor.ingest_forecasts(normals(("a", 0, 7, 10.0, 1.0), ("a", 0, 14, 1000.0, 1.0)))
    monitor.ingest_forecasts(points(("b", 0, 7, 12.0), ("b", 0, 14, 1002.0)))
    monitor.ingest_outcomes(outcomes((7, 10.0), (14, 1000.0)))
    monitor.recalibrate()
    errors = monitor.scores(model=["a", "b"]).set_index("model")["ae_median"]
    assert errors.to_dict() == {"a": 0, "b": 2}


def test_a_spread_leaves_categories_alone(monitor):
    monitor.set_target("t", spread=2, method="equal")
    for model, labels in (("a", ["x", "y"]), ("b", ["y", "z"])):
        task = {"target": "t", "model": model, "origin": day(0), "time": day(7)}
        monitor.ingest_forecasts(pl.DataFrame(task | {"category": labels, "probability": 0.5}))
    monitor.recalibrate()
    assert monitor.forecast()["probability"].tolist() == [0.25, 0.5, 0.25]
