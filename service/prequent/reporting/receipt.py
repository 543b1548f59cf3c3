"""What an ingest did, in figures and in words."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from prequent.engine.records import Delivery
from prequent.engine.settings import Target
from prequent.errors import Problem
from prequent.reporting.wording import counted

TARGETS_SHOWN = 20
_WARNINGS = ("Late", "Negative", "Unmatched")


@dataclass
class Arrival:
    """What one command brought to a target. `origins` and `horizons` are the first and last."""

    counts: Counter[str] = field(default_factory=Counter)
    forms: dict[str, int] = field(default_factory=dict)
    models: set[int] = field(default_factory=set)
    origins: tuple[object, object] = (None, None)
    horizons: tuple[int | None, int | None] = (None, None)
    step: str = ""
    hints: list[str] = field(default_factory=list)
    has_forecasts: bool = False
    has_outcomes: bool = False


@dataclass
class Counts:
    new: int = 0
    revised: int = 0
    unchanged: int = 0

    @property
    def total(self) -> int:
        return self.new + self.revised + self.unchanged

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in vars(self).items() if count)


@dataclass
class TargetReceipt:
    """`late` is among the forecasts that arrived. `matched` have an outcome, of those `concerned`:
    the forecasts that arrived, and the stored ones for about the times of new outcomes."""

    target: str
    forecasts: Counts = field(default_factory=Counts)
    outcomes: Counts = field(default_factory=Counts)
    late: int = 0
    concerned: int = 0
    matched: int = 0
    details: list[str] = field(default_factory=list)


@dataclass
class Receipt:
    """`batches` are the ids of the inputs that were stored. Print it for the whole story."""

    batches: list[int]
    already_stored: int
    refused: int
    problems: list[Problem]
    notes: list[str]
    targets: list[TargetReceipt] = field(default_factory=list)
    dry_run: bool = False

    @classmethod
    def of(cls, delivery: Delivery, batch_of: Mapping[int, int] | None = None) -> Receipt:
        return cls(
            batches=sorted((batch_of or {}).values()),
            already_stored=sum(source.already_stored for source in delivery.sources),
            refused=sum(bool(source.problems) for source in delivery.sources),
            problems=[problem for source in delivery.sources for problem in source.problems],
            notes=list(delivery.notes),
        )

    def __str__(self) -> str:
        lines = [self._headline()]
        plain = 0
        for each in self.targets:
            notable = any(detail.startswith(_WARNINGS) for detail in each.details)
            plain += not notable
            if notable or plain <= TARGETS_SHOWN:
                lines += [each.target, *(f"  {detail}" for detail in each.details)]
        if plain > TARGETS_SHOWN:
            lines.append(f"And {counted(plain - TARGETS_SHOWN, 'more target')}.")
        return "\n".join([*lines, *self.notes])

    def _headline(self) -> str:
        files, ids = counted(len(self.batches), "input"), self.batches
        if self.dry_run:
            parts = [f"Dry run: {files} would be stored."]
        elif len(ids) > 1:
            parts = [f"Stored {files} as batches {ids[0]} to {ids[-1]}."]
        else:
            parts = [f"Stored {files} as batch {ids[0]}." if ids else "Nothing changed."]
        if self.already_stored:
            parts.append(f"{counted(self.already_stored, 'input')} already stored, unchanged.")
        if self.refused:
            parts.append(f"{counted(self.refused, 'input')} refused.")
        return " ".join(parts)


def account(target: Target, arrival: Arrival) -> TargetReceipt:
    counts = arrival.counts
    receipt = TargetReceipt(
        target.name, late=counts["late"], concerned=counts["concerned"], matched=counts["matched"]
    )
    if arrival.forms:
        _account_forecasts(receipt, arrival)
    if counts["outcomes"]:
        _account_outcomes(receipt, counts, target.settings.delay)
    if not (arrival.has_forecasts and arrival.has_outcomes):
        lacking = "outcomes" if arrival.has_forecasts else "forecasts"
        receipt.details.append(f"It has no {lacking} yet.")
    elif receipt.concerned:
        receipt.details.append(
            f"{receipt.matched:,} of {counted(receipt.concerned, 'forecast')} for these times "
            f"{'has' if receipt.matched == 1 else 'have'} met an outcome."
        )
    elif counts["new_outcomes"]:
        receipt.details.append("No forecast is for these times.")
    receipt.details += [f"Unmatched: {hint}." for hint in arrival.hints]
    return receipt


def _account_forecasts(receipt: TargetReceipt, arrival: Arrival) -> None:
    new, revised = arrival.counts["new"], arrival.counts["revised"]
    receipt.forecasts = Counts(new, revised, sum(arrival.forms.values()) - new - revised)
    forms = ", ".join(f"{count:,} {form}" for form, count in arrival.forms.items())
    rounds = f"{counted(arrival.counts['rounds'], 'round')}, {_between(*arrival.origins)}"
    if arrival.horizons[0] is not None:
        rounds += f"; horizon {_between(*arrival.horizons)}, in steps of {arrival.step}"
    receipt.details += [
        f"Forecasts: {receipt.forecasts} ({forms}).",
        f"{counted(len(arrival.models), 'model')}; {rounds}.",
    ]
    if "interval" in arrival.forms:
        receipt.details.append(
            "An interval states no shape, so it enters `prequent bounds`, and no score or pool. "
            "If its ends are quantiles, say so, as in --map q0.05=lower --map q0.95=upper."
        )
    if receipt.late:
        receipt.details.append(
            f"Late, so kept but not counted: {counted(receipt.late, 'forecast')}. If they were "
            "made in time, ingest them with their true issued_at, or undated with --restate; or "
            "allow longer with `prequent targets set NAME --grace`."
        )


def _account_outcomes(receipt: TargetReceipt, counts: Counter[str], delay: str | None) -> None:
    new, revised = counts["new_outcomes"], counts["revised_outcomes"]
    receipt.outcomes = Counts(new, revised, counts["outcomes"] - new - revised)
    receipt.details.append(f"Outcomes: {receipt.outcomes}.")
    if usual := counts["known_as_usual"]:
        when = "to origins later than their time" if delay is None else f"at time + {delay}"
        receipt.details.append(f"Assumed, having no as_of: {usual:,} known {when}.")
    if now := counts["known_from_now"]:
        receipt.details.append(
            f"Assumed, having no as_of: {now:,} (changed, or with no time) known only from now."
        )
    if negative := counts["negative"]:
        receipt.details.append(
            f"Negative, which is odd for this target: {counted(negative, 'outcome')}. "
            "They are stored as given, and left out of log-scale scores."
        )


def _between(first: object, last: object) -> str:
    return str(first) if first == last else f"{first} to {last}"
