"""The three things that a busy reader asks: can I trust it, what changed, and what should I do."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from prequent.engine.events import CALIBRATION_KINDS
from prequent.engine.settings import COMPOSITE
from prequent.reporting.report.dossier import Changes, Dossier
from prequent.reporting.verdict import percent
from prequent.reporting.wording import counted

type Tone = Literal["good", "bad", "unsure"]

_NAMED = 3
_MOVED = 0.02  # the least change of weight that is worth a mention
_HEAVY = 0.1
_LOW_COVERAGE = 0.92
_MOST_ACTIONS = 4
_FEW = 10  # outcomes, which are counted because a percentage would mislead
_SHORT = re.compile(r"\d+ rounds?\b")
_SECONDS = re.compile(r"(?<=-\d\d \d\d:\d\d):(00|00\.000001|59\.999999)[+-]\d\d:\d\d")
_HEADLINES = {
    "calibrated": "{} is well calibrated",
    "too narrow": "{} is overconfident",
    "too wide": "{} is too cautious",
    "too low": "{} runs too low",
    "too high": "{} runs too high",
    "errors growing": "The errors of {} are growing",
    "too little data": "It is too early to judge {}",
    "point forecasts": "{} states no uncertainty",
    "unordered categories": "{} is judged category by category",
}
_ADVICE = {
    "too narrow": "Allow more room than its intervals give.",
    "too wide": "Its intervals are safe to use, and wider than they need to be.",
    "too low": "Plan for outcomes above its median.",
    "too high": "Plan for outcomes below its median.",
    "errors growing": "Find out what has changed, and allow for larger errors.",
}
# A report about one model is for those who make it.
_REMEDIES = {
    "too narrow": "Widen its intervals.",
    "too wide": "Narrow its intervals.",
    "too low": "Raise its forecasts.",
    "too high": "Lower its forecasts.",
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


def alarm_name(kind: str) -> str:
    return kind.replace("_", " ")


def tone_of(verdict: str) -> Tone:
    kind = kind_of(verdict)
    return "good" if kind == "calibrated" else "bad" if kind in _ADVICE else "unsure"


def findings(dossier: Dossier) -> Findings:
    own = dossier.record.board.row(by_predicate=pl.col("model") == dossier.subject, named=True)
    who = "the combined forecast" if dossier.subject == COMPOSITE else dossier.subject
    alarms = dossier.standing_alarms.filter(state="open")
    ringing = alarms.filter(
        pl.col("model") == dossier.subject, pl.col("kind").is_in(CALIBRATION_KINDS)
    )
    tone, kind = tone_of(own["verdict"]), kind_of(own["verdict"])
    if len(ringing):
        # An alarm is about the recent rounds, which matter more than the whole record does.
        tone, kind = "bad", alarm_name(ringing["kind"][0])
    headline = _HEADLINES.get(kind, "{}").format(who)
    if not dossier.scored:
        headline = f"No outcome has tested {who} yet"
    changes = [*_changes(dossier.changes), *_alarm_news(dossier.alarms)] if dossier.changes else []
    return Findings(
        tone,
        _sentence(headline)[:-1] if dossier.subject == COMPOSITE else headline,
        [
            *map(to_the_minute, ringing["explanation"][:1]),
            *_trust(dossier, own, briefly=len(ringing) > 0),
        ],
        changes or ["This is the first round."],
        list(_actions(dossier, kind, alarms))[:_MOST_ACTIONS]
        or [Action("Nothing needs your attention.")],
    )


def to_the_minute(text: object) -> str:
    """The same text, with the seconds and offsets of its timestamps left out."""
    return _SECONDS.sub("", str(text))


def some(names: Sequence[str]) -> str:
    """A few names in a sentence, and a count of the rest."""
    parts = list(names) if len(names) <= _NAMED else [*names[:2], f"{len(names) - 2:,} others"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _trust(dossier: Dossier, own: dict[str, Any], *, briefly: bool) -> Iterator[str]:
    verdict, n, held = own["verdict"], own["n"], own["coverage_95"]
    sent, missing = dossier.health.sent, len(dossier.health.missing)
    if 0 < sent <= missing:
        yield f"Take care: the newest round has only {sent} of the {sent + missing} recent models."
    if not briefly:
        reason = verdict.split("; ")[0].partition(": ")[2]
        yield _sentence(f"the record is only {reason}" if _SHORT.match(reason) else reason)
    if held is not None and n < _FEW:
        yield f"Its 95% intervals held {round(held * n)} of {counted(n, 'outcome')}."
    elif held is not None and not briefly and "95%" not in verdict.split("; ")[0]:
        by_chance = kind_of(verdict) == "calibrated" and held < _LOW_COVERAGE
        excuse = ", which chance can still explain" if by_chance else ""
        yield f"Its 95% intervals held {percent(held)} of outcomes{excuse}."
    others = dossier.record.board.filter(pl.col("model") != COMPOSITE, pl.col("n") > 0)
    skill = own["relative_skill"]
    if skill is not None and (len(others) > 1 or dossier.subject != COMPOSITE):
        side = "better" if skill < 1 else "worse"
        how = f"{abs(1 - skill):.0%} {side} than" if abs(1 - skill) >= 0.005 else "the same as"
        yield f"It scores {how} the average model."
    if len(others) > 1:
        pairs = others.select("model", "verdict").iter_rows()
        if faulty := [model for model, verdict in pairs if tone_of(verdict) == "bad"]:
            many = f"{len(faulty)} of the {len(others)} models"
            yield f"Miscalibrated: {some(faulty) if len(faulty) <= _NAMED else many}."


def _changes(changes: Changes) -> Iterator[str]:
    news = [
        counted(changes.rounds, "new round"),
        counted(changes.outcomes, "new outcome") if changes.outcomes else "no new outcome",
    ]
    news += [counted(changes.revised, "revised outcome")] if changes.revised else []
    yield f"Since {to_the_minute(changes.since)}: {some(news)}."
    if changes.later:
        yield f"{counted(changes.later, 'more outcome')} came too late for the newest round."
    moves = changes.weights.with_columns(move=pl.col("weight") - pl.col("before"))
    moves = moves.filter(pl.col("move").abs() >= _MOVED).sort(-pl.col("move").abs(), "model")
    for model, before, weight, move in moves.head(1).iter_rows():
        way = "rose" if move > 0 else "fell"
        yield f"The weight of {model} {way} from {percent(before)} to {percent(weight)}."
    turnover = ((changes.joined, "joined"), (changes.left, "dropped out"))
    named = len(changes.joined) + len(changes.left) <= _NAMED
    parts = [
        f"{some(names) if named else counted(len(names), 'model')} {did}"
        for names, did in turnover
        if names
    ]
    if parts:
        yield f"{'; '.join(parts)}."


def _alarm_news(alarms: pl.DataFrame) -> Iterator[str]:
    raised, cleared = alarms["new"].sum(), (alarms["state"] == "cleared").sum()
    counts = [
        f"{count:,} {what}" for count, what in ((raised, "raised"), (cleared, "cleared")) if count
    ]
    if counts:
        yield f"Alarms: {some(counts)}."


def _actions(dossier: Dossier, kind: str, alarms: pl.DataFrame) -> Iterator[Action]:
    if dossier.stale:
        yield Action("New inputs have come since these results.", "prequent recalibrate")
    if advice := _ADVICE.get(kind):
        yield Action(advice if dossier.subject == COMPOSITE else _REMEDIES.get(kind, advice))
    elif kind == "too little data":
        yield Action("Treat its stated uncertainty as untested.")
    if dossier.subject == COMPOSITE or COMPOSITE not in dossier.record.board["model"]:
        yield from _chores(dossier, alarms)
    else:
        # A team gets the report as a file, and has no store to run commands on.
        for fault in alarms.filter(model=dossier.subject)["kind"]:
            yield Action(f"Look into its open alarm: {alarm_name(fault)}.")
        if dossier.subject in dossier.health.missing:
            yield Action("Send its forecasts for the newest round.")


def _chores(dossier: Dossier, alarms: pl.DataFrame) -> Iterator[Action]:
    health = dossier.health
    yield from (Action(f"{hint}.") for hint in health.hints)
    if not health.outcomes:
        yield Action("Add outcomes when they are known.", "prequent ingest outcomes FILE")
    elif health.unheard > 1:
        times = counted(health.unheard, "past time")
        yield Action(f"Add the outcomes of the last {times}.", "prequent ingest outcomes FILE")
    heavy = alarms.filter(
        pl.col("weight") >= _HEAVY,
        pl.col("model") != COMPOSITE,
        pl.col("kind").is_in(CALIBRATION_KINDS),
    )
    for model, fault, weight in heavy.select("model", "kind", "weight").head(1).iter_rows():
        yield Action(
            f"Review {model} ({alarm_name(fault)}), which has {percent(weight)} of the weight."
        )
    if len(alarms):
        command = f"prequent alarms --target {shlex.quote(dossier.name)}"
        yield Action(f"Look into {counted(len(alarms), 'open alarm')}.", command)
    if health.missing:
        yield Action(f"Ask {some(health.missing)} for the missing forecasts.")
