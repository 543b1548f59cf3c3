"""A point forecast enters the composite with a spread learned from its own earlier errors."""

from dataclasses import replace
from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints, grown
from prequent.core.forms import FORMS
from prequent.core.stack import by_form
from prequent.engine.issued import News
from prequent.engine.panel import Panel


class Spreads(msgspec.Struct, frozen=True):
    """For each model, the sum of its squared errors and their number."""

    errors: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 2)))

    def learn(self, news: News, number: int) -> Self:
        rows = _points(news.panel)
        if not len(rows):
            return self
        task, model = news.panel.task[rows], news.panel.model[rows]
        errors = grown(self.errors, model.max() + 1)
        centre = news.panel.forecasts.take(rows).mean()
        for outcome, sign in news.entries():
            squared = sign[task] * (outcome[task] - centre) ** 2
            np.add.at(errors, model, np.column_stack([squared, sign[task]]))
        return type(self)(errors)

    def of(self, members: Panel) -> Floats:
        """The spread to give each voice: 0 for one that has its own, or has no record."""
        spread = np.zeros(len(members))
        if len(rows := _points(members)):
            squared, count = grown(self.errors, members.model.max() + 1)[members.model[rows]].T
            spread[rows] = np.sqrt(np.maximum(squared, 0) / np.maximum(count, 1))
        return spread


def dressed(members: Panel, spread: Floats) -> Panel:
    rows = np.flatnonzero(spread)
    if not len(rows):
        return members
    normal = FORMS["normal"](np.column_stack([members.forecasts.take(rows).mean(), spread[rows]]))
    return replace(members, forecasts=members.forecasts.replace(rows, normal))


def _points(members: Panel) -> Ints:
    rows = [rows for rows, form in by_form(members.forecasts) if not form.states_uncertainty]
    return np.sort(np.concatenate([np.empty(0, np.int64), *rows]))
