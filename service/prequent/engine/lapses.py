"""Things that should have arrived by a round, and had not: forecasts and outcomes.

Each finding uses only what was known at the origin at which it is dated.
"""

import numpy as np
import polars as pl

from prequent.core.arrays import Ints, ranges
from prequent.engine.columns import Records, closing, opening, runs
from prequent.engine.events import OVERDUE, STOPPED, Event, Example
from prequent.engine.history import History
from prequent.engine.summaries import NEVER, Summaries

_REGULAR = 4  # submissions
_RECENT = 12  # submissions, or releases, that show a habit
_LEEWAY = 2  # rounds beyond the habit
_GIVE_UP = 8  # rounds after which a missing outcome no longer keeps the alarm open

_HABIT = (
    pl.col("skipped").rolling_quantile(0.9, "lower", _RECENT, min_samples=_REGULAR).over("model")
)


def lapses(history: History, summaries: Summaries) -> list[Event]:
    return [*_stopped(summaries.presence, history.origins), *_overdue(summaries.waits, history)]


def _stopped(presence: Records, origins: Ints) -> list[Event]:
    """A member is missed once it has skipped two rounds more than it lately has been apt to."""
    presence = presence[np.argsort(presence["model"], kind="stable")]
    model, last = presence["model"], presence["round"]
    back = np.where(closing(model), len(origins), np.roll(last, -1))
    if (back - last <= _LEEWAY).all():
        return []
    skipped = np.where(opening(model), 0, last - np.roll(last, 1) - 1)
    habit = pl.DataFrame({"model": model, "skipped": skipped}).select(_HABIT).to_series()
    due, events = last + habit.to_numpy() + _LEEWAY, []
    missed = np.column_stack([model, last, due, back])[presence["member"] & (due < back)]
    for own, since, step, again in missed.astype(int).tolist():
        events.append(Event("seen", STOPPED, own, step, int(origins[step]), since + 1))
        if again < len(origins):
            events.append(Event("cleared", STOPPED, own, again, int(origins[again])))
    return events


def _overdue(waits: Records, history: History) -> list[Event]:
    """An outcome is overdue two rounds after the wait that outcomes have lately had."""
    count, origins = len(history.origins), history.origins
    due = np.maximum(np.searchsorted(origins, waits["time"]), waits["round"])
    deadline = due + _usual_wait(waits, due, count)[due] + _LEEWAY
    missed = deadline < np.minimum(waits["step"], count)
    if not missed.any():
        return []
    late = _by_deadline(waits[missed], deadline[missed], history)
    events, closing = [], None
    for start, size, number, series, horizon, end, as_of, arrived in late.iter_rows():
        if closing and closing.step <= start:
            events.append(closing)
        example = Example(size, number, series, horizon)
        events.append(
            Event("seen", OVERDUE, None, start, int(origins[start]), number, None, example)
        )
        # An end that no origin has reached stands for an alarm that is still open.
        at = as_of if arrived else int(origins[min(end, count - 1)])
        ending = Event("cleared", OVERDUE, None, end + (end >= count and not arrived), at)
        closing = max(closing or ending, ending, key=lambda event: (event.step, event.at))
    return [*events, closing] if closing and closing.step <= count else events


def _by_deadline(waits: Records, deadline: Ints, history: History) -> pl.DataFrame:
    """The outcomes that missed each deadline: how many, the first, and when the wait ended."""
    series = ranges(waits["series"], waits["series"] + waits["count"])
    step = pl.when(pl.col("step") != NEVER).then("step")
    tasks = pl.DataFrame(np.repeat(waits, waits["count"])).with_columns(
        step,
        as_of=pl.when(step.is_not_null()).then("as_of"),
        series=series,
        name=pl.Series(history.roster.series).rank("ordinal").gather(series),
        deadline=np.repeat(deadline, waits["count"]),
    )
    return (
        tasks.sort("round", "name", "time")
        .unique(["series", "time"], keep="first", maintain_order=True)
        .with_columns(end=pl.min_horizontal("step", pl.col("deadline") + _GIVE_UP))
        .group_by("deadline", maintain_order=True)
        .agg(
            pl.len(),
            pl.col("round", "series", "horizon").first(),
            pl.max("end", "as_of"),
            arrived=(pl.col("step") == pl.col("end")).fill_null(False).all(),
        )
        .sort("deadline")
    )


def _usual_wait(waits: Records, due: Ints, count: int) -> Ints:
    """For each step, the rounds that outcomes lately took. It is endless before the first came."""
    rows = np.flatnonzero(waits["step"] != NEVER)
    rows = rows[np.lexsort((-due[rows], waits["step"][rows]))]
    step, tasks = waits["step"][rows], waits["count"][rows]
    first, running = runs(step)[0], np.cumsum(tasks)
    # The ninth decile of each step's waits, where a row stands for many tasks.
    place = (running - tasks)[first] + np.floor(0.9 * (np.add.reduceat(tasks, first) - 1))
    decile = pl.Series((step - due[rows])[np.searchsorted(running, place, "right")])
    usual = np.ceil(decile.rolling_median(_RECENT, min_samples=1).to_numpy()).clip(0)
    known = np.searchsorted(step[first], np.arange(count + 1), side="right")
    return np.concatenate([[count], usual]).astype(np.int64)[known]
