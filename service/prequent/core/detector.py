"""Turns the returns of bets into alarms, with a bounded rate of false ones.

Capital follows Shiryaev and Roberts: `R = payoff * (R + stake)`, with one unit staked per model and
step. If no payoff can be expected to pass 1, the chance that any capital reaches `A` within `n`
steps is at most `n / A`. Payoffs are averaged within a step, which is valid however series move
together. Bets that were pending at the same time never multiply: they go to different lanes.
Every other condition here only withholds alarms, so it keeps that bound.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec.structs import replace

from prequent.core.additive import padded_sum
from prequent.core.arrays import Bools, Floats, Ints, grown
from prequent.core.bets import HIGH, KINDS, LOW, NARROW, SHAPE, STAKES, staked
from prequent.core.ledger import summed

PROMISE_ROUNDS = 100

# Lags are rounded up to one of these spans: 1, 2, 3, 4, 6, 8, 12, ...
SPANS = np.sort(np.outer(2 ** np.arange(40), [1, 3]), axis=None)
# A span is cut into at most four lanes. Where bets in a lane still overlap, each is taken to the
# power lanes / span: by Hölder's inequality that never beats the best of `span` separate lanes.
_LANES = np.where(SPANS % 3 == 0, 3, np.minimum(SPANS, 4))

_FADE = 0.5 ** (1 / 8)
_MOST = 1e100
_SHORTEST_ERROR = 3  # rounds; an alarm can hardly be earned in fewer
_LEAST_LEAN = 1e-9
# In log likelihood. Wide errors fall on one side for a while by chance, so a shift must lead well.
_SHIFT_LEAD, _SPREAD_LEAD = 3.0, 0.5


def span_of(lag: Ints) -> Ints:
    return np.searchsorted(SPANS, lag)


@dataclass(frozen=True)
class Returns:
    """One step's payoffs for each model and span: their count, their sum and their logs' sum."""

    key: Ints
    count: Floats
    total: Floats
    log_total: Floats

    @classmethod
    def of(cls, model: Ints, span: Ints, payoffs: Floats) -> Self:
        return cls._summed(model * len(SPANS) + span, np.ones(len(model)), payoffs, np.log(payoffs))

    @classmethod
    def _summed(cls, key: Ints, *columns: Floats) -> Self:
        order = key.argsort(kind="stable")
        key = key[order]
        starts = np.concatenate([[True], key[1:] != key[:-1]]).nonzero()[0]
        return cls(key[starts], *(np.add.reduceat(each[order], starts) for each in columns))

    def __add__(self, other: Self) -> Self:
        ours, theirs = ((one.count, one.total, one.log_total) for one in (self, other))
        columns = (np.concatenate(pair) for pair in zip(ours, theirs, strict=True))
        return self._summed(np.concatenate([self.key, other.key]), *columns)

    def with_late(self, model: Ints, span: Ints, kind: int, payoffs: Floats) -> Self:
        """With the payoffs of the staked bets on one kind, which were first entered as 1."""
        row = self.key.searchsorted(model * len(SPANS) + span)
        total, log_total = self.total.copy(), self.log_total.copy()
        staked(total)[:, kind] += summed(row, payoffs - 1, len(total))
        staked(log_total)[:, kind] += summed(row, np.log(payoffs), len(total))
        return type(self)(self.key, self.count, total, log_total)

    @cached_property
    def model(self) -> Ints:
        return self.key // len(SPANS)

    @cached_property
    def span(self) -> Ints:
        return self.key % len(SPANS)

    @property
    def payoff(self) -> Floats:
        return self.total / self.count[:, None, None]

    @cached_property
    def log_payoff(self) -> Floats:
        return self.log_total / self.count[:, None, None]


class Raised(NamedTuple):
    """`since` is about the round in which the error began."""

    model: int
    kind: int
    evidence: float
    since: int


class Changes(NamedTuple):
    """The alarms that one step raised, and the model and kind of those that it cleared."""

    raised: list[Raised]
    cleared: list[list[int]]


class Detector(msgspec.Struct, frozen=True):
    """Axes run model, span, lane, kind, bet, where an array has them.

    `lean` is a fading mean of the log payoffs: positive where that error fits recent outcomes
    better than calibration does. `run` is their sum since `onset`, when it was last zero.
    `case` is a fading sum over all spans, which stops at zero, so that good rounds before a large
    error do not count against it.
    """

    capital: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, 4, *STAKES.shape)))
    lean: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, *STAKES.shape)))
    run: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, *STAKES.shape)))
    onset: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, *STAKES.shape)))
    case: Floats = msgspec.field(default_factory=lambda: np.zeros((0, *SHAPE)))
    open: Floats = msgspec.field(default_factory=lambda: np.zeros((0, len(KINDS))))

    def forget(self) -> Self:
        """Drops the evidence so far. Open alarms stay open."""
        lean = self.lean * self.open[:, None, :, None]
        return type(self)(
            0 * self.capital, lean, 0 * self.run, self.onset, 0 * self.case, self.open
        )

    def evidence(self, kind: int) -> Floats:
        """Each model's greatest capital against one kind of error."""
        most: Floats = self.capital[:, :, :, kind].sum(-1).max(axis=(1, 2), initial=0)
        return most

    def learn(
        self,
        returns: Returns,
        step: int,
        *,
        false_alarms: float,
        allowed: Bools,
        evident: Bools | bool = False,
    ) -> tuple[Self, Changes]:
        """`allowed` says, by model and kind, which alarms may be raised. The `evident` ones have
        passed a check of their own, and so need not fit better than the other kinds."""
        state, evidence = self._wagered(returns, step, len(allowed))
        passed = evidence >= PROMISE_ROUNDS / false_alarms
        if not passed.any() and not state.open.any():
            return state, Changes([], [])
        model, span, was_open = returns.model, returns.span, state.open > 0
        fit = np.full(allowed.shape, -np.inf)
        np.maximum.at(fit, model, state.lean[model, span].max(-1))
        named = (fit > _LEAST_LEAN) & (_explains(state.case, was_open) | evident)
        raised: dict[tuple[int, int], Raised] = {}
        for row, kind in np.argwhere((allowed & ~was_open & named)[model] & passed).tolist():
            at = (model[row], span[row], kind)
            latest = step - int(SPANS[span[row]]) - _SHORTEST_ERROR + 1
            since = max(min(int(state.onset[at][state.run[at].argmax()]), latest), 0)
            alarm = Raised(int(model[row]), kind, float(evidence[row, kind]), since)
            raised.setdefault((alarm.model, kind), alarm)

        cleared = was_open & np.isfinite(fit) & (fit <= _LEAST_LEAN)
        is_open = was_open & ~cleared
        for key in raised:
            is_open[key] = True
        # A relapse has to earn its evidence anew.
        capital = state.capital * ~(is_open | cleared)[:, None, None, :, None]
        run = state.run * ~cleared[:, None, :, None]
        state = replace(state, capital=capital, run=run, open=is_open.astype(float))
        return state, Changes(list(raised.values()), np.argwhere(cleared).tolist())

    def _wagered(self, returns: Returns, step: int, models: int) -> tuple[Self, Floats]:
        """The state after those returns, and the capital in the lane of each, by kind."""
        _, span = own = returns.model, returns.span
        size = models, max(int(span.max()) + 1, self.lean.shape[1])
        capital, lean, run, onset = (
            padded_sum(values, np.zeros(size + values.shape[2:]))
            for values in (self.capital, self.lean, self.run, self.onset)
        )
        lane = (*own, step % _LANES[span])
        stake, payoff = _wagers(returns)
        capital[lane] = won = np.minimum(payoff * (capital[lane] + stake), _MOST)
        gain, so_far = staked(returns.log_payoff), run[own]
        lean[own] = _FADE * lean[own] + (1 - _FADE) * gain
        onset[own] = np.where(so_far > 0, onset[own], (step - SPANS[span])[:, None, None])
        run[own] = np.maximum(so_far + gain, 0)
        case, still_open = _cases(self.case, returns, models), grown(self.open, models)
        return type(self)(capital, lean, run, onset, case, still_open), won.sum(-1)


def _wagers(returns: Returns) -> tuple[Floats, Floats]:
    """A model's unit is shared among its spans. Short ones get most, as they bet most often."""
    span = SPANS[returns.span]
    share = 1.0 / span**2
    share /= np.bincount(returns.model, share)[returns.model]
    power = (_LANES[returns.span] / span)[:, None, None]
    return share[:, None, None] * power * STAKES, staked(returns.payoff) ** power


def _cases(before: Floats, returns: Returns, models: int) -> Floats:
    case, spans = grown(before, models), np.bincount(returns.model, minlength=models)
    case[spans > 0] *= _FADE
    np.add.at(case, returns.model, returns.log_payoff / spans[returns.model, None, None])
    return np.maximum(case, 0)


def _explains(case: Floats, is_open: Bools) -> Bools:
    """Which kinds are needed to account for the recent outcomes.

    Errors that are too large win bets on both shifts, and a shift wins bets on the tails. So each
    is named only if it fits better than the other alone, by itself or together with it.
    """
    spread = case[:, [NARROW]].max(-1)
    shift, both = case[:, [LOW, HIGH], :-1].max(-1), case[:, [LOW, HIGH], -1]
    lead = np.where(is_open[:, [NARROW]], _SHIFT_LEAD, np.minimum(spread / 2, _SHIFT_LEAD))
    needed = np.ones(is_open.shape, bool)
    needed[:, [LOW, HIGH]] = (shift > spread + lead) | (both > spread + _SHIFT_LEAD)
    needed[:, NARROW] = np.maximum(spread[:, 0], both.max(1) - _SPREAD_LEAD) > shift.max(1)
    return needed
