"""The default: weights from each member's recent skill, relative to the members' median."""

from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints, grown
from prequent.core.pools import mean_quantiles, mixture_quantiles
from prequent.engine.issued import News
from prequent.engine.methods.method import Combined, Method, Occasion
from prequent.engine.panel import Panel
from prequent.engine.settings import Settings

_HALF_LIFE = 8
_WINDOW = 8 * _HALF_LIFE
_NEWCOMER = 1.1
_POWER = 7


class Adaptive(Method, frozen=True):
    """`ledger[age, model]` holds a round's summed loss, and the composite's on the same tasks."""

    newest: int = 0
    ledger: Floats = msgspec.field(default_factory=lambda: np.zeros((_WINDOW, 0, 2)))

    def learn(self, news: News, number: int, settings: Settings) -> Self:
        members = news.panel
        ledger = grown(self.ledger, members.model.max() + 1, axis=1)
        ledger = np.concatenate([np.zeros((number - self.newest, *ledger.shape[1:])), ledger])
        age = np.minimum(number - members.tasks.round, _WINDOW)[members.task]
        ledger = grown(ledger, _WINDOW + 1)
        for outcome, sign in news.entries():
            reference = news.issued.composite.crps(outcome)[members.task]
            loss = np.minimum(members.forecasts.crps(outcome[members.task]), 3 * reference)
            both = np.column_stack([loss, reference]) * sign[members.task, None]
            np.add.at(ledger, (age, members.model), both)
        return type(self)(number, ledger[:_WINDOW])

    def log_merit(self, models: Ints, number: int) -> Floats:
        ledger = grown(self.ledger, models.max() + 1, axis=1)
        size = ledger[..., 1].max(axis=1)
        age = np.arange(_WINDOW) + number - self.newest
        worth = 0.5 ** (age / _HALF_LIFE) / np.where(size > 0, size, np.inf)
        loss, reference = (ledger * worth[:, None, None]).sum(axis=0).T
        merit: Floats = -_POWER * np.log((loss + _NEWCOMER) / (reference + 1))
        return merit[models]

    def combine(self, members: Panel, occasion: Occasion) -> Combined:
        if not members.numeric or not self.ledger.any():
            return super().combine(members, occasion)
        weight = self.weights(members, occasion.number)
        pooled = (members.forecasts, members.task, weight, occasion.levels)
        quantiles = (mixture_quantiles(*pooled) + mean_quantiles(*pooled)) / 2
        return Combined(occasion.tabulated(members, quantiles), weight)
