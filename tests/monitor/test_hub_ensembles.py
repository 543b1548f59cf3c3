import pandas as pd
import pytest

KEYS = ["location", "horizon", "quantile"]


@pytest.mark.parametrize("name", ["median", "mean", "weighted_mean"])
def test_the_method_equals_hubensembles(monitor, shared, name):
    folder = shared / "reference"
    monitor.set_target("t", method=name.removeprefix("weighted_"), step="1w")
    if name.startswith("weighted"):
        for model, weight in pd.read_csv(folder / "hubEnsembles_weights.csv").to_numpy():
            monitor.set_models(model, prior=weight)
    monitor.ingest_forecasts(folder / "hubEnsembles_input.csv", target="t")
    monitor.recalibrate()
    theirs = pd.read_csv(folder / "hubEnsembles_output.csv", dtype={"location": str})
    theirs = theirs.query("model_id == @name").rename(columns={"output_type_id": "quantile"})
    ours = monitor.forecast().set_index(KEYS)["value"]
    expected = theirs.set_index(KEYS)["value"]
    assert len(ours) == len(expected)
    assert ours[expected.index].to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-9)
