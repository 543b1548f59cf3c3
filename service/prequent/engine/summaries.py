"""The little that is remembered of each round, so that a later run need not lay it out again."""

from collections.abc import Sequence

import msgspec
import numpy as np

from prequent.core.arrays import Bools
from prequent.engine import digests
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.columns import Records, integers, records, runs
from prequent.engine.digests import Digests
from prequent.engine.history import History
from prequent.engine.results import ALGORITHM
lazy from prequent.engine.timeline import Timeline

NEVER = LATEST

_ENTRY = ("block", "row", "scenario", "member", "prior", "model", "chance", "author")


class Summaries(msgspec.Struct, frozen=True):
    """Each table has a `round`, and is in its order.

    `contents` has a digest of the round's forecasts. `news` has one for each later step that hears
    of its tasks, with their earliest and latest times, and how many forecasts and composites they
    have. `presence` has each model that took part. `waits` says at which step its outcomes first
    came, or NEVER, for runs of consecutive series.
    """

    contents: Records
    news: Records
    presence: Records
    waits: Records

    def of_rounds(self, kept: Bools) -> Summaries:
        return Summaries(*(table[kept[table["round"]]] for table in msgspec.structs.astuple(self)))

    @classmethod
    def merged(cls, parts: Sequence[Summaries]) -> Summaries:
        if len(parts) == 1:
            return parts[0]
        tables = map(np.concatenate, zip(*map(msgspec.structs.astuple, parts), strict=True))
        return cls(*(table[np.argsort(table["round"], kind="stable")] for table in tables))

    def fingerprints(self, history: History) -> Digests:
        """For each round, a digest of all that its results depend on, earlier rounds included."""
        roster, count = history.roster, len(history.origins)
        step = str(history.inputs.step)
        shape = (ALGORITHM, history.settings, step, roster.categories, any(roster.scenarios))
        heard = digests.totals(self.news["step"], self.news["digest"], count)
        own = (history.origins, history.kinds, self.contents["digest"], heard)
        return np.cumsum(digests.of_rows(*own, digests.of_values([shape])), dtype=np.uint64)


def summarised(timeline: Timeline) -> Summaries:
    """The timeline must hold whole rounds."""
    return Summaries(*(table(timeline) for table in (_contents, _news, _presence, _waits)))


def _contents(timeline: Timeline) -> Records:
    entries = timeline.entries
    task, number, model = (entries[name].to_numpy() for name in ("task", "round", "model"))
    each = digests.of_rows(
        timeline.tasks["serial"].to_numpy()[task],
        digests.of_values(timeline.roster.models)[model],
        *(entries[name].to_numpy() for name in _ENTRY if name in entries.columns),
    )
    first, _ = runs(number)
    return records(round=number[first], digest=np.add.reduceat(each, first))


def _news(timeline: Timeline) -> Records:
    news = {column.name: column.to_numpy() for column in timeline.news}
    task, step = news.pop("task"), news["step"]
    each = digests.of_rows(timeline.tasks["serial"].to_numpy()[task], *news.values())
    number, time = timeline.all_tasks.round[task], integers(timeline.tasks["time"])[task]
    first, _ = runs(step, number)
    table = records(
        round=number[first],
        step=step[first],
        earliest=np.minimum.reduceat(time, first),
        latest=np.maximum.reduceat(time, first),
        forecasts=np.add.reduceat(np.diff(timeline.entry_start)[task], first),
        combined=np.add.reduceat(integers(timeline.tasks["combined"])[task], first),
        digest=np.add.reduceat(each, first),
    )
    return table[np.argsort(table["round"], kind="stable")]


def _presence(timeline: Timeline) -> Records:
    entries, count = timeline.entries, max(len(timeline.roster.models), 1)
    pairs = (entries["round"] * count + entries["model"]) * 2 + entries["member"].cast(int)
    pair, member = np.divmod(np.sort(pairs.unique().to_numpy()), 2)
    first, _ = runs(pair)
    number, model = np.divmod(pair[first].astype(np.int64), count)
    return records(round=number, model=model, member=np.maximum.reduceat(member, first) > 0)


def _waits(timeline: Timeline) -> Records:
    tasks, news, changes = timeline.all_tasks, timeline.news, timeline.changes
    as_of, fresh = np.full(len(tasks), LATEST), news["fresh"].to_numpy()
    step, heard = np.full(len(tasks), NEVER), news["task"].to_numpy()[fresh]
    as_of[heard], step[heard] = (news[name].to_numpy()[fresh] for name in ("first_as_of", "step"))
    # An outcome that is only an interval is no news, but it has arrived.
    ranged = changes["lower"].is_not_null().to_numpy()
    heard, moment = (changes[name].to_numpy()[ranged] for name in ("task", "as_of"))
    np.minimum.at(as_of, heard, moment)
    np.minimum.at(step, heard, np.searchsorted(timeline.origins, moment))

    time = integers(timeline.tasks["time"])
    rows = np.flatnonzero(~timeline.tasks["known"].to_numpy() & (time != EARLIEST))
    rows = rows[np.lexsort((time[rows], tasks.round[rows]))]
    number, time, step, as_of, series = (
        column[rows] for column in (tasks.round, time, step, as_of, tasks.series)
    )
    first, count = runs(number, time, step, as_of, series - np.arange(len(rows)))
    return records(
        round=number[first],
        time=time[first],
        horizon=tasks.horizon[rows[first]],
        step=step[first],
        as_of=as_of[first],
        series=series[first],
        count=count,
    )
