"""Hubverse model output, time series and oracle output."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from prequent.ingest.columns import as_text, on_distinct, text
from prequent.ingest.findings import Refusal, choices
from prequent.ingest.hub import OTHER_ROLES, Hub
from prequent.ingest.numbers import plain_numbers, read_numbers
from prequent.ingest.rows import CDF, IDENTITY, Rows, Shape
from prequent.ingest.table import SOURCE, Table

STANDARD_KEYS = ("location", "age_group", "race_ethnicity")

_OUTPUT = ("output_type", "output_type_id", "value")
_TYPES = ("quantile", "sample", "pmf", "cdf", "median", "mean")
_BIN = r"^[\[(]([^,]+),([^,]+)[\])]$"


def _hub(table: Table) -> Hub:
    inputs = table.reading.inputs
    return (inputs[table[SOURCE][0]].hub if len(table) else None) or Hub(Path())


def _from_path(table: Table, attribute: str) -> pl.Series:
    inputs = table.reading.inputs

    def look_up(sources: pl.Series) -> pl.Series:
        names = pl.Series([getattr(inputs[s], attribute) for s in sources], dtype=pl.String)
        # A small integer per row is much cheaper to copy and compare than text.
        return names.cast(pl.Enum(names.drop_nulls().unique()))

    return on_distinct(table[SOURCE], look_up)


def with_model(table: Table) -> Table:
    table = table.alias("model", "model_id")
    if "model" in table:
        return table
    models = _from_path(table, "model")
    if len(table) and not models.count():
        raise Refusal(
            "neither a column nor the file's name gives the model",
            "Name the file like 2025-01-04-team-model.csv, or give --model NAME",
        )
    return table.put("model", models)


def output_types(table: Table, column: str, known: Sequence[str]) -> dict[str, pl.Expr]:
    """For each type that occurs, in the order of `known`, the test that picks its rows."""
    written = table[column].cast(pl.String).unique()
    types = as_text(written).str.to_lowercase()
    if not types.is_in(list(known)).all():
        unknown = ~text(table[column]).str.to_lowercase().is_in(list(known))
        table.flag(unknown.to_numpy(), column, "there is no such type", choices("", known))
    return {
        name: pl.any_horizontal(pl.col(column) == one for one in written.filter(types == name))
        for name in known
        if name in types
    }


def _with_target(table: Table, hub: Hub) -> Table:
    """A hub may name its targets by several task ids or, if it has only one, by none."""
    selectors = {name: target.selector for name, target in hub.targets.items()}
    if (
        not selectors
        or table.options.get("target")
        or all([*s] == ["target"] for s in selectors.values())
    ):
        lone = len(selectors) == 1 and "target" not in table
        return table.put("target", pl.lit(next(iter(selectors)))) if lone else table
    named = [
        pl.when(pl.lit(True), *(pl.lit(text(table[key])) == v for key, v in selector.items())).then(
            pl.lit(name)
        )
        for name, selector in selectors.items()
        if table.has(*selector)
    ]
    table = replace(table, claimed=table.claimed.union(*selectors.values()))
    return table.put("target", pl.coalesce(named)) if named else table


def is_model_output(table: Table) -> bool:
    return "output_type" in table or "output_type_id" in table


def model_output(table: Table) -> Iterator[Rows]:
    hub = _hub(table)
    for name in _OUTPUT:
        table.require(name)
    table = _with_target(with_model(table), hub).alias("scenario", "scenario_id")
    table = table.alias("origin", *hub.origins).alias("time", *hub.times)
    if "origin" not in table and hub.deadlines:
        table = table.put("origin", _from_path(table, "origin"))
    taken = {*IDENTITY, *OTHER_ROLES, *_OUTPUT, *table.claimed, "column_1"}
    keys = tuple(sorted(name for name in table.written if name not in taken))
    shapes = []
    for name, when in output_types(table, "output_type", _TYPES).items():
        if name in ("median", "mean"):
            shapes.append(Shape("point", ("value",), when=when, spare=name == "mean"))
        elif name in ("quantile", "sample"):
            shapes.append(Shape(f"{name}s", ("value",), "output_type_id", when=when))
        else:
            table, found = (_pmf if name == "pmf" else _cdf)(table, hub, when)
            shapes += found
    yield Rows(table, shapes, keys=keys, declared={"grace": "0"}, described=hub.targets)


def _of_kind(table: Table, hub: Hub, *kinds: str) -> pl.Expr:
    names = [name for name, target in hub.targets.items() if target.kind in kinds]
    if not names or "target" not in table:
        return pl.lit(False)
    return pl.col("target").cast(pl.String).is_in(names)


def _pmf(table: Table, hub: Hub, when: pl.Expr) -> tuple[Table, list[Shape]]:
    """The ids are categories, unless the target is a quantity or an event."""
    numeric = _of_kind(table, hub, "continuous", "discrete")
    binary = _of_kind(table, hub, "binary")
    shapes = [Shape("categories", ("value",), "output_type_id", when=when & ~numeric & ~binary)]
    ids = table["output_type_id"]
    if table.frame.select((when & binary).any()).item():
        happens = on_distinct(ids, lambda names: pl.Series(plain_numbers(names) != 0))
        table = table.put("#happens", happens)
        shapes.append(Shape("event", ("value",), when=when & binary & pl.col("#happens")))
    if table.frame.select((when & numeric).any()).item():
        for group, edge in enumerate(("#lower", "#upper"), 1):
            edges = text(ids).str.extract(_BIN, group).fill_null(text(ids))
            table = table.put(edge, edges, like="output_type_id")
        shapes.append(Shape("histogram", ("#lower", "#upper", "value"), when=when & numeric))
    return table, shapes


def _cdf(table: Table, hub: Hub, when: pl.Expr) -> tuple[Table, list[Shape]]:
    """Thresholds that are categories or dates give the probability of each by differences."""
    named = when & _of_kind(table, hub, "ordinal", "date")
    shapes = [Shape(CDF, ("value",), "output_type_id", when=when & ~named)]
    rows = np.flatnonzero(table.frame.select(named.fill_null(False)).to_series().to_numpy())
    if not len(rows):
        return table, shapes
    ranks = {
        f"{name}\0{category}": rank
        for name, target in hub.targets.items()
        for rank, category in enumerate(target.categories)
    }
    own = table.take(rows)
    ids, below = text(own["output_type_id"]), pl.col("#below")
    rank = (text(own["target"]) + "\0" + ids).replace_strict(ranks, default=0)
    task = [SOURCE, *(name for name in table.written if name not in _OUTPUT)]
    steps = own.frame.with_columns(
        pl.Series("#below", read_numbers(own, "value").values),
        rank.alias("#rank"),
        ids.alias("#id"),
    ).select((below - below.shift(fill_value=0)).over(task, order_by=["#rank", "#id"]))
    masses = np.zeros(len(table))
    masses[rows] = steps.to_series().to_numpy()
    shapes.append(Shape("categories", ("#mass",), "output_type_id", when=named))
    return table.put("#mass", pl.Series(masses), like="value"), shapes


def _observed(table: Table, hub: Hub, column: str) -> Rows:
    table = _with_target(table, hub).alias("time", *hub.times)
    keys = tuple(sorted(key for key in STANDARD_KEYS if key in table))
    return Rows(table, outcome=column, keys=keys, described=hub.targets)


def is_time_series(table: Table) -> bool:
    in_hub = bool(_hub(table).targets) or any(key in table for key in STANDARD_KEYS)
    return "observation" in table and "value" not in table and in_hub


def time_series(table: Table) -> Iterator[Rows]:
    table.require("observation")
    yield _observed(table, _hub(table), "observation")


def is_oracle_output(table: Table) -> bool:
    return "oracle_value" in table


def oracle_output(table: Table) -> Iterator[Rows]:
    table.require("oracle_value")
    hub = _hub(table)
    # Here as_of is only where the file came from: an oracle has one version.
    table = _with_target(table if table.options.get("as_of") else table.drop("as_of"), hub)
    if hub.in_series and "target" in table:
        table = table.keep(~text(table["target"]).is_in(list(hub.in_series)))
    if "output_type" not in table:
        yield _observed(table.drop("horizon"), hub, "oracle_value")
        return
    types = text(table["output_type"]).str.to_lowercase()
    yield _observed(table.keep(~types.is_in(["pmf", "cdf"])).drop("horizon"), hub, "oracle_value")
    table.note(
        "Left out {n} oracle rows of type cdf, which only bracket an outcome.",
        int((types == "cdf").sum()),
    )
    if (types == "pmf").any():
        table.require("output_type_id")
        masses = table.keep(types == "pmf")
        yield _observed(
            masses.keep(read_numbers(masses, "oracle_value").values == 1), hub, "output_type_id"
        )
