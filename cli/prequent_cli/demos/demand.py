"""Weekly demand in three regions, with a change of regime, revisions and an overconfident model."""

import polars as pl

from prequent.engine.settings import COMPOSITE
from prequent.monitor import forecasts, scores
from prequent_cli.demos.stage import Stage

TARGET = "demand"


def run(stage: Stage) -> None:
    stage.tell("Five models forecast weekly demand in three regions. The data are simulated.")
    stage.run("ingest", "forecasts", stage.sample("demand/forecasts.csv"))
    stage.run("ingest", "outcomes", stage.sample("demand/outcomes.csv"))
    stage.run("models", "set", "naive", "--role", "benchmark")
    stage.run("recalibrate")
    stage.run("scores", "--baseline", "naive")
    stage.report()
    stage.tell("\nWhat it found:")
    for finding in _findings(stage):
        stage.tell(f"  - {finding}")
    stage.suggest("alarms", "calibration", "weights", "forecast --quantiles 0.05,0.5,0.95")


def _findings(stage: Stage) -> list[str]:
    ranked = scores.scores(stage).frame
    errors = dict(ranked.select("model", "crps").rows())
    ours = errors.pop(COMPOSITE)
    best = min(errors, key=errors.__getitem__)
    change = ours / errors[best] - 1
    findings = [
        f"The composite's error (CRPS) is {abs(change):.0%} {'above' if change > 0 else 'below'} "
        f"that of the best single model, {best}."
    ]
    verdicts = scores.calibration(stage).frame.sort("coverage_95")
    findings.append(f"{verdicts['model'][0]} is {verdicts['verdict'][0].split(';')[0]}.")
    weights = forecasts.weights(stage, origin="all").frame
    latest = weights.filter(pl.col("origin") == pl.max("origin")).row(0, named=True)
    peak = (
        weights.filter(pl.col("model") != latest["model"]).top_k(1, by="weight").row(0, named=True)
    )
    findings.append(
        f"{peak['model']} had {peak['weight']:.0%} of the weight on {peak['origin']}. "
        f"By {latest['origin']}, {latest['model']} leads with {latest['weight']:.0%}."
    )
    return findings
