"""Cuts each step's news and round into pieces, and loads their forecasts a chunk at a time.

Sums are added piece by piece, so their last bits follow the cuts. A step's cuts rest on its own
tasks alone. Raise ALGORITHM with any change to them.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from prequent.core.arrays import Floats, Ints, ranges
from prequent.core.stack import Stack
from prequent.engine.issued import PIECE_ROWS
from prequent.engine.panel import Panel
from prequent.engine.timeline import Timeline

_PIECE_NUMBERS = 1_500_000
_CHUNK_NUMBERS = 40_000_000


class Feed:
    """For some consecutive steps. They are best asked for in order, news first."""

    def __init__(self, timeline: Timeline, steps: Ints) -> None:
        self._timeline, self._first = timeline, int(steps[0])
        bounds = slice(steps[0], steps[-1] + 2)
        news_start, task_start = timeline.news_start[bounds], timeline.task_start[bounds]
        self._heard = timeline.news["task"].to_numpy()
        sizes = timeline.task_sizes
        # No piece of a round may straddle two of those in which it is kept.
        tasks = slice(task_start[0], task_start[-1])
        kept = timeline.tasks["composite_row"].to_numpy()[tasks] // PIECE_ROWS
        shelved = task_start[0] + np.flatnonzero(np.diff(kept)) + 1
        # Nor may a piece of news straddle two eras, which may be laid out apart.
        heard = self._heard[news_start[0] : news_start[-1]]
        eras = timeline.history.eras[timeline.all_tasks.round[heard]]
        apart = news_start[0] + np.flatnonzero(np.diff(eras)) + 1
        told = _cut(sizes[heard], np.union1d(news_start, apart))
        asked = _cut(sizes[tasks], np.union1d(task_start, shelved))
        self._cuts = told[0], asked[0]
        self._starts = told[0].searchsorted(news_start), asked[0].searchsorted(task_start)

        turns = [2 * np.repeat(steps, np.diff(own)) + side for side, own in enumerate(self._starts)]
        order = np.argsort(np.concatenate(turns), kind="stable")
        chunks = np.empty(len(order), np.int64)
        chunks[order] = np.cumsum(np.concatenate([told[1], asked[1]])[order]) // _CHUNK_NUMBERS
        self._chunks = np.split(chunks, [len(turns[0])])
        self._loaded: tuple[int, Ints, Stack] | None = None
        self._latest: tuple[tuple[int, int], Panel] | None = None

    def news(self, step: int) -> Iterator[tuple[slice, Panel]]:
        """Each piece's rows in the timeline's news, and its forecasts."""
        for rows, chunk in self._pieces(0, step):
            yield rows, self._panel(self._heard[rows], chunk)

    def round(self, number: int) -> Iterator[Panel]:
        for tasks, chunk in self._pieces(1, number):
            # A round is gone through twice, and most are one piece.
            if self._latest is None or self._latest[0] != (tasks.start, tasks.stop):
                panel = self._panel(np.arange(tasks.start, tasks.stop), chunk)
                self._latest = (tasks.start, tasks.stop), panel
            yield self._latest[1]

    def _pieces(self, side: int, step: int) -> Iterator[tuple[slice, int]]:
        first, stop = self._starts[side][step - self._first :][:2].tolist()
        runs = pairwise(self._cuts[side][first : stop + 1].tolist())
        chunks = self._chunks[side][first:stop].tolist()
        return ((slice(*run), chunk) for run, chunk in zip(runs, chunks, strict=True))

    def _panel(self, tasks: Ints, chunk: int) -> Panel:
        timeline = self._timeline
        if self._loaded is None or self._loaded[0] != chunk:
            self._loaded = None  # or two chunks would be in memory at once
            heard, asked = (
                ranges(cuts[:-1][chunks == chunk], cuts[1:][chunks == chunk])
                for cuts, chunks in zip(self._cuts, self._chunks, strict=True)
            )
            entries = timeline.entries_of(np.union1d(self._heard[heard], asked))
            self._loaded = chunk, entries, timeline.load(entries)
        _, entries, forecasts = self._loaded
        rows = entries.searchsorted(timeline.entries_of(tasks))
        return timeline.panel(tasks, forecasts.take(rows))


def _cut(sizes: Floats, bounds: Ints) -> tuple[Ints, Floats]:
    """Those bounds, with more between any that are too far apart; and the size of each piece.

    `sizes` has a whole number for each row from the first bound to the last.
    """
    before = np.concatenate([[0.0], np.cumsum(sizes)])
    within = before[:-1] - np.repeat(before[bounds[:-1] - bounds[0]], np.diff(bounds))
    cuts = np.union1d(bounds, bounds[0] + np.flatnonzero(np.diff(within // _PIECE_NUMBERS)) + 1)
    return cuts, np.diff(before[cuts - bounds[0]])
