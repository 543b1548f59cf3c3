"""Ways to mend a mistake. Each adds a record, and none erases one."""

from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np
import polars as pl

from prequent.engine import deadlines, knowledge
from prequent.engine.clock import LATEST
from prequent.engine.deadlines import FORECAST_KEY
from prequent.engine.inputs import Inputs
from prequent.engine.records import RETRACTED
from prequent.engine.settings import COMPOSITE
from prequent.errors import PrequentError, UsageError
from prequent.ingest.limits import NAME_LENGTH
from prequent.monitor.queries import View, period, select
from prequent.monitor.workspace import Workspace, present, stamp, unknown
from prequent.reporting.selection import Moment, Names, Selection, listed
from prequent.store import batches, blocks, choices, models, targets
from prequent.store.batches import Batch
from prequent.store.names import Names as StoredNames


def undo(self: Workspace, batch: int | Sequence[int], *, reason: str | None = None) -> list[str]:
    """Voids batches, as if they had never come, and gives their sources."""
    sources, touched = [], set[int]()
    with self.database.write(create=False) as connection:
        for each in sorted(set(listed(batch)), reverse=True):
            sources.append(batches.void(connection, each, reason, self.now()))
            blocks.hand_over(connection, each)
            theirs = batches.targets_of(connection, each)
            targets.touch(connection, theirs or None)
            touched.update(theirs)
        for target_id in touched:
            choices.restore(connection, target_id)
    return sources[::-1]


def exclude(
    self: Workspace,
    model: str,
    origin: Moment | Sequence[Moment],
    *,
    reason: str,
    target: Names = None,
) -> int:
    """Leaves a model out of the composite in those rounds. It is still scored.

    Returns the batch, which `undo` takes back.
    """
    with self.database.write(create=False) as connection:
        found = select(connection, {"target": target, "model": model})
        batch = _record(self, found.views, Batch("exclusion", model, reason=reason))
        unmet = set(listed(origin))
        for view in found.views:
            sent = view.inputs().forecasts.filter(pl.col("model").cast(pl.String) == model)
            origins, chosen = sent["origin"].unique(), set[int]()
            for moment in listed(origin) if len(sent) else []:
                if within := set(
                    origins.filter(origins.is_between(*period(moment, view.scope.target.clock)))
                ):
                    chosen |= within
                    unmet.discard(moment)
            if chosen:
                models.exclude(connection, batch, view.stored.id, model, sorted(chosen))
        if unmet or not listed(origin):
            missing = ", ".join(sorted(map(str, unmet)))
            raise PrequentError(
                f"{model!r} has no round with the origin {missing}. Check the date."
            )
    return batch


def retract_forecasts(
    self: Workspace,
    origin: Moment,
    *,
    reason: str,
    check: Callable[[pl.DataFrame, Inputs, int], None] | None = None,
    **selection: Unpack[Selection],
) -> tuple[int, int]:
    """Withdraws a model's forecasts for one round, or "all". Returns the batch and the count.

    `check` is shown each target's forecasts, its inputs and its present, and may raise to refuse.
    """
    if not selection.get("model"):
        raise UsageError("Name the model whose forecasts are to be withdrawn.")
    with self.database.write(create=False) as connection:
        chosen = []
        for view in select(connection, selection).views:
            held = view.inputs()
            rows = deadlines.counted(held, intervals=True)
            rows = _selected(view.at(origin, []), rows.with_columns(held.horizons(rows)))
            rows = view.scope.of_models(rows).select(FORECAST_KEY)
            if check:
                check(rows, held, present(connection, view.stored.id, held, self.now()))
            chosen.append((view, rows))
        count = _count(chosen, "forecast")
        source = ", ".join(listed(selection.get("model")))
        record = Batch("retraction", source, reason=reason, forecasts=count)
        batch = _record(self, [view for view, rows in chosen if len(rows)], record)
        for view, rows in chosen:
            rows = rows.with_columns(batch=batch, part=0, place=0, issued_at=pl.lit(None, pl.Int64))
            nothing = blocks.Part(RETRACTED, (), np.empty((1, 0)))
            blocks.add_forecasts(connection, _numbered(view, rows), [nothing])
    return batch, count


def retract_outcomes(
    self: Workspace,
    time: Moment | None = None,
    *,
    reason: str,
    as_of: Moment | None = None,
    **selection: Unpack[Selection],
) -> tuple[int, int]:
    """Withdraws the selected outcomes for one time, or those with no time, from now or `as_of` on.

    A later version brings one back. Returns the batch and the count.
    """
    with self.database.write(create=False) as connection:
        chosen = []
        for view in select(connection, selection).views:
            held, clock = view.inputs(), view.scope.target.clock
            moment = None if as_of is None else period(as_of, clock)[1]
            # A withdrawal that comes before any value would withdraw nothing.
            rows = knowledge.releases(held).filter(
                pl.col("as_of") <= (LATEST if moment is None else moment)
            )
            rows, when = rows.filter(knowledge.ends("outcome")), pl.col("time")
            rows = rows.filter(
                when.is_null() if time is None else when.is_between(*period(time, clock))
            )
            rows = _selected(view, rows).with_columns(
                value=np.nan, category=pl.lit(None, pl.String), as_of=pl.lit(moment, pl.Int64)
            )
            chosen.append((view, rows.with_columns(lower=None, upper=None)))
        count = _count(chosen, "outcome")
        record = Batch("retraction", "outcomes", reason=reason, outcomes=count)
        batch = _record(self, [view for view, rows in chosen if len(rows)], record)
        for view, rows in chosen:
            blocks.add_outcomes(connection, _numbered(view, rows.with_columns(batch=batch)))
    return batch, count


def _selected(view: View, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows in scope, as they are stored, but with names as text."""
    probe = rows.select("series", "time", "horizon", pl.col("origin").fill_null(view.scope.first))
    kept = view.scope.named_versions(probe.with_row_index())["index"]
    return rows[kept].with_columns(pl.selectors.enum().cast(pl.String))


def _numbered(view: View, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(target=pl.lit(view.stored.id, pl.Int32))
    return StoredNames(view.connection, [view.stored.id]).numbered(rows)


def _count(chosen: Sequence[tuple[View, pl.DataFrame]], what: str) -> int:
    count = sum(len(rows) for _, rows in chosen)
    if not count:
        raise PrequentError(f"No stored {what} fits that selection, so nothing was withdrawn.")
    return count


def _record(workspace: Workspace, views: Sequence[View], batch: Batch) -> int:
    if not views:
        raise PrequentError("The store has no forecasts yet.")
    connection, now = views[0].connection, workspace.now()
    (batch_id,) = batches.add(connection, [batch], now)
    for view in views:
        target_id, target = view.stored.id, view.scope.target
        moment = stamp(connection, target_id, target, now)
        batches.describe(connection, [(target_id, batch_id)], {target_id: (target, moment)})
        targets.touch(connection, [target_id])
    return batch_id


def rename_model(self: Workspace, old: str, new: str) -> None:
    """Renames a model, with its record, role and alarms. Files may go on using either name.

    If `new` exists, the two records are joined, provided that they never answer the same task.
    """
    readable = min(new, default="") >= " " and len(new.encode(errors="replace")) <= NAME_LENGTH
    if not readable or new.strip() != new or new in (COMPOSITE, old):
        raise UsageError(f"{new[:80]!r} cannot be the new name. Choose another.")
    with self.database.write(create=False) as connection:
        current = models.current_names(connection)
        names = set(current.values())
        if old not in names:
            raise unknown("model", old, names)
        if current.get(new, new) not in (new, old):
            raise PrequentError(
                f"{new!r} is an earlier name of {current[new]!r}, whose files may still use it. "
                "Choose another name."
            )
        for view in select(connection, {}).views if new in names else []:
            both = view.inputs().forecasts.filter(pl.col("model").cast(pl.String).is_in([old, new]))
            task = [name for name in FORECAST_KEY if name != "model"]
            if both.n_unique(FORECAST_KEY) > both.n_unique(task):
                raise PrequentError(
                    f"{old!r} and {new!r} both answer some tasks of {view.stored.name!r}, so they "
                    "cannot be one model. Undo the batches that overlap, or choose another name."
                )
        models.rename(connection, old, new, self.now())
        targets.touch(connection)
