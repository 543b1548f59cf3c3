"""What a calibration alarm means in practice: how large the error is, and where it is worst."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.dependence import ratio
from prequent.engine.events import ERRORS_GROWING
from prequent.reporting import verdict
from prequent.reporting.tally import HIGH, LOW, Chunks, columns_of, pit_below
from prequent.reporting.verdict import percent

_NAMED = 3
_MANY = 200  # outcomes, which are enough to read a tail quantile from
_FAR = 1e-12
_LEGIBLE = 3  # beyond this factor, the PIT of the worst outcomes rounds to 0 or 1
_normal = NormalDist().inv_cdf  # SciPy's would take longer to import than all else here to run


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
    """One model's scored forecasts as arrays. A column that does not apply is NaN, or absent."""

    def __init__(self, columns: Mapping[str, Floats], rows: slice = slice(None)) -> None:
        self._columns, self._rows = columns, rows

    def __len__(self) -> int:
        return len(self["round"])

    def __getitem__(self, name: str) -> Floats:
        column = self._columns.get(name)
        return np.full(len(self), np.nan) if column is None else column[self._rows]

    def has(self, name: str) -> bool:
        return name in self._columns and not np.isnan(self[name]).all()

    def mean(self, name: str) -> float:
        return float(np.nanmean(self[name]))

    def between(self, first: int, last: int) -> Record:
        rounds = self._columns["round"]
        return Record(self._columns, slice(*np.searchsorted(rounds, [first, last + 1])))


class Records:
    """Keeps what explains the alarms of some models, from chunks that pass on their way elsewhere.

    `wanted` has pairs of a target and a model.
    """

    def __init__(self, wanted: Collection[tuple[str, str]]) -> None:
        self._parts: dict[tuple[str, str], list[dict[str, Floats]]] = {key: [] for key in wanted}
        self._made: dict[tuple[str, str], Record] = {}
        events = verdict.event_terms()
        self._of_events = {
            name: events[name] for name in ("promised", "happened", "favoured", "won")
        }
        self._figures = {
            **{f"held_{level}": held for level, held in verdict.intervals().items()},
            **{name: pl.col(name) for name in ("ae_median", "log_score")},
            "pit": (LOW + HIGH) / 2,
            "above": (1 - pit_below(0.5)).fill_null((1 - pl.col("bias")) / 2),
            "inside": pit_below(0.975) - pit_below(0.025),
        }

    def tapping(self, scored: Chunks) -> Chunks:
        needed = columns_of([*self._figures.values(), *self._of_events.values()])
        needed |= {"target", "model", "round", "series_number", "horizon"}

        def chunks(columns: Collection[str]) -> Iterator[pl.DataFrame]:
            for rows in scored({*columns, *needed}):
                self._keep(rows)
                yield rows

        return chunks if self._parts else scored

    def get(self, target: str, model: str) -> Record | None:
        if parts := self._parts.pop((target, model), None):
            columns = {
                name: np.concatenate([Record(part)[name] for part in parts])
                for name in {name for part in parts for name in part}
            }
            # Rounds that were scored afresh may come in any order.
            if (np.diff(columns["round"]) < 0).any():
                order = np.argsort(columns["round"], kind="stable")
                columns = {name: column[order] for name, column in columns.items()}
            self._made[target, model] = Record(columns)
        return self._made.get((target, model))

    def _keep(self, rows: pl.DataFrame) -> None:
        models = rows.select("target", "model").with_row_index().group_by("target", "model")
        places = models.agg("index")
        places = places.filter([key in self._parts for key in places.drop("index").iter_rows()])
        if places.is_empty():
            return
        figures = self._figures | (self._of_events if rows["brier"].count() else {})
        kept = rows[places["index"].explode()].select(
            *("round", "series_number", pl.col("horizon").fill_null(0).cast(pl.Int32)),
            **{name: figure.cast(pl.Float64) for name, figure in figures.items()},
        )
        columns = {column.name: column.to_numpy() for column in kept if column.count()}
        stop = 0
        for target, model, size in places.with_columns(pl.col("index").list.len()).iter_rows():
            own, stop = slice(stop, stop + size), stop + size
            self._parts[target, model].append({name: c[own] for name, c in columns.items()})


def explain(
    kind: str, record: Record, first: int, last: int, series: Callable[[int], str]
) -> Explanation:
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
        _worst(during["series_number"], measure, series),
    )


def _spread(record: Record, sign: int) -> _Measure:
    if record.has("promised"):
        size = verdict.WINS.format(percent(record.mean("favoured")), percent(record.mean("won")))
        return _Measure(size, record["won"] - record["favoured"], -sign, "{:+.0%}".format)
    if not record.has("pit"):
        given = np.exp(-record["log_score"])
        size = f"it gave the category that happened {percent(float(np.nanmean(given)))} on average"
        return _Measure(size, given, -sign)
    levels = [level for level in (95, 90, 80, 50) if record.has(f"held_{level}")]
    if not levels:
        size = f"its central 95% held {percent(record.mean('inside'))} of outcomes"
        return _Measure(size, record["inside"], -sign)
    level = levels[0] if sign > 0 else levels[-1]
    size = f"its {level}% intervals held {percent(record.mean(f'held_{level}'))} of outcomes"
    factor = _stretch(_pit(record), level / 100)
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
    if not record.has("pit"):
        return _Measure(f"{size} points", beyond, 1)
    shift = sign * _normal_quantile(_pit(record), 0.5)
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


def _pit(record: Record) -> Floats:
    pit = record["pit"]
    return pit[~np.isnan(pit)].clip(_FAR, 1 - _FAR)


def _normal_quantile(pit: Floats, level: float) -> float:
    """That quantile of the outcomes, on the normal scale of their forecasts."""
    place = level * (len(pit) - 1)
    ranks = [math.floor(place), math.ceil(place)]
    low, high = map(_normal, np.partition(pit, ranks)[ranks])
    return low + (high - low) * (place % 1)


def _stretch(pit: Floats, level: float) -> float:
    if len(pit) < _MANY:
        return math.sqrt(sum(_normal(each) ** 2 for each in pit) / len(pit))
    return _normal_quantile(np.minimum(pit, 1 - pit), 1 - level) / _normal((1 - level) / 2)


def _worst(group: Floats, measure: _Measure, name: Callable[[int], str]) -> str | None:
    known = ~np.isnan(measure.figure)
    if not known.any():
        return None
    least = int(group.min())
    place, figure = group[known].astype(np.int64) - least, measure.figure[known]
    counts = np.bincount(place)
    groups = np.flatnonzero(counts)
    if len(groups) < 2:
        return None
    n = counts[groups]
    mean = np.bincount(place, figure)[groups] / n
    # A group with few outcomes is extreme by chance, so it has to stand out further.
    standing = measure.badness * (mean - figure.mean()) * np.sqrt(n)
    worst: Ints = np.argsort(-standing, kind="stable")[: min(_NAMED, len(groups) // 2)]
    return ", ".join(f"{name(least + int(groups[g]))} ({measure.shown(mean[g])})" for g in worst)
