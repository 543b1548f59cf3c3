"""What a calibration alarm means in practice: how large the error is, and where it is worst."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from prequent.core import gaussian
from prequent.core.arrays import Floats, Ints
from prequent.core.dependence import ratio
from prequent.engine.events import ERRORS_GROWING
from prequent.engine.records import KEY_SEPARATOR
from prequent.reporting import verdict
from prequent.reporting.tally import pit_below
from prequent.reporting.verdict import percent

_NAMED = 3
_MANY = 200  # outcomes, which are enough to read a tail quantile from
_FAR = 1e-12
_LEGIBLE = 3  # beyond this factor, the PIT of the worst outcomes rounds to 0 or 1


@dataclass(frozen=True)
class Explanation:
    size: str
    horizons: str | None = None
    series: str | None = None


@dataclass(frozen=True)
class _Measure:
    """`figure` is averaged over tasks, and `badness` says which averages are the worst."""

    size: str
    figure: Floats
    badness: float
    shown: Callable[[float], str] = percent


class Record:
    """One model's scored forecasts as arrays, with NaN where a column does not apply."""

    def __init__(self, columns: dict[str, Floats]) -> None:
        self._columns = columns

    @classmethod
    def of_each(cls, scored: pl.DataFrame) -> dict[str, "Record"]:
        events = verdict.event_terms()
        columns = scored.select(
            *("model", "round", "series_number", "pit_low", "pit_high", "ae_median", "log_score"),
            pl.col("horizon").fill_null(0),
            *(held.alias(f"held_{level}") for level, held in verdict.intervals().items()),
            *(events[name].alias(name) for name in ("promised", "happened", "favoured", "won")),
            above=(1 - pit_below(0.5)).fill_null((1 - pl.col("bias")) / 2),
            inside=pit_below(0.975) - pit_below(0.025),
        ).with_columns(pl.exclude("model").cast(pl.Float64))
        return {
            str(model): cls({column.name: column.to_numpy() for column in own})
            for (model,), own in columns.partition_by(
                "model", as_dict=True, include_key=False
            ).items()
        }

    def __len__(self) -> int:
        return len(self["round"])

    def __getitem__(self, name: str) -> Floats:
        return self._columns[name]

    def has(self, name: str) -> bool:
        return not np.isnan(self[name]).all()

    def mean(self, name: str) -> float:
        return float(np.nanmean(self[name]))

    def between(self, first: int, last: int) -> "Record":
        rows = (first <= self["round"]) & (self["round"] <= last)
        return Record({name: values[rows] for name, values in self._columns.items()})


def explain(kind: str, record: Record, first: int, last: int, series: Sequence[str]) -> Explanation:
    """From the rounds `first` to `last`, and their outcomes as they stand now."""
    during = record.between(first, last)
    if not len(during):
        return Explanation("none of the selected forecasts has an outcome now")
    if kind == ERRORS_GROWING:
        measure = _growth(during, record.between(0, first - 1))
    elif kind in ("too_low", "too_high"):
        measure = _shift(during, 1 if kind == "too_low" else -1)
    else:
        measure = _spread(during, 1 if kind == "too_narrow" else -1)
    return Explanation(
        measure.size,
        _worst(during["horizon"], measure, str),
        _worst(during["series_number"], measure, lambda n: series[n].replace(KEY_SEPARATOR, "/")),
    )


def _spread(record: Record, sign: int) -> _Measure:
    if record.has("promised"):
        size = verdict.WINS.format(percent(record.mean("favoured")), percent(record.mean("won")))
        return _Measure(size, record["won"] - record["favoured"], -sign, "{:+.0%}".format)
    if not record.has("pit_low"):
        given = np.exp(-record["log_score"])
        size = f"it gave the category that happened {percent(float(np.nanmean(given)))} on average"
        return _Measure(size, given, -sign)
    levels = [level for level in (95, 90, 80, 50) if record.has(f"held_{level}")]
    if not levels:
        size = f"its central 95% held {percent(record.mean('inside'))} of outcomes"
        return _Measure(size, record["inside"], -sign)
    level = levels[0] if sign > 0 else levels[-1]
    size = f"its {level}% intervals held {percent(record.mean(f'held_{level}'))} of outcomes"
    factor = _stretch(_scores(record), level / 100)
    if factor > _LEGIBLE and sign > 0:
        size += f"; they should have been over {_LEGIBLE} times wider"
    elif factor > 1.05 and sign > 0:
        size += f"; about {factor:.1f} times wider would have been right"
    elif factor < 0.95 and sign < 0:
        size += f"; about {percent(factor)} of their width would have been right"
    return _Measure(size, record[f"held_{level}"], -sign)


def _shift(record: Record, sign: int) -> _Measure:
    if record.has("promised"):
        rates = percent(record.mean("promised")), percent(record.mean("happened"))
        excess = record["happened"] - record["promised"]
        return _Measure(verdict.RATES.format(*rates), excess, sign, "{:+.0%}".format)
    beyond = record["above"] if sign > 0 else 1 - record["above"]
    side = "above" if sign > 0 else "below"
    size = f"{percent(float(np.nanmean(beyond)))} of outcomes were {side} its"
    if not record.has("pit_low"):
        return _Measure(f"{size} points", beyond, 1)
    shift = sign * float(np.median(_scores(record)))
    amount = f"over {2 * _LEGIBLE}" if shift > 2 * _LEGIBLE else f"about {shift:.1f}"
    move = f"; {amount} SD {'higher' if sign > 0 else 'lower'} would have been right"
    return _Measure(f"{size} median{move if shift >= 0.05 else ''}", beyond, 1)


def _growth(during: Record, before: Record) -> _Measure:
    """Each error is set against its own series' earlier ones, since series differ in size."""
    own, earlier = (record["series_number"].astype(np.int64) for record in (during, before))
    count = np.bincount(earlier, minlength=own.max() + 1).astype(float)
    usual = ratio(np.bincount(earlier, before["ae_median"], len(count)).astype(float), count)[own]
    if not usual.any():
        return _Measure("its errors are larger than they were", np.full(len(own), np.nan), 1)
    times = np.where(usual > 0, ratio(during["ae_median"], usual), np.nan)
    size = f"its errors were {np.nanmean(times):.1f} times as large as before"
    return _Measure(size, times, 1, "{:.1f} times".format)


def _scores(record: Record) -> Floats:
    """The outcomes on the normal scale of their forecasts."""
    pit = (record["pit_low"] + record["pit_high"]) / 2
    return gaussian.quantile(pit[~np.isnan(pit)].clip(_FAR, 1 - _FAR))


def _stretch(scores: Floats, level: float) -> float:
    if len(scores) < _MANY:
        return float(np.sqrt(np.mean(scores**2)))
    return float(np.quantile(abs(scores), level) / gaussian.quantile(np.array((1 + level) / 2)))


def _worst(group: Floats, measure: _Measure, name: Callable[[int], str]) -> str | None:
    known = ~np.isnan(measure.figure)
    groups, place, n = np.unique(group[known], return_inverse=True, return_counts=True)
    if len(groups) < 2:
        return None
    mean = np.bincount(place, measure.figure[known]) / n
    # A group with few outcomes is extreme by chance, so it has to stand out further.
    standing = measure.badness * (mean - measure.figure[known].mean()) * np.sqrt(n)
    worst: Ints = np.argsort(-standing, kind="stable")[: min(_NAMED, len(groups) // 2)]
    return ", ".join(f"{name(int(groups[g]))} ({measure.shown(mean[g])})" for g in worst)
