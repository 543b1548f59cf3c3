"""Draper's audit of forecasts, made in 1980, of the price of oil in 1986."""

import csv

from prequent.monitor import forecasts
from prequent_cli.demos.stage import Stage

TARGET = "oil price"


def run(stage: Stage) -> None:
    stage.tell(
        "In 1980, ten models forecast the price of oil in 1986 under twelve scenarios (Draper,\n"
        "1995). Their own forecasts are not published, so two stand-in models give each\n"
        "scenario's published mean and spread. The quantiles will not match the paper's."
    )
    stage.run("targets", "set", TARGET, "--method", "equal", "--spread", "25%", "--kind", "real")
    stage.run("ingest", "forecasts", stage.sample("oil/forecasts.csv"))
    with stage.sample("oil/table-1.csv").open(encoding="utf-8") as file:
        table = list(csv.DictReader(file))
    for row in table:
        stage.run("scenarios", "set", row["scenario"], "--prior", row["probability"])
    stage.run("ingest", "outcomes", stage.sample("oil/outcome.csv"))
    stage.run("recalibrate")
    stage.run("audit")
    stage.report()

    audit = forecasts.audit(stage).frame.row(0, named=True)
    with stage.sample("oil/outcome.csv").open(encoding="utf-8") as file:
        price = float(next(csv.DictReader(file))["value"])
    reference = table[0]
    stage.beside(
        {
            "mean": (audit["mean"], "about 46"),
            "standard deviation": (audit["variance"] ** 0.5, "about 30"),
            "variance between scenarios": (audit["between_scenarios"], "354"),
            "variance between models": (audit["between_models"], "363"),
            "variance within models": (audit["within_models"], "178"),
            "SDs that the price fell below the composite": (
                (audit["mean"] - price) / audit["variance"] ** 0.5,
                "not given",
            ),
            "SDs below the reference scenario alone": (
                (float(reference["mean"]) - price) / float(reference["sd_between_models"]),
                "not given",
            ),
        }
    )
    stage.tell("The paper worked from unrounded data, and this demo from its rounded table.")
    stage.suggest("ask --below 15", "ask --below 15 --prior Reference=0.1,0.9", "bounds")
