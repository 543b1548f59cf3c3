"""Reads inputs, and stores those that are sound."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack, cast

import polars as pl

from prequent.engine.records import Delivery
from prequent.errors import InputError, check_keywords
from prequent.ingest import delivery as reading
from prequent.ingest.options import CONSTANTS, ReadOptions
from prequent.monitor.depot import Depot
from prequent.monitor.reception import receive
from prequent.monitor.workspace import Workspace
from prequent.reporting.receipt import Receipt
from prequent.reporting.selection import listed
from prequent.store import batches, blocks, targets, windows
from prequent.store.database import Database

type Read = Callable[[ReadOptions, reading.Context], Delivery]


class IngestOptions(ReadOptions, total=False):
    dry_run: bool
    """Check everything and say what would happen, but store nothing."""

    restate: bool
    """Let replacements count as if they had been on time. This is recorded."""

    reason: str | None

    settings: Mapping[str, object]
    """Settings for the targets that arrive, as `set_target` takes them."""


class Refused(InputError):
    """Some inputs were refused. `receipt` says what became of the others."""

    def __init__(self, receipt: Receipt) -> None:
        super().__init__(receipt.problems)
        self.receipt = receipt


def ingest_forecasts(self: Workspace, source: Any, **options: Unpack[IngestOptions]) -> Receipt:
    """Stores forecasts from a file, a folder, a frame, or a list of those.

    Each is stored whole or not at all. If any is refused, the rest are stored and InputError is
    raised.
    """
    return _take_all(self, "forecasts", partial(reading.read_forecasts, _several(source)), options)


def ingest_outcomes(self: Workspace, source: Any, **options: Unpack[IngestOptions]) -> Receipt:
    """Stores outcomes and their revisions, in the way that `ingest_forecasts` stores forecasts."""
    return _take_all(self, "outcomes", partial(reading.read_outcomes, _several(source)), options)


def ingest_hub(
    self: Workspace, folder: str | os.PathLike[str], **options: Unpack[IngestOptions]
) -> Receipt:
    """Stores a forecast hub's submissions and outcome versions. Unchanged files are skipped."""
    return _take_all(self, "hub", partial(reading.read_hub, folder), options)


def _several(source: Any) -> Sequence[Any]:
    return source if isinstance(source, list | tuple) else [source]


def _take_all(workspace: Workspace, kind: str, read: Read, options: IngestOptions) -> Receipt:
    """The records go to a depot as they are read, so that any number of them fit in memory."""
    with Depot() as depot:

        def streamed(given: ReadOptions, context: reading.Context) -> Delivery:
            return read(given, replace(context, keeper=depot))

        return take(workspace, kind, streamed, options, depot)


def take(
    workspace: Workspace, kind: str, read: Read, options: IngestOptions, depot: Depot | None = None
) -> Receipt:
    """Stores whatever `read` delivers."""
    check_keywords(options, IngestOptions.__optional_keys__)
    dry_run, restate = options.pop("dry_run", False), options.pop("restate", False)
    reason, settings = options.pop("reason", None), options.pop("settings", {})
    if kind == "forecasts" and (step := settings.get("step")):
        options["step"] = str(step)
    delivery = read(_as_text(options), _context(workspace, restate=restate))
    receipt = Receipt.of(delivery)
    database = workspace.database
    if delivery.targets or (delivery.benchmarks and database.exists()):
        if dry_run and not database.exists():
            database = Database(":memory:")
        with database.write() as connection:
            batch = batches.Batch(kind, "", restated=restate, reason=reason)
            receipt = receive(connection, delivery, batch, settings, workspace.now(), depot)
            if dry_run:
                connection.rollback()
    elif settings and not receipt.problems:
        receipt.notes.append("No setting was changed: use `prequent targets set` for that.")
    receipt.dry_run = dry_run
    if receipt.problems:
        raise Refused(receipt)
    return receipt


def _as_text(options: IngestOptions) -> ReadOptions:
    """Python callers give numbers and dates where a command has text, and one item for a list."""

    def texts(values: Any) -> list[str]:
        return [str(value) for value in listed(values)]

    plain: Any = {name: value for name, value in options.items() if value is not None}
    plain |= {name: str(plain[name]) for name in (*CONSTANTS, "lead", "step") if name in plain}
    plain |= {name: texts(plain[name]) for name in ("keys", "missing", "models") if name in plain}
    plain["where"] = {name: texts(values) for name, values in plain.get("where", {}).items()}
    return cast(ReadOptions, plain)


def _context(workspace: Workspace, *, restate: bool) -> reading.Context:
    progress = partial(workspace.progress, "Reading")
    if not workspace.database.exists():
        return reading.Context({}, {}, lambda name, digest: False, progress)
    with workspace.database.read() as connection:
        stored = targets.listing(connection).values()
        ids = {each.name: each.id for each in stored}
        return reading.Context(
            {each.name: each.target for each in stored if each.target},
            {each.name: reading.Awaited(each.timezone, each.chosen) for each in stored},
            batches.stored_test(connection, restate=restate),
            progress,
            series_of=partial(_series_of, workspace, ids),
            rounds_of=partial(_rounds_of, workspace, ids),
        )


def _series_of(workspace: Workspace, ids: Mapping[str, int], target: str) -> list[str]:
    with workspace.database.read() as connection:
        return list(blocks.names_by_id(connection, ids.get(target, 0), "series").values())


def _rounds_of(workspace: Workspace, ids: Mapping[str, int], target: str) -> pl.DataFrame:
    with workspace.database.read() as connection:
        return windows.outline(connection, [ids.get(target, 0)]).drop_nulls("time")
