"""Keeps forecasts of an event apart from those of a quantity, with which they cannot be pooled."""

from collections.abc import Iterator, Sequence

import polars as pl
import sqlalchemy as sa

from prequent.core.categories import Event
from prequent.core.interval import Interval
from prequent.engine.deadlines import FORECAST_KEY, with_precedence
from prequent.engine.records import RETRACTED, Source
from prequent.errors import Problem
from prequent.store import windows
from prequent.store.blocks import OUTCOME

_EVENT = pl.col("form") == Event.name
_POOLED = ~pl.col("form").is_in([OUTCOME, RETRACTED, Interval.name])


class Mixing:
    """A target is of an event if its stored forecasts are, or else if any of its first ones are.

    `arriving` has each `target` and `form` of the command.
    """

    def __init__(self, connection: sa.Connection, arriving: pl.DataFrame) -> None:
        arriving = arriving.select("target", "form").unique().filter(_POOLED)
        stored = windows.forms(connection, arriving["target"].unique().to_list()).filter(_POOLED)
        first = arriving.join(stored, "target", "anti")
        self._of_events = pl.concat([stored, first]).filter(_EVENT)["target"].unique().implode()
        self._possible = bool(len(arriving.filter(self._unlike)))
        self._strays: list[pl.DataFrame] = []

    @property
    def _unlike(self) -> pl.Expr:
        return pl.col("target").is_in(self._of_events) != _EVENT

    def check(self, rows: pl.DataFrame) -> None:
        """A form that gives way to its model's own probability, as a hub's mean does, is sound."""
        if self._possible:
            rows = with_precedence(rows.filter(_POOLED))
            yields = (pl.col("precedence") > Event.precedence) & _EVENT.any().over(FORECAST_KEY)
            self._strays.append(rows.filter(self._unlike, ~yields).select("source", "line", "form"))

    def problems(self, sources: Sequence[Source]) -> Iterator[tuple[int, Problem]]:
        """One for each source that has any."""
        if not self._strays:
            return
        strays = pl.concat(self._strays).sort("source", "line").unique("source", keep="first")
        for source, line, form in strays.iter_rows():
            if form == Event.name:
                rule = "this is the probability of an event, and its target is a quantity"
                remedy = "Give it a target of its own"
            else:
                rule = f"this forecast has the form {form!r}, and its target is an event"
                remedy = "Give its `probability`, or give it a target of its own"
            yield source, Problem(sources[source].name, rule, remedy, line)
