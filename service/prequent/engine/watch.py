"""The alarms' part of the step. docs/alarms.md states what it guarantees."""

from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace

from prequent.core.allowance import Allowance, Strays
from prequent.core.arrays import Bools, Floats, Ints, grown
from prequent.core.bets import HIGH, KINDS, LOW, NARROW, SHAPE, payoffs, staked
from prequent.core.detector import Changes, Detector, Returns, span_of
from prequent.core.stack import by_form
from prequent.engine import incidents
from prequent.engine.events import ERRORS_GROWING, OUTSIDE, REVISED, Event
from prequent.engine.point_errors import PointErrors
from prequent.engine.releases import Releases
from prequent.engine.results import COMPOSITE_NUMBER

# Steps with outcomes before any alarm, so that the first revisions have had time to show.
WARM_UP = 8
QUIET_STEPS = 4
_SUSPECT = 2.0  # capital; a steady model's stays well below it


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

    def learn(self, releases: Releases, step: int, false_alarms: float) -> tuple[Self, list[Event]]:
        usual = self.allowance.limits()
        watch, events = self._note_incidents(releases, step, usual)
        if releases.fresh.any():
            watch, more = watch._bet(releases, step, usual, false_alarms)
            events += more
        return watch._learn_revisions(releases, step, usual), events

    def _learn_revisions(self, releases: Releases, step: int, usual: Floats) -> Self:
        news, own = releases.news, releases.distinct(~np.isnan(releases.first))
        rounds = news.panel.tasks.round[own]
        before, after = (releases.moved(values)[own] for values in (news.previous, news.outcome))
        allowance = self.allowance.learn(step, rounds, before=before, after=after)
        strays, strayed = self.strays, releases.stray(*releases.within(usual))
        if strayed.any() or strays.released.any():
            last = np.where(releases.fresh, releases.first, news.previous)
            back = releases.stray(last, last) & ~releases.stray(news.outcome, news.outcome)
            fresh, back = (strayed & releases.fresh[:, None])[own], (strayed & back)[own]
            strays = strays.learn(step, rounds, released=fresh, taken_back=back)
        # Evidence gathered with far too much trust in first releases may be their fault.
        misled = (allowance.limits() > 2 * usual) | (strays.doubted() & ~self.strays.doubted())
        detector = self.detector.forget() if misled.any() else self.detector
        return replace(self, detector=detector, allowance=allowance, strays=strays)

    def _note_incidents(
        self, releases: Releases, step: int, usual: Floats
    ) -> tuple[Self, list[Event]]:
        sightings = {
            OUTSIDE: incidents.outside_all_ranges(releases),
            REVISED: incidents.large_revisions(releases, usual),
        }
        quiet, events = {}, []
        for kind, sighting in sightings.items():
            if sighting:
                at, example = sighting
                events.append(Event("seen", kind, None, step, at, example.round, example=example))
                quiet[kind] = 0
            elif self.quiet.get(kind) == QUIET_STEPS - 1:
                events.append(Event("cleared", kind, None, step, int(releases.news.as_of.max())))
            elif kind in self.quiet:
                quiet[kind] = self.quiet[kind] + 1
        return replace(self, quiet=quiet), events

    def _bet(
        self, releases: Releases, step: int, usual: Floats, false_alarms: float
    ) -> tuple[Self, list[Event]]:
        task, row, paid, errors = _settle(releases, *self._range(releases, usual))
        tasks = releases.news.panel.tasks
        span, rows = span_of(step - tasks.round)[task], max(row.max() + 1, len(self.detector.open))
        allowed = np.full((rows, len(KINDS)), self.steps + 1 >= WARM_UP)
        points, of_points = self.points, np.zeros(rows, bool)
        if len(own := np.flatnonzero(~np.isnan(errors))):
            suspect = grown(self.detector.evidence(NARROW), rows)[row[own]] > _SUSPECT
            place = row[own], span[own], tasks.series[task[own]]
            points, staked(paid)[own, NARROW] = points.learn(place, errors[own], suspect)
            of_points[row[own]] = True
            leaning = points.leaning(rows)
            allowed[:, LOW] &= ~of_points | (leaning > 0)
            allowed[:, HIGH] &= ~of_points | (leaning < 0)
        evident = np.outer(of_points, [kind in (LOW, HIGH) for kind in range(len(KINDS))])
        detector, changes = self.detector.learn(
            Returns.of(row, span, paid),
            step,
            false_alarms=false_alarms,
            allowed=allowed,
            evident=evident,
        )
        watch = replace(self, detector=detector, points=points, steps=self.steps + 1)
        at = int(releases.first_as_of[releases.fresh].max())
        return watch._announce(changes, of_points, step, at)

    def _range(self, releases: Releases, usual: Floats) -> tuple[Floats, Floats]:
        """Where each outcome may lie once it has been revised."""
        least, most = releases.within(usual)
        if (doubted := self.strays.doubted()).any():
            suspect = (releases.stray(least, most) & doubted).any(axis=1)
            median = np.where(suspect, releases.median, releases.first)
            least, most = np.minimum(least, median), np.maximum(most, median)
        return least, most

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


def _settle(releases: Releases, least: Floats, most: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """For each answer to a fresh task: the task, the row, the payoffs, and a point's error."""
    answers = releases.answers()
    task, model = (np.concatenate([answer[i] for answer in answers]) for i in (0, 1))
    paid, errors = np.empty((len(task), *SHAPE)), np.full(len(task), np.nan)
    start = 0
    for _, _, forecasts in answers:
        for rows, form in by_form(forecasts):
            own = task[start + rows]
            low, high = (least[own], most[own]) if form.ordered else (releases.first[own],) * 2
            paid[start + rows] = payoffs(form, least=low, most=high)
            if not form.states_uncertainty:
                point = form.mean()
                errors[start + rows] = np.clip(point, low, high) - point
        start += len(forecasts)
    return task, model - COMPOSITE_NUMBER, paid, errors
