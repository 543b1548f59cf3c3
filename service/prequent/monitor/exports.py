"""Writes the store, or the composite, as files that other tools and stores can read."""

import itertools
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from prequent.engine import deadlines
from prequent.engine.clock import Clock, Span
from prequent.engine.inputs import Inputs, ModelRule, standing
from prequent.engine.records import allowed
from prequent.engine.settings import Settings
from prequent.errors import InputError, PrequentError, UsageError
from prequent.ingest.findings import Refusal
from prequent.ingest.hub import Hub, open_hub
from prequent.monitor import configuration, intake, mending, scenarios
from prequent.monitor.composites import Composites, composites
from prequent.monitor.layouts import Versions
from prequent.monitor.queries import View, query
from prequent.monitor.workspace import Workspace
from prequent.reporting import native, submission
from prequent.reporting.files import writing
from prequent.reporting.receipt import Receipt
from prequent.reporting.selection import Moment, Names, column_of
from prequent.store import models, targets

MANIFEST = "targets.json"


class Exported(msgspec.Struct):
    """One target in the manifest. Its files are in the folder named by its position, from 1.

    `unordered` are the stored categories that its order of categories leaves out.
    """

    name: str
    clock: Clock
    keys: tuple[str, ...]
    settings: dict[str, object]
    models: list[ModelRule]
    scenario_priors: dict[str, float]
    exclusions: list[tuple[str, str]]
    unordered: list[str] = []


def export_store(self: Workspace, folder: str | os.PathLike[str], *, target: Names = None) -> int:
    """Writes every input as native Parquet tables, with the settings. Returns the number of files.

    `ingest_export` reads them back to equal results. Runs and notes on alarms are not inputs: a
    backup keeps those.
    """
    top, manifest = Path(folder), []
    with query(self, {"target": target}) as found, writing(top):
        if top.exists() and any(top.iterdir()):
            raise PrequentError(f"{top} is not empty. Name a new folder.")
        for number, view in enumerate(found.views, 1):
            manifest.append(_export(view, top / str(number)))
            self.progress("Writing", number, len(found.views))
        top.mkdir(parents=True, exist_ok=True)
        (top / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    return sum(path.is_file() for path in top.rglob("*"))


def _export(view: View, folder: Path) -> Exported:
    versions, parts = Versions(view), itertools.count(1)
    held, about = versions.inputs, view.scope.target
    (folder / "forecasts").mkdir(parents=True)
    sent, tasks, named = set(), [], set(held.outcomes["category"].drop_nulls().unique())
    order = about.settings.categories if about.categorical else ()
    for inputs in versions:
        for table in native.forecast_tables(inputs):
            table.write_parquet(folder / "forecasts" / f"{next(parts)}.parquet")
            if order and "category" in table:
                named.update(table["category"].unique())
        counted = deadlines.counted(inputs, intervals=True)
        sent.update(counted.select("model", "origin").unique().rows())
        tasks.append(counted.select("origin", "time").unique())
    if len(held.outcomes) and len(outcomes := native.outcome_table(held)):
        outcomes.write_parquet(folder / "outcomes.parquet")
    # The files have neither the horizons nor the retracted times that the step may rest on.
    lost = about.horizon_steps or (tasks and _step_of(pl.concat(tasks), held) != held.step)
    step: dict[str, object] = {"step": str(held.step)} if lost else {}
    rounds = about.clock.telling(pl.Series(versions.origins))
    return Exported(
        *(about.name, about.clock, about.keys, step | about.declared | about.chosen),
        models=list(held.rules),
        scenario_priors=dict(held.scenario_priors),
        exclusions=[(m, rounds.text(o)) for m, o in held.exclusions if (m, o) in sent],
        unordered=sorted(named - {*order}) if order else [],
    )


def _step_of(tasks: pl.DataFrame, held: Inputs) -> Span:
    return held.step_given(tasks["origin"].unique(), tasks["time"].unique())


def ingest_export(self: Workspace, folder: str | os.PathLike[str]) -> list[Receipt]:
    """Reads a folder that `export_store` wrote."""
    top, receipts = Path(folder), []
    try:
        manifest = msgspec.json.decode((top / MANIFEST).read_bytes(), type=list[Exported])
    except (OSError, msgspec.DecodeError) as error:
        raise PrequentError(
            f"{top / MANIFEST} cannot be read: {error}. Name a folder from `prequent export store`."
        ) from error
    for number, about in enumerate(manifest, 1):
        receipts += _ingest_files(self, about, top / str(number))
        for rule in about.models:
            configuration.set_models(self, **vars(rule), target=about.name)
        for name, prior in about.scenario_priors.items():
            scenarios.set_scenario(self, name, prior=prior, target=about.name)
        for model, origin in about.exclusions:
            mending.exclude(self, model, origin, reason="exported", target=about.name)
    return receipts


def _ingest_files(workspace: Workspace, about: Exported, folder: Path) -> list[Receipt]:
    # Ingest refuses a category that the order lacks, so the order is widened meanwhile.
    order = Settings.parse(about.settings).categories
    widened = {"categories": [*order, *about.unordered]} if about.unordered else {}
    options: intake.IngestOptions = {
        "keys": about.keys,
        "clock": about.clock.kind,
        "timezone": about.clock.timezone,
        "settings": about.settings | widened,
        "layout": "native",
    }
    receipts = []
    if files := sorted(folder.glob("forecasts/*.parquet")):
        receipts.append(intake.ingest_forecasts(workspace, files, **options))
    if (folder / "outcomes.parquet").exists():
        receipts.append(intake.ingest_outcomes(workspace, folder / "outcomes.parquet", **options))
    if widened:
        configuration.set_target(workspace, about.name, categories=order)
    return receipts


def export_submission(
    self: Workspace,
    hub: str | os.PathLike[str],
    *,
    model: str,
    origin: Moment | None = None,
    target: Names = None,
    output: str | os.PathLike[str] | None = None,
    replace: bool = False,
) -> tuple[Path, list[str]]:
    """Writes the newest round's composite, or one origin's, to fit the hub's tasks.json.

    It goes in `output`, or else where the hub expects that model's files. Returns the path, and
    notes on anything that the hub requires and the composite lacks.
    """
    if not re.fullmatch(r"\w+-\w+", model, re.ASCII):
        raise UsageError(f"{model!r} is no hub model id. Write team-model, as in Hub-prequent.")
    if origin == "all":
        raise UsageError("A submission holds one round. Name its origin.")
    try:
        config = open_hub(Path(hub))
        folder = config.model_output() / model if output is None else Path(output)
    except Refusal as refusal:
        raise InputError([refusal.problem(str(hub))]) from None
    notes: list[str] = []
    with query(self, {"target": target}) as found:
        views = [view for view in found.views if view.stored.name in config.targets]
        if any(not view.stored.current for view in views):
            raise PrequentError("The results are out of date. Run `prequent recalibrate` first.")
        newest = sorted(tick for view in views for tick in view.results.origins())[-1:]
        parts = [part for view in views for part in _parts(view.at(origin, newest), config, notes)]
    if not parts:
        raise PrequentError(
            f"No composite of that round fits {Path(hub, 'hub-config', 'tasks.json')}. Check the "
            "origin, and that the file lists its targets and dates."
        )
    table = pl.concat([rows for _, rows in parts], how="diagonal")
    path = folder / f"{parts[0][0]}-{model}.csv"
    if path.exists() and not replace:
        raise PrequentError(f"{path} exists. Pass --replace to write over it.")
    with writing(path):
        folder.mkdir(parents=True, exist_ok=True)
        columns = submission.OUTPUT_COLUMNS
        table.select(pl.exclude(columns), *columns).write_csv(path, null_value="NA")
    if _mark_as_benchmark(self, model):
        notes.append(f"{model} is now a benchmark here, so the composite will not count itself.")
    return path, list(dict.fromkeys(notes))


def _mark_as_benchmark(workspace: Workspace, model: str) -> bool:
    with workspace.database.write() as connection:
        if standing(model, models.rules(connection, None))[0] == "benchmark":
            return False
        models.add_rule(connection, ModelRule(model, "benchmark", None), workspace.now())
        if model in models.current_names(connection):
            targets.touch(connection)
    return True


def _parts(view: View, hub: Hub, notes: list[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """The round's id, with the rows for each of its model tasks that is about this target."""
    whole = Composites.joined(composites(view))
    if whole.tasks.is_empty():
        return
    about, text = hub.targets[view.stored.name], whole.tasks.cast(pl.String)
    origin = text["origin"][0]
    ids = text.select(
        *(pl.col(column_of(key)).alias(key) for key in view.scope.target.keys),
        "horizon",
        *(pl.col("origin").alias(name) for name in hub.origins),
        *(pl.col("time").alias(name) for name in dict.fromkeys(hub.times)),
        *(pl.lit(value).alias(name) for name, value in about.selector.items()),
    )
    for round_ in hub.rounds():
        dated = round_["round_id_from_variable"] and round_["round_id"] in hub.origins
        if not dated and hub.deadlines.get(f"{round_['round_id']}-") != origin:
            continue
        for model_task in filter(partial(_is_about, about.selector), round_["model_tasks"]):
            if len(rows := submission.rows(model_task, ids, whole.issued.composite, notes)):
                yield origin if dated else round_["round_id"], rows


def _is_about(selector: dict[str, str], model_task: Any) -> bool:
    listed = model_task["task_ids"]
    return all(value in allowed(listed.get(name, {})) for name, value in selector.items())
