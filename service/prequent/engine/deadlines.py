"""No hindsight: which version of each forecast counts."""

import numpy as np
import polars as pl

from prequent.core.forms import FORMS
from prequent.core.interval import Interval
from prequent.engine.clock import EARLIEST
from prequent.engine.columns import closing, in_order, opening, sort_key
from prequent.engine.inputs import Inputs
from prequent.engine.records import RETRACTED

FORECAST_KEY = ["origin", "series", "time", "model", "scenario"]

_KEPT = [*FORECAST_KEY, "block", "row", "form", "labels", "width"]
_RETRACTION = pl.col("form") == RETRACTED
_PRECEDENCE = (
    pl.col("form")
    .replace_strict(
        {name: int(form.precedence) for name, form in FORMS.items()} | {RETRACTED: -1},
        return_dtype=pl.Int8,
    )
    .alias("precedence")
)


def with_precedence(versions: pl.DataFrame) -> pl.DataFrame:
    """Forms of equal precedence, such as two families, are versions of one forecast."""
    return versions.with_columns(_PRECEDENCE)


def judged(inputs: Inputs) -> pl.DataFrame:
    """Every version, with when it was `issued`, whether it was `late`, and whether it `stands`.

    Those that are undated and alone come first, in the order of FORECAST_KEY.
    """
    key = sort_key(inputs.forecasts, *FORECAST_KEY)
    versions, key = in_order(inputs.forecasts, key), np.sort(key)
    versions = versions.with_columns(_PRECEDENCE, shared=~(opening(key) & closing(key)))
    plain = versions.with_columns(issued=pl.lit(EARLIEST), late=False, stands=~_RETRACTION)
    contested = versions["shared"] | versions["issued_at"].is_not_null()
    if not contested.any():
        return plain
    return pl.concat([plain.filter(~contested), _judge(versions.filter(contested), inputs)])


def counted(inputs: Inputs, *, intervals: bool = False) -> pl.DataFrame:
    """One forecast for each model, scenario and task: the standing version in the best form.

    They are in the order of FORECAST_KEY. Bare intervals can be neither scored nor pooled, so
    they count only if asked for.
    """
    versions = judged(inputs)
    stands = versions["stands"] & ((versions["form"] != Interval.name) | intervals)
    best = versions[[*_KEPT, "precedence"]].filter(stands)
    if not (versions["shared"].any() or versions["issued_at"].count()):
        return best[_KEPT]
    best = in_order(best, sort_key(best, *FORECAST_KEY, "precedence"))
    return best[_KEPT].filter(opening(sort_key(best, *FORECAST_KEY)))


def deadline_of(versions: pl.DataFrame, inputs: Inputs) -> pl.Expr:
    """For the rows of `versions`, in their present order."""
    origin, time = pl.col("origin"), pl.col("time")
    grace = pl.lit(inputs.later(versions["origin"], inputs.target.settings.grace))
    return pl.when(time > origin).then(pl.min_horizontal(grace, time)).otherwise(grace)


def _judge(versions: pl.DataFrame, inputs: Inputs) -> pl.DataFrame:
    delivery = pl.col("delivery")
    issued, late, place = pl.col("issued"), pl.col("late"), pl.col("place")
    undated = pl.col("issued_at").is_null()
    in_form = [*FORECAST_KEY, "precedence"]
    deadline = deadline_of(versions, inputs)
    moment = (
        pl.when(~undated)
        .then("issued_at")
        .when(pl.col("restated") | _RETRACTION)
        .then(pl.min_horizontal("stamp", deadline))
        .when(delivery == delivery.min().over(in_form))
        .then(EARLIEST)
        .otherwise("stamp")
    )
    # A date means the end of its day, so a change made at noon must still follow that morning's.
    newest_so_far = pl.when(~late).then(issued).cum_max().over(FORECAST_KEY)
    timely = pl.when(~late).then(place)
    retracted_at = pl.when(~late & _RETRACTION).then(place).max().over(FORECAST_KEY)
    return (
        versions.with_columns(issued=moment)
        .with_columns(late=issued > deadline)
        .sort("delivery", "issued")
        .with_columns(
            issued=pl.when(undated & ~late & (issued > EARLIEST))
            .then(newest_so_far)
            .otherwise(issued)
        )
        .sort("issued", "delivery", "precedence", "block")
        .with_columns(place=pl.int_range(pl.len()))
        .with_columns(
            stands=~late
            & (place == timely.max().over(in_form))
            & (place > retracted_at.fill_null(-1))
        )
        .drop("place")
    )
