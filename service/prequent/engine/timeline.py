"""A target's history, laid out as rounds and the news between them.

Everything here is in an order that depends on names and moments alone, and a later round never
changes the numbering of an earlier one. That is what makes results repeatable bit for bit.
"""

import json
from copy import copy
from functools import cached_property

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints, ranges
from prequent.core.categories import Categories, OrderedCategories
from prequent.core.forms import FORMS
from prequent.core.scores import STANDARD_LEVELS
from prequent.core.stack import Stack, by_form
from prequent.engine import deadlines, knowledge, scenarios, tidings
from prequent.engine.census import Census
from prequent.engine.clock import LATEST
from prequent.engine.columns import closing, integers
from prequent.engine.history import History
from prequent.engine.inputs import Inputs
from prequent.engine.numbering import Layout, laid_out
from prequent.engine.panel import Panel, Tasks
from prequent.engine.scenario_evidence import evidence
from prequent.engine.settings import Release

_FORECAST_COLUMNS = ("model", "scenario", "member", "prior")
_SCENARIO_COLUMNS = ("chance", "author")
_ENTRY_COLUMNS = ("task", "block", "row", *_FORECAST_COLUMNS, *_SCENARIO_COLUMNS)

# What a forecast's keys and scores, and a task's composite, add to the forecasts' own numbers.
_NUMBERS_PER_FORECAST, _NUMBERS_PER_TASK = 25, 150


class Timeline:
    """`entries` has a row per counted forecast, `tasks` per task, and `news` per task and step.

    Step `i` comes just before round `i`. One more step follows the last round. Made from inputs,
    a timeline holds all of their tasks. Made from a history, it holds those of the `layout`.
    """

    def __init__(
        self,
        source: Inputs | History,
        layout: Layout | None = None,
        *,
        weigh_scenarios: bool = True,
        intervals: bool = False,
    ) -> None:
        if isinstance(source, Inputs):
            counted = deadlines.counted(source, intervals=intervals)
            source = History(source, Census().then(counted))
            layout = laid_out(counted, source)
        assert layout is not None
        self.history, self.inputs, self.settings = source, source.inputs, source.settings
        self.roster, self.origins, self.released = source.roster, source.origins, source.released
        self.kinds, self.beats, self.stop = source.kinds, source.beats, len(self) + 1
        self.tasks = layout.tasks
        self.changes = self._changes_for(self.settings.release)
        self.tasks = tidings.with_knowledge(self.tasks, self.changes, self.origins)
        self.news = tidings.news(self.tasks, self.changes, self.origins)

        columns = ("round", "series_number", "horizon")
        number, series, horizon = (integers(self.tasks[name], 0) for name in columns)
        self.all_tasks = Tasks(number, series, horizon, self.beats[number])
        steps = np.arange(len(self) + 2)
        self.task_start = np.searchsorted(number, steps)
        self.news_start = np.searchsorted(self.news["step"].to_numpy(), steps)

        self._index(layout.entries)
        self.odds: scenarios.Odds | None = None
        if weigh_scenarios and any(self.roster.scenarios):
            self._weigh_scenarios()

    def between(self, start: int, stop: int) -> Timeline:
        """The same, with no news before step `start`, to be played up to the step before `stop`."""
        part, first = copy(self), self.news_start[start]
        part.news, part.news_start = self.news[int(first) :], np.maximum(self.news_start - first, 0)
        part.stop = stop
        return part

    def _index(self, entries: pl.DataFrame) -> None:
        self.entries = entries
        self._entry = {
            each.name: each.to_numpy() for each in entries if each.name in _ENTRY_COLUMNS
        }
        self.entry_start = np.searchsorted(self._entry["task"], np.arange(len(self.tasks) + 1))

    def _weigh_scenarios(self) -> None:
        method = self.settings.method
        peers = [Timeline(peer, weigh_scenarios=False) for peer in self.inputs.peers()]
        shared = [(peer.roster.scenarios, evidence(peer, method)) for peer in peers if len(peer)]
        priors = self.inputs.scenario_priors
        self.odds = scenarios.Odds(self.roster.scenarios, priors, evidence(self, method), shared)
        self._index(scenarios.weighed(self.entries, self.odds, joint=method == "bma"))
        self.settings = self.history.settings_in_force

    def next_members(self) -> pl.DataFrame:
        """The entries of a task that every member answers after all that is known. Under
        scenarios, these are the models and scenarios of the newest round."""
        models = np.flatnonzero(self.history.member_priors)
        rows = pl.DataFrame({"prior": self.history.priors[models], "model": models})
        if self.odds is None or rows.is_empty():
            return rows
        newest = self.entries.filter(
            pl.col("round") == len(self) - 1, pl.col("author") == pl.col("model")
        )
        pairs = (
            newest.select("model", scenario="stated")
            .unique()
            .sort("model", "scenario")
            .join(rows, "model", maintain_order="left")
        )
        pairs = pairs.with_columns(task=0, round=0, origin=LATEST, member=True)
        if pairs.is_empty():
            return rows.clear()
        return scenarios.weighed(
            pairs, self.odds, joint=self.inputs.target.settings.method == "bma"
        )

    def __len__(self) -> int:
        return len(self.origins)

    def _changes_for(self, release: Release | None) -> pl.DataFrame:
        zero = self.settings.absent == "zero"
        return knowledge.for_tasks(self.tasks, self.released, release=release, absent_is_zero=zero)

    def outcomes(self, release: Release | None = None, as_of: int = LATEST) -> Floats:
        """Each task's outcome at `as_of`, or NaN. The release defaults to the target's."""
        least, most = self.outcome_ranges(release, as_of)
        return np.where(least == most, least, np.nan)

    def outcome_ranges(self, release: Release | None, as_of: int) -> tuple[Floats, Floats]:
        """The least and greatest that each outcome can be. They differ if it is an interval."""
        changes = self.changes if release is None else self._changes_for(release)
        task, value = integers(changes["task"]), changes["value"].to_numpy()
        rows = np.flatnonzero(changes["counts"].to_numpy() & (integers(changes["as_of"]) <= as_of))
        rows = rows[closing(task[rows])]
        ends = np.full((2, len(self.tasks)), np.nan)
        for own, name in zip(ends, ("lower", "upper"), strict=True):
            end = changes[name].to_numpy()[rows]
            own[task[rows]] = np.where(np.isnan(end), value[rows], end)
        return ends[0], ends[1]

    def tasks_of(self, rounds: Ints) -> Ints:
        return ranges(self.task_start[rounds], self.task_start[rounds + 1])

    def entries_of(self, tasks: Ints) -> Ints:
        return ranges(self.entry_start[tasks], self.entry_start[tasks + 1])

    def load(self, entries: Ints) -> Stack:
        forecasts = self.inputs.load(self._entry["block"][entries], self._entry["row"][entries])
        if self.roster.categories:
            return self._in_category_order(forecasts)
        return _with_spread(forecasts, self.settings.spread) if self.settings.spread else forecasts

    def panel(self, tasks: Ints, forecasts: Stack | None = None) -> Panel:
        """`forecasts` are those of `entries_of(tasks)`, if they have been loaded already."""
        rows = self.entries_of(tasks)
        forecasts = self.load(rows) if forecasts is None else forecasts
        sizes = self.entry_start[tasks + 1] - self.entry_start[tasks]
        model, scenario, member, prior = (self._entry[name][rows] for name in _FORECAST_COLUMNS)
        task = np.repeat(np.arange(len(tasks)), sizes)
        under = [self._entry[name][rows] for name in _SCENARIO_COLUMNS if name in self._entry]
        own = self.all_tasks.take(tasks)
        return Panel(own, task, model, scenario, member, prior, forecasts, *under)

    def _in_category_order(self, forecasts: Stack) -> Stack:
        names = self.roster.categories
        numbers = np.zeros((len(forecasts), len(names)))
        for rows, form in by_form(forecasts):
            numbers[rows[:, None], [names.index(label) for label in form.labels]] = form.numbers
        kind = OrderedCategories if self.settings.ordered else Categories
        return Stack.of([kind(numbers, names)])

    @cached_property
    def levels(self) -> list[tuple[Floats, bool]]:
        """For each round: the members' quantile levels if they share them, else the standard ones;
        and whether every model can be scored at exactly those levels."""
        levels = [(STANDARD_LEVELS, False)] * len(self)
        if not (quantiles := self.entries["form"] == "quantiles").any():
            return levels
        sets = self.entries[["round", "member", "labels"]].filter(quantiles).unique()
        labels = pl.col("labels")
        shared = sets.group_by("round").agg(
            labels.filter("member").unique().alias("own"), labels.n_unique()
        )
        for number, own, distinct in shared.filter(pl.col("own").list.len() == 1).iter_rows():
            given = np.array(json.loads(own[0]), float)
            inner = given[(given > 0) & (given < 1)]
            if len(inner):
                levels[number] = (inner, distinct == 1 and len(inner) == len(given))
        return levels

    @cached_property
    def task_sizes(self) -> Floats:
        """About how many numbers it takes to work on each task."""
        widths = self.entries["width"].to_numpy() + _NUMBERS_PER_FORECAST
        own = np.bincount(self._entry["task"], widths, len(self.tasks)).astype(np.float64)
        return own + _NUMBERS_PER_TASK


def _with_spread(forecasts: Stack, spread: str) -> Stack:
    """Each point as a normal, with the standard deviation that the target assumes."""
    size, parts = float(spread.removesuffix("%")), []
    for form in forecasts.parts:
        if form.name == "point":
            sd = (
                abs(form.numbers) * size / 100
                if "%" in spread
                else np.full_like(form.numbers, size)
            )
            form = FORMS["normal"](np.hstack([form.numbers, sd]))
        parts.append(form)
    return Stack(parts, forecasts.part)
