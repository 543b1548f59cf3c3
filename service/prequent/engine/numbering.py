"""Numbers a target's rounds, tasks, series and models in order of first appearance."""

import json

import polars as pl

from prequent.engine.inputs import Inputs, standing
from prequent.engine.knowledge import starts
from prequent.engine.results import Roster


def roster_of(entries: pl.DataFrame, inputs: Inputs) -> Roster:
    def as_they_appear(name: str) -> tuple[str, ...]:
        return tuple(entries[name].unique(maintain_order=True))

    declared = inputs.target.settings.categories
    label_sets = entries.filter(pl.col("form") == "categories")["labels"].unique()
    named = {label for labels in label_sets for label in json.loads(labels)}
    return Roster(
        models=as_they_appear("model"),
        scenarios=as_they_appear("scenario"),
        series=as_they_appear("series"),
        categories=(*declared, *sorted(named - set(declared))) if named else (),
    )


def _number(name: str, names: tuple[str, ...]) -> pl.Expr:
    if not names:
        return pl.col(name).to_physical().cast(pl.Int64)
    return pl.col(name).replace_strict(names, range(len(names)), return_dtype=pl.Int64)


def numbered(entries: pl.DataFrame, roster: Roster, inputs: Inputs) -> pl.DataFrame:
    standings = [standing(model, inputs.rules) for model in roster.models]
    member = pl.Series(
        [role == "member" and prior > 0 for role, prior in standings], dtype=pl.Boolean
    )
    prior = pl.Series([prior for _, prior in standings], dtype=pl.Float64)
    excluded = [
        (pl.col("model") == roster.models.index(model)) & (pl.col("origin") == origin)
        for model, origin in inputs.exclusions
        if model in roster.models
    ]
    return entries.with_columns(
        _number("model", roster.models),
        _number("scenario", roster.scenarios),
        round=starts("origin").cum_sum().cast(pl.Int64) - 1,
        task=starts("origin", "series", "time").cum_sum().cast(pl.Int64) - 1,
    ).with_columns(
        member=pl.lit(member).gather("model") & ~pl.any_horizontal(False, *excluded),
        prior=pl.lit(prior).gather("model"),
    )


def tasks_of(entries: pl.DataFrame, roster: Roster, inputs: Inputs) -> pl.DataFrame:
    tasks = entries.group_by("task", maintain_order=True).agg(
        pl.col("round", "origin", "series", "time").first(), combined=pl.col("member").any()
    )
    combined = pl.col("combined").cast(pl.Int64)
    return tasks.with_columns(
        inputs.horizons(tasks),
        series_number=_number("series", roster.series),
        composite_row=(combined.cum_sum() - combined).over("round"),
    )
