"""Reads a target's newest round for a report, with the rounds and outcomes that lead up to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from prequent.core.stack import Stack
from prequent.engine import knowledge
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.timeline import Timeline
from prequent.monitor.composites import Composites, composites
from prequent.monitor.envelopes import Submissions
from prequent.monitor.queries import View
from prequent.monitor.sliders import mixer
from prequent.reporting import forecasts as views
from prequent.reporting.report.dossier import LEVELS, Outlook, with_series
from prequent.reporting.tally import whole
from prequent.store.publications import published

PAST_TIMES = 30
_MOST_SERIES = 1000
_TASK = ("series", "time", "horizon")


@dataclass(frozen=True)
class Sight:
    """What to show: the largest series that fit in about `room` rows, after the one named `first`.

    With `alone` the report is about one model, and leaves out how the composite is made.
    """

    as_of: int
    room: int
    first: str | None
    alone: bool


def _stored(view: View, origins: Sequence[int]) -> Iterator[Composites]:
    if origins:
        for part in composites(view.scoped(first=origins[0], last=origins[-1])):
            yield replace(part, tasks=with_series(part.tasks, view.scope.keys))


def _forecasts(part: Composites, *more: str) -> pl.DataFrame:
    if part.tasks.is_empty():
        return pl.DataFrame(schema=dict.fromkeys(_TASK, pl.Null) | {"series": pl.String})
    return summarised(part.tasks.select(*_TASK, *more), part.issued.composite)


def summarised(rows: pl.DataFrame, forecasts: Stack) -> pl.DataFrame:
    """Each row with its forecast's LEVELS, or once for each of its probabilities."""
    levels = np.array(list(LEVELS.values()))
    if forecasts.numeric:
        return rows.hstack(pl.DataFrame(forecasts.quantile(levels), list(LEVELS), orient="row"))
    return views.values(rows, forecasts, levels)


def _newest(view: View, origin: int, own: pl.Series | None) -> pl.DataFrame:
    """That round's composite, cut to one model's `own` series if it has any of them."""
    parts = [_forecasts(part) for part in _stored(view, [origin])]
    composite = whole(parts or [_forecasts(Composites.joined([]))])
    cut = composite if own is None else composite.filter(pl.col("series").is_in(own.implode()))
    return cut if len(cut) else composite


def outlook(
    view: View, timeline: Timeline, asked: pl.DataFrame, origins: Sequence[int], sight: Sight
) -> Outlook:
    """`timeline` has the last of the `origins`, and `asked` the outcomes of what was forecast."""
    before, entries = origins[-1 - PAST_TIMES : -1], _entries(view, timeline, origins[-1:])
    composite = _newest(view, origins[-1], entries["series"] if sight.alone else None)
    names = _by_size(composite, sight.first)
    times = min(max(PAST_TIMES, 3 * composite["time"].n_unique()), 5 * PAST_TIMES)
    fitting = sight.room // (2 * times + len(entries) // max(len(names), 1))
    series = names[: min(max(fitting, 1), _MOST_SERIES)]
    shown = pl.col("series").is_in(series)
    composite, entries = composite.filter(shown), entries.filter(shown)
    newest, past = (
        Composites.joined(part.filter(shown) for part in _stored(view, own))
        for own in (origins[-1:], before)
    )
    forecasts = timeline.load(entries["entry"].to_numpy())
    scenario = ["scenario"] if any(timeline.roster.scenarios) else []
    outcomes = _outcomes(view, timeline, asked, sight.as_of).filter(shown)
    outcomes = _around(outcomes, composite, times)
    track = _track(past.tasks.with_row_index("row"), composite, outcomes, times)
    found = Outlook(
        series,
        names,
        composite,
        members=summarised(entries.select(*_TASK, "model", *scenario), forecasts),
        track=_forecasts(past.take(track["row"].to_numpy()), "origin"),
        outcomes=outcomes,
        audit=pl.DataFrame() if sight.alone else _audit(view, newest),
        envelope=_envelope(Submissions(view, timeline), entries, forecasts),
    )
    if "median" not in composite.columns or composite.is_empty():
        return found
    if sight.alone and len(entries) and not scenario:
        own = _track(_entries(view, timeline, before).filter(shown), composite, outcomes, times)
        given = timeline.load(own["entry"].to_numpy())
        return replace(found, own_track=summarised(own.select(*_TASK, "origin"), given))
    # Results that are out of date no longer line up with the inputs.
    if sight.alone or not view.stored.current:
        return found
    return replace(found, mixer=mixer(view, timeline, newest, series, sight.room))


def as_published(view: View, now: Outlook, run: int | None) -> Outlook:
    """Adds what that run published for the round, if a later input or setting has changed it."""
    if not run or "median" not in now.composite.columns:
        return now
    parts = []
    for piece in published(view.connection, run, view.stored.id):
        scope = replace(view.scope, target=piece.catalogue.target)
        tasks = views.tasks_of([piece.heading], piece.catalogue.roster.series, scope)
        tasks = with_series(tasks, scope.keys).filter(pl.col("series").is_in(now.series))
        parts.append(summarised(tasks.select(_TASK), piece.composite.take(tasks["row"].to_numpy())))
    if not parts:
        return now
    then = whole(parts)
    same = then.sort(_TASK).equals(now.composite.sort(_TASK))
    return replace(now, published_by=run, published=then.clear() if same else then)


def _envelope(given: Submissions, entries: pl.DataFrame, forecasts: Stack) -> pl.DataFrame:
    """The lowest and highest ends of the models' 95% intervals."""
    stated = all(form.numeric and form.states_uncertainty for form in forecasts.parts)
    if not stated or entries.n_unique("task") == len(entries):
        return pl.DataFrame()
    _, first, task = np.unique(entries["task"].to_numpy(), return_index=True, return_inverse=True)
    ends = np.array([LEVELS["low_95"], LEVELS["high_95"]])
    low, high = given.envelope(forecasts, task).quantile_bounds(ends)
    rows = entries[first].select(_TASK).with_columns(lower=low[:, 0], upper=high[:, 1])
    sides = rows.unpivot(["lower", "upper"], index=_TASK, variable_name="side", value_name="bound")
    return sides.filter(pl.col("bound").is_finite())


def _entries(view: View, timeline: Timeline, origins: Sequence[int]) -> pl.DataFrame:
    """Those rounds' forecasts from the members, or from the models that the selection names."""
    roster, scope = timeline.roster, view.scope
    tasks = timeline.tasks.filter(pl.col("origin").is_in(list(origins)))
    entries = timeline.entries.with_row_index("entry").filter(pl.col("origin").is_in(list(origins)))
    if "author" in entries.columns:
        # Weighing scenarios copies forecasts into the gaps that models leave.
        own = entries.filter(pl.col("author") == pl.col("model")).with_columns(scenario="stated")
        entries = own.unique(["task", "model", "scenario"], keep="first")
    entries = entries.select("entry", "task", "model", "scenario", "member")
    rows = scope.named(entries.join(tasks, "task").sort("entry"), roster.series)
    rows = rows.with_columns(
        pl.Series(name, names, pl.String).gather(rows[name])
        for name, names in (("model", roster.models), ("scenario", roster.scenarios))
    )
    rows = scope.of_models(rows) if scope.models else rows.filter("member")
    return with_series(rows, scope.keys)


def _by_size(composite: pl.DataFrame, first: str | None) -> list[str]:
    """Largest first, which puts a total before its parts."""
    names = sorted(set(composite["series"]))
    sizes: dict[str, float] = {}
    if "median" in composite.columns:
        sizes = dict(composite.group_by("series").agg(pl.col("median").abs().max()).iter_rows())
    return sorted(names, key=lambda name: (name != first, -(sizes.get(name) or 0)))


def _track(
    tasks: pl.DataFrame, newest: pl.DataFrame, outcomes: pl.DataFrame, times: int
) -> pl.DataFrame:
    if tasks.is_empty():
        return tasks
    ahead = tasks.filter(pl.col("horizon") >= 0)
    if newest["time"].count():
        ahead = ahead.filter(pl.col("time") < pl.lit(newest["time"]).min())
    if outcomes["time"].n_unique() >= times:
        ahead = ahead.filter(pl.col("time") >= pl.lit(outcomes["time"]).min())
    return _latest(ahead.unique(["series", "time"], keep="last").sort("series", "time"), times)


def _latest(rows: pl.DataFrame, times: int) -> pl.DataFrame:
    return rows.filter(pl.col("time").rank("dense", descending=True) <= times)


def _outcomes(view: View, timeline: Timeline, asked: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """The release that forecasts are judged on. The latest is also known for times with none."""
    key = ["series", "time"]
    rows = asked.select(*key, "value")
    if timeline.settings.release in (None, "latest"):
        known = timeline.released.filter(pl.col("as_of") <= as_of).filter(knowledge.ends("outcome"))
        rows = pl.concat([known.select(*key, "value"), rows])
    rows = rows.filter(pl.col("value").is_not_nan()).unique(key, keep="last")
    scope = replace(view.scope, first=EARLIEST, last=LATEST, horizons=())
    zero = pl.lit(0, pl.Int64)
    named = with_series(
        scope.named_versions(rows.with_columns(origin=zero, horizon=zero)), scope.keys
    )
    return named.select(*key, outcome="value").sort(key)


def _around(outcomes: pl.DataFrame, newest: pl.DataFrame, times: int) -> pl.DataFrame:
    """The outcomes of the newest round's times, and of those just before."""
    if not newest["time"].count():
        return outcomes.filter(pl.col("time").is_null())
    asked = pl.lit(newest["time"])
    before = _latest(outcomes.filter(pl.col("time") < asked.min()), times)
    return pl.concat([before, outcomes.filter(pl.col("time").is_between(asked.min(), asked.max()))])


def _audit(view: View, newest: Composites) -> pl.DataFrame:
    if newest.tasks.is_empty() or view.scope.target.categorical:
        return pl.DataFrame()
    rows = views.audit(newest.tasks.select(_TASK), newest.issued)
    return rows.filter(pl.col("adjustment").is_finite())
