"""The alarms' part of the step. docs/alarms.md states what it guarantees."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from prequent.core.allowance import Allowance, Strays
from prequent.core.arrays import Bools, Floats, grown
from prequent.core.bets import HIGH, KINDS, LOW, NARROW
from prequent.core.detector import Changes, Detector
from prequent.engine import incidents
from prequent.engine.events import ERRORS_GROWING, OUTSIDE, REVISED, Event
from prequent.engine.inspection import Doubts, Inspection
from prequent.engine.point_errors import PointErrors
from prequent.engine.releases import Releases
from prequent.engine.results import COMPOSITE_NUMBER

# Steps with outcomes before any alarm, so that the first revisions have had time to show.
WARM_UP = 8
QUIET_STEPS = 4
_SUSPECT = 2.0  # capital; a steady model's stays well below it
_SHIFTS = np.isin(range(len(KINDS)), [LOW, HIGH])


class Watch(msgspec.Struct, frozen=True):
    """Arrays have the composite in row 0, and then the models.

    `growing` marks the rows whose open alarm on the tails was raised for points. `quiet` counts
    the steps since each kind of incident whose alarm is open.
    """

    detector: Detector = msgspec.field(default_factory=Detector)
    allowance: Allowance = msgspec.field(default_factory=Allowance)
    strays: Strays = msgspec.field(default_factory=Strays)
    points: PointErrors = msgspec.field(default_factory=PointErrors)
    growing: frozenset[int] = frozenset()
    quiet: dict[str, int] = {}
    steps: int = 0

    def doubts(self) -> Doubts:
        return Doubts(self.allowance.limits(), self.strays.doubted())

    def learn(
        self, pieces: Sequence[Inspection], step: int, false_alarms: float
    ) -> tuple[Self, list[Event]]:
        """`pieces` are all of a step's news, as inspected under this state's `doubts`."""
        releases, usual = Releases.joined([each.releases for each in pieces]), pieces[0].usual
        outside = np.concatenate([each.outside for each in pieces])
        watch, events = self._note_incidents(releases, outside, step, usual)
        if releases.fresh.any():
            at = int(releases.first_as_of[releases.fresh].max())
            watch, more = watch._bet(pieces, step, at, false_alarms)
            events += more
        return watch._learn_revisions(releases, step, usual), events

    def _learn_revisions(self, releases: Releases, step: int, usual: Floats) -> Self:
        own = releases.distinct(~np.isnan(releases.first))
        rounds, previous, outcome = releases.round[own], releases.previous, releases.outcome
        before, after = releases.moved(previous)[own], releases.moved(outcome)[own]
        allowance = self.allowance.learn(step, rounds, before=before, after=after)
        strays, strayed = self.strays, releases.stray(*releases.within(usual))
        if strayed.any() or strays.released.any():
            last = np.where(releases.fresh, releases.first, previous)
            back = releases.stray(last, last) & ~releases.stray(outcome, outcome)
            fresh, back = (strayed & releases.fresh[:, None])[own], (strayed & back)[own]
            strays = strays.learn(step, rounds, released=fresh, taken_back=back)
        # Evidence gathered with far too much trust in first releases may be their fault.
        misled = (allowance.limits() > 2 * usual) | (strays.doubted() & ~self.strays.doubted())
        detector = self.detector.forget() if misled.any() else self.detector
        return replace(self, detector=detector, allowance=allowance, strays=strays)

    def _note_incidents(
        self, releases: Releases, outside: Bools, step: int, usual: Floats
    ) -> tuple[Self, list[Event]]:
        sightings = {
            OUTSIDE: incidents.outside_all_ranges(releases, outside),
            REVISED: incidents.large_revisions(releases, usual),
        }
        quiet, events = {}, []
        for kind, sighting in sightings.items():
            if sighting:
                at, example = sighting
                events.append(Event("seen", kind, None, step, at, example.round, example=example))
                quiet[kind] = 0
            elif self.quiet.get(kind) == QUIET_STEPS - 1:
                events.append(Event("cleared", kind, None, step, int(releases.as_of.max())))
            elif kind in self.quiet:
                quiet[kind] = self.quiet[kind] + 1
        return replace(self, quiet=quiet), events

    def _bet(
        self, pieces: Sequence[Inspection], step: int, at: int, false_alarms: float
    ) -> tuple[Self, list[Event]]:
        returns = reduce(add, (each.returns for each in pieces if each.returns))
        rows = max(int(returns.model[-1]) + 1, len(self.detector.open))
        allowed = np.full((rows, len(KINDS)), self.steps + 1 >= WARM_UP)
        points, of_points = self.points, np.zeros(rows, bool)
        if misses := [each.misses for each in pieces if each.misses]:
            points = points.covering(misses)
            for own in misses:
                returns = returns.with_late(own.model, own.span, NARROW, points.payoffs(own))
                of_points[own.model] = True
            points = points.learn(misses, grown(self.detector.evidence(NARROW), rows) > _SUSPECT)
            leaning = points.leaning(rows)
            allowed[:, LOW] &= ~of_points | (leaning > 0)
            allowed[:, HIGH] &= ~of_points | (leaning < 0)
        detector, changes = self.detector.learn(
            returns,
            step,
            false_alarms=false_alarms,
            allowed=allowed,
            evident=of_points[:, None] & _SHIFTS,
        )
        watch = replace(self, detector=detector, points=points, steps=self.steps + 1)
        return watch._announce(changes, of_points, step, at)

    def _announce(
        self, changes: Changes, of_points: Bools, step: int, at: int
    ) -> tuple[Self, list[Event]]:
        growing = self.growing | {
            alarm.model
            for alarm in changes.raised
            if alarm.kind == NARROW and of_points[alarm.model]
        }

        def named(row: int, kind: int) -> tuple[str, int]:
            name = ERRORS_GROWING if kind == NARROW and row in growing else KINDS[kind]
            return name, row + COMPOSITE_NUMBER

        events = [Event("cleared", *named(row, kind), step, at) for row, kind in changes.cleared]
        for row, kind, evidence, since in changes.raised:
            events.append(Event("seen", *named(row, kind), step, at, since, evidence))
        ended = {row for row, kind in changes.cleared if kind == NARROW}
        return replace(self, growing=growing - ended), events
