"""The table of alarms, and how it squares with the calibration verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import polars as pl

from prequent.core.bets import KINDS
from prequent.core.detector import PROMISE_ROUNDS
from prequent.engine.events import CALIBRATION_KINDS, OUTSIDE, OVERDUE, STOPPED, Alarm, Event
from prequent.engine.records import KEY_SEPARATOR
from prequent.engine.results import COMPOSITE_NUMBER, Catalogue
from prequent.engine.settings import COMPOSITE
from prequent.reporting.explanations import Explanation, Records, explain
from prequent.reporting.wording import counted

STATES = ("open", "acknowledged", "cleared")

_SCHEMA: dict[str, pl.DataType | type[pl.DataType]] = {
    "target": pl.String,
    "model": pl.String,
    "kind": pl.String,
    "raised_at": pl.Int64,
    "evidence": pl.Float64,
    "state": pl.String,
    "since": pl.Int64,
    "cleared_at": pl.Int64,
    "explanation": pl.String,
    "worst_horizons": pl.String,
    "worst_series": pl.String,
    "note": pl.String,
    "acknowledged_at": pl.Datetime("us", "UTC"),
}
COLUMNS = tuple(_SCHEMA)


@dataclass(frozen=True)
class Entry:
    """An alarm with its model's name, and the newest note on it."""

    alarm: Alarm
    model: str | None
    note: str | None = None
    noted_at: datetime | None = None

    @property
    def kind(self) -> str:
        return self.alarm.raised.kind

    @property
    def state(self) -> str:
        return "cleared" if self.alarm.cleared else "acknowledged" if self.noted_at else "open"


@dataclass(frozen=True)
class Log:
    """One target's alarms. `origins` are those of all its rounds."""

    catalogue: Catalogue
    origins: Sequence[int]
    entries: Sequence[Entry]

    @property
    def to_explain(self) -> set[tuple[str, str]]:
        """The target and the models whose records `table` will ask for."""
        target = self.catalogue.target.name
        return {(target, e.model) for e in self.entries if e.model and e.kind in CALIBRATION_KINDS}

    def table(self, records: Records, verdicts: Mapping[str, str]) -> pl.DataFrame:
        """Open alarms first, and the newest first."""
        ordered = sorted(
            self.entries, key=lambda e: (STATES.index(e.state), -e.alarm.raised.at, e.model or "")
        )
        rows = [self._row(entry, self._explained(entry, records, verdicts)) for entry in ordered]
        frame, clock = pl.DataFrame(rows, _SCHEMA, orient="row"), self.catalogue.target.clock
        return frame.with_columns(
            clock.show(frame[name]).alias(name) for name in ("raised_at", "since", "cleared_at")
        )

    def beside(self, model: str, verdict: str) -> str | None:
        """The model's open alarms, and the reason wherever they and its verdict differ."""
        own = [e for e in self._of_model.get(model, []) if e.kind in CALIBRATION_KINDS]
        standing = {e.kind: e.alarm.raised for e in own if not e.alarm.cleared}
        cleared = {e.kind: e.alarm.cleared for e in own if e.alarm.cleared}
        remarks = []
        for kind, raised in standing.items():
            remarks.append(f"{kind} since {self._origin(raised.since)}")
            if kind in KINDS and not _names(verdict, kind):
                remarks[-1] += " (the alarm rests on those rounds, the verdict on all selected)"
        for kind in KINDS:
            if _names(verdict, kind) and kind not in standing:
                remarks.append(self._why_not(kind, cleared.get(kind), others=bool(standing)))
        return "; ".join(dict.fromkeys(remarks)) or None

    def lacks_alarm(self, model: str, verdict: str) -> bool:
        standing = {e.kind for e in self._of_model.get(model, []) if not e.alarm.cleared}
        return any(_names(verdict, kind) and kind not in standing for kind in KINDS)

    def expected_false(self, rounds: float) -> float:
        """A bound on the mean number of false alarms in that many rounds of all the models."""
        return rounds * self.catalogue.target.settings.false_alarm_rate / PROMISE_ROUNDS

    @cached_property
    def _of_model(self) -> dict[str | None, list[Entry]]:
        grouped: dict[str | None, list[Entry]] = {}
        for entry in self.entries:
            grouped.setdefault(entry.model, []).append(entry)
        return grouped

    def _why_not(self, kind: str, cleared: Event | None, *, others: bool) -> str:
        if cleared:
            when = self.catalogue.target.clock.text(cleared.at)
            return f"{kind} was cleared on {when}, but the verdict still counts those rounds"
        if others:
            return f"no {kind} alarm: it is less certain, or follows from the other error"
        return "none yet, as they need more evidence"

    def _row(self, entry: Entry, why: Explanation) -> tuple[object, ...]:
        raised, cleared = entry.alarm.raised, entry.alarm.cleared
        return (
            *(self.catalogue.target.name, entry.model, entry.kind),
            *(raised.at, raised.evidence, entry.state),
            *(self.origins[raised.since], cleared and cleared.at),
            *(why.size, why.horizons, why.series, entry.note, entry.noted_at),
        )

    def _explained(
        self, entry: Entry, records: Records, verdicts: Mapping[str, str]
    ) -> Explanation:
        raised = entry.alarm.raised
        if entry.model is None or entry.kind not in CALIBRATION_KINDS:
            return Explanation(self._operational(entry.alarm))
        if (record := records.get(self.catalogue.target.name, entry.model)) is None:
            return Explanation("none of the selected forecasts has an outcome now")
        # A cleared alarm's later rounds are those of its recovery, which would hide the error.
        last = raised.step - 1 if entry.alarm.cleared else len(self.origins)
        why = explain(entry.kind, record, raised.since, last, self._series)
        span = f"Since about {self._origin(raised.since)},"
        if entry.alarm.cleared:
            span = f"From about {self._origin(raised.since)} to {self._origin(last)},"
        text, verdict = f"{span} {why.size}.", verdicts[entry.model]
        if not entry.alarm.cleared and entry.kind in KINDS and not _names(verdict, entry.kind):
            text += f" The verdict, {verdict.split(':')[0]!r}, counts all its rounds alike."
        return Explanation(text, why.horizons, why.series)

    def _operational(self, alarm: Alarm) -> str:
        raised = alarm.raised
        if raised.kind == STOPPED:
            missed = (alarm.cleared.step if alarm.cleared else len(self.origins)) - raised.since
            last = self._origin(raised.since - 1)
            return f"It sent nothing for {counted(missed, 'round')} after {last}."
        examples = [event.example for event in alarm.sightings if event.example]
        count, first = counted(sum(e.count for e in examples), "outcome"), examples[0]
        series = self._series(first.series)
        task = f"horizon {first.horizon} from {self._origin(first.round)}"
        task = f"{series} at {task}" if series else task
        if raised.kind == OVERDUE:
            return f"{count} had not come two rounds after the usual wait, such as that for {task}."
        if first.value is None or first.expected is None:
            return f"{count} had probability 0 from every member, such as that for {task}."
        if raised.kind == OUTSIDE:
            return (
                f"{count} fell outside every member's range. That for {task} was "
                f"{first.value:.6g}, against a composite median of "
                f"{_beside(first.expected, first.value)}."
            )
        return (
            f"{count} had an unusually large revision. That for {task} went from "
            f"{first.expected:.6g} to {first.value:.6g}."
        )

    def _series(self, number: int) -> str:
        """A code such as 33 means nothing without the name of its key."""
        values = self.catalogue.roster.series[number].split(KEY_SEPARATOR)
        pairs = zip(self.catalogue.target.keys, values, strict=False)
        return "/".join(f"{key} {value}" if value[:1].isdigit() else value for key, value in pairs)

    def _origin(self, number: int) -> str:
        return self._origin_texts[number]

    @cached_property
    def _origin_texts(self) -> list[str]:
        shown = self.catalogue.target.clock.show(pl.Series(self.origins, dtype=pl.Int64))
        return [str(origin) for origin in shown]


def _beside(figure: float, other: float) -> str:
    """Three digits, or as many more as it takes to tell the two apart."""
    digits = next((n for n in range(3, 15) if f"{figure:.{n - 1}g}" != f"{other:.{n - 1}g}"), 15)
    return f"{float(f'{figure:.{digits}g}'):.15g}"


def model_of(alarm: Alarm, catalogue: Catalogue) -> str | None:
    number = alarm.raised.model
    if number is None:
        return None
    return COMPOSITE if number == COMPOSITE_NUMBER else catalogue.roster.models[number]


def notes(watched: int, false: float, unalarmed: int) -> list[str]:
    said = [
        f"Watching {counted(watched, 'model')} for this long, expect at most {false:.2g} false "
        "calibration alarms. `targets set --false-alarms` changes that."
    ]
    if unalarmed:
        said.append(
            f"For {counted(unalarmed, 'model')} the verdict names an error that has no open alarm. "
            "`prequent calibration` says why."
        )
    return said if watched else []


def brief(frame: pl.DataFrame) -> pl.DataFrame:
    worst = [pl.format(f"Worst {name}: {{}}.", f"worst_{name}") for name in ("horizons", "series")]
    story = pl.concat_str(
        "explanation", *worst, pl.format("Note: {}", "note"), separator=" ", ignore_nulls=True
    )
    return frame.select("target", "model", "kind", "raised_at", "state", story)


def _names(verdict: str, kind: str) -> bool:
    return f"{kind.replace('_', ' ')}:" in verdict
