"""Stores an expansion like any other delivery, with its weights tied to its batch."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl
import sqlalchemy as sa

from prequent.engine.inputs import ModelRule
from prequent.engine.records import KEY_SEPARATOR, Delivery, OutcomeRecords, Source
from prequent.engine.settings import COMPOSITE, Target
from prequent.errors import InputError, PrequentError
from prequent.expansion import findings
from prequent.expansion.findings import Finding
from prequent.expansion.options import ExpandOptions
from prequent.expansion.weighing import Plan
from prequent.monitor.recalibration import recalibrate
from prequent.monitor.reception import receive
from prequent.monitor.workspace import Workspace
from prequent.reporting.table import Table
from prequent.reporting.wording import counted
from prequent.store import batches, blocks, models, targets
from prequent.store.expansions import ONCE, ROLLED, kinds_of_batches
from prequent.store.targets import StoredTarget

BENCHMARK = "expansion"

# A prior of 0 would take a structure out of the bounds as well as the composite.
_LEAST_PRIOR = 1e-200
_EQUATIONS = {"bic": 11, "laplace": 10}


@dataclass
class Work:
    """What was fitted. A rolled expansion has `outcomes`, and may have `settings`."""

    target: Target
    findings: list[Finding]
    notes: list[str]
    outcomes: pl.DataFrame | None = None
    settings: Mapping[str, object] = field(default_factory=dict)

    @property
    def rolled(self) -> bool:
        return self.outcomes is not None

    def table(self) -> Table:
        last = max(each.origin for each in self.findings)
        newest = [each for each in self.findings if each.origin == last]
        name = BENCHMARK if self.rolled else COMPOSITE
        rows = pl.concat(findings.summary(each, name) for each in newest)
        parts, show = pl.col("series").str.split(KEY_SEPARATOR), self.target.clock.show
        frame = rows.select(
            pl.lit(self.target.name).alias("target"),
            *(parts.list.get(place).alias(key) for place, key in enumerate(self.target.keys)),
            show(rows["origin"]),
            show(rows["time"]),
            pl.exclude("series", "origin", "time"),
        )
        notes = [*findings.cautions(self.findings, newest), *self.notes]
        return Table(frame, notes, brief=findings.leading)


def headline(plan: Plan, models: int, fitted_to: str) -> str:
    return (
        f"Fitted {counted(models, 'structure')} of the {plan.family} family to {fitted_to}, and "
        f"weighed them by Draper's equation {_EQUATIONS[plan.evidence]}."
    )


def room(
    workspace: Workspace, name: str, options: ExpandOptions
) -> tuple[Target | None, StoredTarget | None]:
    """Refuses a target that the expansion may not join. Otherwise gives the target as it will be
    once any replaced batches are undone, and what is stored about it."""
    if not workspace.database.exists():
        return None, None
    with workspace.database.read() as connection:
        stored = targets.listing(connection, name).get(name)
        kinds = kinds_of_batches(connection, name)
    if options.get("dry_run") and ("time" not in options or ONCE in kinds.values()):
        return None, stored
    left = kinds.keys() - _replaced(kinds, name, options)
    return stored.target if stored and left else None, stored


def _replaced(kinds: Mapping[int, str], name: str, options: ExpandOptions) -> list[int]:
    """A prior holds for all of a model's rounds. So weights that were fitted to a whole table
    never share a target with another expansion, whose earlier rounds they would reach."""
    ours = {batch: kind for batch, kind in kinds.items() if kind in (ONCE, ROLLED)}
    once, was_once = "time" not in options, ONCE in ours.values()
    if once and not was_once and len(ours) < len(kinds):
        raise PrequentError(f"The target {name!r} holds other data. Name a new one with --target.")
    if options.get("replace"):
        return sorted(ours, reverse=True)
    if was_once or (once and ours):
        raise PrequentError(
            f"The target {name!r} holds an earlier expansion. Pass --replace to undo that one, "
            "--target to keep both, or --dry-run only to look."
        )
    return []


def keep(
    workspace: Workspace, work: Work, source: str, formula: str, options: ExpandOptions
) -> list[str]:
    """Stores all of it or none, brings the target's results up to date, and says what it did."""
    if options.get("dry_run"):
        return ["Dry run: nothing was stored."]
    name, now = work.target.name, workspace.now()
    delivery = Delivery([Source(f"expansion of {source}", "")], {name: work.target})
    delivery.forecasts += findings.records(work.findings, name, BENCHMARK if work.rolled else None)
    if work.outcomes is not None:
        delivery.outcomes.append(OutcomeRecords(name, work.outcomes))
    batch = batches.Batch(ROLLED if work.rolled else ONCE, "", reason=formula)
    with workspace.database.write() as connection:
        for old in _replaced(kinds_of_batches(connection, name), name, options):
            batches.void(connection, old, "replaced by another expansion", now)
            blocks.hand_over(connection, old)
        receipt = receive(connection, delivery, batch, work.settings, now)
        if receipt.problems:
            raise InputError(receipt.problems)
        _set_standings(connection, work, receipt.batches[0], workspace)
    recalibrate(workspace, target=name)
    if work.rolled:
        return [
            str(receipt),
            f"The composite learns its weights from this record. The benchmark {BENCHMARK!r} uses "
            "those fitted at each origin. Compare them with `prequent scores`.",
        ]
    return [
        f"Stored in {name!r} as batch {receipt.batches[0]}, with these weights as priors. "
        "Next: `prequent weights`, `forecast`, `audit` or `bounds`."
    ]


def _set_standings(connection: sa.Connection, work: Work, batch: int, workspace: Workspace) -> None:
    rules = [ModelRule(BENCHMARK, "benchmark", None)]
    if not work.rolled:
        fitted = work.findings[0].expansion
        # Scaled to average 1, which is the prior of any model that joins later.
        priors = (fitted.weights * len(fitted.models)).clip(_LEAST_PRIOR).tolist()
        pairs = zip(fitted.models, priors, strict=True)
        rules = [ModelRule(glob.escape(model), None, prior) for model, prior in pairs]
    target_id = targets.ensure(connection, work.target.name).id
    for rule in rules:
        models.add_rule(connection, rule, workspace.now(), target_id=target_id, batch_id=batch)
