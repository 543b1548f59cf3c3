"""No hindsight: which version of each forecast counts."""

import polars as pl

from prequent.core.forms import FORMS
from prequent.core.interval import Interval
from prequent.engine.clock import EARLIEST
from prequent.engine.inputs import Inputs
from prequent.engine.knowledge import starts
from prequent.engine.records import RETRACTED

FORECAST_KEY = ["origin", "series", "time", "model", "scenario"]

_KEPT = [*FORECAST_KEY, "block", "row", "form", "labels", "width"]
_RETRACTION = pl.col("form") == RETRACTED


def with_precedence(versions: pl.DataFrame) -> pl.DataFrame:
    """Forms of equal precedence, such as two families, are versions of one forecast."""
    order = {name: int(form.precedence) for name, form in FORMS.items()} | {RETRACTED: -1}
    return versions.with_columns(
        precedence=pl.col("form").replace_strict(order, return_dtype=pl.Int8)
    )


def judged(inputs: Inputs) -> pl.DataFrame:
    """Every version, with when it was `issued`, whether it was `late`, and whether it `stands`."""
    versions = with_precedence(inputs.forecasts).with_columns(
        shared=pl.struct(FORECAST_KEY).hash().is_duplicated()
    )
    dated_or_shared = pl.col("shared") | pl.col("issued_at").is_not_null()
    plain = versions.filter(~dated_or_shared).with_columns(
        issued=pl.lit(EARLIEST), late=False, stands=~_RETRACTION
    )
    rest = versions.filter(dated_or_shared)
    return pl.concat([plain, _judge(rest, inputs)]) if len(rest) else plain


def counted(inputs: Inputs, *, intervals: bool = False) -> pl.DataFrame:
    """One forecast for each model, scenario and task: the standing version in the best form.

    They are in the order of FORECAST_KEY. Bare intervals can be neither scored nor pooled, so
    they count only if asked for.
    """
    standing = judged(inputs).filter("stands", (pl.col("form") != Interval.name) | intervals)
    best = standing.select(*_KEPT, "precedence").sort(*FORECAST_KEY, "precedence")
    return best.filter(starts(*FORECAST_KEY)).drop("precedence")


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
