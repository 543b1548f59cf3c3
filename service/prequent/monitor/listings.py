"""What the store holds: targets, models, outcomes, batches and runs."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Unpack

import msgspec
import polars as pl
import sqlalchemy as sa

from prequent.engine import deadlines, knowledge
from prequent.engine.inputs import standing
from prequent.engine.records import RETRACTED
from prequent.monitor.queries import View, query
from prequent.monitor.workspace import Workspace, unknown
from prequent.reporting.selection import Moment, Names, Selection, listed
from prequent.reporting.table import Table, listing, stacked
from prequent.store import batches as ledger
from prequent.store import inputs
from prequent.store import runs as history
from prequent.store import targets as stored_targets
lazy from prequent.monitor.layouts import Versions


def targets(self: Workspace, *, target: Names = None) -> Table:
    """Each target, with its clock, its settings and whether its results are up to date."""
    with self.database.read() as connection:
        rows: list[dict[str, object]] = []
        for name, stored in _named(connection, target).items():
            if stored.target is None:
                rows += [{"target": name, "state": "no data"}] if stored.chosen else []
                continue
            held, clock = inputs.read(connection, stored.id, stored.target), stored.target.clock
            settings = msgspec.structs.asdict(stored.target.settings)
            rows.append(
                {
                    "target": name,
                    "state": "up to date" if stored.current else "out of date",
                    "rounds": held.forecasts["origin"].n_unique(),
                    "models": held.forecasts["model"].n_unique(),
                    "outcomes": held.outcomes.n_unique(knowledge.OUTCOME_KEY),
                    "keys": ", ".join(stored.target.keys),
                    "clock": clock.kind,
                    "timezone": clock.timezone,
                    **settings,
                    "step": str(held.step),
                    "release": str(settings["release"] or "latest"),
                    "categories": ", ".join(settings["categories"]) or None,
                }
            )
    shown = ("target", "state", "rounds", "models", "outcomes", "step", "method")
    return listing(rows, ("target", "state"), shown)


def _named(connection: sa.Connection, target: Names) -> dict[str, stored_targets.StoredTarget]:
    """Those targets, or all, whether or not they have data."""
    known = stored_targets.listing(connection)
    if strange := set(listed(target)) - known.keys():
        raise unknown("target", min(strange), known)
    return {name: known[name] for name in listed(target) or known}


def models(self: Workspace, **selection: Unpack[Selection]) -> Table:
    """Each model's role and prior in each target, with what it has sent and how much was late."""
    with query(self, selection) as found:
        frames = []
        for view in found.views:
            versions = _stored(view)
            parts = [
                _versions(view, deadlines.judged(held), held.horizons)
                .group_by("target", "model", "origin")
                .agg(pl.sum("stands", "late"))
                for held in versions
            ]
            if (sent := stacked(parts, ())).is_empty():
                continue
            table = (
                sent.group_by("target", "model")
                .agg(
                    forecasts=pl.sum("stands"),
                    late=pl.sum("late"),
                    rounds=pl.len(),
                    first_origin=pl.min("origin"),
                    last_origin=pl.max("origin"),
                )
                .sort("model")
            )
            standings = [standing(model, versions.inputs.rules) for model in table["model"]]
            roles = pl.DataFrame(standings, {"role": pl.String, "prior": pl.Float64}, orient="row")
            frames.append(table[:, :2].hstack(roles).hstack(table[:, 2:]))
    table = stacked(frames, ("target", "model", "role", "prior"))
    return Table(table, brief=lambda frame: frame.drop("first_origin", "rounds", strict=False))


def late(self: Workspace, **selection: Unpack[Selection]) -> Table:
    """The forecasts that were issued after their deadline. They are kept, and enter nothing."""
    with query(self, selection) as found:
        frames = []
        for view, held in ((each, own) for each in found.views for own in _stored(each)):
            rows = _versions(view, deadlines.judged(held).filter("late"), held.horizons)
            clock = view.scope.target.clock
            issued_at = clock.show(rows["issued"]).alias("issued_at")
            columns = [*view.scope.task_columns, "model"]
            frames.append(rows.select(*columns, issued_at).sort(columns))
    return Table(stacked(frames, ("target", "origin", "time", "model", "issued_at")))


def _stored(view: View) -> Versions:
    return Versions(view)


def _versions(
    view: View, versions: pl.DataFrame, horizons: Callable[[pl.DataFrame], pl.Series]
) -> pl.DataFrame:
    versions = versions.filter(pl.col("form") != RETRACTED)
    rows = versions.with_columns(horizons(versions), pl.col("model").cast(pl.String))
    return view.scope.of_models(view.scope.named_versions(rows))


def outcomes(
    self: Workspace,
    *,
    as_of: Moment | None = None,
    versions: bool = False,
    **selection: Unpack[Selection],
) -> Table:
    """The outcomes as they stand, or stood at `as_of`. `versions` lists every change.

    Here `start` and `end` limit the time.
    """
    with query(self, selection) as found:
        frames = []
        for view in found.views:
            scope, clock = view.scope, view.scope.target.clock
            rows = knowledge.releases(_stored(view).inputs).filter("changed")
            if as_of is not None:
                rows = rows.filter(pl.col("as_of") <= view.tick(as_of))
            if not versions:
                standing = pl.col("value").is_not_nan() | pl.col("lower").is_not_null()
                rows = rows.filter(knowledge.ends("outcome"), standing)
            rows = rows.with_columns(origin=pl.col("time").fill_null(scope.first), own="origin")
            rows = replace(scope, horizons=()).named_versions(rows)
            only_some = [name for name in ("own", "horizon") if rows[name].count()]
            value = "category" if scope.target.categorical else "value"
            ends = ("lower", "upper") if rows["lower"].count() else ()
            shown = rows.select(
                "target", *scope.keys, "time", *only_some, value, *ends
            ).with_columns(
                clock.show(rows["as_of"]),
                *([clock.exactly(rows["own"])] if "own" in only_some else []),
            )
            frames.append(shown.rename({"own": "origin"}, strict=False).fill_nan(None))
    return Table(stacked(frames, ("target", "time", "value", "as_of")))


def batches(self: Workspace, *, target: Names = None) -> Table:
    """Every batch that was stored, and whether it was undone."""
    with self.database.read() as connection:
        only = [each.id for each in _named(connection, target).values()] if target else None
        rows = ledger.listing(connection, only)
    return listing(rows, ("id", "source", "ingested_at", "forecasts", "outcomes", "undone_at"))


def runs(self: Workspace, *, target: Names = None) -> Table:
    """Every run, with the newest batch that it saw and the settings that it used."""
    with self.database.read() as connection:
        chosen = _named(connection, target)
        rows = [
            {**row, "settings": json.dumps(row["settings"])}
            for row in history.listing(connection)
            if row["target"] in chosen
        ]
    return listing(rows, ("run", "target", "finished_at", "rounds", "replayed", "newest_origin"))
