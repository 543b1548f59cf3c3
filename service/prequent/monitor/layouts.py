"""A target's inputs a few rounds at a time, for the tables that stored results cannot give."""

from collections.abc import Iterator
from dataclasses import replace

from prequent.core.arrays import Ints
from prequent.engine.inputs import Inputs
from prequent.engine.replay import Replay
from prequent.engine.survey import recount
from prequent.engine.windows import Windows
from prequent.monitor.course import Course, windows_of
from prequent.monitor.queries import View
from prequent.store import inputs


class Versions:
    """`inputs` has all but the forecasts. `origins` are the selected ones that have any version."""

    def __init__(self, view: View) -> None:
        self._stock = stock = inputs.stock(view.connection, view.stored.id, view.scope.target)
        count, _ = recount(stock, view.results.survey().count if view.stored.readable else None)
        self.inputs = replace(stock.inputs, known_step=count.step)
        origins = stock.holdings["origin"]
        self.origins: Ints = origins[view.rounds(origins)]

    def at(self, origins: Ints) -> Inputs:
        return replace(self.inputs, forecasts=self._stock.versions(origins))

    def __iter__(self) -> Iterator[Inputs]:
        return map(self.at, self._stock.runs(self.origins))


def windows_in(view: View) -> Windows:
    return windows_of(view.connection, view.stored, view.scope.target)


def course_of(view: View, windows: Windows, last: int | None = None) -> Course:
    return Course(windows, view.results, resumed=view.stored.readable, last=last)


def replays(view: View) -> Iterator[tuple[Replay, Ints]]:
    """The selected rounds in runs, each with a replay that knows what was issued in them.

    Results that are out of date have to be played again first.
    """
    windows = windows_in(view)
    course = course_of(view, windows)
    if not view.stored.current:
        course.run()
    for rounds in windows.runs(view.rounds(windows.history.origins)):
        yield course.replay(windows.whole(rounds)), rounds
