"""The alarms' work on one piece of the news: all that needs the forecasts themselves."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prequent.core.arrays import Bools, Floats
from prequent.core.bets import NARROW, SHAPE, payoffs, staked
from prequent.core.detector import Returns, span_of
from prequent.core.stack import by_form
from prequent.engine.incidents import ruled_out
from prequent.engine.issued import News
from prequent.engine.point_errors import Misses
from prequent.engine.releases import Dates, Releases, answers
from prequent.engine.results import COMPOSITE_NUMBER


class Doubts(NamedTuple):
    """Down and up: the `usual` revision, and whether first releases that stray are distrusted."""

    usual: Floats
    strays: Bools


@dataclass(frozen=True)
class Inspection:
    """`outside` marks the outcomes that the members had ruled out. Only fresh tasks bring
    `returns`, and only points `misses`. Models are numbered from the composite."""

    usual: Floats
    releases: Releases
    outside: Bools
    returns: Returns | None = None
    misses: Misses | None = None


def inspected(news: News, dates: Dates, doubts: Doubts) -> Inspection:
    releases = Releases.of(news, dates)
    bets = _settled(news, releases, *_range(releases, doubts)) if dates.fresh.any() else ()
    return Inspection(doubts.usual, releases, ruled_out(releases, news.panel), *bets)


def _range(releases: Releases, doubts: Doubts) -> tuple[Floats, Floats]:
    """Where each outcome may lie once it has been revised."""
    least, most = releases.within(doubts.usual)
    if doubts.strays.any():
        suspect = (releases.stray(least, most) & doubts.strays).any(axis=1)
        median = np.where(suspect, releases.median, releases.first)
        least, most = np.minimum(least, median), np.maximum(most, median)
    return least, most


def _settled(
    news: News, releases: Releases, least: Floats, most: Floats
) -> tuple[Returns, Misses | None]:
    given = answers(news, releases.fresh)
    task, model = (np.concatenate([answer[i] for answer in given]) for i in (0, 1))
    paid, errors = np.empty((len(task), *SHAPE)), np.full(len(task), np.nan)
    start = 0
    for _, _, forecasts in given:
        for rows, form in by_form(forecasts):
            own = task[start + rows]
            low, high = (least[own], most[own]) if form.ordered else (releases.first[own],) * 2
            paid[start + rows] = payoffs(form, least=low, most=high)
            if not form.states_uncertainty:
                point = form.mean()
                errors[start + rows] = np.clip(point, low, high) - point
        start += len(forecasts)
    row, span, misses = model - COMPOSITE_NUMBER, span_of(news.number - releases.round)[task], None
    if len(points := np.flatnonzero(~np.isnan(errors))):
        staked(paid)[points, NARROW] = 1  # these are settled against the points' own record
        misses = Misses(row[points], span[points], releases.series[task[points]], errors[points])
    return Returns.of(row, span, paid), misses
