"""What the outcomes say about each scenario, as they become known.

It rests on the inputs alone and not on any learned state, so several targets can share it.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Floats, Ints
from prequent.engine.knowledge import starts
from prequent.engine.likelihood import log_likelihood
from prequent.engine.panel import Panel
lazy from prequent.engine.methods import method_named
lazy from prequent.engine.timeline import Timeline


@dataclass(frozen=True)
class Evidence:
    """Running log likelihoods of each pair of scenario and model, against their tasks' mean.

    Row 0 is before any outcome, and row `i + 1` follows `moments[i]`. A pair is `seen` from its
    first outcome on.
    """

    moments: Ints
    scenario: Ints
    model: Ints
    prior: Floats
    logs: Floats
    seen: Bools

    def of_pairs(self, moments: Ints, scenario: Ints, model: Ints) -> Floats:
        logs = np.zeros(len(moments))
        row = np.searchsorted(self.moments, moments, side="right")
        for column, pair in enumerate(zip(self.scenario, self.model, strict=True)):
            own = (scenario == pair[0]) & (model == pair[1])
            logs[own] = self.logs[row[own], column]
        return logs

    def of_scenario(self, moments: Ints, scenario: int) -> Floats:
        """The log likelihood of a scenario at those moments: its models', averaged by prior."""
        cells = np.ix_(np.searchsorted(self.moments, moments, "right"), self.scenario == scenario)
        log_prior = np.where(self.seen[cells], np.log(self.prior[cells[1]]), -np.inf)
        heard = self.seen[cells].any(axis=1)
        logs = np.zeros(len(moments))
        if heard.any():
            joint = np.logaddexp.reduce((log_prior + self.logs[cells])[heard], axis=1)
            logs[heard] = joint - np.logaddexp.reduce(log_prior[heard], axis=1)
        return logs


def evidence(timeline: Timeline, method: str) -> Evidence:
    """`bma` counts every outcome in full. Other methods that learn count a round's outcomes as one
    between them, and listen only to the models that ran every scenario, if any did."""
    changes = timeline.changes.filter("counts", ~pl.lit(timeline.tasks["known"]).gather("task"))
    if not method_named(method).learns():
        changes = changes.clear()
    tasks, value = changes["task"].to_numpy(), changes["value"].to_numpy()
    entries = timeline.entries_of(tasks)
    panel = timeline.panel(tasks, timeline.load(entries))
    rows = np.flatnonzero(panel.member if method == "bma" else _witnesses(panel, timeline))
    change, entries, panel = panel.task[rows], entries[rows], panel.take(rows)

    logs = _fits(panel, np.nan_to_num(value[change]))
    mean = np.full(len(panel.tasks), -np.inf)
    np.logaddexp.at(mean, panel.task, logs + np.log(panel.normalised(panel.prior)))
    logs = np.where(np.isnan(value[change]), 0, logs - mean[panel.task])
    if method != "bma":
        logs /= np.diff(timeline.task_start)[panel.tasks.round[panel.task]]

    heard = pl.DataFrame(
        {
            **{"entry": entries, "as_of": changes["as_of"].gather(change), "log": logs},
            **{"scenario": panel.scenario, "model": panel.model, "prior": panel.prior},
        }
    )
    return _accumulated(heard)


def _fits(panel: Panel, outcome: Floats) -> Floats:
    """A bare point has no likelihood. With its spread unknown and any scale as likely as another,
    that is 1 over its error, and the others in its task are judged alike, on their means."""
    logs = log_likelihood(panel, outcome)
    if not panel.points.any():
        return logs
    errors = abs(outcome - panel.forecasts.mean())
    # A lucky hit must not settle the matter.
    least = panel.total(panel.normalised(panel.prior) * errors)[panel.task] / 10
    unscaled = -np.log(np.where(least > 0, np.hypot(errors, least), 1))
    return np.where((panel.total(panel.points.astype(float)) > 0)[panel.task], unscaled, logs)


def _witnesses(panel: Panel, timeline: Timeline) -> Bools:
    """A model that skips a scenario would tilt that scenario by its absence."""
    names = np.array(timeline.roster.scenarios)
    conditional = panel.member & (names != "")[panel.scenario]
    cells = np.unique(panel.task[conditional] * len(names) + panel.scenario[conditional])
    offered = np.bincount(cells // len(names), minlength=len(panel.tasks))
    ran = np.bincount(panel.voice, conditional)[panel.voice]
    complete = conditional & (ran == offered[panel.task])
    heard: Bools = complete | (conditional & (panel.total(complete.astype(float)) == 0)[panel.task])
    return heard


def _accumulated(heard: pl.DataFrame) -> Evidence:
    """Each forecast counts once: a revision takes back what the value before it gave."""
    log = pl.col("log")
    heard = heard.sort("entry", maintain_order=True).with_columns(
        log - pl.when(starts("entry")).then(0.0).otherwise(log.shift())
    )
    moments, row = np.unique(heard["as_of"].to_numpy(), return_inverse=True)
    pairs = heard.select("scenario", "model").to_numpy()
    pairs, first, column = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    logs, counts = np.zeros((2, len(moments) + 1, len(pairs)))
    np.add.at(logs, (row + 1, column), heard["log"].to_numpy())
    counts[row + 1, column] = 1
    prior = heard["prior"].to_numpy()[first]
    scenario, model = pairs.T
    return Evidence(moments, scenario, model, prior, logs.cumsum(axis=0), counts.cumsum(axis=0) > 0)
