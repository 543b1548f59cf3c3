"""Lays out counted forecasts as numbered entries and tasks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from prequent.core.arrays import Bools
from prequent.engine.columns import attached, integers, runs
from prequent.engine.history import History, numbers


class Layout(NamedTuple):
    """Some of a target's tasks, in order, and their forecasts.

    A task's number, `task`, is its row here. Its `serial` is its number among all the target's.
    """

    entries: pl.DataFrame
    tasks: pl.DataFrame

    def cut_to(self, kept: Bools) -> Layout:
        if kept.all():
            return self
        entries = self.entries.filter(kept[self.entries["task"].to_numpy()])
        return Layout(entries, self.tasks.filter(kept))


def laid_out(counted: pl.DataFrame, history: History) -> Layout:
    """`counted` holds whole rounds."""
    roster, origin = history.roster, integers(counted["origin"])
    first, sizes = runs(origin, integers(counted["series"]), integers(counted["time"]))
    model = numbers(counted["model"], roster.models)
    member = (history.member_priors > 0)[model]
    for name, at in history.inputs.exclusions:
        if name in roster.models:
            own = slice(*np.searchsorted(origin, [at, at + 1]))
            member[own] &= model[own] != roster.models.index(name)

    tasks = counted[["origin", "series", "time"]][first]
    task, number = np.arange(len(first)), np.searchsorted(history.origins, origin[first])
    opens = np.searchsorted(number, number)
    combined = np.logical_or.reduceat(member, first)
    composites = np.cumsum(combined) - combined
    of_tasks = {
        "task": task,
        "round": number,
        "serial": history.first_task[number] + task - opens,
        "combined": combined,
        "series_number": numbers(tasks["series"], roster.series),
        "composite_row": composites - composites[opens],
    }
    of_entries = {
        "model": model,
        "scenario": numbers(counted["scenario"], roster.scenarios),
        "round": np.repeat(number, sizes),
        "task": np.repeat(task, sizes),
        "member": member,
        "prior": history.priors[model],
    }
    tasks = attached(tasks, of_tasks).hstack([history.inputs.horizons(tasks)])
    return Layout(attached(counted, of_entries), tasks)


def joined(parts: Sequence[Layout]) -> Layout:
    """Layouts of successive rounds, which may have been cut, with their tasks numbered anew."""
    entries, tasks = (pl.concat(frames, rechunk=True) for frames in zip(*parts, strict=True))
    _, sizes = runs(entries["round"].to_numpy(), entries["task"].to_numpy())
    task = np.arange(len(tasks))
    return Layout(
        attached(entries, {"task": np.repeat(task, sizes)}), attached(tasks, {"task": task})
    )
