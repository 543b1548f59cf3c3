"""Single outcomes that someone should look at: ones that no member foresaw, and big revisions."""

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.distribution import Form
from prequent.core.stack import by_form
from prequent.engine.events import Example
from prequent.engine.panel import Panel
from prequent.engine.releases import Releases

_RULED_OUT = 1e-5
_DEVIATIONS = 5.0
_SPREADS = 3.0  # about four standard deviations
_TIMES_USUAL = 3.0

Sighting = tuple[int, Example]


def ruled_out(releases: Releases, panel: Panel) -> Bools:
    """Which fresh outcomes every member with a range had all but ruled out."""
    first = releases.first
    ranged, inside = np.zeros((2, len(first)), bool)
    # Only outcomes that the composite found unlikely are put to the members.
    unlikely = releases.fresh & (releases.stray(first, first).any(axis=1) | (not releases.numeric))
    if unlikely.any():
        rows = np.flatnonzero(panel.member & unlikely[panel.task])
        task = panel.task[rows]
        for own, form in by_form(panel.forecasts.take(rows)):
            has_range, beyond = _beyond(form, first[task[own]])
            ranged[task[own][has_range]] = True
            inside[task[own][has_range & ~beyond]] = True
    outside: Bools = ranged & ~inside
    return outside


def outside_all_ranges(releases: Releases, outside: Bools) -> Sighting | None:
    if not len(tasks := releases.distinct(outside)):
        return None
    return _worst(releases, tasks, releases.first, releases.median, releases.first_as_of)


def large_revisions(releases: Releases, usual: Floats) -> Sighting | None:
    """Revisions far beyond both the `usual` ones (down, up) and the composite's own spread."""
    before = np.where(releases.fresh, releases.first, releases.previous)
    change = releases.outcome - before
    if not releases.numeric or not (abs(change) > 0).any():
        return None
    noise = np.where(releases.spread > 0, _SPREADS * releases.spread, releases.scale)
    unusual = _TIMES_USUAL * np.where(change > 0, usual[1], usual[0]) * releases.scale
    tasks = releases.distinct(abs(change) > np.maximum(noise, unusual))
    if not len(tasks):
        return None
    return _worst(releases, tasks, releases.outcome, before, releases.as_of)


def _beyond(form: Form, outcomes: Floats) -> tuple[Bools, Bools]:
    """Which forecasts state a range, and which outcomes lie beyond it."""
    impossible = np.isneginf(form.log_density(outcomes))
    if not form.numeric:
        return np.ones(len(form), bool), impossible
    variance = form.variance()
    tail = np.minimum(form.cdf(outcomes), 1 - form.cdf_left(outcomes))
    # A few samples leave no probability at all beyond their range, so distance counts as well.
    far = abs(outcomes - form.mean()) > _DEVIATIONS * np.sqrt(variance)
    return variance > 0, impossible | (far & (tail < _RULED_OUT))


def _worst(
    releases: Releases, tasks: Ints, value: Floats, expected: Floats, as_of: Ints
) -> Sighting:
    size = abs(value - expected)[tasks] / np.where(releases.spread > 0, releases.spread, 1)[tasks]
    worst = tasks[np.argmax(np.nan_to_num(size))]
    place = (int(column[worst]) for column in (releases.round, releases.series, releases.horizon))
    number, series, horizon = place
    figures = float(value[worst]), None if np.isnan(expected[worst]) else float(expected[worst])
    return int(as_of[tasks].min()), Example(len(tasks), number, series, horizon, *figures)
