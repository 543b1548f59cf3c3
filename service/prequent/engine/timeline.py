"""A target's history, laid out as rounds and the news between them.

Everything here is in an order that depends on names and moments alone, and a later round never
changes the numbering of an earlier one. That is what makes results repeatable bit for bit.
"""

import json
from collections.abc import Iterator
from functools import cached_property

import msgspec
import numpy as np
import polars as pl
import xxhash

from prequent.core.arrays import Floats, Ints, ranges
from prequent.core.categories import Categories, OrderedCategories
from prequent.core.forms import FORMS
from prequent.core.scores import STANDARD_LEVELS
from prequent.core.stack import Stack, by_form
from prequent.engine import deadlines, knowledge, scenarios
from prequent.engine.beats import beats
from prequent.engine.clock import LATEST
from prequent.engine.inputs import Inputs, Load, standing
from prequent.engine.knowledge import ends, starts
from prequent.engine.panel import Panel, Tasks
from prequent.engine.results import ALGORITHM, Roster
from prequent.engine.scenario_evidence import evidence
from prequent.engine.settings import Release
from prequent.engine.support import suggested_kinds

_ENTRY_COLUMNS = (
    "task",
    "model",
    "scenario",
    "member",
    "prior",
    "block",
    "row",
    "chance",
    "author",
)


class Timeline:
    """`entries` has a row per counted forecast, `tasks` per task, and `news` per task and step.

    Step `i` comes just before round `i`. One more step follows the last round.
    """

    def __init__(
        self, inputs: Inputs, *, weigh_scenarios: bool = True, intervals: bool = False
    ) -> None:
        self.inputs = inputs
        self.settings = inputs.target.settings
        entries = deadlines.counted(inputs, intervals=intervals).sort(deadlines.FORECAST_KEY)
        self.roster = _roster(entries, inputs)
        self.entries = _numbered(entries, self.roster, inputs)
        self.origins: Ints = self.entries["origin"].unique(maintain_order=True).to_numpy()
        self.released = knowledge.releases(inputs)
        if inputs.target.categorical:
            self.released = knowledge.number_categories(self.released, self.roster.categories)
        self.tasks = _tasks(self.entries, self.roster, inputs)
        self.changes = self._changes_for(self.settings.release)
        self.tasks = _with_knowledge(self.tasks, self.changes, self.origins)
        self.news = _news(self.tasks, self.changes, self.origins)
        self.kinds = suggested_kinds(self.released, self.origins)

        columns = self.tasks.select("round", "series_number", pl.col("horizon").fill_null(0))
        number, series, horizon = (column.to_numpy() for column in columns)
        self.beats = beats(self.origins)
        self.all_tasks = Tasks(number, series, horizon, self.beats[number])
        steps = np.arange(len(self) + 2)
        self.task_start = np.searchsorted(self.all_tasks.round, steps)
        self.news_start = np.searchsorted(self.news["step"].to_numpy(), steps)

        self._index(self.entries)
        self.odds: scenarios.Odds | None = None
        if weigh_scenarios and any(self.roster.scenarios):
            self._weigh_scenarios()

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
        if method == "bma":
            # Bayes' rule has been applied to scenarios and models together, and is in the priors.
            self.settings = msgspec.structs.replace(self.settings, method="equal")

    def next_members(self) -> pl.DataFrame:
        """The entries of a task that every member answers after all that is known. Under
        scenarios, these are the models and scenarios of the newest round."""
        standings = [standing(model, self.inputs.rules) for model in self.roster.models]
        priors = pl.Series(
            [prior * (role == "member") for role, prior in standings], dtype=pl.Float64
        )
        rows = pl.DataFrame({"prior": priors}).with_columns(model=pl.int_range(pl.len()))
        rows = rows.filter(pl.col("prior") > 0)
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
        latest = changes.filter("counts", pl.col("as_of") <= as_of).filter(ends("task"))
        values = np.full((len(self.tasks), 2), np.nan)
        known = latest.select(pl.coalesce(end, "value") for end in ("lower", "upper"))
        values[latest["task"].to_numpy()] = known.to_numpy()
        return values[:, 0], values[:, 1]

    def tasks_of(self, rounds: Ints) -> Ints:
        return ranges(self.task_start[rounds], self.task_start[rounds + 1])

    def entries_of(self, tasks: Ints) -> Ints:
        return ranges(self.entry_start[tasks], self.entry_start[tasks + 1])

    def load(self, entries: Ints, load: Load) -> Stack:
        forecasts = load(self._entry["block"][entries], self._entry["row"][entries])
        if self.settings.spread:
            return _with_spread(forecasts, self.settings.spread)
        return self._in_category_order(forecasts) if self.roster.categories else forecasts

    def panel(self, tasks: Ints, forecasts: Stack) -> Panel:
        """`forecasts` are those of `entries_of(tasks)`."""
        rows = self.entries_of(tasks)
        sizes = self.entry_start[tasks + 1] - self.entry_start[tasks]
        model, scenario, member, prior = (self._entry[name][rows] for name in _ENTRY_COLUMNS[1:5])
        task = np.repeat(np.arange(len(tasks)), sizes)
        under = [self._entry[name][rows] for name in ("chance", "author") if name in self._entry]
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
        stated = self.entries.filter(pl.col("form") == "quantiles")
        sets = stated.select("round", "member", "labels").unique().group_by("round")
        labels = pl.col("labels")
        shared = sets.agg(labels.filter("member").unique().alias("own"), labels.n_unique())
        levels = [(STANDARD_LEVELS, False)] * len(self)
        for number, own, distinct in shared.filter(pl.col("own").list.len() == 1).iter_rows():
            given = np.array(json.loads(own[0]), float)
            inner = given[(given > 0) & (given < 1)]
            if len(inner):
                levels[number] = (inner, distinct == 1 and len(inner) == len(given))
        return levels

    def chunks(self, rounds: Ints, most_values: int = 25_000_000) -> Iterator[Ints]:
        """Those rounds in runs whose forecasts hold about that many numbers, to bound memory."""
        widths = self.entries["width"].to_numpy()
        values = np.bincount(self.entries["round"].to_numpy(), widths, len(self) + 1)
        chunk = np.cumsum(values[rounds]) // most_values
        return (run for run in np.split(rounds, np.flatnonzero(np.diff(chunk)) + 1) if len(run))

    @cached_property
    def fingerprints(self) -> list[str]:
        """For each round, a digest of all that its results depend on, earlier rounds included."""
        shape = (ALGORITHM, self.settings, str(self.inputs.step), self.roster.categories)
        digest = xxhash.xxh3_128(msgspec.msgpack.encode(shape))
        news = [column.to_numpy() for column in self.news]
        names = np.array([xxhash.xxh3_64_intdigest(m.encode()) for m in self.roster.models], "u8")
        forecasts = [*self._entry.values(), names[self._entry["model"]]]
        prints = []
        for number, (origin, kind) in enumerate(zip(self.origins, self.kinds, strict=True)):
            entries = slice(*self.entry_start[self.task_start[number : number + 2]])
            heard = slice(*self.news_start[number : number + 2])
            digest.update(np.array([origin, kind]).tobytes())
            for column in forecasts:
                digest.update(column[entries].tobytes())
            for column in news:
                digest.update(column[heard].tobytes())
            prints.append(digest.hexdigest())
        return prints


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


def _roster(entries: pl.DataFrame, inputs: Inputs) -> Roster:
    def as_they_appear(name: str) -> tuple[str, ...]:
        return tuple(entries[name].unique(maintain_order=True))

    declared = inputs.target.settings.categories
    label_sets = entries.filter(pl.col("form") == "categories")["labels"].unique()
    named = {label for labels in label_sets for label in json.loads(labels)}
    return Roster(
        models=as_they_appear("model"),
        scenarios=as_they_appear("scenario"),
        series=as_they_appear("series"),
        categories=(*declared, *sorted(named - set(declared))) if named else (),
    )


def _number(name: str, names: tuple[str, ...]) -> pl.Expr:
    if not names:
        return pl.col(name).to_physical().cast(pl.Int64)
    return pl.col(name).replace_strict(names, range(len(names)), return_dtype=pl.Int64)


def _numbered(entries: pl.DataFrame, roster: Roster, inputs: Inputs) -> pl.DataFrame:
    standings = [standing(model, inputs.rules) for model in roster.models]
    member = pl.Series(
        [role == "member" and prior > 0 for role, prior in standings], dtype=pl.Boolean
    )
    prior = pl.Series([prior for _, prior in standings], dtype=pl.Float64)
    excluded = [
        (pl.col("model") == roster.models.index(model)) & (pl.col("origin") == origin)
        for model, origin in inputs.exclusions
        if model in roster.models
    ]
    return entries.with_columns(
        _number("model", roster.models),
        _number("scenario", roster.scenarios),
        round=starts("origin").cum_sum().cast(pl.Int64) - 1,
        task=starts("origin", "series", "time").cum_sum().cast(pl.Int64) - 1,
    ).with_columns(
        member=pl.lit(member).gather("model") & ~pl.any_horizontal(False, *excluded),
        prior=pl.lit(prior).gather("model"),
    )


def _tasks(entries: pl.DataFrame, roster: Roster, inputs: Inputs) -> pl.DataFrame:
    tasks = entries.group_by("task", maintain_order=True).agg(
        pl.col("round", "origin", "series", "time").first(), combined=pl.col("member").any()
    )
    combined = pl.col("combined").cast(pl.Int64)
    return tasks.with_columns(
        inputs.horizons(tasks),
        series_number=_number("series", roster.series),
        composite_row=(combined.cum_sum() - combined).over("round"),
    )


def _step(origins: Ints) -> pl.Expr:
    """The first round that knew it: `as_of` is at or before that round's origin."""
    return pl.lit(pl.Series(origins)).search_sorted(pl.col("as_of")).cast(pl.Int64)


def _with_knowledge(tasks: pl.DataFrame, changes: pl.DataFrame, origins: Ints) -> pl.DataFrame:
    """Adds `known` (at its own origin) and `lag` (in rounds, until the outcome first counted)."""
    firsts = changes.with_columns(step=_step(origins)).group_by("task")
    first = firsts.agg(heard=pl.min("step"), counted=pl.col("step").filter("counts").min())
    return tasks.join(first, on="task", how="left", maintain_order="left").select(
        *tasks.columns,
        known=(pl.col("heard") <= pl.col("round")).fill_null(False),
        lag=(pl.col("counted") - pl.col("round")).fill_null(1).clip(1),
    )


def _news(tasks: pl.DataFrame, changes: pl.DataFrame, origins: Ints) -> pl.DataFrame:
    value = pl.col("value")
    return (
        changes.filter("counts", ~pl.lit(tasks["known"]).gather("task"))
        .with_columns(
            step=_step(origins), spell=(starts("task") | value.shift().is_nan()).cum_sum()
        )
        .with_columns(pl.col("value", "as_of").first().over("spell").name.prefix("first_"))
        .filter(ends("task", "step"))
        .with_columns(previous=pl.when(starts("task")).then(np.nan).otherwise(value.shift()))
        .filter(value != pl.col("previous"))
        .with_columns(fresh=starts("task"))
        .select("step", "task", "previous", "value", "as_of", "first_value", "first_as_of", "fresh")
        .sort("step", "task")
    )
