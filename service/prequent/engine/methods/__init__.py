"""Ways to combine members. To add one, write a Method and name it here."""

from prequent.engine.methods.adaptive import Adaptive
from prequent.engine.methods.bayes import Bayes
from prequent.engine.methods.fixed import Equal, Mean, Median
from prequent.engine.methods.method import Method
from prequent.engine.methods.retrospective import Retrospective
from prequent.errors import UsageError

METHODS: dict[str, type[Method]] = {
    "adaptive": Adaptive,
    "bma": Bayes,
    "equal": Equal,
    "mean": Mean,
    "median": Median,
    "retrospective": Retrospective,
}


def method_named(name: str) -> type[Method]:
    if name not in METHODS:
        raise UsageError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    return METHODS[name]
