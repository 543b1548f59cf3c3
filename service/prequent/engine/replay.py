"""Drives the step over a timeline. Live runs, full rebuilds and backtests all come through here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from prequent.core.arrays import Ints
from prequent.core.cores import one_blas_thread
from prequent.core.pieces import in_pieces
from prequent.engine.answering import Parts, planned
from prequent.engine.clock import EARLIEST
from prequent.engine.events import Event
from prequent.engine.feed import Feed
from prequent.engine.issued import PIECE_ROWS, Issued, News
from prequent.engine.memory import Keeper, Memory, Recall
from prequent.engine.methods.method import Method
from prequent.engine.releases import Dates
from prequent.engine.results import Heading, Weights
from prequent.engine.step import State, first_state, learn, next_weights
from prequent.engine.support import KINDS
from prequent.engine.timeline import Timeline

_DATES = ("as_of", "first_value", "first_as_of", "fresh")


@dataclass(frozen=True)
class Played:
    """One round's results. A later replay can resume after it from `state`."""

    number: int
    state: State[Method]
    heading: Heading
    weights: Weights


class Replay:
    """Iterate to play the rounds from `start` on. `state` then holds all that is known."""

    def __init__(
        self,
        timeline: Timeline,
        recall: Recall = lambda _: {},
        *,
        start: int = 0,
        state: State[Method] | None = None,
        alarms: bool = True,
    ) -> None:
        self.timeline = timeline
        self.state = first_state(timeline.settings) if state is None else state
        self.start = start
        self.events: list[Event] = []
        self._false_alarms = timeline.settings.false_alarm_rate if alarms else None
        self._memory = Memory(recall)
        self._news = {column.name: column.to_numpy() for column in timeline.news}
        self._combined = timeline.tasks["combined"].to_numpy()
        self._composite_row = timeline.tasks["composite_row"].to_numpy()
        self._time = timeline.tasks["time"].fill_null(EARLIEST).to_numpy()

    def __iter__(self) -> Iterator[Played]:
        timeline = self.timeline
        steps = np.arange(self.start, timeline.stop)
        feed = Feed(timeline, steps)
        with one_blas_thread():
            for number in steps.tolist():
                if timeline.news_start[number + 1] > timeline.news_start[number]:
                    self._learn(self._heard(number, feed), number)
                if number < len(timeline):
                    yield self._play(number, feed)

    def hear(self, parts: Iterable[Replay], among: int) -> None:
        """Learns the news of step `start` from other replays, which have whole eras of it in
        order. It concerns `among` composites in all."""

        def heard(part: Replay) -> Iterator[tuple[News, Dates]]:
            return part._heard(self.start, Feed(part.timeline, np.array([self.start])), among)

        with one_blas_thread():
            self._learn(chain.from_iterable(map(heard, parts)), self.start)

    def _learn(self, news: Iterable[tuple[News, Dates]], number: int) -> None:
        self.state, events = learn(
            self.state, news, number, self.timeline.settings, self._false_alarms
        )
        self.events += events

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

    def kept_by(self, keeper: Keeper) -> None:
        """Hands each piece to the keeper as it is issued, so that memory need not hold them all."""
        self._memory.keeper = keeper

    def issued(self, tasks: Ints) -> Issued:
        """What was issued for those of the tasks that had a composite. They must be in order."""
        tasks = tasks[self._combined[tasks]]
        return self._memory.gather(self.timeline.all_tasks.round[tasks], self._composite_row[tasks])

    def _heard(self, number: int, feed: Feed, among: int = 0) -> Iterator[tuple[News, Dates]]:
        news = self._news
        heard = news["task"][slice(*self.timeline.news_start[number : number + 2])]
        among = among or int(np.count_nonzero(self._combined[heard]))
        for rows, panel in feed.news(number):
            tasks, previous, outcome = (
                news["task"][rows],
                news["previous"][rows],
                news["value"][rows],
            )
            yield (
                News(panel, previous, outcome, self.issued(tasks), number, among),
                Dates(self._time[tasks], *(news[name][rows] for name in _DATES)),
            )

    def _play(self, number: int, feed: Feed) -> Played:
        timeline = self.timeline
        levels, kind = timeline.levels[number][0], KINDS[timeline.kinds[number]]
        plan = planned(self.state, feed.round(number), levels, kind, timeline.settings)
        parts, pending, piece = Parts(), [], 0
        for issued, own in in_pieces(plan.answer, feed.round(number)):
            parts += own
            pending.append(issued)
            if sum(len(each.sizes) for each in pending) == PIECE_ROWS:
                self._memory.keep((number, piece), Issued.of(pending))
                pending, piece = [], piece + 1
        if len((rest := Issued.of(pending)).sizes) or not piece:
            self._memory.keep((number, piece), rest)
        return Played(number, self.state, self._heading(number), plan.weights(parts))

    def _heading(self, number: int) -> Heading:
        timeline, (first, stop) = self.timeline, self.timeline.task_start[number : number + 2]
        tasks, known = first + self._combined[first:stop].nonzero()[0], timeline.all_tasks
        origin, levels = int(timeline.origins[number]), timeline.levels[number][0]
        return Heading(origin, levels, known.series[tasks], self._time[tasks], known.horizon[tasks])
