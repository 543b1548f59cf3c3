"""The one prequential step: learn from the news, then answer the round."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.pools import fine_levels
from prequent.core.stack import Stack
from prequent.engine.audit import audit
from prequent.engine.issued import Issued, News
from prequent.engine.methods import method_named
from prequent.engine.methods.method import Method, Occasion
from prequent.engine.panel import Panel
from prequent.engine.results import Weights
from prequent.engine.settings import Kind, Settings
from prequent.engine.spreads import Spreads, dressed
from prequent.engine.support import Support, support
from prequent.engine.watch import Watch

M = TypeVar("M", bound=Method)


class State(msgspec.Struct, Generic[M], frozen=True):
    """All that the past has taught. Its size does not grow with the number of rounds."""

    method: M
    spreads: Spreads = msgspec.field(default_factory=Spreads)
    watch: Watch = msgspec.field(default_factory=Watch)


@dataclass(frozen=True)
class Round:
    """`kind` is what the outcomes known at its origin suggest."""

    number: int
    panel: Panel
    levels: Floats
    kind: Kind


def first_state(settings: Settings) -> State[Method]:
    return State(method_named(settings.method)())


def state_type(settings: Settings) -> type[State[Method]]:
    """The type to read a checkpoint as."""
    return State[method_named(settings.method)]  # type: ignore[misc, return-value]


def learn(state: State[M], news: News, number: int, settings: Settings) -> State[M]:
    """The state just before round `number`."""
    if not len(news.panel.combined):
        return state
    lesson = news.for_members
    as_issued = replace(lesson, panel=speaking(lesson.panel, news.issued))
    return msgspec.structs.replace(
        state,
        method=state.method.learn(as_issued, number, settings),
        spreads=state.spreads.learn(lesson, number),
    )


def speaking(members: Panel, issued: Issued) -> Panel:
    """The members as they entered those composites, with points given their spreads."""
    spread = issued.per_voice["spread"]
    return dressed(members, spread) if len(members) == len(spread) else members


def answer(state: State[M], round_: Round, settings: Settings) -> tuple[Issued, Weights]:
    members = round_.panel.members
    if not len(members):
        return Issued.of([]), Weights(np.empty(0, np.int64), np.empty(0), {})
    dressing = state.spreads.of(members.voices)
    voices = dressed(members.voices, dressing.spread)
    bounds = support(settings, round_.kind, voices.forecasts) if voices.numeric else Support()
    occasion = Occasion(float(voices.tasks.beat[0]), settings, bounds, fine_levels(round_.levels))
    models, first, place = np.unique(voices.model, return_index=True, return_inverse=True)
    standings = state.method.standings(models, voices.prior[first], occasion.beat, settings)
    combined = state.method.combine(voices, voices.shares(standings.log_weight[place]), occasion)
    mass = combined.weight[members.voice] * members.scenario_share
    parts = audit(voices if len(voices) == len(members) else members, mass)
    issued = Issued(
        Stack.of([combined.composite]),
        np.bincount(voices.task),
        combined.per_task | parts | {"basis": dressing.basis},
        combined.per_voice
        | {
            "model": voices.model.astype(float),
            "weight": combined.weight,
            "spread": dressing.spread,
        },
    )
    shares = np.bincount(voices.model, combined.weight)[models] / len(voices.tasks)
    weights = Weights(models, shares, standings.reasons)
    if members.author is not None:
        weights = weights.split(members.author, members.scenario, mass)
    return issued, weights


def next_weights(
    state: State[M], models: Ints, priors: Floats, beat: float, settings: Settings
) -> Weights:
    """What a round at that beat would give those members if they all took part."""
    if not len(models):
        return Weights(models, priors, {})
    standings = state.method.standings(models, priors, beat, settings)
    shares = np.exp(standings.log_weight - standings.log_weight.max())
    return Weights(models, shares / shares.sum(), standings.reasons)
