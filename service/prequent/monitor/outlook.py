"""Reads a target's newest round for a report, with the rounds and outcomes that lead up to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from prequent.core.stack import Stack
from prequent.engine import knowledge
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.issued import Issued
from prequent.engine.results import Heading
from prequent.engine.timeline import Timeline
from prequent.monitor.envelopes import Submissions
from prequent.monitor.queries import View
from prequent.monitor.sliders import mixer
from prequent.reporting import forecasts as views
from prequent.reporting.report.dossier import LEVELS, Outlook, with_series
from prequent.store import runs

_PAST_TIMES = 30
_MOST_SERIES = 1000
_TASK = ("series", "time", "horizon")


@dataclass(frozen=True)
class Rounds:
    """Stored rounds. `tasks` has the selected ones, and `row` is a place in `issued`."""

    tasks: pl.DataFrame
    issued: Issued

    @classmethod
    def of(cls, view: View, rounds: Sequence[tuple[Heading, Issued]]) -> "Rounds":
        headings = [heading for heading, _ in rounds]
        scope = replace(view.scope, first=EARLIEST, last=LATEST)
        tasks = views.tasks_of(headings, view.catalogue.roster.series, scope)
        return cls(with_series(tasks, scope.keys), Issued.of([each for _, each in rounds]))

    def forecasts(self, tasks: pl.DataFrame, columns: Sequence[str] = _TASK) -> pl.DataFrame:
        chosen = self.issued.composite.take(tasks["row"].to_numpy())
        return summarised(tasks.select(columns), chosen)


def summarised(rows: pl.DataFrame, forecasts: Stack) -> pl.DataFrame:
    """Each row with its forecast's LEVELS, or once for each of its probabilities."""
    levels = np.array(list(LEVELS.values()))
    if all(form.numeric for form in forecasts.parts):
        return rows.hstack(pl.DataFrame(forecasts.quantile(levels), list(LEVELS), orient="row"))
    return views.values(rows, forecasts, levels)


def outlook(
    view: View,
    timeline: Timeline,
    origins: Sequence[int],
    *,
    as_of: int,
    room: int,
    first: str | None,
    alone: bool,
) -> Outlook:
    """The largest series that fit in about `room` rows, after the one named `first`.

    With `alone` the report is about one model, and leaves out how the composite is made.
    """
    *earlier, last = view.results.rounds(origins[-1 - _PAST_TIMES :][0], origins[-1])
    newest, past = Rounds.of(view, [last]), Rounds.of(view, earlier)
    composite = newest.forecasts(newest.tasks)
    entries = _entries(view, timeline, origins[-1:])
    names = _by_size(composite, first)
    times = min(max(_PAST_TIMES, 3 * composite["time"].n_unique()), 5 * _PAST_TIMES)
    fitting = room // (2 * times + len(entries) // max(len(names), 1))
    series = names[: min(max(fitting, 1), _MOST_SERIES)]
    shown = pl.col("series").is_in(series)
    tasks, entries = newest.tasks.filter(shown), entries.filter(shown)
    forecasts = timeline.load(entries["entry"].to_numpy())
    scenario = ["scenario"] if any(timeline.roster.scenarios) else []
    outcomes = _around(_outcomes(view, timeline, as_of).filter(shown), tasks, times)
    track = _track(past.tasks.filter(shown), tasks, outcomes, times)
    members = summarised(entries.select(*_TASK, "model", *scenario), forecasts)
    found = Outlook(
        series,
        names,
        composite.filter(shown),
        members,
        track=past.forecasts(track, (*_TASK, "origin")),
        outcomes=outcomes,
        audit=pl.DataFrame() if alone else _audit(view, newest, tasks),
        envelope=_envelope(Submissions(view, timeline), entries, forecasts),
    )
    if "median" not in composite.columns or tasks.is_empty():
        return found
    if alone and len(entries) and not scenario:
        earlier_entries = _entries(view, timeline, origins[-1 - _PAST_TIMES : -1]).filter(shown)
        own = _track(earlier_entries, tasks, outcomes, times)
        given = timeline.load(own["entry"].to_numpy())
        return replace(found, own_track=summarised(own.select(*_TASK, "origin"), given))
    # Results that are out of date no longer line up with the inputs.
    if alone or not view.stored.current:
        return found
    return replace(found, mixer=mixer(view, timeline, origins[-1], newest.issued, series, room))


def as_published(view: View, now: Outlook, run: int | None) -> Outlook:
    """Adds what that run published for the round, if a later input or setting has changed it."""
    publication = run and runs.published(view.connection, run, view.stored.id)
    if not publication or "median" not in now.composite.columns:
        return now
    scope = replace(view.scope, target=publication.catalogue.target)
    tasks = views.tasks_of([publication.heading], publication.catalogue.roster.series, scope)
    tasks = with_series(tasks, scope.keys).filter(pl.col("series").is_in(now.series))
    then = summarised(tasks.select(_TASK), publication.composite.take(tasks["row"].to_numpy()))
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
    ahead = tasks.filter(pl.col("horizon") >= 0)
    if newest["time"].count():
        ahead = ahead.filter(pl.col("time") < pl.lit(newest["time"]).min())
    if outcomes["time"].n_unique() >= times:
        ahead = ahead.filter(pl.col("time") >= pl.lit(outcomes["time"]).min())
    return _latest(ahead.unique(["series", "time"], keep="last").sort("series", "time"), times)


def _latest(rows: pl.DataFrame, times: int) -> pl.DataFrame:
    return rows.filter(pl.col("time").rank("dense", descending=True) <= times)


def _outcomes(view: View, timeline: Timeline, as_of: int) -> pl.DataFrame:
    """The release that forecasts are judged on. The latest is also known for times with none."""
    key = ["series", "time"]
    rows = timeline.tasks.select(*key, value=pl.Series(timeline.outcomes(None, as_of)))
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


def _audit(view: View, newest: Rounds, tasks: pl.DataFrame) -> pl.DataFrame:
    if tasks.is_empty() or view.scope.target.categorical:
        return pl.DataFrame()
    rows = views.audit(tasks.select(_TASK), newest.issued.take(tasks["row"].to_numpy()))
    return rows.filter(pl.col("adjustment").is_finite())
