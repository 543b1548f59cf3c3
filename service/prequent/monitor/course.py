"""Plays a target's current inputs a window at a time, from the last checkpoint that stands."""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
import sqlalchemy as sa

from prequent.engine.events import Event
from prequent.engine.replay import Replay
from prequent.engine.results import Weights
from prequent.engine.settings import Target
from prequent.engine.step import state_type
from prequent.engine.timeline import Timeline
from prequent.engine.windows import Steps, Windows
from prequent.store import inputs
from prequent.store.results import Results
from prequent.store.spool import Shelf
from prequent.store.targets import StoredTarget

type Play = Callable[[Replay, Steps], object]


def windows_of(
    connection: sa.Connection, stored: StoredTarget, target: Target, *, afresh: bool = False
) -> Windows:
    """A way to lay out chosen rounds of the current inputs, without reading the others."""
    survey = Results(connection, stored.id).survey() if stored.readable and not afresh else None
    return Windows(inputs.stock(connection, stored.id, target), survey)


class Course:
    """It can be run once, and lets go of each window before it lays out the next.

    Unless `resumed`, it uses none of the stored results. With `last`, it ends at that round, and
    `state` is then what that round was answered with.
    """

    def __init__(
        self, windows: Windows, results: Results, *, resumed: bool, last: int | None = None
    ) -> None:
        self._windows, self._results, history = windows, results, windows.history
        self._stop = (len(history.origins) if last is None else last) + 1
        self.fingerprints = windows.survey.summaries.fingerprints(history)
        self.start, self.state = 0, None
        if resumed:
            kind = state_type(history.settings_in_force)
            self.start, self.state = results.checkpoint(self.fingerprints[:last], kind)
        self.shelf = Shelf()
        self.events: list[Event] = []

    def run(self, play: Play = lambda replay, _: deque(replay, 0)) -> Weights:
        """The weights that a next round would get. `play` must go through each replay."""
        spans = (steps for steps in self._windows.steps(self.start) if steps.start < self._stop)
        *earlier, last = (steps._replace(stop=min(steps.stop, self._stop)) for steps in spans)
        for steps in earlier:
            self._played(steps, play)
        return self._played(last, play).next_weights()

    def replay(self, timeline: Timeline, start: int = 0) -> Replay:
        """One that can recall all that has been issued so far."""
        replay = Replay(timeline, self._results.recall, start=start, state=self.state)
        replay.kept_by(self.shelf)
        return replay

    def _played(self, steps: Steps, play: Play) -> Replay:
        if steps.heavy:
            self._hear(steps.start)
        replay = self.replay(self._windows.playing(steps), steps.start)
        play(replay, steps)
        self._take_over(replay)
        return replay

    def _hear(self, step: int) -> None:
        parts, among = self._windows.hearing(step)
        replay = self.replay(self._windows.whole(np.arange(0)), step)
        replay.hear(map(partial(self.replay, start=step), parts), among)
        self._take_over(replay)

    def _take_over(self, replay: Replay) -> None:
        self.state = replay.state
        self.events += replay.events
