"""The default: weights from the members' records, and a pool that is then recalibrated.

docs/composite.md explains it on one page.
"""

from dataclasses import replace
from math import inf
from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.atoms import Atoms, Masses
from prequent.core.consensus import Consensus
from prequent.core.corrections import Corrections, Pool, Proposals
from prequent.core.dependence import ratio
from prequent.core.distribution import Precedence
from prequent.core.ledger import Lesson, luck
from prequent.core.odds import Odds, tilted
from prequent.core.outline import JUDGED, MIDDLE, loss, scale_of
from prequent.core.pools import mean_quantiles, mixture_quantiles
from prequent.core.quantiles import Gridded
from prequent.core.scores import STANDARD_LEVELS
from prequent.core.skill import Skill
from prequent.core.stack import Stack, by_form
from prequent.core.team import team
from prequent.engine.issued import Issued, News
from prequent.engine.methods.method import (
    Combined,
    Method,
    Occasion,
    Standings,
    bounded_mixture,
    chances,
)
from prequent.engine.panel import Panel, Tasks
from prequent.engine.settings import Settings

_WORST_LOSS = 2
# In scales of the pool, whose loss is usually a half.
_WORST_SHOCK = 20
# Probabilities are pooled as a plain mixture with a bounded loss, so all their variety is of use.
_ALIKE_QUANTITIES, _ALIKE_PROBABILITIES = 0.1, 1.0


class Adaptive(Method, frozen=True):
    """A target uses `odds` if it is an event or category, and otherwise the three before it."""

    skill: Skill = Skill()
    consensus: Consensus = Consensus()
    corrections: Corrections = Corrections()
    atoms: Atoms = Atoms()
    odds: Odds = Odds()

    def taught(self, news: News, settings: Settings) -> Self:
        members, lesson, notes = news.panel, news.lesson, news.issued.per_task
        if members.numeric:
            pool = Pool(notes["pool"], notes["bounds"])
            made = Proposals(notes["revision"], notes["offered"], notes["shares"])
            judged = _judge_quantities(members, lesson, notes["reference"], notes["luck"])
            stated = _with_spreads(lesson, members, self.bare(members))
            taught = type(self)(
                consensus=Consensus.taught(stated, notes["standing"]),
                corrections=self.corrections.taught(stated, pool, made),
                atoms=Atoms.taught(
                    stated, pool, made.applied, Masses(*notes["masses"].swapaxes(0, 1))
                ),
            )
        else:
            form = chances(members.forecasts)
            pooled = type(form)(notes["pool"], form.labels)
            losses = [
                np.column_stack([form.crps(y[members.task]), pooled.crps(y)[members.task]])
                for y, _ in lesson.entries
            ]
            judged = np.array(losses), form.coordinates, np.ones(len(pooled))
            taught = type(self)(odds=Odds.taught(lesson, pooled, notes["offered"], notes["shares"]))
        skill = Skill.taught(lesson, members.task, members.model, *judged)
        return msgspec.structs.replace(taught, skill=skill)

    def settled(self) -> Self:
        corrections, atoms = self.corrections.settled(), self.atoms.settled()
        return type(self)(
            self.skill.settled(), self.consensus, corrections, atoms, self.odds.settled()
        )

    def bare(self, members: Panel) -> Bools:
        """A family with no variance is a point too. No stretch could give its pool a scale.

        Counts are left as they are, or their composite would stop being one of counts.
        """
        bare = members.points.copy()
        for rows, form in by_form(members.forecasts):
            if form.precedence is Precedence.FAMILY and form.numeric and not form.whole:
                bare[rows] = form.variance() == 0
        return bare

    def standings(self, models: Ints, priors: Floats, beat: float, settings: Settings) -> Standings:
        if not self.skill.started:
            return Standings(np.log(priors))
        record = self.skill.record(models, beat, settings.memory)
        alike = _ALIKE_PROBABILITIES if self.odds.rates.sums.size else _ALIKE_QUANTITIES
        chosen = team(record, priors, sharpness=settings.sharpness, alike=alike)
        reasons = {
            "prior": priors,
            "relative_loss": 1 + record.excess,
            "evidence": record.evidence,
            "copies": chosen.copies,
            "overlap": chosen.overlap,
        }
        return Standings(chosen.log_weight, reasons)

    def combine(self, members: Panel, weight: Floats, occasion: Occasion) -> Combined:
        if members.numeric:
            return self._combine_quantities(members, weight, occasion)
        pool = chances(bounded_mixture(members, weight, occasion))
        tilt, shares = self.odds.propose(pool, occasion.beat)
        composite = tilted(pool, tilt, shares) if occasion.settings.corrections else pool
        notes = {"pool": pool.numbers, "offered": tilt, "shares": shares}
        return Combined(composite, weight, notes)

    def _combine_quantities(self, members: Panel, weight: Floats, occasion: Occasion) -> Combined:
        tasks, levels, started = members.tasks, occasion.levels, self.skill.started
        lower, upper = occasion.support.lower, occasion.support.upper
        outline = members.forecasts.quantile(JUDGED[[0, MIDDLE, -1]])
        credibility, standing = self.consensus.credibility(outline, members.task)
        if started:
            weight = members.normalised(weight * credibility)
        mixed = mixture_quantiles(members.forecasts, members.task, weight, levels)
        free = _blended(members, weight, levels, mixed) if started else mixed
        # The mixture says how much mass lies on a bound.
        values = np.where((mixed > lower) & (mixed < upper), free, mixed).clip(lower, upper)
        values.sort(axis=1)
        pool = Pool(_at(STANDARD_LEVELS, levels, values), np.full((len(tasks), 2), [lower, upper]))
        values, recalibration = self._recalibrated(tasks, values, pool, occasion)
        notes = {
            # Members are judged against the pool before its bounds, which may depend on the unit.
            "reference": _at(JUDGED, levels, free),
            "luck": np.full(len(tasks), luck(float(occasion.series_tasks.sum()))),
            "standing": standing,
            "pool": pool.quantiles,
            "bounds": pool.bounds,
            **recalibration,
        }
        if not started:
            return Combined(bounded_mixture(members, weight, occasion), weight, notes)
        return Combined(occasion.tabulated(members, values), weight, notes)

    def _recalibrated(
        self, tasks: Tasks, values: Floats, pool: Pool, occasion: Occasion
    ) -> tuple[Floats, dict[str, Floats]]:
        """The pool's `values` once corrected, and notes on all that was proposed."""
        levels, support, siblings = occasion.levels, occasion.support, occasion.series_tasks
        made = self.corrections.propose(
            tasks.series, tasks.horizon, siblings[tasks.series], occasion.beat
        )
        masses = np.zeros((len(tasks), 3, 2))
        if self.skill.started and occasion.settings.corrections:
            values = pool.corrected(values, levels, made.applied)
            # A count on a bound is one whole number among others, and stands for the curve near it.
            if not support.whole and (support.lower > -inf or support.upper < inf):
                proposed = self.atoms.propose(values, levels, pool.bounds, occasion.beat)
                values = proposed.moved(values, levels, pool.bounds)
                masses = np.stack([proposed.stated, proposed.offered, proposed.share], axis=1)
        notes = {"revision": made.revision, "offered": made.offered, "shares": made.shares}
        return values, notes | {"masses": masses}


def uncorrected(issued: Issued) -> Stack:
    """The composites as they were before any recalibration.

    Quantities are exact at the standard levels, and interpolated between them.
    """
    notes = issued.per_task
    if "pool" not in notes:
        return issued.composite
    if "bounds" not in notes:
        form = chances(issued.composite)
        return Stack.of([type(form)(notes["pool"], form.labels)])
    lower, upper = notes["bounds"].T
    levels = np.concatenate([[0.0], STANDARD_LEVELS, [1.0]])
    return Stack.of([Gridded.at(levels, np.column_stack([lower, notes["pool"], upper]))])


def _with_spreads(lesson: Lesson, members: Panel, bare: Bools) -> Lesson:
    """Points that had no spread yet made a pool unlike any later one, which teaches it nothing."""
    if not bare.any():
        return lesson
    counts = np.bincount(members.task, ~bare) > 0
    return replace(lesson, entries=[(outcome, sign * counts) for outcome, sign in lesson.entries])


def _at(wanted: Floats, levels: Floats, values: Floats) -> Floats:
    return values[:, levels.searchsorted(wanted - 1e-9)]


def _blended(members: Panel, weight: Floats, levels: Floats, mixed: Floats) -> Floats:
    """The mean of the members' quantiles in the middle, giving way to the mixture in the tails."""
    averaged = mean_quantiles(members.forecasts, members.task, weight, levels)
    return np.sort(averaged + (mixed - averaged) * (2 * levels - 1) ** 4, axis=1)


def _judge_quantities(
    members: Panel, lesson: Lesson, pooled: Floats, chance: Floats
) -> tuple[Floats, Floats, Floats]:
    """The losses, places and scales that `Skill` learns from."""
    task, own, scale = members.task, members.forecasts.quantile(JUDGED), scale_of(pooled)
    # Where the pool may just have been lucky, the cap does not follow it all the way down.
    least = loss(pooled, pooled[:, MIDDLE]) * (1 + 3 * chance)
    losses = np.empty((len(lesson.entries), len(task), 2))
    for pair, (outcome, _) in zip(losses, lesson.entries, strict=True):
        reference = loss(pooled, outcome)
        worst = _WORST_LOSS * np.maximum(reference, least)
        pair[:, 0] = np.minimum(loss(own, outcome[task]), worst[task])
        pair[:, 1] = reference[task]
        # One outlying outcome would otherwise set the usual loss, and drown every other round.
        pair /= np.maximum(ratio(reference, _WORST_SHOCK * scale), 1)[task, None]
    # A shift of d scales costs a normal forecast about d^2 / 4 scales. Far gaps level off at 3.
    gaps = ratio(own[:, 1::3] - pooled[task, 1::3], scale[task, None])
    return losses, 3 * np.tanh(gaps / 3) / np.sqrt(4 * gaps.shape[1]), scale
