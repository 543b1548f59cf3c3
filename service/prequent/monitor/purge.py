"""Erasing for good: the one operation that takes something out of the store."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from prequent.engine.records import KEY_SEPARATOR
from prequent.errors import PrequentError, StoreError, UsageError
from prequent.monitor.recalibration import turn_at
from prequent.monitor.workspace import Workspace, unknown
from prequent.reporting.selection import Names, listed
from prequent.reporting.wording import counted
from prequent.store import blocks, copies, models, purging, targets, traces
from prequent.store.purging import Subject
from prequent.store.targets import StoredTarget


@dataclass(frozen=True)
class Purge:
    """What goes, counted in versions, and the files made since it came, which still hold it."""

    what: str
    forecasts: int
    outcomes: int
    targets: list[str]
    backups: list[Path]
    reports: list[Path]

    def __str__(self) -> str:
        counts = f"{counted(self.forecasts, 'forecast')} and {counted(self.outcomes, 'outcome')}"
        return f"{self.what}: {counts}, in {', '.join(self.targets) or 'no target'}"


def purge(
    self: Workspace,
    *,
    model: str | None = None,
    where: Mapping[str, Names] | None = None,
    target: Names = None,
    confirm: Callable[[Purge], bool] | bool = False,
) -> Purge:
    """Erases a model, or the series with those keys, from the whole store. It cannot be undone.

    `confirm` is True, or a function that is shown what would go. Recalibrate afterwards.
    """
    if (model is None) == (not where) or (model is not None and target):
        raise UsageError("Name one --model, or series by --where KEY=VALUE and perhaps --target.")
    with self.database.read() as connection:
        plan = _plan(connection, model, where or {}, target)[1]
        everything = list(targets.listing(connection))
    if not (confirm(plan) if callable(confirm) else confirm):
        raise PrequentError(f"Nothing was erased. Confirm, with --yes, to erase {plan}.")
    with self.database.write() as connection:
        subject, plan = _plan(connection, model, where or {}, target)
        purging.erase(connection, subject)
        _forget_names(connection, subject)
    try:
        # The database keeps what was erased for as long as an earlier run's snapshot needs it.
        for name in everything:
            with turn_at(self, name):
                pass
        traces.compact(self.database)
    except StoreError as error:
        raise StoreError(
            f"Erased {plan}. But its bytes may lie in freed pages until `prequent db compact` "
            f"succeeds. {error}"
        ) from error
    return plan


def _plan(
    connection: sa.Connection, model: str | None, where: Mapping[str, Names], target: Names
) -> tuple[Subject, Purge]:
    stored = targets.listing(connection)
    if model is None:
        subject = _series(connection, where, target, stored)
        what = counted(len(set(subject.names.values())), "series", "series")
    else:
        subject = Subject("model", _aliases(connection, model), [t.id for t in stored.values()])
        what = f"the model {model!r}"
    extent = purging.extent(connection, subject)
    backups, reports = (
        [
            path
            for path, made_at in copies.listing(connection, kind).items()
            if extent.since and made_at >= extent.since and path.exists()
        ]
        for kind in ("backup", "report")
    )
    held = [name for name, each in stored.items() if each.id in extent.target_ids]
    counts = extent.counts["forecasts"], extent.counts["outcomes"]
    return subject, Purge(what, *counts, held, backups, reports)


def _aliases(connection: sa.Connection, model: str) -> dict[int, str]:
    current, ids = models.current_names(connection), models.ids(connection, [])
    if model not in current:
        raise unknown("model", model, current.values())
    return {ids[alias]: alias for alias, name in current.items() if name == current[model]}


def _series(
    connection: sa.Connection,
    where: Mapping[str, Names],
    target: Names,
    stored: Mapping[str, StoredTarget],
) -> Subject:
    found: dict[int, str] = {}
    for name in set(listed(target)) - stored.keys():
        raise unknown("target", name, stored)
    chosen = [stored[name] for name in listed(target) or stored]
    for each in chosen:
        keys = purging.keys_by_series(connection, each.id)
        for id_, text in blocks.names_by_id(connection, each.id, "series").items():
            values = dict(zip(keys.get(id_, ()), text.split(KEY_SEPARATOR), strict=False))
            if all(values.get(key) in [*map(str, listed(own))] for key, own in where.items()):
                found[id_] = text
    if not found:
        wanted = " and ".join(
            f"{key}={','.join(map(str, listed(own)))}" for key, own in where.items()
        )
        raise PrequentError(f"No series has {wanted}. `prequent targets list` shows the keys.")
    return Subject("series", found, [each.id for each in chosen])


def _forget_names(connection: sa.Connection, subject: Subject) -> None:
    if subject.kind == "model":
        names, others = list(subject.names.values()), models.current_names(connection)
        traces.drop_rules(connection, names, others)
        traces.blank_mentions(connection, names, others)
        return
    left = {
        value
        for stored in targets.listing(connection).values()
        for text in blocks.names_by_id(connection, stored.id, "series").values()
        for value in text.split(KEY_SEPARATOR)
    }
    values = {value for text in subject.names.values() for value in text.split(KEY_SEPARATOR)}
    traces.blank_mentions(connection, values - left, left)
