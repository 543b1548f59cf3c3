"""Answers a round: what concerns all its tasks is settled first, and then each piece alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from prequent.core.additive import Additive, padded_sum
from prequent.core.arrays import Floats, Ints
from prequent.core.pools import fine_levels
from prequent.core.stack import Stack
from prequent.engine.audit import audit
from prequent.engine.issued import Issued
from prequent.engine.methods.method import Method, Occasion, Standings
from prequent.engine.panel import Panel
from prequent.engine.results import Weights
from prequent.engine.settings import Kind, Settings
from prequent.engine.spreads import Spreads, dressed
from prequent.engine.step import State
from prequent.engine.support import Support, support


class Parts(Additive, frozen=True):
    """The weight given in some tasks, by model. Under scenarios, `by_author[0, scenario, author]`
    counts the forecasts and `by_author[1]` has their weight."""

    by_model: Floats = np.zeros(0)
    by_author: Floats = np.zeros((2, 0, 0))


@dataclass(frozen=True)
class Plan:
    """All that a piece of a round needs besides its own forecasts. `models` are its members."""

    method: Method
    spreads: Spreads
    occasion: Occasion
    models: Ints
    standings: Standings

    def answer(self, panel: Panel) -> tuple[Issued, Parts]:
        members = panel.members
        if not len(members):
            return Issued.of([]), Parts()
        dressing = self.spreads.of(members.voices, self.method.bare(members.voices))
        voices = dressed(members.voices, dressing.spread)
        log_weight = self.standings.log_weight[self.models.searchsorted(voices.model)]
        combined = self.method.combine(voices, voices.shares(log_weight), self.occasion)
        mass = combined.weight[members.voice] * members.scenario_share
        moments = audit(voices if len(voices) == len(members) else members, mass)
        issued = Issued(
            Stack.of([combined.composite]),
            np.bincount(voices.task),
            combined.per_task | moments | {"basis": dressing.basis},
            combined.per_voice
            | {
                "model": voices.model.astype(float),
                "weight": combined.weight,
                "spread": dressing.spread,
            },
        )
        by_model = np.bincount(voices.model, combined.weight).astype(float)
        return issued, Parts(by_model, _by_author(members, mass))

    def weights(self, parts: Parts) -> Weights:
        """The round's, given the sum of its pieces' parts."""
        shares = parts.by_model[self.models] / self.occasion.series_tasks.sum()
        weights = Weights(self.models, shares, self.standings.reasons)
        if not parts.by_author.size:
            return weights
        counts, mass = parts.by_author
        scenario, author = counts.nonzero()
        return weights.split(author, scenario, mass[scenario, author])


def planned(
    state: State[Method], pieces: Iterable[Panel], levels: Floats, kind: Kind, settings: Settings
) -> Plan:
    """`pieces` are the whole round, and `kind` is what the outcomes known at its origin suggest."""
    priors: dict[int, float] = {}
    series_tasks, beat, supports = np.zeros(0), 0.0, []
    for members in (panel.members for panel in pieces if panel.member.any()):
        # In reverse, so that each model is left with the prior of its first row.
        own = zip(members.model[::-1].tolist(), members.prior[::-1].tolist(), strict=True)
        priors, beat = dict(own) | priors, float(members.tasks.beat[0])
        series_tasks = padded_sum(series_tasks, np.bincount(members.tasks.series).astype(float))
        if members.numeric:
            supports.append(support(settings, kind, members.voices.forecasts))
    models = np.array(sorted(priors), np.int64)
    standings = Standings(np.empty(0))
    if priors:
        given = np.array([priors[model] for model in models.tolist()])
        standings = state.method.standings(models, given, beat, settings)
    occasion = Occasion(beat, settings, Support.of(supports), _fine(*levels.tolist()), series_tasks)
    return Plan(state.method, state.spreads, occasion, models, standings)


@lru_cache(maxsize=64)
def _fine(*levels: float) -> Floats:
    return fine_levels(np.array(levels))


def _by_author(members: Panel, mass: Floats) -> Floats:
    if members.author is None:
        return Parts().by_author
    sums = np.zeros((2, members.scenario.max() + 1, members.author.max() + 1))
    for table, each in zip(sums, (np.ones(len(mass)), mass), strict=True):
        np.add.at(table, (members.scenario, members.author), each)
    return sums
