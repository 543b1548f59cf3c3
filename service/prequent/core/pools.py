"""Ways to combine the members of each task.

Members come as a sparse batch: row i of `members` has `weights[i]` in task `task[i]`. Tasks are
sorted and numbered from 0 without gaps, and each one's weights sum to 1. Levels are ascending.
"""

from collections.abc import Callable, Sequence

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.categories import Categories
from prequent.core.cores import for_each
from prequent.core.distribution import Distribution, Form, Precedence
from prequent.core.families.normal import Normal, NormalMixture
from prequent.core.mixture import Mixture, Way
from prequent.core.pool_draws import draw_quantiles
from prequent.core.pool_search import search_quantiles
from prequent.core.pool_sweep import LEAST_TAIL, sweep_quantiles
from prequent.core.quantiles import Gridded, Tabulated, TabulatedCounts
from prequent.core.samples import Samples
from prequent.core.stack import Stack, by_form

_CELLS = 64_000
_HALF_SLACK = 1e-9  # a running weight this near one half is one half
_TAILS = np.array([1e-4, 2.5e-4, 1e-3, 2.5e-3, 5e-3, 0.025])
_FINE = np.sort(np.concatenate([np.arange(1, 100) / 100, _TAILS, (1 - _TAILS).round(6)]))


def fine_levels(extra: Floats) -> Floats:
    """The percentiles, .025, .975, tails out to 1e-4, and the `extra` levels inside (0, 1)."""
    extra = extra[(extra > 0) & (extra < 1)]
    distinct = (np.abs(_FINE[:, None] - extra) > 1e-12).all(axis=1)
    return np.union1d(_FINE[distinct], extra)


def mixture_moments(
    members: Distribution, task: Ints, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each mixture's mean, and the parts of its variance between and within the members."""
    mix = Mixture(members, task, weights).without_idle()
    moments = np.empty((3, len(mix)))
    for tasks in mix.runs(2 * _CELLS // _width(members)):
        block = mix.run(tasks)
        moments[:, tasks] = block.moments()
    return moments[0], moments[1], moments[2]


def mixture_quantiles(members: Distribution, task: Ints, weights: Floats, levels: Floats) -> Floats:
    """The quantiles of the linear pool, whose CDF is the weighted mean of the members' CDFs."""
    return _by_block(_linear_pool, Mixture(members, task, weights), levels, _width(members))


def mean_quantiles(members: Distribution, task: Ints, weights: Floats, levels: Floats) -> Floats:
    """The weighted mean of the members' quantiles at each level."""
    return _by_block(_mean, Mixture(members, task, weights), levels, len(levels) // 8)


def median_quantiles(members: Distribution, task: Ints, weights: Floats, levels: Floats) -> Floats:
    """The weighted median at each level: a member's value, or the midpoint of two that tie."""
    return _by_block(_median, Mixture(members, task, weights), levels, len(levels) // 8)


def _width(members: Distribution) -> int:
    parts = members.parts if isinstance(members, Stack) else [members]
    return max([16, *(part.numbers.shape[1] for part in parts if isinstance(part, Form))])


def _by_block(
    pool: Callable[[Mixture, Floats], Floats], mix: Mixture, levels: Floats, width: int
) -> Floats:
    values = np.empty((len(mix), len(levels)))

    def fill(tasks: slice) -> None:
        values[tasks] = pool(mix.run(tasks).without_idle(), levels)

    for_each(fill, mix.runs(_CELLS // max(width, 1)))
    return values


def _mean(mix: Mixture, levels: Floats) -> Floats:
    own = mix.members.quantile(levels)
    # Where the members agree, rounding must not move their value off an outcome that equals it.
    return np.clip(mix.average(own), mix.reduce(np.minimum, own), mix.reduce(np.maximum, own))


def _median(mix: Mixture, levels: Floats) -> Floats:
    own = mix.members.quantile(levels)
    values = np.empty((len(mix), len(levels)))
    for tasks, rows in mix.by_size:
        size = rows.shape[1]
        answers = np.ascontiguousarray(own[rows].transpose(0, 2, 1))
        weights = mix.weights[rows]
        if (weights == weights[:, :1]).all():
            middle = np.sort(answers)[..., [(size - 1) // 2, size // 2]]
        else:
            order = np.argsort(answers)
            running = np.take_along_axis(weights[:, None, :], order, axis=2).cumsum(axis=2)
            places = [(running < 0.5 + slack).sum(axis=2) for slack in (-_HALF_SLACK, _HALF_SLACK)]
            chosen = np.take_along_axis(order, np.stack(places, axis=2), axis=2)
            middle = np.take_along_axis(answers, chosen, axis=2)
        values[tasks] = (middle[..., 0] + middle[..., 1]) / 2
    return values


def _is_sweepable(mix: Mixture) -> Bools:
    """A family is approximated by arcs only beside quantiles, which are interpolated anyway."""
    no_family = mix.all_members(lambda form: form.precedence is not Precedence.FAMILY)
    no_quantiles = mix.all_members(lambda form: form.precedence is not Precedence.QUANTILES)
    piecewise = mix.all_members(lambda form: form.piecewise)
    several: Bools = mix.sizes > 1
    return several & piecewise & (no_family | ~no_quantiles)


def _swept(mix: Mixture, levels: Floats) -> Floats:
    pooled = sweep_quantiles(mix, levels)
    if (far := np.minimum(levels, 1 - levels) < LEAST_TAIL).any():
        pooled[:, far] = search_quantiles(mix, levels[far])
    if any(form.precedence is Precedence.FAMILY for _, form in by_form(mix.members)):
        # Arcs only approximate a family, and must not carry the pool past every member.
        return pooled.clip(*mix.extremes(levels))
    return pooled


_WAYS: tuple[Way, ...] = (
    (lambda mix: mix.all_members(lambda form: isinstance(form, Samples)), draw_quantiles),
    (_is_sweepable, _swept),
    (lambda _: True, search_quantiles),
)


def _linear_pool(mix: Mixture, levels: Floats) -> Floats:
    return np.maximum.accumulate(mix.solved(levels, _WAYS), axis=1)


def tabulate(
    members: Distribution,
    levels: Floats,
    values: Floats,
    lower: Floats | float,
    upper: Floats | float,
) -> Form:
    """`values` as whole distributions within the bounds, which are shared or given by row.

    They have a density if every member has one, and a mass if every member is of counts.
    """
    forms = [form for _, form in by_form(members)]
    kind = Gridded
    if all(form.whole for form in forms):
        kind, lower = TabulatedCounts, np.maximum(lower, 0)
    elif all(_is_smooth(form) for form in forms):
        kind = Tabulated
    inner = (levels > 0) & (levels < 1)
    numbers = np.empty((len(values), inner.sum() + 2))
    numbers[:, 0], numbers[:, -1] = lower, upper
    inner_values = values if inner.all() else values[:, inner]
    np.clip(inner_values, numbers[:, :1], numbers[:, -1:], out=numbers[:, 1:-1])
    return kind.at(np.concatenate([[0.0], levels[inner], [1.0]]), numbers)


def _is_smooth(form: Form) -> bool:
    return form.states_density and not form.whole


def tabulate_by_task(
    members: Distribution,
    task: Ints,
    levels: Floats,
    values: Floats,
    lower: Floats | float,
    upper: Floats | float,
) -> Distribution:
    """As `tabulate`, but each task's own members decide what its distribution states."""
    mix = Mixture(members, task, np.ones(len(task)))
    whole, smooth = mix.all_members(lambda form: form.whole), mix.all_members(_is_smooth)
    low, high = np.broadcast_to(lower, len(mix)), np.broadcast_to(upper, len(mix))
    return _assemble(
        [
            (own, tabulate(mix.only(own).members, levels, values[own], low[own], high[own]))
            for own in (whole, smooth, ~whole & ~smooth)
            if own.any()
        ]
    )


def _assemble(groups: Sequence[tuple[Bools, Distribution]]) -> Distribution:
    """One batch in the order of the tasks, from batches for disjoint sets of them."""
    if len(groups) == 1:
        return groups[0][1]
    tasks = np.concatenate([np.empty(0, np.int64), *(np.flatnonzero(own) for own, _ in groups)])
    return Stack.of([batch for _, batch in groups]).take(np.argsort(tasks))


def mixture(members: Distribution, task: Ints, weights: Floats, levels: Floats) -> Distribution:
    """The linear pool: exact for normals, categories and events, and else tabulated at `levels`."""
    mix = Mixture(members, task, weights).without_idle()
    normal = mix.all_members(lambda form: isinstance(form, Normal | NormalMixture))
    categorical = mix.all_members(lambda form: isinstance(form, Categories))
    alone = (mix.sizes == 1) & ~normal & ~categorical
    alone &= mix.all_members(lambda form: form.stated_quantiles() is None)
    groups: list[tuple[Bools, Distribution]] = []
    if normal.any():
        groups.append((normal, _mix_normals(mix.only(normal))))
    if categorical.any():
        groups.append((categorical, _mix_categories(mix.only(categorical))))
    if alone.any():
        groups.append((alone, mix.only(alone).members))
    if (rest := ~(normal | categorical | alone)).any():
        groups.append((rest, _mix_tabulated(mix.only(rest), levels)))
    return _assemble(groups)


def _mix_tabulated(mix: Mixture, levels: Floats) -> Distribution:
    values = mixture_quantiles(mix.members, mix.task, mix.weights, levels)
    lower, upper = search_quantiles(mix, np.array([0.0, 1.0])).T
    return tabulate_by_task(mix.members, mix.task, levels, values, lower, upper)


def _mix_normals(mix: Mixture) -> NormalMixture:
    parts = []
    for rows, form in by_form(mix.members):
        own = form.components() if isinstance(form, NormalMixture) else None
        member = rows[own.task] if own else rows
        normals = own.members if own else form
        assert isinstance(normals, Normal)
        weights = mix.weights[member] * (own.weights if own else 1)
        parts.append((member, np.column_stack([normals.numbers, weights])))
    member, components = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(member, kind="stable")
    task = mix.task[member[order]]
    place = np.arange(len(task)) - np.searchsorted(task, task)
    numbers = np.zeros((len(mix), 3, place.max() + 1))
    numbers[task, :, place] = components[order]
    return NormalMixture(numbers.reshape(len(mix), -1))


def _mix_categories(mix: Mixture) -> Form:
    """Columns are matched by label, in the order of the member that has the most."""
    parts = list(by_form(mix.members))
    forms = sorted((form for _, form in parts), key=lambda form: -len(form.labels))
    labels = tuple(dict.fromkeys(label for form in forms for label in form.labels))
    numbers = np.zeros((len(mix.task), max(len(labels), 1)))
    for rows, form in parts:
        # An event has one column and no label.
        columns = [labels.index(label) for label in form.labels] or [0]
        numbers[rows[:, None], np.array(columns)] = form.numbers
    return type(forms[0])(np.minimum(mix.average(numbers), 1), labels)
