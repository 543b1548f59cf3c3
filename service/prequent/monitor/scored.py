"""Score rows as frames of bounded size, which the tables add up one after another."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.engine.columns import runs
from prequent.engine.results import COMPOSITE_NUMBER, SCORE_MEASURES, SCORE_ROW, Roster
from prequent.engine.scales import Scales
from prequent.engine.settings import COMPOSITE
from prequent.monitor.queries import View
from prequent.store import scores
from prequent.store.codec import unpack

_CHUNK_ROWS = 65_000


@dataclass(frozen=True)
class Source:
    """One target's packed score rows. `pieces` may be called any number of times."""

    view: View
    roster: Roster
    pieces: Callable[[], Iterable[bytes]]
    scales: Callable[[], Scales] | None = None

    @classmethod
    def stored(cls, view: View) -> Source:
        span = (view.scope.first, view.scope.last)
        pieces = partial(scores.pieces, view.connection, view.stored.id, *span)
        return cls(view, view.catalogue.roster, pieces, cache(view.results.scales))


class Scored:
    """The selected scored forecasts of some targets that have the same clock and keys.

    A chunk holds whole tasks, of one large target or of many small ones. Beside the columns of
    SCORE_ROW it can have the keys, `series_number`, `model_number`, `scale` and `apart`, which
    marks the tasks that were known at their origin, unless the selection names their horizon. Names
    are enums in text order, and moments are ticks: `shown` gives both as users see them.

    A pass over the chunks fills in `total`, `apart` and `judged`, the targets with any other row.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self.views = [source.view for source in sources]
        self.total, self.apart, self.judged = 0, 0, set[str]()
        self._sources, self._scope = sources, self.views[0].scope
        rosters = [source.roster for source in sources]
        self._targets = _enum([view.stored.name for view in self.views])
        self._models, self._first_model = _joined([(COMPOSITE, *r.models) for r in rosters])
        self._scenarios, self._first_scenario = _joined([(None, *r.scenarios) for r in rosters])
        self._first_series = np.cumsum([0, *(len(roster.series) for roster in rosters)])
        keys = self._scope.keys_of([name for roster in rosters for name in roster.series])
        self._keys = {key.name: _enum(key) for key in keys}
        self._wanted_series = self._scope.wanted_series(keys)

    @classmethod
    def together(cls, sources: Iterable[Source]) -> list[Scored]:
        alike: dict[object, list[Source]] = {}
        for source in sources:
            target = source.view.scope.target
            alike.setdefault((target.clock, target.keys), []).append(source)
        return [cls(own) for own in alike.values()]

    @property
    def series(self) -> int:
        """How many are selected."""
        wanted = self._wanted_series
        return int(self._first_series[-1] if wanted is None else wanted.sum())

    def groups(self, by: Sequence[str]) -> list[str]:
        return self.views[0].groups(by)

    def everyone(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        """The chunks, with every model's rows and those set apart."""
        self.total = self.apart = 0
        for data, owner in _chunks(self._sources):
            rows = self._frame(data, owner, {*columns, "target", "apart"})
            self.total, self.apart = self.total + len(rows), self.apart + int(rows["apart"].sum())
            self.judged.update(rows["target"].filter(~rows["apart"]).unique())
            if len(rows):
                yield rows

    def counted(self, columns: Collection[str]) -> Iterator[pl.DataFrame]:
        """The chunks, with the selected models' rows alone, and without those set apart."""
        for rows in self.everyone({*columns, "model"}):
            if len(rows := self.of_models(rows.filter(~rows["apart"]))):
                yield rows

    def of_models(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self._scope.of_models(rows) if len(rows) else rows

    def shown(self, table: pl.DataFrame) -> pl.DataFrame:
        clock = self._scope.target.clock
        moments = (("origin", clock.exactly), ("time", clock.show))
        return table.with_columns(
            pl.selectors.enum().cast(pl.String),
            *(show(table[name]) for name, show in moments if name in table.columns),
        )

    def _scales(self, owner: Ints, rows: pl.DataFrame) -> Floats:
        series, rounds = rows["series"].to_numpy(), rows["round"].to_numpy()
        values = np.full(len(rows), np.nan)
        for first, size in zip(*runs(owner), strict=True):
            if scales := self._sources[owner[first]].scales:
                own = slice(first, first + size)
                values[own] = scales().of(series[own], rounds[own])
        return values

    def _frame(self, data: memoryview, owner: Ints, columns: set[str]) -> pl.DataFrame:
        horizons = self._scope.horizons
        needed = {*columns, "model", "series", "known", *(["horizon"] if horizons else [])}
        needed |= {"time"} if "horizon" in needed else set()
        needed |= {"round"} if "scale" in needed else set()
        layout = SCORE_ROW[[name for name in SCORE_ROW.names or () if name in needed]]
        rows = unpack(data, layout)
        model, number = rows["model"].to_numpy(), rows["series"].to_numpy()
        series = self._first_series[owner] + number
        made = {
            "target": self._targets.gather(owner),
            "model": self._models.gather(self._first_model[owner] + model - COMPOSITE_NUMBER),
            "model_number": rows["model"],
            "series_number": rows["series"],
            "apart": (rows["known"] != 0) & (not horizons),
        }
        made |= {name: key.gather(series) for name, key in self._keys.items() if name in columns}
        if "scale" in columns:
            made["scale"] = pl.Series(self._scales(owner, rows), nan_to_null=True)
        if "scenario" in columns:
            place = self._first_scenario[owner] + rows["scenario"].to_numpy() + 1
            made["scenario"] = self._scenarios.gather(place)
        rows = rows.with_columns(
            pl.col(name for name in SCORE_MEASURES if name in columns).fill_nan(None), **made
        )
        if "horizon" in needed and rows["time"].has_nulls():
            rows = rows.with_columns(horizon=pl.when(pl.col("time").is_not_null()).then("horizon"))
        if self._wanted_series is not None:
            rows = rows.filter(self._wanted_series.gather(series))
        if horizons:
            rows = rows.filter(pl.col("horizon").is_in(list(horizons)))
        return rows.select(sorted(columns))


def _enum(names: Iterable[str | None]) -> pl.Series:
    texts = pl.Series(names, dtype=pl.String)
    return texts.cast(pl.Enum(texts.drop_nulls().unique().sort()))


def _joined(lists: Sequence[Sequence[str | None]]) -> tuple[pl.Series, Ints]:
    """Several targets' names one after another, and where each target's begin."""
    return _enum([*chain.from_iterable(lists)]), np.cumsum([0, *map(len, lists)])


def _chunks(sources: Sequence[Source]) -> Iterator[tuple[memoryview, Ints]]:
    """Packed rows, with each one's place in `sources`. Each chunk writes over the one before.

    A target's own rows decide where it is cut. Its sums then round alike, whichever runs and
    workers wrote its pieces, and whichever other targets are selected.
    """
    width, count = SCORE_ROW.itemsize, 0
    held, owner = np.empty((_CHUNK_ROWS, width), np.uint8), np.empty(_CHUNK_ROWS, np.int64)
    for place, source in enumerate(sources):
        for piece in source.pieces():
            rows = np.frombuffer(piece, np.uint8).reshape(-1, width)
            while len(rows):
                part, rows = rows[: _CHUNK_ROWS - count], rows[_CHUNK_ROWS - count :]
                new = slice(count, count := count + len(part))
                held[new], owner[new] = part, place
                if count == _CHUNK_ROWS:
                    cut = int(np.searchsorted(owner, place)) or _last_task(held.data)
                    yield held[:cut].data, owner[:cut]
                    count -= cut
                    held[:count], owner[:count] = held[cut:], owner[cut:]
    if count:
        yield held[:count].data, owner[:count]


def _last_task(data: memoryview) -> int:
    """The row at which it begins."""
    rows = np.frombuffer(data, SCORE_ROW)
    row = len(rows) - 1
    while row > 1 and rows[row - 1]["task"] == rows[-1]["task"]:
        row -= 1
    return row
