"""What an ingest did, in figures and in words."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from prequent.engine import deadlines, health, knowledge
from prequent.engine.inputs import Inputs
from prequent.engine.records import RETRACTED, Delivery
from prequent.errors import Problem
from prequent.reporting.wording import counted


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
    """`late` is among the forecasts that arrived. `matched` is among all `stored` forecasts."""

    target: str
    forecasts: Counts = field(default_factory=Counts)
    outcomes: Counts = field(default_factory=Counts)
    late: int = 0
    stored: int = 0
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
    def of(cls, delivery: Delivery, batch_of: Mapping[int, int] | None = None) -> "Receipt":
        return cls(
            batches=sorted((batch_of or {}).values()),
            already_stored=sum(source.already_stored for source in delivery.sources),
            refused=sum(bool(source.problems) for source in delivery.sources),
            problems=[problem for source in delivery.sources for problem in source.problems],
            notes=list(delivery.notes),
        )

    def __str__(self) -> str:
        lines = [self._headline()]
        for each in self.targets:
            lines += [each.target, *(f"  {detail}" for detail in each.details)]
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


def account(
    after: Inputs,
    released: pl.DataFrame,
    forecasts: pl.DataFrame,
    outcomes: pl.DataFrame,
    delivery: int,
) -> TargetReceipt:
    """`forecasts` and `outcomes` came with that delivery, and `after` already holds them."""
    receipt = TargetReceipt(after.target.name)
    if len(forecasts):
        _account_forecasts(receipt, after, forecasts, delivery)
    if len(outcomes):
        _account_outcomes(receipt, after, released.filter(pl.col("delivery") == delivery), outcomes)
    _account_matches(receipt, after, released)
    return receipt


def _account_forecasts(
    receipt: TargetReceipt, after: Inputs, arrived: pl.DataFrame, delivery: int
) -> None:
    fresh = arrived.filter(pl.col("block").is_null())
    revised = fresh["replaces"].count()
    receipt.forecasts = Counts(len(fresh) - revised, revised, len(arrived) - len(fresh))
    forms = arrived["form"].value_counts().sort("form").iter_rows()
    tasks = arrived.select("origin", "time").unique()
    clock, origins, horizons = after.target.clock, tasks["origin"], after.horizons(tasks)
    span = _between(*(clock.telling(origins).text(tick) for tick in origins.sort()[[0, -1]]))
    rounds = f"{counted(origins.n_unique(), 'round')}, {span}"
    if horizons.count():
        reach = _between(*map(str, horizons.drop_nulls().sort()[[0, -1]]))
        rounds += f"; horizon {reach}, in steps of {after.step}"
    receipt.details += [
        f"Forecasts: {receipt.forecasts} ({', '.join(f'{n:,} {form}' for form, n in forms)}).",
        f"{counted(arrived['model'].n_unique(), 'model')}; {rounds}.",
    ]
    if (arrived["form"] == "interval").any():
        receipt.details.append(
            "An interval states no shape, so it enters `prequent bounds`, and no score or pool. "
            "If its ends are quantiles, say so, as in --map q0.05=lower --map q0.95=upper."
        )
    if revised or fresh["issued_at"].count():
        judged = deadlines.judged(after)
        receipt.late = len(judged.filter("late", pl.col("delivery") == delivery))
    if receipt.late:
        receipt.details.append(
            f"Late, so kept but not counted: {counted(receipt.late, 'forecast')}. If they were "
            "made in time, ingest them with their true issued_at, or undated with --restate; or "
            "allow longer with `prequent targets set NAME --grace`."
        )


def _account_outcomes(
    receipt: TargetReceipt, after: Inputs, releases: pl.DataFrame, arrived: pl.DataFrame
) -> None:
    first, changed = pl.col("first"), pl.col("changed")
    new, revised = len(releases.filter(first)), len(releases.filter(changed & ~first))
    receipt.outcomes = Counts(new, revised, len(arrived) - new - revised)
    receipt.details.append(f"Outcomes: {receipt.outcomes}.")
    undated, timed = releases.filter("undated"), pl.col("time").is_not_null()
    if usual := len(undated.filter(first & timed)):
        delay = after.target.settings.delay
        when = "to origins later than their time" if delay is None else f"at time + {delay}"
        receipt.details.append(f"Assumed, having no as_of: {usual:,} known {when}.")
    if now := len(undated) - usual:
        receipt.details.append(
            f"Assumed, having no as_of: {now:,} (changed, or with no time) known only from now."
        )
    negative = len(releases.filter(changed, pl.col("value") < 0))
    values = after.outcomes["value"].drop_nans()
    counts = (values == values.round()).all() and (values < 0).sum() * 10 <= len(values)
    if negative and (counts or after.target.settings.kind not in (None, "real")):
        receipt.details.append(
            f"Negative, which is odd for this target: {counted(negative, 'outcome')}. "
            "They are stored as given, and left out of log-scale scores."
        )


def _account_matches(receipt: TargetReceipt, after: Inputs, released: pl.DataFrame) -> None:
    stored = after.forecasts.filter(pl.col("form") != RETRACTED)
    if stored.is_empty() or released.is_empty():
        receipt.details.append(f"It has no {'outcomes' if len(stored) else 'forecasts'} yet.")
        return
    tasks = stored.group_by("series", "time", "origin").len().with_row_index("task")
    zero = after.target.settings.absent == "zero"
    met = knowledge.for_tasks(
        tasks.with_columns(after.horizons(tasks)),
        released.filter("first"),
        release=None,
        absent_is_zero=zero,
    )
    receipt.stored, receipt.matched = len(stored), int(tasks.join(met, "task", "semi")["len"].sum())
    receipt.details.append(
        f"{receipt.matched:,} of its {counted(receipt.stored, 'forecast')} "
        f"{'has' if receipt.matched == 1 else 'have'} met an outcome."
    )
    if receipt.matched < receipt.stored:
        receipt.details += [
            f"Unmatched: {hint}." for hint in health.mismatch_hints(after, released)
        ]


def _between(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"
