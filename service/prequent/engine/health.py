"""Signs that a target's forecasts and outcomes do not mean what they seem to."""

import polars as pl

from prequent.engine.clock import DAY
from prequent.engine.inputs import Inputs
from prequent.engine.knowledge import ends
from prequent.engine.records import KEY_SEPARATOR, RETRACTED

_VALUE = pl.col("value")

# A rebasing moves at least this many values, nearly all by one factor that is not close to 1.
_REBASED_VALUES = 12
_REBASED_BY = 0.02
_REBASED_SCATTER = 0.25

_SMALL_COUNT = 10
_MANY_GAPS = 0.2
_LEAST_OUTCOMES = 10


def rebasing(inputs: Inputs, released: pl.DataFrame) -> str | None:
    """Describes the first release that rescales the whole of a series' history, if any does."""
    change = pl.col("change")
    typical = change.median()
    found = (
        released.with_columns(change=(_VALUE / _VALUE.shift()).log())
        .filter(~pl.col("first"), change.is_finite())
        .group_by("as_of", "series")
        .agg(n=pl.len(), typical=typical, scatter=(change - typical).abs().quantile(0.9))
        .filter(
            pl.col("n") >= _REBASED_VALUES,
            pl.col("typical").abs() > _REBASED_BY,
            pl.col("scatter") < _REBASED_SCATTER * pl.col("typical").abs(),
        )
        .sort("as_of", "series")
        .select("as_of", "series", "n", pl.col("typical").exp())
    )
    if found.is_empty():
        return None
    as_of, series, count, factor = found.row(0)
    of = f" of {_shown(series)}" if series else ""
    return (
        f"the release of {inputs.target.clock.text(as_of)} multiplies {count} earlier values{of} "
        f"by about {factor:.3g}, which is a rebasing and no forecaster's error"
    )


def unexplained_gaps(inputs: Inputs, released: pl.DataFrame) -> str | None:
    """Describes small counts with many gaps and never a zero: the gaps may be the zeros."""
    latest = released.filter(ends("outcome"), _VALUE.is_not_nan(), pl.col("time").is_not_null())
    small_counts = (_VALUE.round() == _VALUE).all() & (_VALUE.min() == 1)
    if len(latest) < _LEAST_OUTCOMES or not (
        latest.select(small_counts & (_VALUE.median() <= _SMALL_COUNT)).item()
    ):
        return None
    spans = latest.group_by("series").agg(origin=pl.min("time"), time=pl.max("time"))
    clock = inputs.target.clock
    step = clock.common_step(spans["origin"], latest["time"])
    expected = int((clock.horizons(spans["origin"], spans["time"], step) + 1).sum())
    share = 1 - len(latest) / expected
    if share < _MANY_GAPS:
        return None
    return f"these are small counts with no zero, and {share:.0%} of the times have no row"


def not_an_event(inputs: Inputs, released: pl.DataFrame) -> str | None:
    """Describes an outcome that is neither 0 nor 1, if the forecasts are all of an event."""
    forms = set(inputs.forecasts["form"].unique()) - {RETRACTED}
    latest = released.filter(ends("outcome"), _VALUE.is_not_nan())
    if forms != {"event"} or (odd := latest.filter(~_VALUE.is_in([0.0, 1.0]))).is_empty():
        return None
    time = odd["time"][0]
    when = "" if time is None else f" for {inputs.target.clock.text(time)}"
    return f"the forecasts are of an event, but the outcome{when} is {odd['value'][0]:g}"


def mismatch_hints(inputs: Inputs, released: pl.DataFrame) -> list[str]:
    """Likely reasons why forecasts and outcomes fail to meet."""
    asked, told = (
        frame.select("series", "time").unique() for frame in (inputs.forecasts, released)
    )
    if asked.is_empty() or told.is_empty():
        return []
    hints = [_series_hint(asked["series"], told["series"]), _time_hint(inputs, asked, told)]
    return [hint for hint in hints if hint]


def _series_hint(asked: pl.Series, told: pl.Series) -> str | None:
    ours, theirs = set(asked.unique()), set(told.unique())
    stray = {_loosely(series): series for series in sorted(theirs - ours)}
    for series in sorted(ours - theirs):
        if near := stray.get(_loosely(series)):
            return (
                f"Forecasts name the series {_shown(series)} and outcomes {_shown(near)}. "
                "Keys are text, so spell them alike"
            )
    if ours.isdisjoint(theirs):
        return (
            f"No series has both: forecasts name {_shown(min(ours))}, for one, and outcomes "
            f"{_shown(min(theirs))}"
        )
    return None


def _time_hint(inputs: Inputs, asked: pl.DataFrame, told: pl.DataFrame) -> str | None:
    ours, theirs = (
        frame.select("time").drop_nulls().unique().sort("time") for frame in (asked, told)
    )
    if ours.is_empty() or theirs.is_empty() or len(ours.join(theirs, on="time")):
        return None
    nearest = ours.join_asof(theirs.with_columns(other="time"), on="time", strategy="nearest")
    time, other = nearest.sort((pl.col("time") - pl.col("other")).abs()).row(0)
    clock, gap = inputs.target.clock, abs(time - other)
    one_step = inputs.later(pl.Series([other]), "1").item() - other
    if clock.kind == "integer" or gap >= min(one_step, 31 * DAY):
        return None
    return (
        f"No time has both: a forecast is for {clock.text(time)}, and the nearest outcome is for "
        f"{clock.text(other)}. They may label one period by different days, or time zones. "
        "For months or quarters, undo both and ingest them with --clock"
    )


def _loosely(series: str) -> str:
    parts = series.casefold().split(KEY_SEPARATOR)
    return KEY_SEPARATOR.join(part.strip().removesuffix(".0").lstrip("0") for part in parts)


def _shown(series: str) -> str:
    return repr(series.replace(KEY_SEPARATOR, ", "))
