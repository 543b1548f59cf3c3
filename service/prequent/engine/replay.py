"""Drives the step over a timeline. Live runs, full rebuilds and backtests all come through here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from msgspec.structs import replace

from prequent.core.arrays import Ints
from prequent.core.cores import one_blas_thread
from prequent.core.stack import Stack
from prequent.engine.clock import EARLIEST
from prequent.engine.events import Event
from prequent.engine.inputs import Load
from prequent.engine.issued import Issued, News
from prequent.engine.methods.method import Method
from prequent.engine.panel import Panel
from prequent.engine.releases import Releases
from prequent.engine.results import Heading, Weights
from prequent.engine.step import Round, State, answer, first_state, learn, next_weights
from prequent.engine.support import KINDS
from prequent.engine.timeline import Timeline

# Gives what those earlier rounds issued, by round number.
Recall: TypeAlias = Callable[[Sequence[int]], Mapping[int, Issued]]

_TASKS_HELD = 100_000


@dataclass(frozen=True)
class Played:
    """One round's results. A later replay can resume after it from `state`."""

    number: int
    state: State[Method]
    heading: Heading
    issued: Issued
    weights: Weights


class Replay:
    """Iterate to play the rounds from `start` on. `state` then holds all that is known."""

    def __init__(
        self,
        timeline: Timeline,
        load: Load,
        recall: Recall = lambda _: {},
        *,
        start: int = 0,
        state: State[Method] | None = None,
        alarms: bool = True,
    ) -> None:
        self.timeline = timeline
        self.state = first_state(timeline.settings) if state is None else state
        self.load, self._recall, self.start = load, recall, start
        self.events: list[Event] = []
        self._alarms = alarms
        self._issued: dict[int, Issued] = {}
        self._kept: Recall | None = None
        self._news = {column.name: column.to_numpy() for column in timeline.news}
        self._combined = timeline.tasks["combined"].to_numpy()
        self._composite_row = timeline.tasks["composite_row"].to_numpy()
        self._time = timeline.tasks["time"].fill_null(EARLIEST).to_numpy()

    def __iter__(self) -> Iterator[Played]:
        timeline = self.timeline
        for steps in timeline.chunks(np.arange(self.start, len(timeline) + 1)):
            panel = self._prepare(steps)
            for number in steps.tolist():
                heard = slice(*timeline.news_start[number : number + 2])
                with one_blas_thread():
                    if heard.stop > heard.start:
                        self._learn(self._heard(heard, panel), number)
                    played = self._play(number, panel) if number < len(timeline) else None
                if played:
                    yield played

    def finished(self) -> Self:
        """Plays the remaining rounds, for a caller that wants only where they lead."""
        for _ in self:
            pass
        return self

    def next_weights(self) -> Weights:
        rows = self.timeline.next_members()
        models, first, voice = np.unique(rows["model"], return_index=True, return_inverse=True)
        priors = rows["prior"].to_numpy()[first]
        beat = float(self.timeline.beats[-1])
        weights = next_weights(self.state, models, priors, beat, self.timeline.settings)
        if "author" not in rows.columns:
            return weights
        author, scenario, chance = (rows[n].to_numpy() for n in ("author", "scenario", "chance"))
        mass = weights.weight[voice] * chance / np.bincount(voice, chance)[voice]
        return weights.split(author, scenario, mass)

    def kept_by(self, recall: Recall) -> None:
        """Says that the caller keeps each round as it is played, so that memory need not."""
        self._kept = recall

    def issued(self, tasks: Ints) -> Issued:
        """What was issued for those of the tasks that had a composite. They must be in order."""
        self._forget(np.unique(self.timeline.all_tasks.round[tasks]))
        return self._gather(tasks)

    def _gather(self, tasks: Ints) -> Issued:
        tasks = tasks[self._combined[tasks]]
        rounds, first = np.unique(self.timeline.all_tasks.round[tasks], return_index=True)
        self._remember(rounds)
        rows = np.split(self._composite_row[tasks], first[1:])
        return Issued.of([self._issued[r].take(own) for r, own in zip(rounds, rows, strict=False)])

    def _remember(self, rounds: Ints) -> None:
        missing = [r for r in rounds.tolist() if r not in self._issued]
        if self._kept and missing:
            self._issued.update(self._kept(missing))
        if earlier := [r for r in missing if r < self.start]:
            self._issued.update(self._recall(earlier))

    def _forget(self, needed: Ints) -> None:
        """Lets go of the other rounds, if they are large and can be had again."""
        sizes = np.diff(self.timeline.task_start)[list(self._issued)]
        if self._kept and sizes.sum() > _TASKS_HELD:
            self._issued = {r: self._issued[r] for r in needed.tolist() if r in self._issued}

    def _prepare(self, steps: Ints) -> Callable[[Ints], Panel]:
        """Loads at once all that those steps need: their rounds, and the tasks in their news."""
        timeline = self.timeline
        heard = self._news["task"][
            timeline.news_start[steps[0]] : timeline.news_start[steps[-1] + 1]
        ]
        needed = np.unique(timeline.all_tasks.round[heard])
        self._forget(needed)
        self._remember(needed)
        entries = timeline.entries_of(np.union1d(heard, timeline.tasks_of(steps)))
        forecasts: Stack = timeline.load(entries, self.load)

        def panel(tasks: Ints) -> Panel:
            rows = np.searchsorted(entries, timeline.entries_of(tasks))
            return timeline.panel(tasks, forecasts.take(rows))

        return panel

    def _heard(self, rows: slice, panel: Callable[[Ints], Panel]) -> Releases:
        tasks, previous, outcome, as_of = (
            self._news[name][rows] for name in ("task", "previous", "value", "as_of")
        )
        first, first_as_of, fresh = (
            self._news[name][rows] for name in ("first_value", "first_as_of", "fresh")
        )
        news = News(panel(tasks), previous, outcome, as_of, self._gather(tasks))
        return Releases(news, first, first_as_of, fresh, self._time[tasks])

    def _learn(self, releases: Releases, number: int) -> None:
        settings = self.timeline.settings
        if not self._alarms:
            self.state = learn(self.state, releases.news, number, settings)
            return
        watch, events = self.state.watch.learn(releases, number, settings.false_alarm_rate)
        self.state = replace(learn(self.state, releases.news, number, settings), watch=watch)
        self.events += events

    def _play(self, number: int, panel: Callable[[Ints], Panel]) -> Played:
        timeline = self.timeline
        tasks = np.arange(*timeline.task_start[number : number + 2])
        levels, _ = timeline.levels[number]
        round_ = Round(number, panel(tasks), levels, KINDS[timeline.kinds[number]])
        issued, weights = answer(self.state, round_, timeline.settings)
        self._issued[number] = issued
        tasks = tasks[self._combined[tasks]]
        answered = timeline.all_tasks.take(tasks)
        origin = int(timeline.origins[number])
        heading = Heading(origin, levels, answered.series, self._time[tasks], answered.horizon)
        return Played(number, self.state, heading, issued, weights)
