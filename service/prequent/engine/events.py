"""What happened to alarms during a replay."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec

from prequent.core.bets import KINDS

ERRORS_GROWING = "errors_growing"
STOPPED = "stopped_submitting"
OVERDUE = "outcomes_overdue"
OUTSIDE = "outside_all_ranges"
REVISED = "large_revision"

CALIBRATION_KINDS = (*KINDS, ERRORS_GROWING)
OPERATIONAL_KINDS = (STOPPED, OVERDUE, OUTSIDE, REVISED)


class Example(msgspec.Struct, frozen=True):
    """The worst of `count` tasks. Its outcome, `value`, is set against `expected`."""

    count: int
    round: int
    series: int
    horizon: int
    value: float | None = None
    expected: float | None = None


class Event(msgspec.Struct, frozen=True, omit_defaults=True):
    """The first sighting of a problem raises its alarm, and later ones add to that alarm.

    It happened at tick `at`, in the step before round `step`. `model` is None where the problem
    is the target's. `since` is the round in which the problem seems to have begun.
    """

    change: Literal["seen", "cleared"]
    kind: str
    model: int | None
    step: int
    at: int
    since: int = 0
    evidence: float | None = None
    example: Example | None = None


@dataclass
class Alarm:
    """One problem, from its first sighting until it was `cleared`."""

    sightings: list[Event]
    cleared: Event | None = None

    @property
    def raised(self) -> Event:
        return self.sightings[0]


def alarms_from(events: Iterable[Event]) -> list[Alarm]:
    """The events of each model and kind must come in order."""
    alarms: list[Alarm] = []
    still_open: dict[tuple[int | None, str], Alarm] = {}
    for event in events:
        key = (event.model, event.kind)
        if event.change == "cleared":
            still_open.pop(key).cleared = event
        elif key in still_open:
            still_open[key].sightings.append(event)
        else:
            still_open[key] = Alarm([event])
            alarms.append(still_open[key])
    return alarms
