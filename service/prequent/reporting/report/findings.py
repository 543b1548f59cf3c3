"""The three things that a busy reader asks: can I trust it, what changed, and what should I do."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import polars as pl

from prequent.engine.settings import COMPOSITE
from prequent.reporting.report.dossier import Changes, Dossier
from prequent.reporting.verdict import percent
from prequent.reporting.wording import counted

Tone: TypeAlias = Literal["good", "bad", "unsure"]

_NAMED = 3
_MOVED = 0.02  # the least change of weight that is worth a mention
_HEAVY = 0.1
_BROAD = 0.5  # the participation that a model needs to be called the best
_HEADLINES = {
    "calibrated": "{} is well calibrated",
    "too narrow": "{} is overconfident",
    "too wide": "{} is too cautious",
    "too low": "{} runs too low",
    "too high": "{} runs too high",
    "too little data": "It is too early to judge {}",
    "point forecasts": "{} states no uncertainty",
    "unordered categories": "Judge {} by its categories",
}
_ADVICE = {
    "too narrow": "Allow more room than its intervals give.",
    "too wide": "Its intervals are safe to use, and wider than they need to be.",
    "too low": "Plan for outcomes above its median.",
    "too high": "Plan for outcomes below its median.",
}


@dataclass(frozen=True)
class Action:
    text: str
    command: str | None = None


@dataclass(frozen=True)
class Findings:
    tone: Tone
    headline: str
    trust: list[str]
    changes: list[str]
    actions: list[Action]


def kind_of(verdict: str) -> str:
    return verdict.partition(":")[0]


def tone_of(verdict: str) -> Tone:
    kind = kind_of(verdict)
    return "good" if kind == "calibrated" else "bad" if kind in _ADVICE else "unsure"


def findings(dossier: Dossier) -> Findings:
    own = dossier.record.board.row(by_predicate=pl.col("model") == dossier.subject, named=True)
    who = "the combined forecast" if dossier.subject == COMPOSITE else dossier.subject
    headline = _HEADLINES.get(kind_of(own["verdict"]), "{}").format(who)
    return Findings(
        tone_of(own["verdict"]),
        _sentence(headline)[:-1] if dossier.subject == COMPOSITE else headline,
        list(_trust(dossier, own)),
        list(_changes(dossier.changes)) if dossier.changes else ["This is the first round."],
        list(_actions(dossier, own)) or [Action("Nothing needs your attention.")],
    )


def some(names: Sequence[str]) -> str:
    """A few names in a sentence, and a count of the rest."""
    parts = list(names) if len(names) <= _NAMED else [*names[:2], f"{len(names) - 2:,} others"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _trust(dossier: Dossier, own: dict[str, Any]) -> Iterator[str]:
    for reason in own["verdict"].split("; "):
        yield _sentence(reason.partition(": ")[2])
    if own["coverage_95"] is not None and "intervals" not in own["verdict"]:
        yield f"Its 95% intervals held {percent(own['coverage_95'])} of outcomes."
    others = dossier.record.board.filter(pl.col("model") != COMPOSITE, pl.col("n") > 0)
    skill = own["relative_skill"]
    if skill is not None and (len(others) > 1 or dossier.subject != COMPOSITE):
        side = "better" if skill < 1 else "worse"
        how = f"{abs(1 - skill):.0%} {side} than" if abs(1 - skill) >= 0.005 else "the same as"
        yield f"It scores {how} the average model."
    if len(others) > 1:
        faulty = sum(tone_of(verdict) == "bad" for verdict in others["verdict"])
        if faulty:
            yield f"Miscalibrated: {faulty} of the {len(others)} models."


def _changes(changes: Changes) -> Iterator[str]:
    news = [counted(changes.rounds, "new round"), counted(changes.outcomes, "new outcome")]
    news += [counted(changes.revised, "revised outcome")] if changes.revised else []
    yield f"Since {changes.since}: {some(news)}."
    moves = changes.weights.with_columns(move=pl.col("weight") - pl.col("before"))
    moves = moves.filter(pl.col("move").abs() >= _MOVED).sort(-pl.col("move").abs(), "model")
    for model, before, weight, move in moves.head(2).iter_rows():
        way = "rose" if move > 0 else "fell"
        yield f"The weight of {model} {way} from {percent(before)} to {percent(weight)}."
    if changes.joined:
        yield f"{some(changes.joined)} joined."
    if changes.left:
        yield f"{some(changes.left)} dropped out."


def _actions(dossier: Dossier, own: dict[str, Any]) -> Iterator[Action]:
    target, health = f"--target {shlex.quote(dossier.name)}", dossier.health
    if dossier.stale:
        yield Action("New inputs have come since these results.", "prequent recalibrate")
    if advice := _ADVICE.get(kind_of(own["verdict"])):
        yield Action(advice)
    yield from (Action(f"{hint}.") for hint in health.hints)
    if not health.outcomes:
        yield Action("Add outcomes when they are known.", f"prequent ingest outcomes FILE {target}")
    heavy = dossier.record.board.filter(
        pl.col("weight") >= _HEAVY, pl.col("model") != dossier.subject
    ).sort("weight", descending=True)
    for row in heavy.iter_rows(named=True):
        if tone_of(row["verdict"]) == "bad" and row["weight"] < 1:
            share, kind = percent(row["weight"]), kind_of(row["verdict"])
            yield Action(f"Review {row['model']}: it has {share} of the weight, and is {kind}.")
            break
    if health.missing:
        yield Action(f"Ask after {some(health.missing)}: nothing came for the newest round.")
