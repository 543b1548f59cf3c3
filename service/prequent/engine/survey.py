"""Brings what is known of a target's rounds up to date, looking only at those that have changed."""

import msgspec
import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine import digests, knowledge
from prequent.engine.census import Census, Firsts
from prequent.engine.clock import EARLIEST, LATEST, Span
from prequent.engine.columns import Records, integers
from prequent.engine.digests import Digests
from prequent.engine.history import History
from prequent.engine.stock import Stock
from prequent.engine.summaries import Summaries


class Count(msgspec.Struct, frozen=True):
    """A census, and what it was taken from: the stock's `basis` and `holdings`.

    `times` are those of all versions, whether they count or not, since they give the `step`.
    """

    basis: int
    holdings: Records
    times: Firsts
    step: Span
    census: Census


class Survey(msgspec.Struct, frozen=True):
    """What one run leaves for the next. A round's summaries stand while its `grounds` do."""

    count: Count
    grounds: Digests
    summaries: Summaries


def recount(stock: Stock, earlier: Count | None, step: Span | None = None) -> tuple[Count, int]:
    """The count now, and the origin before which it is as it was."""
    cut, times, census = EARLIEST, Firsts(), Census()
    if earlier and earlier.basis == stock.basis:
        cut, step = _first_difference(earlier.holdings, stock.holdings), earlier.step
        times, census = earlier.times.before(cut), earlier.census.before(cut)
    origins, implied = stock.holdings["origin"], None
    for run in stock.runs(origins[origins >= cut]):
        versions = stock.versions(run)
        times = times.then(versions["time"], integers(versions["origin"]))
        # Deadlines need the step, which later rounds seldom change: so assume it, and check.
        if step is None:
            step = _step(stock, times)
            implied = step if run[-1] == origins[-1] else None
        census = census.then(stock.counted(run, step, versions))
    implied = implied or _step(stock, times)
    if step not in (None, implied):
        return recount(stock, None, implied)
    return Count(stock.basis, stock.holdings, times, implied, census), cut


def _step(stock: Stock, times: Firsts) -> Span:
    origins = pl.Series(stock.holdings["origin"])
    return stock.inputs.step_given(origins, pl.Series(times.values, dtype=pl.Int64))


def _first_difference(before: Records, after: Records) -> int:
    shared = min(len(before), len(after))
    row = int(np.argmax(np.append(before[:shared] != after[:shared], True)))
    return min(
        [
            *before["origin"][row : row + 1].tolist(),
            *after["origin"][row : row + 1].tolist(),
            LATEST,
        ]
    )


def grounds(history: History, count: Count) -> Digests:
    """For each round, a digest of all that its layout depends on, apart from the forecasts: the
    outcomes for its span of times, the steps that hear of them, and the standing of its models."""
    origins, rounds, inputs = history.origins, count.census.rounds, history.inputs
    time, each = _outcomes(history)
    if history.settings.absent == "zero":
        times = pl.Series("time", count.times.values, pl.Int64).to_frame()
        reached = knowledge.reached(times, history.released)
        more, as_of = (integers(reached[name]) for name in ("time", "as_of"))
        zeros = digests.of_rows(more, as_of, np.searchsorted(origins, as_of))
        time, each = np.concatenate([time, more]), np.concatenate([each, zeros])
    standings = digests.of_rows(
        np.arange(len(history.priors)), history.priors, history.member_priors
    )
    joined = np.searchsorted(origins, count.census.models.since)
    excluded = np.array([origin for _, origin in inputs.exclusions], np.int64)
    return digests.of_rows(
        digests.between(time, each, rounds["earliest"], rounds["latest"]),
        np.cumsum(digests.totals(joined, standings, len(origins))),
        digests.between(excluded, digests.of_values(inputs.exclusions), origins, origins),
        digests.of_values([history.roster.categories]),
    )


def _outcomes(history: History) -> tuple[Ints, Digests]:
    rows = knowledge.chosen(history.released, history.settings.release)
    series, time, as_of = rows["series"], integers(rows["time"]), integers(rows["as_of"])
    assert isinstance(series.dtype, pl.Enum)
    # Most targets never use these columns, and the names keep the others from being confused.
    rare = [rows[name] for name in ("origin", "horizon", "lower", "upper") if rows[name].count()]
    return time, digests.of_rows(
        digests.of_values(series.dtype.categories.to_list())[integers(series)],
        *(time, as_of, np.searchsorted(history.origins, as_of)),
        *(rows[name].to_numpy() for name in ("value", "counts")),
        digests.of_values([[column.name for column in rare]]),
        *(integers(c) if c.dtype.is_integer() else c.to_numpy() for c in rare),
    )
