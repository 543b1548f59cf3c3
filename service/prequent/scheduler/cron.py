"""Schedules with the meaning that cron gives them.

APScheduler's own cron trigger counts weekdays from Monday, wants both day fields to match, and
fires twice when the clocks go back. CronSim follows Debian's cron in all three.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

_SHORTHAND = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_LONGEST_PAUSE = timedelta(hours=1)


@dataclass(frozen=True)
class Schedule:
    text: str
    zone: ZoneInfo

    def __post_init__(self) -> None:
        try:
            if len(self._fields.split()) != 5:
                raise CronSimError("It does not have five fields")
            self.after(datetime(2000, 1, 1, tzinfo=UTC))
        except (CronSimError, StopIteration) as error:
            raise ValueError(
                f"{self.text!r} is not a time that comes ({str(error).lower() or 'never'}). Give "
                "minute, hour, day, month and weekday, as in '0 6 * * mon-fri', or @daily, or 'off'"
            ) from None

    @property
    def _fields(self) -> str:
        return _SHORTHAND.get(self.text, self.text)

    def after(self, moment: datetime) -> datetime:
        """The first time later than that moment, in UTC.

        >>> Schedule("0 6 * * 0", ZoneInfo("UTC")).after(datetime(2025, 1, 1, tzinfo=UTC)).day
        5
        """
        times = (
            time.astimezone(UTC) for time in CronSim(self._fields, moment.astimezone(self.zone))
        )
        # From the second 01:10 of an autumn night, CronSim first offers the 01:30 that has gone.
        return next(time for time in times if time > moment)

    def __str__(self) -> str:
        return f"{self.text} in {self.zone.key}"


def pause(failures: int) -> timedelta:
    """How long to wait before trying again: a minute, doubling up to an hour."""
    return min(timedelta(minutes=1 << min(failures - 1, 10)), _LONGEST_PAUSE)
