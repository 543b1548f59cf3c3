"""What a round gave out, and how later outcomes are handed back with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints, ranges
from prequent.core.ledger import Lesson
from prequent.core.stack import Stack
from prequent.engine.panel import Panel

# What a round issued is kept in pieces of this many composites, known by round and position.
PIECE_ROWS = 4096
type Key = tuple[int, int]


class Issued(msgspec.Struct, frozen=True):
    """The composites of some tasks, with notes on how they were made.

    `per_task` has a row for each composite, and `per_voice` one for each member in each task:
    `sizes` of them. Every round of a target has the same notes, with the same trailing shapes.
    """

    composite: Stack
    sizes: Ints
    per_task: dict[str, Floats]
    per_voice: dict[str, Floats]

    def take(self, rows: Ints) -> Issued:
        stops = np.cumsum(self.sizes)[rows]
        voices = ranges(stops - self.sizes[rows], stops)
        return Issued(
            self.composite.take(rows),
            self.sizes[rows],
            {name: values[rows] for name, values in self.per_task.items()},
            {name: values[voices] for name, values in self.per_voice.items()},
        )

    def only(self, rows: Ints) -> Issued:
        """As `take`, for distinct rows in order."""
        return self if len(rows) == len(self.sizes) else self.take(rows)

    @classmethod
    def of(cls, pieces: Sequence[Issued]) -> Issued:
        pieces = [piece for piece in pieces if len(piece.sizes)]
        if len(pieces) < 2:
            return pieces[0] if pieces else cls(Stack.of([]), np.empty(0, np.int64), {}, {})
        first = pieces[0]
        return cls(
            Stack.of([piece.composite for piece in pieces]),
            np.concatenate([piece.sizes for piece in pieces]),
            {key: np.concatenate([p.per_task[key] for p in pieces]) for key in first.per_task},
            {key: np.concatenate([p.per_voice[key] for p in pieces]) for key in first.per_voice},
        )


@dataclass(frozen=True)
class News:
    """Earlier tasks whose outcomes arrived, changed or were withdrawn since the last origin.

    `previous` and `outcome` have a row per task of `panel`, and NaN means no value. `issued` has a
    row per task that had a member. Tasks that were known at their own origin never come here.
    These are a piece of the news before round `number`, in which `among` tasks had a member.
    """

    panel: Panel
    previous: Floats
    outcome: Floats
    issued: Issued
    number: int
    among: int

    def for_members(self) -> News:
        """The same news, cut to the members' voices and the tasks that had a composite."""
        rows, voices = self.panel.combined, self.panel.members.voices
        if voices is self.panel:
            return self
        return replace(self, panel=voices, previous=self.previous[rows], outcome=self.outcome[rows])

    @cached_property
    def lesson(self) -> Lesson:
        tasks, lag = self.panel.tasks, self.number - self.panel.tasks.round
        return Lesson(tasks.beat, lag, tasks.series, tasks.horizon, self._entries(), self.among)

    def _entries(self) -> list[tuple[Floats, Floats]]:
        """Pairs of (outcome, sign) per task, whose evidence is to be added with that sign.

        The new value has sign 1 and the value that it replaces -1, so that each forecast counts
        once. Where there is no such value the sign is 0, and the outcome is a harmless stand-in.
        """
        stand_in = np.where(np.isnan(self.outcome), self.previous, self.outcome)
        return [
            (np.where(absent, stand_in, values), np.where(absent, 0.0, sign))
            for values, sign in ((self.outcome, 1.0), (self.previous, -1.0))
            if not (absent := np.isnan(values)).all()
        ]
