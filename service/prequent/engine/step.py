"""The one prequential step: learn from the news, then answer the round.

Both come in pieces of tasks. The work on a piece is pure, and leaves sums that are added in order.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.pieces import in_pieces
from prequent.engine.events import Event
from prequent.engine.inspection import Doubts, Inspection, inspected
from prequent.engine.issued import Issued, News
from prequent.engine.methods import method_named
from prequent.engine.methods.method import Method
from prequent.engine.panel import Panel
from prequent.engine.releases import Dates
from prequent.engine.results import Weights
from prequent.engine.settings import Settings
from prequent.engine.spreads import Spreads, dressed
from prequent.engine.watch import Watch


class State[M: Method](msgspec.Struct, frozen=True):
    """All that the past has taught. Its size does not grow with the number of rounds."""

    method: M
    spreads: Spreads = Spreads()
    watch: Watch = msgspec.field(default_factory=Watch)


def first_state(settings: Settings) -> State[Method]:
    return State(method_named(settings.method)())


def state_type(settings: Settings) -> type[State[Method]]:
    """The type to read a checkpoint as."""
    return State[method_named(settings.method)]  # type: ignore[misc, return-value]


def learn[M: Method](
    state: State[M],
    pieces: Iterable[tuple[News, Dates]],
    number: int,
    settings: Settings,
    false_alarms: float | None,
) -> tuple[State[M], list[Event]]:
    """The state just before round `number`, and what happened to alarms on the way.

    Without a rate of `false_alarms`, nothing is watched.
    """
    method, spreads, inspections = state.method, state.spreads, []
    study = partial(_study, method, state.watch.doubts() if false_alarms else None, settings)
    for taught, inspection in in_pieces(study, pieces):
        if taught:
            method, spreads = method + taught[0], spreads + taught[1]
        if inspection:
            inspections.append(inspection)
    watch, events = state.watch, list[Event]()
    if false_alarms:
        watch, events = watch.learn(inspections, number, false_alarms)
    return State(method.settled(), spreads, watch), events


def _study[M: Method](
    method: M, doubts: Doubts | None, settings: Settings, piece: tuple[News, Dates]
) -> tuple[tuple[M, Spreads] | None, Inspection | None]:
    inspection = inspected(*piece, doubts) if doubts else None
    if not len(piece[0].panel.combined):
        return None, inspection
    news = piece[0].for_members()
    as_issued = replace(news, panel=speaking(news.panel, news.issued))
    spreads = Spreads.taught(news, method.bare(news.panel))
    return (method.taught(as_issued, settings), spreads), inspection


def speaking(members: Panel, issued: Issued) -> Panel:
    """The members as they entered those composites, with points given their spreads."""
    spread = issued.per_voice["spread"]
    return dressed(members, spread) if len(members) == len(spread) else members


def next_weights[M: Method](
    state: State[M], models: Ints, priors: Floats, beat: float, settings: Settings
) -> Weights:
    """What a round at that beat would give those members if they all took part."""
    if not len(models):
        return Weights(models, priors, {})
    standings = state.method.standings(models, priors, beat, settings)
    shares = np.exp(standings.log_weight - standings.log_weight.max())
    return Weights(models, shares / shares.sum(), standings.reasons)
