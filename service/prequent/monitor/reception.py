"""Stores a delivery in one transaction, and accounts for it."""

import glob
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

import msgspec
import sqlalchemy as sa

from prequent.engine import health, knowledge
from prequent.engine.inputs import ModelRule
from prequent.engine.records import Delivery
from prequent.engine.settings import Target
from prequent.errors import InputError, PrequentError, Problem
from prequent.monitor.configuration import apply_settings
from prequent.monitor.consignment import Consignment
from prequent.monitor.workspace import stamp
from prequent.reporting.receipt import Receipt, account
from prequent.store import batches, inputs, models, targets
from prequent.store.batches import Batch


def receive(
    connection: sa.Connection,
    delivery: Delivery,
    template: Batch,
    settings: Mapping[str, object],
    now: datetime,
) -> Receipt:
    consignments = [
        Consignment(
            connection, delivery, *_settle(connection, target, settings), restate=template.restated
        )
        for _, target in sorted(delivery.targets.items())
    ]
    for consignment in consignments:
        for source, problem in consignment.problems(delivery.sources):
            delivery.sources[source].problems.append(problem)
    batch_of = _record_batches(connection, delivery, consignments, template, now)
    receipt = Receipt.of(delivery, batch_of)
    for consignment in consignments:
        consignment.keep(batch_of)
        if len(consignment.forecasts) or len(consignment.outcomes):
            _store(connection, consignment, now)
            _check_and_account(connection, consignment, delivery, receipt)
    _mark_benchmarks(connection, delivery.benchmarks, receipt, now)
    if not batch_of and receipt.problems:
        connection.rollback()
    return receipt


def _settle(
    connection: sa.Connection, target: Target, settings: Mapping[str, object]
) -> tuple[int, Target]:
    stored = targets.ensure(connection, target.name)
    if stored.target and (stored.target.clock, stored.target.keys) != (target.clock, target.keys):
        raise PrequentError(
            f"Another command stored {target.name!r} with another clock or other keys while these "
            "inputs were being read. Nothing was stored: try again."
        )
    chosen = apply_settings(connection, replace(stored, target=target), settings)
    return stored.id, msgspec.structs.replace(target, chosen=chosen)


def _record_batches(
    connection: sa.Connection,
    delivery: Delivery,
    consignments: Sequence[Consignment],
    template: Batch,
    now: datetime,
) -> dict[int, int]:
    """A batch for each sound source that has records. Gives its id by the source's position."""
    forecasts, outcomes = Counter[int](), Counter[int]()
    for each in consignments:
        forecasts.update(dict(each.forecasts["source"].value_counts().iter_rows()))
        outcomes.update(dict(each.outcomes["source"].value_counts().iter_rows()))
    new = {
        place: replace(
            template,
            source=source.name,
            digest=source.digest,
            forecasts=forecasts[place],
            outcomes=outcomes[place],
        )
        for place, source in enumerate(delivery.sources)
        if not source.problems and forecasts[place] + outcomes[place]
    }
    ids = batches.add(connection, list(new.values()), now) if new else []
    return dict(zip(new, ids, strict=True))


def _store(connection: sa.Connection, consignment: Consignment, now: datetime) -> None:
    target_id, target = consignment.target_id, consignment.target
    ids = sorted(
        {*consignment.forecasts["batch"].unique(), *consignment.outcomes["batch"].unique()}
    )
    batches.describe(connection, ids, target_id, target, stamp(connection, target_id, target, now))
    consignment.write()
    targets.touch(connection, [target_id])


def _check_and_account(
    connection: sa.Connection, consignment: Consignment, delivery: Delivery, receipt: Receipt
) -> None:
    """Some doubts show only once the new outcomes sit among the old. They stop the command."""
    after = inputs.read(connection, consignment.target_id, consignment.target)
    released, settings = knowledge.releases(after), after.target.settings
    arrived = consignment.outcomes if len(consignment.outcomes) else consignment.forecasts
    source, about = delivery.sources[arrived["source"][0]].name, f"for {after.target.name!r}, "
    if doubt := health.not_an_event(after, released):
        remedy = "Nothing was stored. Give 1 where the event happened, and 0 where it did not"
        raise InputError([*receipt.problems, Problem(source, about + doubt, remedy)])
    if len(consignment.outcomes) and not after.target.categorical:
        if settings.release is None and (doubt := health.rebasing(after, released)):
            remedy = (
                "Nothing was stored. Pass --release first to judge forecasts on each outcome's "
                "first release, or --release latest to judge them on the rescaled values"
            )
            raise InputError([*receipt.problems, Problem(source, about + doubt, remedy)])
        if settings.absent is None and (doubt := health.unexplained_gaps(after, released)):
            remedy = (
                "Nothing was stored. Pass --absent zero if a time with no row had none, or "
                "--absent unknown if it was not recorded"
            )
            raise InputError([*receipt.problems, Problem(source, about + doubt, remedy)])
    newest = batches.newest_delivery(connection)
    receipt.targets.append(
        account(after, released, consignment.forecasts, consignment.outcomes, newest)
    )


def _mark_benchmarks(
    connection: sa.Connection, names: Sequence[str], receipt: Receipt, now: datetime
) -> None:
    in_force = models.rules(connection, None)
    rules = {name: ModelRule(glob.escape(name), "benchmark", None) for name in sorted(names)}
    if new := {name: rule for name, rule in rules.items() if rule not in in_force}:
        (batch,) = batches.add(connection, [Batch("roles", "model metadata")], now)
        for rule in new.values():
            models.add_rule(connection, rule, now, batch_id=batch)
        targets.touch(connection)
        receipt.notes.append(
            f"Benchmarks, since they say that they combine the hub's models: {', '.join(new)}."
        )
