"""Tables with a column per model."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from prequent.ingest.findings import Refusal, choices
from prequent.ingest.layouts.native import OUTCOMES, series_key, standard
from prequent.ingest.rows import IDENTITY, Rows, Shape
from prequent.ingest.table import Table, column_name


def fits(table: Table) -> bool:
    """Nothing in the columns sets models apart from covariates, so the user has to say."""
    intervals = any("-lo-" in name for name in table.written)
    asked = table.options.get("models") or table.options.get("form")
    return bool(asked) and not intervals and not table.has("unique_id", "ds")


def translate(table: Table) -> Iterator[Rows]:
    table = standard(table).alias("outcome", *OUTCOMES).alias("quantile").alias("sample")
    columns = model_columns(table)
    form = table.options.get("form") or "point"
    if form == "samples" and "sample" not in table:
        labels = tuple(table.written[name] for name in columns)
        shapes = [Shape("samples", tuple(columns), labels=labels, optional=True)]
    else:
        shapes = [model_shape(table, name, form) for name in columns]
    yield Rows(table, shapes, "outcome" if "outcome" in table else None, series_key(table))


def model_shape(table: Table, column: str, form: str) -> Shape:
    """A `quantile` or `sample` column says what all the models' values are."""
    label = next((name for name in ("quantile", "sample") if name in table), None)
    form = f"{label}s" if label else form
    return Shape(form, (column,), label, model=table.written[column], optional=True)


def model_columns(table: Table) -> list[str]:
    """Those that --models names. By default, all that have no other meaning."""
    options = table.options
    taken = {*IDENTITY, *table.claimed}
    taken.update(map(column_name, [*(options.get("keys") or ()), *(options.get("where") or ())]))
    taken.update(table.reading.known_keys())
    free = [name for name in table.written if name not in taken and not _is_index(name)]
    chosen: set[str] = set()
    for pattern in options.get("models") or ["*"]:
        lowered = "_".join(pattern.lower().split())
        matches = {name for name in free if name == lowered or fnmatchcase(name, lowered)}
        if not matches:
            remedy = choices(pattern, (table.written[name] for name in free))
            rule = f"no column of forecasts matches {pattern!r}"
            raise Refusal(rule, remedy if free else "Add a column for each model")
        chosen |= matches
    return [name for name in free if name in chosen]


def _is_index(name: str) -> bool:
    """The names under which a frame's row numbers get saved."""
    return name in ("index", "column_1", "unnamed:_0", "__index_level_0__")
