"""A round's composites as the rows of a hubverse submission."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.stack import Stack
from prequent.engine.records import allowed
from prequent.errors import PrequentError

OUTPUT_COLUMNS = ("output_type", "output_type_id", "value")

# Hub validation refuses probabilities whose sum is off by more than about 1e-8.
_SUM_TOLERANCE = 1e-9


def rows(
    model_task: Mapping[str, Any], ids: pl.DataFrame, composite: Stack, notes: list[str]
) -> pl.DataFrame:
    """`ids` has, as text, the task ids of each composite. Those that the hub does not list go."""
    ids = ids.with_row_index("row")
    for name, values in model_task["task_ids"].items():
        listed = [value for value in allowed(values) if value != "NA" or name in ids.columns]
        if not listed:
            ids = ids.with_columns(pl.lit(None, pl.String).alias(name))
        elif name in ids.columns:
            ids = ids.filter(pl.col(name).is_in(listed))
        else:
            raise PrequentError(
                f"The hub asks for each {name}, which the composite does not have. "
                "`prequent forecast --output FILE` writes it as it is."
            )
    if ids.is_empty():
        return pl.DataFrame()
    for name, values in model_task["task_ids"].items():
        if lacking := sorted({*map(str, values.get("required") or ())} - {*ids[name], "NA"}):
            notes.append(f"The hub requires {name} {', '.join(lacking)}, which no member forecast.")
    composite, ids = composite.take(ids["row"].to_numpy()), ids.select(*model_task["task_ids"])
    if stray := _unlisted(model_task["output_type"], composite):
        which = repr(ids["target"][0]) if "target" in ids.columns else "A target"
        notes.append(
            f"{which} is left out: the composite gives probability to {stray!r}, which the hub's "
            "tasks.json does not list. To include it, use the tasks.json of that round."
        )
        return pl.DataFrame()
    return pl.concat(
        ids[np.repeat(np.arange(len(ids)), values.shape[1])].with_columns(
            output_type=pl.lit(kind),
            output_type_id=labels,
            value=_as_allowed(values.ravel(), model_task["output_type"][kind]["value"]),
        )
        for kind, labels, values in _outputs(model_task["output_type"], ids, composite)
    )


def _unlisted(wanted: Mapping[str, Any], composite: Stack) -> str | None:
    """A category that has probability, and no place in the submission."""
    form = composite.parts[0]
    for kind in ("pmf", "cdf"):
        if kind in wanted and form.labels and not form.numeric:
            stray = ~np.isin(form.labels, allowed(wanted[kind]["output_type_id"]))
            chances = form.numbers * stray
            if (chances.sum(axis=1) > _SUM_TOLERANCE).any():
                return form.labels[int(chances.sum(axis=0).argmax())]
    return None


def _outputs(
    wanted: Mapping[str, Any], ids: pl.DataFrame, composite: Stack
) -> Iterator[tuple[str, pl.Series, Floats]]:
    form = composite.parts[0]
    for kind, about in wanted.items():
        if kind == "sample":
            # A composite says nothing of how tasks move together, so draws are a last resort.
            params = about["output_type_id_params"]
            if about.get("is_required", params.get("is_required")) or len(wanted) == 1:
                yield kind, *_draws(params, ids, composite)
            continue
        labels: Sequence[str | None] = allowed(about.get("output_type_id") or {})
        if kind in ("mean", "median"):
            centre = composite.mean() if kind == "mean" else composite.quantile(np.array([0.5]))
            labels, values = [None], centre.reshape(-1, 1)
        elif kind == "quantile":
            values = composite.quantile(np.array(labels, float).clip(1e-4, 1 - 1e-4))
        elif form.labels and not form.numeric:
            labels, values = _categories(
                kind, allowed(about["output_type_id"]), form.labels, form.numbers
            )
        elif kind == "cdf":
            values = composite.cdf(np.tile(np.array(labels, float), (len(ids), 1)))
        else:
            continue
        yield kind, pl.Series([*labels] * len(ids), dtype=pl.String), values


def _categories(
    kind: str, listed: Sequence[str], names: Sequence[str], chances: Floats
) -> tuple[Sequence[str], Floats]:
    table = np.column_stack([chances, np.zeros(len(chances))])
    values = table[:, [names.index(name) if name in names else -1 for name in listed]]
    return listed, values.cumsum(axis=1) if kind == "cdf" else values


def _draws(
    params: Mapping[str, Any], ids: pl.DataFrame, composite: Stack
) -> tuple[pl.Series, Floats]:
    """Evenly spaced quantiles, so that the tasks of one draw are perfectly dependent."""
    count = params["min_samples_per_task"]
    fixed = params.get("compound_taskid_set") or ids.columns
    unit = ids.select(pl.struct(fixed).rank("dense") - 1).to_numpy().astype(np.int64)
    labels = pl.Series((unit * count + np.arange(1, count + 1)).ravel()).cast(pl.String)
    return labels, composite.quantile((np.arange(count) + 0.5) / count)


def _as_allowed(values: Floats, about: Mapping[str, Any]) -> pl.Series:
    column = pl.Series(values).clip(about.get("minimum"), about.get("maximum"))
    return (column.round().cast(pl.Int64) if about["type"] == "integer" else column).cast(pl.String)
