"""Ferson's example of Bayesian model averaging: is it A + B, or A x B?"""

import math

from prequent.monitor import forecasts, scores
from prequent_cli.demos.stage import Stage

TARGET = "f(A, B)"


def run(stage: Stage) -> None:
    stage.tell(
        "Is the quantity A + B, or A x B? Each gives a normal forecast, and one value is then\n"
        "observed (Ferson 2014). His slide uses priors of .6 and .4; his text says 2/3 and 1/3."
    )
    stage.run("targets", "set", TARGET, "--method", "bma")
    stage.run("ingest", "forecasts", stage.sample("plus-or-times/forecasts.csv"))
    stage.run("ingest", "outcomes", stage.sample("plus-or-times/outcome.csv"))
    figures = {}
    for plus, times, published in (("2", "1", "not given"), ("0.6", "0.4", ".7538")):
        stage.run("models", "set", "plus", "--prior", plus)
        stage.run("models", "set", "times", "--prior", times)
        stage.run("recalibrate")
        weight = forecasts.weights(stage, model="plus").frame["weight"].item()
        figures[f"weight of plus, from priors {plus} and {times}"] = (weight, published)
    stage.run("ask", "--below", "-5")
    stage.report()
    logs = dict(scores.scores(stage).frame.select("model", "log_score").rows())
    for model, published in (("plus", ".05273"), ("times", ".02584")):
        figures[f"likelihood of {model}"] = (math.exp(-logs[model]), published)
    stage.beside(figures, digits=5)
    stage.suggest("weights", "ask --quantile 0.01", "suppose --outcome 0 --outcome 5", "bounds")
