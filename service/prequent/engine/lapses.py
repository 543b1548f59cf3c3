"""Things that should have arrived by a round, and had not: forecasts and outcomes.

Each finding uses only what was known at the origin at which it is dated.
"""

import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.events import OVERDUE, STOPPED, Event, Example
from prequent.engine.timeline import Timeline

_REGULAR = 4  # submissions
_RECENT = 12  # submissions, or releases, that show a habit
_LEEWAY = 2  # rounds beyond the habit
_GIVE_UP = 8  # rounds after which a missing outcome no longer keeps the alarm open

_ROUND = pl.col("round")


def lapses(timeline: Timeline) -> list[Event]:
    return [*_stopped(timeline), *_overdue(timeline)] if len(timeline) else []


def _stopped(timeline: Timeline) -> list[Event]:
    """A member is missed once it has skipped two rounds more than it lately has been apt to."""
    skipped = (_ROUND.diff() - 1).fill_null(0)
    habit = skipped.rolling_quantile(0.9, "lower", window_size=_RECENT, min_samples=_REGULAR)
    missed = (
        timeline.entries.group_by("model", "round")
        .agg(pl.col("member").any())
        .sort("model", "round")
        .with_columns(
            due=(_ROUND + habit.cast(pl.Int64) + _LEEWAY).over("model"),
            back=_ROUND.shift(-1, fill_value=len(timeline)).over("model"),
        )
        .filter("member", pl.col("due") < pl.col("back"))
    )
    origins, events = timeline.origins.tolist(), []
    for model, last, due, back in missed.select("model", "round", "due", "back").iter_rows():
        events.append(Event("seen", STOPPED, model, due, origins[due], last + 1))
        if back < len(timeline):
            events.append(Event("cleared", STOPPED, model, back, origins[back]))
    return events


def _overdue(timeline: Timeline) -> list[Event]:
    """An outcome is overdue two rounds after the wait that outcomes have lately had."""
    count, origins = len(timeline), timeline.origins
    # An outcome that is only an interval is no news, but it has arrived.
    ranged = timeline.changes.drop_nulls("lower").select("task", first_as_of="as_of")
    ranged.insert_column(1, pl.Series("step", np.searchsorted(origins, ranged["first_as_of"])))
    exact = timeline.news.filter("fresh").select(ranged.columns)
    heard = pl.concat([exact, ranged]).group_by("task").min()
    tasks = timeline.tasks.filter(~pl.col("known"), pl.col("time").is_not_null())
    tasks = tasks.join(heard, on="task", how="left", maintain_order="left")
    step = tasks["step"]
    due = np.maximum(np.searchsorted(origins, tasks["time"].to_numpy()), tasks["round"].to_numpy())
    deadline = due + _usual_wait(step, due, count)[due] + _LEEWAY
    late = (
        tasks.with_columns(deadline=deadline)
        .filter(pl.col("deadline") < step.fill_null(count).clip(upper_bound=count))
        .unique(["series", "time"], keep="first", maintain_order=True)
        .with_columns(end=pl.min_horizontal("step", pl.col("deadline") + _GIVE_UP))
        .group_by("deadline", maintain_order=True)
        .agg(
            pl.len(),
            pl.col("round", "series_number", "horizon").first(),
            pl.max("end", "first_as_of"),
            arrived=(pl.col("step") == pl.col("end")).fill_null(False).all(),
        )
        .sort("deadline")
    )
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
        closing = ending if not closing or ending.step >= closing.step else closing
    return [*events, closing] if closing and closing.step <= count else events


def _usual_wait(step: pl.Series, due: Ints, count: int) -> Ints:
    """For each step, the rounds that outcomes lately took. It is endless before the first came."""
    waits = (
        pl.DataFrame({"step": step, "wait": step - pl.Series(due)})
        .drop_nulls()
        .group_by("step")
        .agg(pl.col("wait").quantile(0.9, "lower"))
        .sort("step")
        .with_columns(pl.col("wait").rolling_median(_RECENT, min_samples=1).ceil().clip(0))
    )
    known = np.searchsorted(waits["step"].to_numpy(), np.arange(count + 1), side="right")
    return np.concatenate([[count], waits["wait"].to_numpy()]).astype(np.int64)[known]
