"""Box and Tiao's expansion over the shape of the errors, for Darwin's plants."""

from prequent.monitor import forecasts, questions
from prequent_cli.demos.stage import Stage

TARGET = "advantage of crossing"


def run(stage: Stage) -> None:
    stage.tell(
        "In 15 pairs, Darwin measured how much taller the cross-fertilised plant grew than the\n"
        "self-fertilised one. Fisher took the errors to be normal. Box and Tiao let their shape\n"
        "run from uniform to double exponential (Draper 1995, section 4.1)."
    )
    plants = stage.sample("darwin/plants.csv")
    moments: dict[str, float] = {}
    chances: dict[str, float] = {}
    for errors, words in {"normal": "normal errors", "power": "any shape"}.items():
        stage.run(
            *("expand", plants, "difference_eighths_inch", "--predict", "mean"),
            *("--errors", errors, "--target", TARGET, "--replace"),
        )
        audit = forecasts.audit(stage).frame.row(0, named=True)
        spread = (audit["within_models"] + audit["between_models"]) ** 0.5
        moments |= {f"mean, {words}": audit["mean"], f"SD, {words}": spread}
        chances[f"chance below 0, {words}"] = _chance_below_zero(stage)
    stage.run("ask", "--below", "0")
    stage.report()

    stage.beside({name: (value, "not in Draper") for name, value in moments.items()})
    stage.beside({name: (value, "not in Draper") for name, value in chances.items()}, digits=4)
    stage.tell(
        "Draper gives no figures, but remarks that more doubt about the structure can leave less\n"
        "doubt about the mean. It does here."
    )
    stage.suggest("weights", "audit", "bounds")


def _chance_below_zero(stage: Stage) -> float:
    answers = questions.ask(stage, below=0).frame
    return float(answers.filter(answer="composite")["value"].item())
