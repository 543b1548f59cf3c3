"""Lays out a target a window at a time, so that time follows what is new and memory the window."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.columns import Records, integers
from prequent.engine.history import History
from prequent.engine.inputs import Inputs
from prequent.engine.numbering import Layout, joined, laid_out
from prequent.engine.stock import Stock
from prequent.engine.summaries import Summaries, summarised
from prequent.engine.survey import Survey, grounds, recount
from prequent.engine.timeline import Timeline


class Steps(NamedTuple):
    """Steps that are played in one window. If `heavy`, the first has more news than a window can
    hold, and must be heard beforehand."""

    start: int
    stop: int
    heavy: bool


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

    def given(self, inputs: Inputs) -> Windows:
        """The same forecasts, with other outcomes or priors."""
        stock = copy(self._stock)
        stock.inputs = inputs
        return Windows(stock, self.survey)

    def counted(self, rounds: Ints) -> pl.DataFrame:
        """The forecasts that a timeline of those rounds must be laid out from."""
        origins = self.history.origins if self._indivisible else self.history.origins[rounds]
        return self._stock.counted(origins, self.history.inputs.step)

    def runs(self, rounds: Ints) -> list[Ints]:
        """Those rounds in runs that fit in one window."""
        if self._indivisible:
            return [rounds] if len(rounds) else []
        origins = self.history.origins
        return [np.searchsorted(origins, run) for run in self._stock.runs(origins[rounds])]

    def whole(self, rounds: Ints) -> Timeline:
        """A timeline with at least all the tasks of those rounds."""
        if not (self._held and self._holds(rounds)):
            self._held = None
            self._held = rounds, Timeline(self.history, self._layout(rounds))
        return self._held[1]

    def steps(self, start: int) -> list[Steps]:
        """The steps from `start` on. One more step follows the last round."""
        count, news = len(self.history.origins), self.survey.summaries.news
        heard = np.bincount(news["step"], news["forecasts"], count + 1)
        heavy = (heard > self._stock.at_once) & (not self._indivisible)
        firsts = [start, *(run[0] for run in self.runs(np.arange(start, count)))]
        bounds = np.union1d(firsts, start + np.flatnonzero(heavy[start:])).tolist()
        return [Steps(*each, bool(heavy[each[0]])) for each in pairwise([*bounds, count + 1])]

    def playing(self, steps: Steps) -> Timeline:
        """A timeline for those steps: their rounds' tasks, and the older ones that they hear of."""
        rounds = np.arange(steps.start, min(steps.stop, len(self.history.origins)))
        news = self._news(steps.start + steps.heavy, steps.stop)
        timeline = self._with_news(news[news["round"] < steps.start], rounds)
        return timeline.between(steps.start + steps.heavy, steps.stop)

    def hearing(self, step: int) -> tuple[Iterator[Timeline], int]:
        """Timelines that have a step's news between them, and how many composites it concerns."""
        news, history, self._held = self._news(step, step + 1), self.history, None
        origins = history.origins[news["round"]]
        runs = self._stock.runs(origins, history.eras[news["round"]])
        own = (news[np.searchsorted(origins, run)] for run in runs)
        parts = (self._with_news(each, np.arange(0), only=True) for each in own)
        return parts, int(news["combined"].sum())

    def _news(self, start: int, stop: int) -> Records:
        news = self.survey.summaries.news
        return news[(news["step"] >= start) & (news["step"] < stop)]

    def _with_news(self, news: Records, rounds: Ints, *, only: bool = False) -> Timeline:
        """Those rounds, and the tasks of that news. `only` rules out any other round."""
        needed = np.union1d(news["round"], rounds)
        runs = self.runs(needed)
        if not only and (len(runs) < 2 or self._holds(needed)):
            return self.whole(needed)
        self._held = None
        earliest, latest = np.repeat([[LATEST], [EARLIEST]], len(self.history.origins), axis=1)
        earliest[rounds], latest[rounds] = EARLIEST, LATEST
        np.minimum.at(earliest, news["round"], news["earliest"])
        np.maximum.at(latest, news["round"], news["latest"])
        layout = joined([_within(self._layout(run), earliest, latest) for run in runs])
        return Timeline(self.history, layout)

    def _holds(self, rounds: Ints) -> bool:
        return self._held is not None and bool(np.isin(rounds, self._held[0]).all())

    def _layout(self, rounds: Ints) -> Layout:
        return laid_out(self.counted(rounds), self.history)


def _within(layout: Layout, earliest: Ints, latest: Ints) -> Layout:
    number, time = (integers(layout.tasks[name]) for name in ("round", "time"))
    return layout.cut_to((earliest[number] <= time) & (time <= latest[number]))
