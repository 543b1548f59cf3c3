"""What-if questions. Nothing here is stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

import msgspec
import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.pools import fine_levels, mixture_quantiles
from prequent.engine import what_if
from prequent.engine.answering import planned
from prequent.engine.history import History
from prequent.engine.inputs import fits
from prequent.engine.issued import Issued
from prequent.engine.methods.method import Method
from prequent.engine.numbering import laid_out
from prequent.engine.panel import Panel
from prequent.engine.step import State, first_state, speaking
from prequent.engine.support import KINDS
from prequent.engine.timeline import Timeline
from prequent.engine.what_if import Priors
from prequent.engine.windows import Windows
from prequent.errors import UsageError
from prequent.monitor.envelopes import Submissions
from prequent.monitor.layouts import Versions, course_of, windows_in
from prequent.monitor.queries import View, query
from prequent.monitor.workspace import Workspace, unknown
from prequent.reporting import answers
from prequent.reporting.answers import Question
from prequent.reporting.selection import Moment, Selection
from prequent.reporting.table import Table, stacked

_WARNINGS_SHOWN = 5


@dataclass(frozen=True)
class Trial:
    """One round answered afresh. `tasks` are the selected ones; `row` is each one's composite."""

    timeline: Timeline
    tasks: pl.DataFrame
    members: Panel
    issued: Issued

    @property
    def mass(self) -> Floats:
        """The weight of each member under each scenario."""
        return self.issued.per_voice["weight"][self.members.voice] * self.members.scenario_share

    def answers(self, question: Question) -> Floats:
        """Each composite's. One that is just the members' mixture is kept on a grid of levels,
        which blurs atoms and far tails, so its chances are taken from the members instead."""
        composite, voices = self.issued.composite, self.members.voices
        kept = question.of(composite)
        if question.quantile is not None or not voices.numeric:
            return kept
        levels, weight = fine_levels(np.empty(0)), self.issued.per_voice["weight"]
        mixed = mixture_quantiles(voices.forecasts, voices.task, weight, levels)
        gap = abs(composite.quantile(levels) - mixed).max(axis=1)
        plain = gap <= 1e-9 * np.ptp(mixed, axis=1)
        exact = self.members.total(self.mass * question.of(self.members.forecasts)).clip(0, 1)
        # The members know nothing of the target's bounds.
        lower, upper = composite.quantile(np.array([0.0, 1.0])).T
        if question.below is None:
            within = (lower <= question.above) & (question.above < upper)
        else:
            within = (lower < question.below) & (question.below <= upper)
        return np.where(plain & within, exact, kept)


class Bench:
    """The newest selected round of one target, with what had been learned by its origin."""

    def __init__(self, view: View, origin: Moment | None) -> None:
        windows = windows_in(view)
        history = windows.history
        view = view.at(origin, history.origins.tolist())
        self.inputs, self.roster, self.scope = history.inputs, history.roster, view.scope
        self.number, self._census = _newest_combined(view, windows), history.census
        self.state: State[Method] = first_state(history.settings_in_force)
        if self.number >= 0:
            self._counted = windows.counted(np.array([self.number]))
            course = course_of(view, windows, self.number)
            course.run()
            self.state = course.state or self.state

    def trial(self, priors: Mapping[str, float], *, learned: bool = True) -> Trial:
        """The record stays as it was learned under the stored priors."""
        inputs = what_if.with_priors(self.inputs, priors, self.roster.scenarios)
        inputs = inputs if learned else what_if.with_settings(inputs, method="equal")
        history = History(inputs, self._census)
        timeline = Timeline(history, laid_out(self._counted, history))
        state = self.state
        if not learned:
            state = msgspec.structs.replace(state, method=first_state(timeline.settings).method)
        tasks = timeline.tasks_of(np.array([self.number]))
        panel = timeline.panel(tasks)
        if not len(panel.members):
            raise UsageError(
                "Those priors leave the round with no member. Give one a prior above 0."
            )
        kind = KINDS[timeline.kinds[self.number]]
        plan = planned(state, [panel], timeline.levels[self.number][0], kind, timeline.settings)
        issued, _ = plan.answer(panel)
        rows = timeline.tasks[tasks].filter("combined").rename({"composite_row": "row"})
        named = self.scope.named(rows, timeline.roster.series)
        return Trial(timeline, named, speaking(panel.members, issued), issued)


def _newest_combined(view: View, windows: Windows) -> int:
    """The newest round with a composite for a selected task, or -1."""
    for number in view.rounds(windows.history.origins)[::-1].tolist():
        timeline = windows.whole(np.array([number]))
        tasks = timeline.tasks.filter("combined", round=number)
        if len(view.scope.named(tasks, timeline.roster.series)):
            return int(number)
    return -1


def ask(
    self: Workspace,
    *,
    above: float | None = None,
    below: float | None = None,
    quantile: float | None = None,
    priors: Priors | None = None,
    origin: Moment | None = None,
    **selection: Unpack[Selection],
) -> Table:
    """Four answers for each task of a round: each model's, the prior mixture's, the composite's
    and the envelope's.

    `priors` tries other priors for models or scenarios, by name. A pair is a range, and gives the
    mixture and the composite a `lower` and an `upper` answer.
    """
    question, tried = Question(above, below, quantile), list(what_if.corners(priors or {}))
    frames, notes, names = [], [], set[str]()
    with query(self, selection) as found:
        for view in found.views:
            if view.scope.target.categorical:
                continue
            view, pieces = _enveloped(view, origin, question)
            if pieces and (bench := Bench(view, None)).number >= 0:
                names |= {*bench.roster.models, *bench.roster.scenarios} - {""}
                frame, unspread = _answers(bench, question, tried)
                pieces.insert(0, frame)
                notes += [answers.NO_SPREAD] if unspread else []
            if pieces:
                frames.append(answers.by_task(pieces, view.scope.task_columns, question))
                if not view.scope.models:
                    notes += answers.filled_in(frames[-1], view.scope.task_columns)
    for pattern in priors or {}:
        if names and not any(fits(name, pattern) for name in names):
            raise unknown("model or scenario", pattern, names)
    table = stacked(frames, answers.COLUMNS)
    return Table(table, [*dict.fromkeys(notes), *_as_notes(table)], brief=answers.brief)


def _enveloped(
    view: View, origin: Moment | None, question: Question
) -> tuple[View, list[pl.DataFrame]]:
    """The view cut to its newest round, and the answers of the envelope that `bounds` shows."""
    view = view.at(origin, [])
    members, versions = view.scoped(models=()), Versions(view)
    rounds = (Submissions.of(members, versions.at(at)) for at in versions.origins[::-1, None])
    if (everyone := next((each for each in rounds if len(each.entries)), None)) is None:
        return view, []
    newest = everyone.entries["origin"][-1]
    view, pieces = view.scoped(first=newest, last=newest), []
    for each in replace(everyone, view=view.scoped(models=())).enveloped():
        lower, upper = question.within(each.envelope)
        tasks = each.tasks.select(view.scope.task_columns)
        pieces.append(tasks.with_columns(answer=pl.lit("envelope"), lower=lower, upper=upper))
    return view, pieces


def _answers(
    bench: Bench, question: Question, tried: Sequence[dict[str, float]]
) -> tuple[pl.DataFrame, bool]:
    learned = [bench.trial(priors) for priors in tried]
    # The last corner has the greatest of each prior, and so every member that any corner has.
    trial, ranged = learned[-1], len(tried) > 1
    members, alone = _alone(trial)
    warning = answers.warnings(question, trial.issued.composite, members.forecasts, alone)
    rows = trial.tasks.select("task", "row")
    alone = alone.with_columns(value=question.of(members.forecasts), row="task")
    alone = (
        bench.scope.of_models(alone).drop("task", "name").join(rows, "row", maintain_order="left")
    )
    mixed = [bench.trial(priors, learned=False) for priors in tried]
    pieces = {
        "model": alone.with_columns(weight=None if ranged else "weight"),
        "prior mixture": _pooled(mixed, question),
        "composite": _pooled(learned, question).join(
            rows.with_columns(warning.gather(rows["row"])), "task"
        ),
    }
    long = pl.concat(
        (piece.with_columns(answer=pl.lit(name)) for name, piece in pieces.items()),
        how="diagonal_relaxed",
    )
    shown = long.join(
        trial.tasks.select("task", *bench.scope.task_columns), "task", maintain_order="left"
    )
    return shown, bool(trial.issued.per_task["unspread"][rows["row"]].any())


def _alone(trial: Trial) -> tuple[Panel, pl.DataFrame]:
    """Each member under each scenario that it ran, with its weight in its task."""
    members, roster = trial.members, trial.timeline.roster
    author = members.model if members.author is None else members.author
    rows = pl.DataFrame(
        {
            "task": members.task,
            "scenario": pl.Series(roster.scenarios).gather(members.scenario).replace("", None),
            "model": pl.Series(roster.models).gather(author),
            "weight": trial.mass,
        }
    ).with_columns(
        pl.sum("weight").over("task", "scenario", "model"),
        name=pl.concat_str("model", "scenario", separator=" under ", ignore_nulls=True),
    )
    own = np.flatnonzero(author == members.model)
    return members.take(own), rows[own]


def _pooled(trials: Sequence[Trial], question: Question) -> pl.DataFrame:
    each = pl.concat(
        trial.tasks.select("task", value=trial.answers(question)[trial.tasks["row"]])
        for trial in trials
    )
    if len(trials) == 1:
        return each
    return each.group_by("task").agg(lower=pl.min("value"), upper=pl.max("value"))


def _as_notes(table: pl.DataFrame) -> Iterator[str]:
    if table.is_empty():
        return
    warned = table.drop_nulls("warning")
    task = table.columns[: table.columns.index("time") + 1]
    for *named, warning in (
        warned.head(_WARNINGS_SHOWN).select(*task, "warning").drop("origin").rows()
    ):
        yield f"{', '.join(str(part) for part in named if part is not None)}: {warning}."
    if len(warned) > _WARNINGS_SHOWN:
        yield f"{len(warned) - _WARNINGS_SHOWN:,} more tasks have a warning: see --format csv."
