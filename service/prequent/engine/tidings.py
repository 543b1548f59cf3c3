"""Assigns each change in a task's outcome to the step that first hears of it.

That step comes just before the first round whose origin is at or after the change's `as_of`.
"""

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Ints
from prequent.engine.clock import LATEST
from prequent.engine.columns import attached, closing, integers, opening


def with_knowledge(tasks: pl.DataFrame, changes: pl.DataFrame, origins: Ints) -> pl.DataFrame:
    """Adds `known` (at its own origin) and `lag` (in rounds, until the outcome first counted)."""
    task, step = integers(changes["task"]), np.searchsorted(origins, integers(changes["as_of"]))
    counts, number = changes["counts"].to_numpy(), integers(tasks["round"])
    heard, counted = np.full((2, len(tasks)), LATEST)
    np.minimum.at(heard, task, step)
    np.minimum.at(counted, task[counts], step[counts])
    lag = np.where(counted == LATEST, 1, np.maximum(counted - number, 1))
    return attached(tasks, {"known": heard <= number, "lag": lag})


def news(tasks: pl.DataFrame, changes: pl.DataFrame, origins: Ints) -> pl.DataFrame:
    """A row for each step at which a task's outcome differs from its `previous` one.

    `fresh` marks a task's first. The `first_` columns are of the first value since any withdrawal.
    """
    task = integers(changes["task"])
    counts = changes["counts"].to_numpy() & ~tasks["known"].to_numpy()[task]
    task, as_of, value = (changes[name].to_numpy()[counts] for name in ("task", "as_of", "value"))
    step = np.searchsorted(origins, as_of)
    spells = opening(task) | np.roll(np.isnan(value), 1)
    first = np.flatnonzero(spells)[np.cumsum(spells) - 1]

    rows = np.flatnonzero(closing(task, step))
    previous = np.where(opening(task[rows]), np.nan, np.roll(value[rows], 1))
    differs: Bools = (value[rows] != previous) & ~(np.isnan(value[rows]) & np.isnan(previous))
    rows, previous = rows[differs], previous[differs]
    fresh, order = opening(task[rows]), np.argsort(step[rows], kind="stable")
    rows = rows[order]
    return pl.DataFrame(
        {
            **{"step": step[rows], "task": task[rows], "previous": previous[order]},
            **{"value": value[rows], "as_of": as_of[rows], "first_value": value[first[rows]]},
            **{"first_as_of": as_of[first[rows]], "fresh": fresh[order]},
        }
    )
