"""Lays out a target a window at a time, so that time follows what is new and memory the window."""

from copy import copy
from dataclasses import replace

import numpy as np

from prequent.core.arrays import Ints
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.columns import integers
from prequent.engine.history import History
from prequent.engine.numbering import Layout, joined, laid_out
from prequent.engine.stock import Stock
from prequent.engine.summaries import Summaries, summarised
from prequent.engine.survey import Survey, grounds, recount
from prequent.engine.timeline import Timeline


class Windows:
    """`survey` is `earlier` brought up to date, and `changed` the rounds that it had to look at.

    Scenario probabilities rest on every round, so a target with scenarios is always one window.
    """

    def __init__(self, stock: Stock, earlier: Survey | None) -> None:
        count, cut = recount(stock, earlier.count if earlier else None)
        self._stock = stock
        self.history = History(replace(stock.inputs, known_step=count.step), count.census)
        self._indivisible = any(self.history.roster.scenarios)
        self._held: tuple[Ints, Timeline] | None = None

        now, parts = grounds(self.history, count), []
        kept = np.zeros(max(len(now), len(earlier.grounds) if earlier else 0), bool)
        if earlier and not self._indivisible and not any(earlier.count.census.scenarios.values):
            alike = np.searchsorted(self.history.origins, cut)
            kept[:alike] = now[:alike] == earlier.grounds[:alike]
            parts.append(earlier.summaries.of_rounds(kept))
        self.changed: Ints = np.flatnonzero(~kept[: len(now)])
        for run in self.runs(self.changed) or [self.changed]:
            parts.append(summarised(self.whole(run)))
        self.survey = Survey(count, now, Summaries.merged(parts))

    def runs(self, rounds: Ints) -> list[Ints]:
        """Those rounds in runs that fit in one window."""
        if self._indivisible:
            return [rounds] if len(rounds) else []
        origins = self.history.origins
        return [np.searchsorted(origins, run) for run in self._stock.runs(origins[rounds])]

    def whole(self, rounds: Ints) -> Timeline:
        """A timeline with at least all the tasks of those rounds."""
        if self._holds(rounds):
            assert self._held
            return self._held[1]
        self._held = None
        self._held = rounds, Timeline(self.history, self._layout(rounds))
        return self._held[1]

    def playing(self, start: int, stop: int) -> Timeline:
        """A timeline for those steps: their rounds' tasks, and the older ones that they hear of."""
        count, news = len(self.history.origins), self.survey.summaries.news
        rounds = np.arange(start, min(stop, count))
        news = news[(news["step"] >= start) & (news["step"] < stop) & (news["round"] < start)]
        needed = np.union1d(news["round"], rounds)
        if self._holds(needed) or len(runs := self.runs(needed)) < 2:
            timeline = copy(self.whole(needed))
        else:
            self._held = None
            earliest, latest = np.full(count, LATEST), np.full(count, EARLIEST)
            earliest[rounds], latest[rounds] = EARLIEST, LATEST
            np.minimum.at(earliest, news["round"], news["earliest"])
            np.maximum.at(latest, news["round"], news["latest"])
            layout = joined([_within(self._layout(run), earliest, latest) for run in runs])
            timeline = Timeline(self.history, layout)
        timeline.stop = stop
        return timeline

    def _holds(self, rounds: Ints) -> bool:
        return self._held is not None and bool(np.isin(rounds, self._held[0]).all())

    def _layout(self, rounds: Ints) -> Layout:
        history = self.history
        return laid_out(self._stock.counted(history.origins[rounds], history.inputs.step), history)


def _within(layout: Layout, earliest: Ints, latest: Ints) -> Layout:
    number, time = (integers(layout.tasks[name]) for name in ("round", "time"))
    return layout.cut_to((earliest[number] <= time) & (time <= latest[number]))
