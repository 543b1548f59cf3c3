"""What the replay leaves in the store."""

from dataclasses import dataclass

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.score_columns import SCORE_COLUMNS
from prequent.core.stack import Stack
from prequent.engine.settings import Target

# Raise this with any change that alters results or their encoding: stores then rebuild them.
ALGORITHM = 15

COMPOSITE_NUMBER = -1

AUDIT_PARTS = ("between_scenarios", "between_models", "within_models")

# `loss` is the score on which a round's models can all be compared.
SCORE_MEASURES = ("outcome", "loss", *SCORE_COLUMNS)
SCORE_ROW = np.dtype(
    [
        *((name, "<i8") for name in ("origin", "time", "horizon")),
        *(
            (name, "<i4")
            for name in ("round", "task", "series", "model", "scenario", "lag", "known")
        ),
        *((name, "<f8") for name in SCORE_MEASURES),
    ]
)


class Roster(msgspec.Struct, frozen=True):
    """The names behind the numbers in a target's results."""

    models: tuple[str, ...]
    scenarios: tuple[str, ...]
    series: tuple[str, ...]
    categories: tuple[str, ...]


class Catalogue(msgspec.Struct, frozen=True):
    """What is needed to read a target's results, as it was when they were made."""

    target: Target
    roster: Roster


class Heading(msgspec.Struct, frozen=True):
    """The tasks that a round's composites answer. EARLIEST stands for no time."""

    origin: int
    levels: Floats
    series: Ints
    time: Ints
    horizon: Ints

    def take(self, rows: Ints | slice) -> Heading:
        columns = (self.series[rows], self.time[rows], self.horizon[rows])
        return Heading(self.origin, self.levels, *columns)


class Publication(msgspec.Struct, frozen=True):
    """A piece of the newest round's composite, and its weights, as one run gave them."""

    catalogue: Catalogue
    heading: Heading
    composite: Stack
    weights: list[tuple[str, str, float]]  # scenario, model and weight


@dataclass(frozen=True)
class Weights:
    """Members' shares, which sum to 1, and the figures that explain them."""

    model: Ints
    weight: Floats
    reasons: dict[str, Floats]
    scenario: Ints | None = None

    def named(self, roster: Roster) -> list[tuple[str, str, float]]:
        """The scenario, model and weight of each row."""
        scenarios = [""] * len(self.model)
        if self.scenario is not None:
            scenarios = [roster.scenarios[number] for number in self.scenario]
        models = [roster.models[number] for number in self.model]
        return list(zip(scenarios, models, self.weight.tolist(), strict=True))

    def split(self, author: Ints, scenario: Ints, mass: Floats) -> Weights:
        """A row for each scenario and model, given each forecast's part in the composites."""
        pairs, cell = np.unique(np.column_stack([scenario, author]), axis=0, return_inverse=True)
        own = np.searchsorted(self.model, pairs[:, 1])
        reasons = {name: values[own] for name, values in self.reasons.items()}
        return Weights(pairs[:, 1], np.bincount(cell, mass) / mass.sum(), reasons, pairs[:, 0])
