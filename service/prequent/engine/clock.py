"""A target's clock. Every moment is an integer tick, so that moments compare as numbers.

On a calendar clock a tick is a microsecond since 1970 in UTC, and a date, month or quarter is the
last tick of that period in the target's time zone. On an integer clock `n` is tick `2n`, which
leaves room for "just after `n`". On both, one tick later means just after.
"""

import re
from typing import Literal, NamedTuple

import msgspec
import numpy as np
import polars as pl

from prequent.errors import UsageError

type ClockKind = Literal["date", "timestamp", "month", "quarter", "integer"]
type Unit = Literal["us", "d", "mo", ""]

DAY = 86_400_000_000
EARLIEST = -(2**62)
LATEST = 2**62

_JITTER = 100

_UNITS: dict[str, tuple[int, Unit]] = {
    "y": (12, "mo"),
    "q": (3, "mo"),
    "mo": (1, "mo"),
    "w": (7, "d"),
    "d": (1, "d"),
    "h": (3_600_000_000, "us"),
    "min": (60_000_000, "us"),
    "s": (1_000_000, "us"),
    "us": (1, "us"),
    "": (1, ""),
}


class Span(NamedTuple):
    """A length of time. With no unit it counts steps, or whole numbers on an integer clock."""

    size: int
    unit: Unit

    @classmethod
    def parse(cls, text: str) -> Span:
        match = re.fullmatch(r"([+-]?\d{1,9}) ?([a-z]*)", text.strip().lower())
        if not match or match[2] not in _UNITS:
            raise UsageError(
                f"{text!r} is not a length of time. Write a whole number of steps, or a whole "
                "number with s, min, h, d, w, mo, q or y, such as 6h or 2d."
            )
        factor, unit = _UNITS[match[2]]
        return cls(int(match[1]) * factor, unit)

    def in_steps_of(self, step: Span) -> Span:
        return self if self.unit else Span(self.size * step.size, step.unit)

    def __str__(self) -> str:
        return next(
            f"{self.size // factor}{name}"
            for name, (factor, unit) in _UNITS.items()
            if unit == self.unit and self.size % factor == 0
        )


class Clock(msgspec.Struct, frozen=True):
    """Methods take and give polars series, in which a null stays null."""

    kind: ClockKind
    timezone: str = "UTC"

    def ticks(self, moments: pl.Series) -> pl.Series:
        """Ticks from dates (their end) or timestamps.

        A timestamp with no zone is local. It gives null if the clocks skipped or repeated it.
        """
        if moments.dtype == pl.Date:
            return self._from_wall((moments.cast(pl.Int64) + 1) * DAY) - 1
        assert isinstance(moments.dtype, pl.Datetime)
        if moments.dtype.time_zone is None:
            moments = moments.dt.replace_time_zone(
                self.timezone, ambiguous="null", non_existent="null"
            )
        return moments.dt.epoch("us")

    def show(self, ticks: pl.Series) -> pl.Series:
        """The period or timestamp that each tick falls in, as users write it."""
        if self.kind == "integer":
            return ticks // 2
        local = self._local(ticks)
        if self.kind == "month":
            return local.dt.strftime("%Y-%m")
        if self.kind == "quarter":
            return local.dt.strftime("%YQ%q")
        return local.dt.date() if self.kind == "date" else local

    def text(self, tick: int) -> str:
        return str(self.show(pl.Series([tick], dtype=pl.Int64)).item())

    def telling(self, ticks: pl.Series) -> Clock:
        """The coarsest clock that shows those ticks exactly. An origin can fall within a period.

        >>> Clock("month").telling(pl.Series([DAY - 1])).kind
        'date'
        """
        if self.kind in ("integer", "timestamp"):
            return self
        ticks = ticks.unique()
        if (self.show(ticks) != self.show(ticks + 1)).all():
            return self
        return Clock("timestamp" if self.kind == "date" else "date", self.timezone).telling(ticks)

    def exactly(self, ticks: pl.Series) -> pl.Series:
        return self.telling(ticks).show(ticks)

    def shift(self, ticks: pl.Series, span: Span) -> pl.Series:
        """Days and months follow the local calendar, and a month's end stays a month's end."""
        self.check(span)
        if span.unit == "us" or span.size == 0:
            return ticks + span.size
        if span.unit == "":
            return ticks + 2 * span.size
        start = self._wall(ticks + 1).cast(pl.Datetime("us"))
        return self._from_wall(start.dt.offset_by(f"{span.size}{span.unit}").dt.epoch("us")) - 1

    def check(self, span: Span) -> None:
        if span.size and (span.unit == "") != (self.kind == "integer"):
            wanted = "a bare whole number" if span.unit else f"a unit, such as {span.size}d"
            raise UsageError(f"{span} does not fit a clock of {self.kind}s. Give {wanted}.")

    def horizons(self, origins: pl.Series, times: pl.Series, step: Span) -> pl.Series:
        """(time - origin) / step. Part of a step counts as a whole one."""
        self.check(step)
        lead = self._count(times, step.unit) - self._count(origins, step.unit)
        return -(-lead // step.size)

    def common_step(self, origins: pl.Series, times: pl.Series) -> Span:
        """The longest step that divides every gap between times, or the lead of a lone time."""
        ticks = times.drop_nulls().unique()
        if len(ticks) < 2:
            ticks = pl.concat([ticks, origins]).unique()
        unit = self._unit(ticks)
        gaps = np.diff(self._count(ticks, unit).sort().to_numpy())
        size = int(np.gcd.reduce(gaps))
        if unit == "us" and size and gaps.min() > _JITTER * size:
            # Readings that come a little early or late have no common divisor worth the name.
            usual = int(np.median(gaps))
            grain = next(grain for grain in (60_000_000, 1_000_000, 1) if usual > 0.9 * grain)
            size = round(usual / grain) * grain
        least = {"quarter": Span(3, "mo"), "month": Span(1, "mo"), "integer": Span(1, "")}
        return Span(size, unit) if size else least.get(self.kind, Span(1, "d"))

    def step_of(self, tasks: pl.DataFrame) -> Span | None:
        """The step, if there is one, that puts every `time` just `horizon` steps from `origin`."""
        origins, times, horizons = (tasks[name] for name in ("origin", "time", "horizon"))
        ahead = (horizons != 0).arg_true()
        if ahead.is_empty():
            return None
        unit = self._unit(pl.concat([origins, times]).unique())
        leads = self._count(times, unit) - self._count(origins, unit)
        size = leads[ahead[0]] // horizons[ahead[0]]
        return Span(size, unit) if size > 0 and (leads == horizons * size).all() else None

    def divides(self, step: Span, times: pl.Series) -> bool:
        """Whether the times lie whole steps apart."""
        counts = self._count(times.drop_nulls().unique(), step.unit)
        return (counts % step.size).n_unique() <= 1 and counts.is_unique().all()

    def _unit(self, ticks: pl.Series) -> Unit:
        if self.kind == "integer":
            return ""
        if self.kind != "date" and self.kind != "timestamp":
            return "mo"
        wall = self._wall(ticks)
        # The hour that the clocks repeat has two moments with one time of day.
        if self.kind == "timestamp" and ((wall % DAY).n_unique() > 1 or wall.is_duplicated().any()):
            return "us"
        days = self._local(ticks).dt.day()
        same_day = days.n_unique() == 1 and days[0] < 28 and self._count(ticks, "mo").n_unique() > 1
        monthly = same_day or (self._local(ticks + DAY).dt.day() == 1).all()
        return "mo" if monthly and len(ticks) > 1 else "d"

    def _count(self, ticks: pl.Series, unit: Unit) -> pl.Series:
        """Whole units since an arbitrary start."""
        if unit == "mo":
            local = self._local(ticks)
            return local.dt.year().cast(pl.Int64) * 12 + local.dt.month()
        if unit == "d":
            return self._wall(ticks) // DAY
        # The last tick of a day is as far from any other moment as the midnight that follows it.
        return ticks // 2 if unit == "" else ticks + (ticks % 1_000_000 == 999_999)

    def _local(self, ticks: pl.Series) -> pl.Series:
        return ticks.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.timezone)

    def _wall(self, ticks: pl.Series) -> pl.Series:
        if self.timezone == "UTC":
            return ticks
        return self._local(ticks).dt.replace_time_zone(None).dt.epoch("us")

    def _from_wall(self, wall: pl.Series) -> pl.Series:
        def placed(offset: int) -> pl.Series:
            local = (wall + offset).cast(pl.Datetime("us"))
            zoned = local.dt.replace_time_zone(
                self.timezone, ambiguous="earliest", non_existent="null"
            )
            return zoned.dt.epoch("us")

        ticks = placed(0)
        skipped = ticks.null_count() > wall.null_count()
        return ticks.fill_null(placed(DAY // 24)) if skipped else ticks
