"""The engine's inputs, panels and news made by hand, for quick tests that need no store."""

import numpy as np
import polars as pl

from prequent.core.forms import FORMS
from prequent.core.stack import Stack
from prequent.engine.clock import Clock
from prequent.engine.inputs import Inputs
from prequent.engine.issued import Issued, News
from prequent.engine.panel import Panel, Tasks
from prequent.engine.settings import Target

_PLACE = {"block": 0, "delivery": 0, "stamp": 0, "series": ""}
_FORECAST = {"model": "a", "scenario": "", "origin": 0, "time": 2, "issued_at": None}
_FORECAST |= {"restated": False, "form": "normal", "labels": "[]", "width": 2}
_OUTCOME = {"time": 2, "origin": None, "horizon": None, "as_of": 2, "value": 0.0}
_OUTCOME |= {"category": None, "lower": None, "upper": None}
_TYPES = dict.fromkeys(["origin", "time", "horizon", "issued_at", "as_of"], pl.Int64)
_TYPES |= dict.fromkeys(["value", "lower", "upper"], pl.Float64) | {"category": pl.String}


def _frame(rows, usual, types):
    columns = {name: [row.get(name, value) for row in rows] for name, value in usual.items()}
    return pl.DataFrame(
        pl.Series(n, own, types.get(n)) for n, own in columns.items()
    ).with_row_index("row")


def inputs(forecasts, outcomes=(), clock="integer", **settings):
    """Each row is a dict of what is unusual about it, with moments as ticks. A forecast that is
    not a standard normal has `numbers`."""

    def load(_, rows):
        given = [_FORECAST | {"numbers": [0, 1]} | forecasts[row] for row in rows]
        return Stack.of([stack(each["form"], [each["numbers"]]) for each in given])

    rows = [_PLACE | _FORECAST | row for row in (*forecasts, *outcomes)]
    types = _TYPES | {
        name: pl.Enum(sorted({row[name] for row in rows}))
        for name in ("model", "scenario", "series")
    }
    frames = (
        _frame(forecasts, _PLACE | _FORECAST, types),
        _frame(outcomes, _PLACE | _OUTCOME, types),
    )
    return Inputs(Target("t", Clock(clock), (), chosen=settings), *frames, load)


def stack(form, rows):
    return Stack.of([FORMS[form](np.array(rows, float))])


def panel(form, numbers, series=0):
    """One round at horizon 1, from `numbers[task, member, column]`."""
    count, members, width = np.shape(numbers)
    zeros = np.zeros(count, np.int64)
    task, model = np.indices((count, members)).reshape(2, -1)
    tasks = Tasks(zeros, zeros + series, zeros + 1, zeros * 1.0)
    forecasts = stack(form, np.reshape(numbers, (-1, width)))
    return Panel(tasks, task, model, task * 0, task >= 0, np.ones(len(task)), forecasts)


def news(members, outcome, previous=np.nan, composite=None, **notes):
    """The outcomes of a panel, heard before the next round."""
    outcome, sizes = np.array(outcome, float), np.bincount(members.task)
    issued = Issued(composite or Stack.of([]), sizes, notes, {})
    return News(members, np.full(len(outcome), previous, float), outcome, issued, 1, len(outcome))
