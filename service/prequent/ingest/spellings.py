"""The ways of writing a date, month, quarter or timestamp, before any clock is applied."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.clock import DAY
from prequent.ingest.columns import as_text, is_blank

NONE = np.iinfo(np.int64).min

# Databases write the years 1 and 9999 for "never", and Python cannot show a moment beyond them.
FIRST, LAST = np.array(["0002", "9999"], "datetime64[us]").astype(np.int64)


class Kind(IntEnum):
    """From QUARTER on, each is finer than the last. MIDNIGHT is how many tools write a date."""

    BLANK = 0
    UNREADABLE = 1
    INTEGER = 2
    QUARTER = 3
    MONTH = 4
    DATE = 5
    MIDNIGHT = 6
    LOCAL = 7
    ZONED = 8


class Spelled(NamedTuple):
    """Microseconds since 1970 (in UTC if ZONED) at which each moment starts, or NONE.

    `day_first` and `month_first` differ only for the likes of 03/04/2025. `integer` is given
    for the likes of 20250403 too, in case the clock counts integers.
    """

    kind: Ints
    day_first: Ints
    month_first: Ints
    integer: Ints


_TIME = (
    r"^(?<day>.+?)(?:(?:t|,? +)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r" *(?<half>[ap]m)? *(?<zone>z|utc|gmt|(?<sign>[+-])(?<zh>\d\d):?(?<zm>\d\d)?)?)?$"
)
# A spreadsheet's usual way to show a month. It shows a day of the month as 23-Jan.
SHORT_MONTH = r"(?i)^([a-z]{3,9})-(\d\d)$"
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)"
_YEAR, _TWO, _NAME = r"\d{4}", r"\d{1,2}", "[a-z]{3}"
_DATES = {
    f"{_YEAR} {_TWO} {_TWO}": "%Y %m %d",
    f"{_YEAR} {_NAME} {_TWO}": "%Y %b %d",
    f"{_TWO} {_NAME} {_YEAR}": "%d %b %Y",
    f"{_NAME} {_TWO} {_YEAR}": "%b %d %Y",
    rf"{_TWO} {_NAME} \d\d": "%d %b %y",
}
_EITHER_ORDER = {f"{_TWO} {_TWO} {_YEAR}": "%Y", rf"{_TWO} {_TWO} \d\d": "%y"}
_MONTHS = {
    f"{_YEAR} {_TWO}": "%Y %m",
    f"{_YEAR} m {_TWO}": "%Y m %m",
    f"{_YEAR} {_NAME}": "%Y %b",
    f"{_TWO} {_YEAR}": "%m %Y",
    f"{_NAME} {_YEAR}": "%b %Y",
    rf"{_NAME} y \d\d": "%b y %y",
}


def spell(values: pl.Series) -> Spelled:
    spelled = _spell(values)
    start = np.maximum(spelled.day_first, spelled.month_first)
    remote = (spelled.kind >= Kind.QUARTER) & ((start < FIRST) | (start >= LAST))
    return Spelled(np.where(remote, Kind.UNREADABLE, spelled.kind), *spelled[1:])


def _spell(values: pl.Series) -> Spelled:
    if values.dtype == pl.String:
        iso = values.str.to_date("%Y-%m-%d", strict=False)
        if ((iso.is_not_null() & (values.str.len_bytes() == 10)) | is_blank(values)).all():
            values = iso
    if values.dtype != pl.Date and not isinstance(values.dtype, pl.Datetime):
        return _spell_text(as_text(values).str.to_lowercase())
    start = _integers(values.dt.epoch("us"))
    if isinstance(values.dtype, pl.Datetime):
        local = np.where(start % DAY == 0, Kind.MIDNIGHT, Kind.LOCAL)
        kind = np.full(len(start), Kind.ZONED) if values.dtype.time_zone else local
    else:
        kind = np.full(len(start), Kind.DATE)
    kind[start == NONE] = Kind.BLANK
    return Spelled(kind, start, start, np.full(len(start), NONE))


def _integers(values: pl.Series) -> Ints:
    return values.cast(pl.Int64).fill_null(NONE).to_numpy()


def _spell_text(text: pl.Series) -> Spelled:
    whole = text.str.replace(r"^(\d+)\.0+$", "$1")
    integer = whole.str.extract(r"^([+-]?[0-9]{1,15})$").cast(pl.Int64)
    spaced = (
        whole.str.replace(SHORT_MONTH, "$1 y $2")
        .str.replace(_COMPACT + r"($|[t ]\d\d?:)", "$1-$2-$3$4")
        .str.replace(_COMPACT + r"t?(\d\d)$", "$1-$2-$3 $4:00")
        .str.replace(_COMPACT + r"t?(\d\d)(\d\d)(z?)$", "$1-$2-$3 $4:$5$6")
        .str.replace(_COMPACT + r"t?(\d\d)(\d\d)(\d\d)(z?)$", "$1-$2-$3 $4:$5:$6$7")
    )
    parts = spaced.str.extract_groups(_TIME).struct.unnest().with_columns(clock=_time_of_day())
    days = parts.select("day").unique().with_columns(words=_words()).select("day", *_days())
    parts = parts.join(days, on="day", how="left", maintain_order="left")
    date, untimed = pl.coalesce("dmy", "mdy"), pl.col("hour").is_null()
    period = pl.when(untimed).then(pl.coalesce("month", "quarter"))
    starts = {
        order: pl.coalesce(order, period).dt.epoch("us") + pl.col("clock")
        for order in ("dmy", "mdy")
    }
    kind = (
        pl.when(pl.coalesce(starts.values()).is_null()).then(int(Kind.UNREADABLE))
        .when(pl.col("month").is_not_null()).then(int(Kind.MONTH))
        .when(date.is_null()).then(int(Kind.QUARTER))
        .when(untimed).then(int(Kind.DATE))
        .when(pl.col("zone").is_not_null()).then(int(Kind.ZONED))
        .when(pl.col("clock") == 0).then(int(Kind.MIDNIGHT))
        .otherwise(int(Kind.LOCAL))
    )  # fmt: skip
    kinds, day_first, month_first = map(_integers, parts.select(kind=kind, **starts))
    counted = (kinds == Kind.UNREADABLE) & integer.is_not_null().to_numpy()
    kinds = np.select([is_blank(text).to_numpy(), counted], [Kind.BLANK, Kind.INTEGER], kinds)
    return Spelled(kinds, day_first, month_first, _integers(integer))


def _time_of_day() -> pl.Expr:
    """Microseconds from local midnight, less the zone's offset. Null if there is no such time."""
    hour, minute, zone_hours, zone_minutes = (
        pl.col(name).fill_null("0").cast(pl.Int64, strict=False)
        for name in ("hour", "minute", "zh", "zm")
    )
    second = pl.col("second").fill_null("0").str.replace(",", ".").cast(pl.Float64, strict=False)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    minutes = 60 * hour + minute
    valid = (zone_hours < 24) & (minute < 60) & (second < 60) & (minutes + second / 60 <= 24 * 60)
    minutes -= sign * (60 * zone_hours + zone_minutes)
    return pl.when(valid).then(minutes * 60_000_000 + (second * 1e6).round().cast(pl.Int64))


def _words() -> pl.Expr:
    """The day as numbers and three-letter names: "Sat, 6th January 2024" is "6 jan 2024"."""
    return (
        pl.col("day")
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "$1")
        .str.replace(r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*", "$1")
        .str.replace_all(r"([a-z]+)", " $1 ")
        .str.replace_all(r"[-/.,\s]+", " ")
        .str.strip_chars(' "')
    )


def _days() -> list[pl.Expr]:
    words = pl.col("words")

    def read(formats: dict[str, str], day: str = "") -> pl.Expr:
        return pl.coalesce(
            pl.when(words.str.contains(f"^{pattern}$"))
            .then(words + day)
            .str.to_date(spec + (day and " %d"), strict=False)
            for pattern, spec in formats.items()
        )

    def ordered(order: str) -> pl.Expr:
        return read(_DATES | {pattern: f"{order} {y}" for pattern, y in _EITHER_ORDER.items()})

    quarter = words.str.replace(r"^q (\d) (\d{4})$", "$2 q $1")
    year, number = (
        quarter.str.extract(r"^([0-9]{4}) q ([1-4])$", n).cast(pl.Int32) for n in (1, 2)
    )
    return [
        ordered("%d %m").alias("dmy"),
        ordered("%m %d").alias("mdy"),
        read(_MONTHS, " 1").alias("month"),
        pl.date(year, 3 * number - 2, 1).alias("quarter"),
    ]
