"""How to read an input, where its columns alone do not say."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from prequent.engine.clock import ClockKind

type DateOrder = Literal["dmy", "mdy"]

CONSTANTS = ("model", "target", "scenario", "series", "origin", "time", "issued_at", "as_of")


class ReadOptions(TypedDict, total=False):
    """Every option may be left out. One that is None, False or empty counts as left out."""

    layout: str | None
    """Insist on a layout rather than recognise it from the columns."""

    model: str | None
    target: str | None
    scenario: str | None
    series: str | None
    origin: str | None
    time: str | None
    issued_at: str | None
    as_of: str | None
    """Constants. Each stands in for the column of its name."""

    rename: Mapping[str, str]
    """Our name for a column, to the input's: {"time": "ds"}. "" ignores that column."""

    keys: Sequence[str]
    """The columns that tell series apart."""

    where: Mapping[str, Sequence[str]]
    """Keep only the rows that have one of these values in each of these columns."""

    missing: Sequence[str]
    """Codes that mean no value, such as -999."""

    lead: str | None
    """The origin, as a rule on `time`: "48h" before it, or "day-ahead"."""

    step: str | None
    """The length of one horizon, such as "1w"."""

    models: Sequence[str]
    """The columns of a wide table that are models, as names or glob patterns."""

    form: Literal["point", "event", "samples"] | None
    """What the model columns of a wide table hold. Points, unless this says otherwise."""

    interval_width: float | None
    """The probability between Prophet's `yhat_lower` and `yhat_upper`."""

    number_repeats: bool
    """Rows that repeat a key are separate series, numbered in the order of the file."""

    sort_quantiles: bool
    """Put crossed quantiles in order rather than refuse them."""

    clock: ClockKind | None
    timezone: str | None
    """For a target that has no data yet."""

    date_order: DateOrder | None
    decimal: Literal[".", ","] | None
    encoding: str | None
    sheet: str | None
