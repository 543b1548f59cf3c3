"""A user's data table, read as ingest reads any table, in the shape that expansion needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Floats
from prequent.engine.settings import Target
from prequent.errors import InputError, UsageError
from prequent.expansion.design import LARGEST, OUTCOME, SIZE, Column, filled, outside_domain
from prequent.expansion.formula import TREND
from prequent.expansion.options import READING, ExpandOptions
from prequent.expansion.planning import Request
from prequent.ingest.chunks import Chunk
from prequent.ingest.columns import is_blank, text
from prequent.ingest.delivery import check_options
from prequent.ingest.findings import Refusal
from prequent.ingest.identity import identify_outcomes
from prequent.ingest.inputs import find_inputs
from prequent.ingest.numbers import plain_numbers, read_numbers
from prequent.ingest.options import ReadOptions
from prequent.ingest.rows import Rows
from prequent.ingest.selection import after_layout, before_layout
from prequent.ingest.table import LINE, SOURCE, Awaited, Reading, Table, column_name
from prequent.store.targets import StoredTarget

MOST_ROWS = 1_000_000


@dataclass
class DataTable:
    """`time` is the column of times, in a rolled expansion."""

    name: str
    table: Table
    time: str | None = None

    @classmethod
    def read(cls, source: Any, options: ExpandOptions) -> DataTable:
        how = cast(ReadOptions, {name: v for name, v in options.items() if name in READING})
        check_options(how, {})
        inputs = find_inputs([source])
        if len(inputs) != 1:
            raise UsageError(f"{source} holds {len(inputs)} tables. Name one of them.")
        reading, chunk = Reading(pl.DataFrame(), how, inputs, {}, {}), Chunk(inputs, how)
        with _problems(reading):
            chunk.add(0, inputs[0].load())
            parsed = chunk.parse()
            if chunk.refusals:
                raise chunk.refusals[0]
            reading.original = parsed[0].frame
            whole = Table(parsed[0].frame, parsed[0].written, reading, parsed[0].separator)
            table = after_layout(Rows(before_layout(whole)), whole).table
            if not 0 < len(table) <= MOST_ROWS:
                raise Refusal(f"there are {len(table):,} rows to use", f"Give 1 to {MOST_ROWS:,}")
            time = table.find(options["time"], "--time") if "time" in options else None
        return cls(inputs[0].name, table, time)

    def column(self, name: str, named_by: str = "the formula") -> str:
        if self.time and column_name(name) in (self.time, TREND):
            return TREND
        with _problems(self.table.reading):
            return self.table.find(name, named_by)

    def columns(self, request: Request) -> dict[str, Column]:
        """OUTCOME, SIZE and each variable's column, checked."""
        table, formula, errors = self.table, request.formula, request.options.get("se")
        size = self.column(errors, "--se") if errors else formula.size
        if self.time and TREND in (formula.outcome, size):
            raise UsageError("The column of times cannot be the outcome. Name another.")
        with _problems(table.reading):
            columns = {
                OUTCOME: self._numbers(formula.outcome),
                SIZE: self._numbers(size) if size else np.ones(len(table)),
            }
            for variable in request.variables:
                name = variable.column
                if name not in columns:
                    trend = self.time and name == TREND
                    columns[name] = np.zeros(len(table)) if trend else self._cells(name)
                if columns[name].dtype.kind == "f":
                    wrong, rule = outside_domain(variable, columns[name])
                    table.flag(wrong, name, rule, "Correct it, or choose another term")
            self._check_outcomes(request, size, columns[OUTCOME], columns[SIZE])
        return columns

    def _numbers(self, name: str) -> Floats:
        values = read_numbers(self.table, name, optional=True).values
        rule = f"a number to fit may be at most {LARGEST:g} in size"
        self.table.flag(np.abs(values) > LARGEST, name, rule, "Change its unit")
        return values

    def _cells(self, name: str) -> Column:
        """Numbers if most cells are, so that a slip of the keyboard does not make categories."""
        cells = text(self.table[name])
        absent = cells.is_in(["", "NA", *self.table.options.get("missing", ())])
        written = cells.filter(~absent & ~is_blank(cells))
        if 2 * np.isnan(plain_numbers(written)).sum() <= len(written):
            return self._numbers(name)
        if written.str.contains(r"^\d{1,4}[-/.]\d\d?([-/.]\d|$)").all():
            raise Refusal(f"{name!r} holds dates", f"Roll over them with --time {name}")
        return cells.set(absent, "").to_numpy().astype(str)

    def _check_outcomes(
        self, request: Request, size: str | None, outcomes: Floats, sizes: Floats
    ) -> None:
        table, name, family = self.table, request.formula.outcome, request.family(outcomes)
        table.flag(sizes <= 0, size, "this must be above 0", "Correct it, or remove the row")
        if family != "normal":
            rule = f"the {family} family needs a count"
            table.flag(_no_count(outcomes), name, rule, "Correct it, or use --family normal")
        if family == "binomial":
            remedy = f"Write {name}/TRIALS, or for a rate give --family poisson"
            table.flag(_no_count(sizes), size, "trials come in whole numbers", remedy)
            table.flag(outcomes > sizes, name, "there are more successes than trials", remedy)

    def placed(
        self, name: str, keys: Sequence[str], existing: Target | None, stored: StoredTarget | None
    ) -> tuple[Target, pl.DataFrame]:
        """The target, and each row's line, series, time and as_of on its clock."""
        assert self.time is not None
        table, reading = self.table, self._reading_for(name, existing, stored)
        with _problems(reading):
            keys = tuple(table.find(key, "--key") for key in keys)
            table.flag(
                is_blank(table[self.time]).to_numpy(), self.time, "the time is missing", "Give it"
            )
            table = table.put("time", table[self.time], like=self.time).drop("origin", "horizon")
            found = identify_outcomes(Rows(table.put("target", pl.lit(name)), keys=keys))
        rows = found.frame[found.of_row].select("series", "time", "as_of", line=table[LINE])
        again = ~rows.select(pl.struct("series", "time", "as_of").is_first_distinct()).to_series()
        with _problems(reading):
            remedy = "Tell series apart with --key COLUMN, or date revisions in a column as_of"
            table.flag(again.to_numpy(), "time", "an earlier row has this time", remedy)
        return found.targets[0], rows

    def one_off(
        self,
        name: str,
        keys: tuple[str, ...],
        origin: str,
        existing: Target | None,
        stored: StoredTarget | None,
    ) -> tuple[Target, int]:
        """A target with those keys and no times, and the origin on its clock."""
        reading = self._reading_for(name, existing, stored)
        cells = {"target": name, "origin": origin} | dict.fromkeys(keys, "any")
        frame = self.table.frame.head(1).select(
            SOURCE, pl.lit(None, pl.UInt32).alias(LINE), **{k: pl.lit(v) for k, v in cells.items()}
        )
        with _problems(reading):
            table = Table(frame, {column: f"--{column}" for column in cells}, reading)
            found = identify_outcomes(Rows(table, keys=keys))
            if found.frame["origin"][0] is None and not reading.findings.problems:
                raise Refusal("the origin is blank", "Give a date, or leave out --origin")
        return found.targets[0], found.frame["origin"][0]

    def _reading_for(
        self, name: str, existing: Target | None, stored: StoredTarget | None
    ) -> Reading:
        reading = self.table.reading
        reading.targets = {name: existing} if existing else {}
        reading.awaited = {name: Awaited(stored.timezone)} if stored else {}
        return reading


def _no_count(values: Floats) -> Bools:
    return np.asarray(filled(values) & ((values < 0) | (values != np.round(values))))


@contextmanager
def _problems(reading: Reading) -> Iterator[None]:
    """Raises whatever was refused or flagged within."""
    try:
        yield
    except Refusal as refusal:
        reading.findings.add(0, refusal.problem(reading.inputs[0].name))
    if reading.findings.problems:
        raise InputError(reading.findings.problems[0])
