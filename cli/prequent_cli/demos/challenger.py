"""Draper's six structures for the chance of O-ring erosion at the launch of the Challenger."""

import polars as pl

from prequent.monitor import forecasts
from prequent_cli.demos.stage import Stage

TARGET = "erosion"

# Draper's Table 2: each structure's weight, mean and variance.
PUBLISHED = {
    "cloglog: temperature_f": ("0.282", "0.971", "0.009"),
    "logit: temperature_f": ("0.286", "0.900", "0.0227"),
    "probit: temperature_f": ("0.300", "0.854", "0.0327"),
    "logit: temperature_f + pressure_psi": ("0.064", "0.878", "0.0307"),
    "logit: temperature_f^2": ("0.063", "0.537", "0.204"),
    "no effect": ("0.005", "0.051", "0.0003"),
}


def run(stage: Stage) -> None:
    stage.tell(
        "No shuttle had flown below 53°F, and 31°F was forecast for the Challenger. What was the\n"
        "chance that a field joint's O-ring would erode? Structures that fit the 23 earlier\n"
        "flights alike give different answers (Draper 1995, section 6.2)."
    )
    flights, fitted = stage.sample("challenger/flights.csv"), stage.folder / "structures.csv"
    stage.run(
        *("expand", flights, "eroded/joints", "--predict", "mean"),
        *("--at", "temperature_f=31", "--at", "pressure_psi=200"),
        *(word for structure in PUBLISHED for word in ("--structure", structure)),
        *("--target", TARGET, "--origin", "1986-01-27", "--replace", "--output", fitted),
    )
    for command in ("weights", "audit", "bounds"):
        stage.run(command)
    stage.report()

    rows = {row["model"]: row for row in pl.read_csv(fitted).iter_rows(named=True)}
    audit = forecasts.audit(stage).frame.row(0, named=True)
    weights = {f"weight of {m}": (rows[m]["weight"], p[0]) for m, p in PUBLISHED.items()}
    means = {f"mean of {m}": (rows[m]["mean"], p[1]) for m, p in PUBLISHED.items()}
    variances = {f"variance of {m}": (rows[m]["sd"] ** 2, p[2]) for m, p in PUBLISHED.items()}
    stage.beside(weights | means | {"mean of the composite": (audit["mean"], "0.88")}, digits=3)
    variances["variance within structures"] = (audit["within_models"], "0.0338")
    variances["variance between structures"] = (audit["between_models"], "0.0135")
    stage.beside(variances, digits=4)
    stage.tell(
        "The paper's means and variances are those of beta approximations. These are of its\n"
        "equation 15 itself."
    )
    stage.suggest("ask --above 0.5", "forecast --model '*'")
