"""The state of a target's data, and what has happened to it since an earlier round."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from prequent.engine import knowledge
from prequent.engine.clock import EARLIEST
from prequent.engine.health import mismatch_hints
from prequent.engine.history import History
from prequent.engine.timeline import Timeline
from prequent.reporting.report.dossier import Changes, Health
from prequent.reporting.selection import Scope

_LATELY = 3  # rounds
_POINT = ["series", "time"]


@dataclass(frozen=True)
class Activity:
    """What a report needs of every round, which is far less than their forecasts.

    `sent` has the origins and names of the selected models' rounds. `asked` has each series and
    time that was forecast, with its outcome's `value`, and whether a selected round still awaits it
    (`open`). `origins` are those that have any of the selected series and horizons.
    """

    sent: pl.DataFrame
    asked: pl.DataFrame
    origins: set[int]

    @classmethod
    def of(cls, timeline: Timeline, scope: Scope, as_of: int) -> Self:
        names, origin, value = timeline.roster.models, pl.col("origin"), pl.col("value")
        sent = timeline.entries.select("origin", "model").unique()
        sent = sent.with_columns(pl.Series("model", names, pl.String).gather(sent["model"]))
        tasks = timeline.tasks.with_columns(value=timeline.outcomes(None, as_of))
        tasks = tasks.filter(origin <= scope.last).with_columns(value.fill_nan(None))
        asked = tasks.select(*_POINT, value, open=value.is_null() & (origin >= scope.first))
        if scope.where or scope.horizons:
            tasks = replace(scope, first=EARLIEST).named(tasks, timeline.roster.series)
        origins = set(timeline.origins[tasks["round"].unique()].tolist())
        return cls(scope.of_models(sent), _by_point(asked), origins)

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Activity:
        own = list(parts)
        return Activity(
            pl.concat(part.sent for part in own),
            _by_point(pl.concat(part.asked for part in own)),
            {origin for part in own for origin in part.origins},
        )

    def senders(self, origins: Sequence[int]) -> set[str]:
        return set(self.sent.filter(pl.col("origin").is_in(list(origins)))["model"].unique())


def _by_point(asked: pl.DataFrame) -> pl.DataFrame:
    return asked.group_by(_POINT).agg(pl.col("value").drop_nulls().last(), pl.col("open").any())


def health(
    history: History, activity: Activity, origins: Sequence[int], as_of: int, late: int
) -> Health:
    newest, asked, time = origins[-1], activity.asked, pl.col("time")
    sent = activity.senders([newest])
    released = history.released.filter(pl.col("as_of") <= as_of)
    standing = released.filter(knowledge.ends("outcome"), pl.col("value").is_not_nan())
    timely = standing.filter(time.is_in(asked["time"].unique().implode()))
    overdue = asked.filter("open", time < newest)
    return Health(
        sent=len(sent),
        missing=sorted(activity.senders(origins[-1 - _LATELY :]) - sent),
        late=late,
        outcomes=len(standing),
        revised=_revised(released),
        waiting=len(overdue),
        unheard=overdue.filter(time > pl.lit(standing["time"]).max())["time"].n_unique(),
        unmatched=len(timely.join(asked, _POINT, "anti")),
        hints=mismatch_hints(replace(history.inputs, forecasts=asked), released)
        if len(overdue)
        else [],
    )


def changes(
    history: History,
    activity: Activity,
    origins: Sequence[int],
    as_of: int,
    weights: pl.DataFrame,
) -> Changes:
    """From the first of `origins` to the last. `weights` has both rounds', with ticks."""
    since, newest = origins[0], origins[-1]
    before, now = activity.senders([since]), activity.senders([newest])
    news = history.released.filter(pl.col("as_of").is_between(since, newest, "right"))
    later = history.released.filter("first", pl.col("as_of").is_between(newest, as_of, "right"))
    old, new = (weights.filter(pl.col("origin") == origin) for origin in (since, newest))
    return Changes(
        since=str(history.inputs.target.clock.exactly(pl.Series([since])).item()),
        rounds=len(origins) - 1,
        outcomes=int(news["first"].sum()),
        revised=_revised(news),
        later=len(later),
        joined=sorted(now - before),
        left=sorted(before - now),
        weights=old.select("model", before="weight").join(new.select("model", "weight"), "model"),
    )


def _revised(released: pl.DataFrame) -> int:
    return released.filter("changed", ~pl.col("first"))["outcome"].n_unique()
