"""Whether a group of forecasts was calibrated, in plain words.

An error is named when chance is unlikely to explain it and it is large enough to matter. Each
interval is judged apart from the others, so that errors at two levels cannot cancel.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.dependence import ratio, surprise
from prequent.engine.results import COMPOSITE_NUMBER
from prequent.reporting.tally import HIGH, LOW, ROUNDING, Tally, pit_below

LEVELS = (50, 90, 95)
FALLBACK = 80  # read from the PIT, for quantiles that state none of those intervals
_JUDGED = (*LEVELS, FALLBACK)
# About what intervals that are a tenth too short or too long would show.
TOLERANCES = (0.04, 0.03, 0.02, 0.04)
MEDIAN_TOLERANCE = 0.05
EVENT_TOLERANCE = 0.1  # of the number of events, or of the Brier score, that was expected
# Surprise that names an error. Intervals that are far too narrow cost users the most, so they
# need less. Together the checks blame about one calibrated model in twenty, and one in 15 where
# horizons overlap.
SURE = 2.7
SURE_OF_TAILS = 1.96
SURE_IF_GROSS = 1.64
GROSS = 5.0  # tolerances
GROSS_ROUNDS = 20
DOUBTFUL = 1.28
FEWEST_ROUNDS = 4
CALIBRATED_ROUNDS = 8
CALIBRATED_OUTCOMES = 20

UNJUDGED = "too little data: none of its forecasts has met an outcome"
RATES = "it gave events {} on average, and {} happened"
WINS = "it gave the likelier side {} on average, and that side won {}"


@dataclass(frozen=True)
class Check:
    """One way to be wrong, for every group. `size` is the error in tolerances."""

    kind: str
    surprise: Floats
    size: Floats
    wording: str
    figures: tuple[Floats, ...]
    sure: float = SURE

    def fails(self, group: int, rounds: int) -> bool:
        size = self.size[group]
        gross = self.kind == "too narrow" and size > GROSS and rounds >= GROSS_ROUNDS
        return bool(size >= 1 and self.surprise[group] >= (SURE_IF_GROSS if gross else self.sure))

    def says(self, group: int) -> str:
        return self.wording.format(*(percent(figure[group]) for figure in self.figures))


def percent(share: float) -> str:
    """Whole percentages, but never 0% or 100% for something that is not."""
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.02 else f"{share:.0%}"


def intervals() -> dict[int, pl.Expr]:
    """For each level, whether the interval held the outcome, or null where it is not stated."""
    stated = {level: pl.col(f"coverage_{level}") for level in LEVELS}
    bare = pl.all_horizontal(held.is_null() for held in [pl.col("log_score"), *stated.values()])
    tail = (1 - FALLBACK / 100) / 2 - ROUNDING
    return stated | {FALLBACK: pl.when(bare).then(((tail <= HIGH) & (1 - tail >= LOW)).cast(float))}


def terms() -> dict[str, pl.Expr]:
    """What `verdicts` needs added up.

    Where a forecast states no mass, its PIT comes partly from interpolation, so an outcome on the
    edge of an interval or on the median counts in the forecast's favour.
    """
    exact = pl.col("log_score").is_not_null()
    below = pit_below(0.5)
    # The composite is issued whole, so the mass on its median, such as no rain, is as it states.
    sided = exact | (pl.col("model_number") == COMPOSITE_NUMBER)
    result = {
        "ranked": LOW.is_not_null(),
        "above": pl.when(sided).then(1 - below).otherwise(LOW > 0.5 + ROUNDING),
        "below": pl.when(sided).then(below).otherwise(HIGH < 0.5 - ROUNDING),
    }
    for level, held in intervals().items():
        tail = (1 - level / 100) / 2
        whole = exact & (level != FALLBACK)
        part = pit_below(1 - tail) - pit_below(tail)
        clear = (tail + ROUNDING < LOW) & (1 - tail - ROUNDING > HIGH)
        result[f"stated_{level}"] = held.is_not_null()
        result[f"held_{level}"] = held
        result[f"judged_{level}"] = LOW.is_not_null() & (whole | held.is_not_null())
        result[f"most_{level}"] = pl.when(whole).then(part).when(LOW.is_not_null()).then(held)
        result[f"least_{level}"] = pl.when(whole).then(part).otherwise(held * clear)
    return result


def event_terms() -> dict[str, pl.Expr]:
    happened = pl.col("outcome") == 1
    two_sided = pl.when(happened).then(HIGH == 1).otherwise((pl.col("outcome") == 0) & (LOW == 0))
    event = pl.col("brier").is_not_null() & two_sided
    p = pl.when(event).then(1 - pl.when(happened).then(LOW).otherwise(HIGH))
    return {
        "events": event,
        "happened": event & happened,
        "promised": p,
        "spread": p * (1 - p),
        "upsets": (happened - p) * (1 - 2 * p),
        "upset_spread": p * (1 - p) * (1 - 2 * p) ** 2,
        "favoured": pl.max_horizontal(p, 1 - p),
        "won": (p > 0.5) == happened,
    }


def verdicts(tally: Tally) -> tuple[list[str], Floats]:
    """Each group's verdict, and how many independent outcomes its record is worth."""
    checks, effective = _interval_checks(tally)
    events = tally.events
    ranked, rounds = tally.total("ranked"), tally.rounds.total(tally.sums("ranked").clip(0, 1))
    of_events = (tally.total("events") == ranked) if events else np.zeros(len(ranked), bool)
    event_checks = _event_checks(tally) if events else []
    categorical = tally.total("categorical") > 0
    words = []
    for group in range(len(ranked)):
        if ranked[group]:
            own = event_checks if of_events[group] else checks
            words.append(_verdict(own, group, int(rounds[group, 0]), effective[group]))
        elif categorical[group]:
            words.append("unordered categories: see the reliability of each category")
        else:
            words.append("point forecasts: they state no uncertainty to check")
    return words, effective


def _interval_checks(tally: Tally) -> tuple[list[Check], Floats]:
    names = [f"{bound}_{level}" for bound in ("most", "least") for level in _JUDGED]
    sizes = tally.sums(*[f"judged_{level}" for level in _JUDGED] * 2)
    # A spell of misses inflates its own variance, so too narrow gets the milder estimate of that.
    narrow = np.arange(len(names)) < len(_JUDGED)
    nominal = np.tile(_JUDGED, 2) / 100
    share, effective = tally.rounds.shares(tally.sums(*names), sizes, nominal, tapered=narrow)
    side, side_effective = tally.rounds.shares(
        tally.sums("above", "below"), tally.sums("ranked", "ranked"), np.array(0.5)
    )
    checks = []
    for column, (kind, where) in enumerate([("too low", "above"), ("too high", "below")]):
        z = surprise(side[:, column], np.array(0.5), side_effective[:, column])
        wording = f"{{}} of outcomes were {where} its median"
        size = (side[:, column] - 0.5) / MEDIAN_TOLERANCE
        checks.append(Check(kind, z, size, wording, (side[:, column],)))
    for column in range(len(names)):
        level, tolerance = _JUDGED[column % len(_JUDGED)], TOLERANCES[column % len(_JUDGED)]
        kind, sign = ("too narrow", -1) if narrow[column] else ("too wide", 1)
        z = sign * surprise(share[:, column], np.array(level / 100), effective[:, column])
        size = sign * (share[:, column] - level / 100) / tolerance
        held = tally.mean(f"held_{level}", f"stated_{level}")
        # Ties lift the coverage of a count's intervals, which can hide that they are too narrow.
        shown = np.where(
            np.isnan(held) | (sign * (held - level / 100) <= 0), share[:, column], held
        )
        wording = f"its {level}% intervals held {{}} of outcomes"
        sure = SURE_OF_TAILS if (kind, level) == ("too narrow", 95) else SURE
        checks.append(Check(kind, z, size, wording, (shown,), sure))
    return checks, np.maximum(effective.max(axis=1), side_effective.max(axis=1))


def _event_checks(tally: Tally) -> list[Check]:
    """Whether events were as frequent as promised, and Spiegelhalter's test of confidence."""
    errors = np.hstack([tally.sums("happened") - tally.sums("promised"), tally.sums("upsets")])
    stated = tally.rounds.total(tally.sums("spread", "upset_spread"))
    seen = tally.rounds.variance(errors, tally.sums("events", "events"))
    total = tally.rounds.total(errors)
    # Half an event is given away, as one rare event alone should not decide.
    z = np.sign(total) * ratio(np.maximum(abs(total) - 0.5, 0), np.sqrt(np.maximum(stated, seen)))
    size = total / np.maximum(stated[:, :1], 1e-9) / EVENT_TOLERANCE
    rates = (tally.mean("promised", "events"), tally.mean("happened", "events"))
    wins = (tally.mean("favoured", "events"), tally.mean("won", "events"))
    return [
        Check("too low", z[:, 0], size[:, 0], RATES, rates),
        Check("too high", -z[:, 0], -size[:, 0], RATES, rates),
        Check("too narrow", z[:, 1], size[:, 1], WINS, wins),
        Check("too wide", -z[:, 1], -size[:, 1], WINS, wins),
    ]


def _verdict(checks: list[Check], group: int, rounds: int, effective: float) -> str:
    record = f"{rounds} round{'s' * (rounds != 1)}"
    if rounds < FEWEST_ROUNDS:
        return f"too little data: {record} with outcomes"
    strongest = sorted(checks, key=lambda check: -check.surprise[group])
    found: dict[str, Check] = {}
    for check in strongest:
        if check.fails(group, rounds):
            found.setdefault(check.kind, check)
    if found:
        ordered = sorted(found.values(), key=lambda check: _rank(check, group))
        return "; ".join(f"{check.kind}: {check.says(group)}" for check in ordered)
    for check in strongest:
        if check.size[group] > GROSS / 2 and check.surprise[group] >= DOUBTFUL:
            return f"too little data: {check.says(group)}, which chance can explain in {record}"
    if rounds < CALIBRATED_ROUNDS or effective < CALIBRATED_OUTCOMES:
        return f"too little data: {record}, worth about {effective:.0f} independent outcomes"
    return f"calibrated: no clear error in {record}"


def _rank(check: Check, group: int) -> int:
    """A large shift also empties the intervals, so it is named first; a small one is named last."""
    if check.kind in ("too low", "too high"):
        return 0 if check.size[group] >= GROSS else 3
    return 1 if check.kind == "too narrow" else 2
