"""Python objects as polars frames: other libraries' tables, SciPy and GluonTS forecasts."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
lazy import pandas as pd

from prequent.ingest.findings import Refusal, listing

# SciPy's name, to our family and its parameters. A shift or stretch that the family lacks is not
# among a function's arguments.
_SCIPY: dict[str, tuple[str, Callable[..., dict[str, float]]]] = {
    "norm": ("normal", lambda loc=0, scale=1: {"mean": loc, "sd": scale}),
    "t": ("t", lambda df, loc=0, scale=1: {"location": loc, "scale": scale, "df": df}),
    "laplace": ("laplace", lambda loc=0, scale=1: {"location": loc, "scale": scale}),
    "logistic": ("logistic", lambda loc=0, scale=1: {"location": loc, "scale": scale}),
    "uniform": ("uniform", lambda loc=0, scale=1: {"min": loc, "max": loc + scale}),
    "triang": (
        "triangular",
        lambda c, loc=0, scale=1: {"min": loc, "mode": loc + c * scale, "max": loc + scale},
    ),
    "gamma": ("gamma", lambda a, scale=1: {"shape": a, "rate": 1 / scale}),
    "expon": ("gamma", lambda scale=1: {"shape": 1, "rate": 1 / scale}),
    "lognorm": ("lognormal", lambda s, scale=1: {"meanlog": np.log(scale), "sdlog": s}),
    "beta": ("beta", lambda a, b: {"shape1": a, "shape2": b}),
    "poisson": ("poisson", lambda mu: {"lambda": mu}),
    "nbinom": ("negbinom", lambda n, p: {"size": n, "mu": n * (1 - p) / p}),
}


def bundle(objects: Iterable[object]) -> list[object]:
    """GluonTS gives an object per series. Together they are one input."""
    objects = list(objects)
    paths = [item for item in objects if _is_path_forecast(item)]
    return [item for item in objects if not _is_path_forecast(item)] + ([paths] if paths else [])


def to_frame(value: Any) -> pl.DataFrame:
    if isinstance(value, pl.LazyFrame):
        value = value.collect()
    if isinstance(value, pl.DataFrame):
        if value.schema.get("distribution") != pl.Object:
            return value
        return value.drop("distribution").hstack(_families(value["distribution"]))
    if hasattr(value, "reset_index"):
        return _from_pandas(value.to_frame(value.name or "value") if value.ndim == 1 else value)
    if hasattr(value, "__arrow_c_stream__") and hasattr(value, "schema"):
        return pl.DataFrame(value)
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        return _families([value])
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        items = list(value)
        if items and all(map(_is_path_forecast, items)):
            return _from_paths(items)
    raise Refusal(
        f"a {type(value).__name__} is not a table",
        "Pass a path, a pandas, polars or Arrow table, or a list of GluonTS forecasts",
    )


def _from_pandas(table: pd.DataFrame) -> pl.DataFrame:
    index = table.index
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and index.name is None:
        table = table if "time" in table else table.rename_axis("time")
    named = [name for name in table.index.names if name is not None and name not in table]
    table = table.reset_index(named) if named else table
    if table.columns.has_duplicates:
        raise Refusal("two columns have one name", "Rename or drop one")
    columns: list[pl.Series] = []
    for name, column in table.items():
        if name == "distribution":
            columns += _families(column).get_columns()
            continue
        if isinstance(column.dtype, pd.PeriodDtype):
            column = _periods(pd.PeriodIndex(column)).to_series()
        try:
            columns.append(pl.from_pandas(column).alias(str(name)))
        except TypeError, ValueError:
            # Arrow takes no column of mixed types. As text, its bad cells are reported by row.
            columns.append(pl.from_pandas(column.astype("string")).alias(str(name)))
    return pl.DataFrame(columns)


def _periods(periods: pd.PeriodIndex) -> pd.Index[Any]:
    """A week is known by its last day. Other periods print as we read them."""
    weekly = periods.freqstr.startswith("W")
    return (periods.asfreq("D") if weekly else periods).astype("string")


def _families(distributions: Iterable[Any]) -> pl.DataFrame:
    rows = [_family(frozen, row) for row, frozen in enumerate(distributions, 1)]
    return pl.DataFrame(rows, infer_schema_length=None)


def _family(frozen: Any, row: int) -> dict[str, object]:
    name = getattr(getattr(frozen, "dist", None), "name", type(frozen).__name__)
    remedy = "Give its quantiles or samples instead"
    if name not in _SCIPY:
        rule = f"{name} is not one of the frozen SciPy distributions {listing(_SCIPY)}"
        raise Refusal(rule, remedy, row)
    family, parameters = _SCIPY[name]
    names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    if any(np.ndim(number) for number in given.values()):
        raise Refusal("the parameters are arrays", "Give one distribution in each row", row)
    given = {k: np.float64(v) for k, v in given.items() if (k, v) not in (("loc", 0), ("scale", 1))}
    try:
        with np.errstate(all="ignore"):
            return {"family": family} | {k: float(v) for k, v in parameters(**given).items()}
    except TypeError:
        rule = f"the {family} family cannot be shifted or stretched like this"
        raise Refusal(rule, remedy, row) from None


def _is_path_forecast(value: object) -> bool:
    kind = hasattr(value, "samples") or hasattr(value, "forecast_array")
    return kind and hasattr(value, "start_date")


def _from_paths(forecasts: list[Any]) -> pl.DataFrame:
    """A row per series and step, with a column per draw or level."""
    moments: dict[tuple[object, int], np.ndarray] = {}
    tasks, blocks = [], []
    names = _path_columns(forecasts[0])
    for number, forecast in enumerate(forecasts):
        array = np.asarray(
            forecast.samples if hasattr(forecast, "samples") else forecast.forecast_array, float
        )
        if array.ndim != 2 or _path_columns(forecast) != names:
            rule = "the forecasts must be univariate, with the same levels or number of draws"
            raise Refusal(rule, "Pass each dimension or model by itself", number + 1)
        start, steps = forecast.start_date, array.shape[1]
        if (start, steps) not in moments:
            periods = _periods(pd.period_range(start - 1, periods=steps + 1))
            moments[start, steps] = np.array(periods, str)
        origin, *times = moments[start, steps].tolist()
        item = getattr(forecast, "item_id", None)
        tasks.append((str(number if item is None else item), origin, times))
        blocks.append(array.T)
    frame = pl.DataFrame(tasks, schema=["series", "origin", "time"], orient="row").explode("time")
    if len(forecasts) == 1 and getattr(forecasts[0], "item_id", None) is None:
        frame = frame.drop("series")
    return frame.hstack(pl.DataFrame(np.concatenate(blocks), schema=names, orient="row"))


def _path_columns(forecast: Any) -> list[str]:
    if hasattr(forecast, "samples"):
        return [f"s{draw}" for draw in range(len(forecast.samples))]
    return [
        "point" if key == "mean" else f"q{float(key[1:]) / 100 if key[0] == 'p' else key}"
        for key in map(str, forecast.forecast_keys)
    ]
