"""The state of a target's data, and what has happened to it since an earlier round."""

from collections.abc import Sequence

import polars as pl

from prequent.engine import deadlines, knowledge
from prequent.engine.health import mismatch_hints
from prequent.engine.timeline import Timeline
from prequent.reporting.report.dossier import Changes, Health
from prequent.reporting.selection import Scope

_LATELY = 3  # rounds


def senders(timeline: Timeline, origins: Sequence[int], scope: Scope) -> set[str]:
    """The selected models that sent anything in those rounds."""
    numbers = timeline.entries.filter(pl.col("origin").is_in(list(origins)))["model"].unique()
    return {name for number in numbers if scope.wants(name := timeline.roster.models[number])}


def health(timeline: Timeline, origins: Sequence[int], scope: Scope, as_of: int) -> Health:
    inputs, newest = timeline.inputs, origins[-1]
    sent = senders(timeline, [newest], scope)
    released = timeline.released.filter(pl.col("as_of") <= as_of)
    standing = released.filter(knowledge.ends("outcome"), pl.col("value").is_not_nan())
    tasks = timeline.tasks.with_columns(open=pl.Series(timeline.outcomes(None, as_of)).is_nan())
    tasks = tasks.filter(pl.col("origin") <= newest)
    asked = tasks["time"].unique().implode()
    unmatched = standing.filter(pl.col("time").is_in(asked)).join(tasks, ["series", "time"], "anti")
    late = deadlines.judged(inputs).filter("late", pl.col("origin").is_between(origins[0], newest))
    overdue = tasks.filter("open", pl.col("origin") >= origins[0], pl.col("time") < newest)
    return Health(
        sent=len(sent),
        missing=sorted(senders(timeline, origins[-1 - _LATELY :], scope) - sent),
        late=len(late),
        outcomes=len(standing),
        revised=_revised(released),
        waiting=overdue.n_unique(["series", "time"]),
        unheard=overdue.filter(pl.col("time") > pl.lit(standing["time"]).max())["time"].n_unique(),
        unmatched=len(unmatched),
        hints=mismatch_hints(inputs, released) if len(overdue) else [],
    )


def changes(
    timeline: Timeline, origins: Sequence[int], scope: Scope, as_of: int, weights: pl.DataFrame
) -> Changes:
    """From the first of `origins` to the last. `weights` has both rounds', with ticks."""
    since, newest = origins[0], origins[-1]
    before, now = (senders(timeline, [origin], scope) for origin in (since, newest))
    news = timeline.released.filter(pl.col("as_of").is_between(since, newest, "right"))
    later = timeline.released.filter("first", pl.col("as_of").is_between(newest, as_of, "right"))
    old, new = (weights.filter(pl.col("origin") == origin) for origin in (since, newest))
    moved = old.select("model", before="weight").join(new.select("model", "weight"), "model")
    return Changes(
        since=str(scope.target.clock.exactly(pl.Series([since])).item()),
        rounds=len(origins) - 1,
        outcomes=int(news["first"].sum()),
        revised=_revised(news),
        later=len(later),
        joined=sorted(now - before),
        left=sorted(before - now),
        weights=scope.of_models(moved),
    )


def _revised(released: pl.DataFrame) -> int:
    return released.filter("changed", ~pl.col("first"))["outcome"].n_unique()
