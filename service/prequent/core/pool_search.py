"""Quantiles of a mixture of any forms, from its exact CDF.

Smooth densities and counts have searches of their own. The rest take a bracketed one, which runs on
the normal scale, where most CDFs are nearly straight. It tries a point at which the CDF may jump
before any point beside it, so that it lands exactly on atoms.
"""

from dataclasses import dataclass

import numpy as np

from prequent.core import gaussian
from prequent.core.arrays import Bools, Floats
from prequent.core.distribution import LEVEL_SLACK, Precedence
from prequent.core.mixture import Mixture, Way
from prequent.core.pool_smooth import smooth_quantiles
from prequent.core.rows import pick, quiet, rank
from prequent.core.stack import by_form
from prequent.core.whole_search import whole_quantiles

_CELLS = 60_000
_MOST_STEPS = 300  # at least every third step halves the bracket


@quiet
def search_quantiles(mixture: Mixture, levels: Floats) -> Floats:
    """Each task's quantiles at ascending levels, with shape (tasks, levels)."""
    values = np.empty((len(mixture), len(levels)))
    ends = (levels <= 0) | (levels >= 1)
    inner = slice(None)
    if ends.any():
        least, most = mixture.extremes(levels[ends])
        values[:, ends] = np.where(levels[ends] < 0.5, least, most)
        inner = slice(int(np.count_nonzero(levels <= 0)), int(np.count_nonzero(levels < 1)))
    if count := len(levels[inner]):
        for tasks in mixture.runs(_CELLS // count):
            values[tasks, inner] = mixture.run(tasks).solved(levels[inner], _WAYS)
    return values


def _are_smooth(mixture: Mixture) -> Bools:
    """Members must share their support, since the mixture has a kink where one's begins."""
    smooth = np.zeros(len(mixture), np.bool_)
    for support in {form.smooth_on for _, form in by_form(mixture.members)} - {None}:
        smooth |= mixture.all_members(lambda form, on=support: form.smooth_on == on)  # type: ignore[misc]
    return smooth


def _are_counts(mixture: Mixture) -> Bools:
    return mixture.all_members(lambda form: form.whole and form.precedence is Precedence.FAMILY)


def _count_quantiles(mixture: Mixture, levels: Floats) -> Floats:
    mean, between, within = mixture.moments()
    return whole_quantiles(mixture.take, mean, between + within, levels)


@dataclass
class _Brackets:
    """Each quantile lies between `old` and `new`, whose misses in z have opposite signs."""

    old: Floats
    old_miss: Floats
    new: Floats
    new_miss: Floats

    def only(self, tasks: Bools) -> _Brackets:
        return _Brackets(*(ends[tasks] for ends in vars(self).values()))

    def trial(self, *, halve: Bools | bool) -> Floats:
        share = self.new_miss / (self.new_miss - self.old_miss)
        share = np.where((share > 0) & (share < 1) & np.logical_not(halve), share, 0.5)
        return self.new + share * (self.old - self.new)

    def narrow(self, x: Floats, miss: Floats) -> None:
        """Anderson and Björck's step: an end that stays counts for less, so that it soon moves."""
        stays = (miss < 0) == (self.new_miss < 0)
        damping = 1 - miss / self.new_miss
        damped = self.old_miss * np.where(damping > 0, damping, 0.5)
        self.old_miss = np.where(stays, damped, self.new_miss)
        self.old = np.where(stays, self.old, self.new)
        self.new, self.new_miss = x, miss


def _probits(mixture: Mixture, x: Floats, *, jumps: bool) -> tuple[Floats, Floats]:
    """The z of F(x-) and of F(x)."""
    right = gaussian.quantile(mixture.cdf(x))
    return gaussian.quantile(mixture.cdf_left(x)) if jumps else right, right


def _bracketed(mixture: Mixture, levels: Floats) -> Floats:
    """A quantile lies between its members' least and greatest, and those of all levels grid it."""
    least, most = mixture.extremes(levels)
    # Aiming just short of the level finds the near side of a gap, however the sums round.
    goal = gaussian.quantile(levels) - 2 * LEVEL_SLACK
    grid = np.sort(np.hstack([least, most]))
    jumps = bool(np.isfinite(mixture.last_break(grid[:, -1])).any())
    left, right = _probits(mixture, grid, jumps=jumps)
    reached = rank(right, np.broadcast_to(goal, least.shape), strict=True)
    above = np.minimum(reached, grid.shape[1] - 1)
    below = np.maximum(reached - 1, 0)
    brackets = _Brackets(
        pick(grid, below), pick(right, below) - goal, pick(grid, above), pick(left, above) - goal
    )
    settled = (above == below) | (brackets.new_miss <= 0) | (least == most)
    values = np.where(settled, brackets.new, np.nan)
    _refine(mixture, goal, brackets, values, jumps=jumps)
    return np.minimum(np.maximum(values, least), most)


def _refine(
    mixture: Mixture, goal: Floats, brackets: _Brackets, values: Floats, *, jumps: bool
) -> None:
    """Fills the NaNs of `values`. Each is written once, whatever its neighbours still need."""
    tasks, unknown = np.arange(len(values)), np.isnan(values)
    found, earlier_width = values.copy(), np.abs(brackets.new - brackets.old)
    for step in range(_MOST_STEPS):
        busy = np.count_nonzero(unknown, axis=1) > 0
        if not busy.all():
            values[tasks] = found
            if not busy.any():
                return
            mixture, brackets = mixture.only(busy), brackets.only(busy)
            tasks, unknown, found = tasks[busy], unknown[busy], found[busy]
            earlier_width = earlier_width[busy]
        low, high = np.minimum(brackets.old, brackets.new), np.maximum(brackets.old, brackets.new)
        slow: Bools | bool = False
        if step % 3 == 0 and step > 3:
            slow, earlier_width = high - low > earlier_width / 4, high - low
        # Beside a steep rise a trial can round onto an end, long before the bracket has closed.
        just_above = np.nextafter(low, high)
        closed = just_above >= high
        x = np.maximum(np.minimum(brackets.trial(halve=slow), np.nextafter(high, low)), just_above)
        if jumps:
            jump = mixture.last_break(x)
            x = np.where(jump > low, jump, x)
        left, right = _probits(mixture, x, jumps=jumps)
        miss = np.where(right < goal, right - goal, np.maximum(left - goal, 0))
        done = unknown & (closed | (np.abs(miss) < LEVEL_SLACK))
        found[done] = x[done]
        unknown ^= done
        brackets.narrow(x, miss)
    values[tasks] = np.where(unknown, brackets.new, found)


_WAYS: tuple[Way, ...] = (
    (lambda mixture: mixture.sizes == 1, lambda mixture, levels: mixture.members.quantile(levels)),
    (_are_smooth, smooth_quantiles),
    (_are_counts, _count_quantiles),
    (lambda _: True, _bracketed),
)
