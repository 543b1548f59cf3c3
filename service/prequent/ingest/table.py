"""The rows of one or more sources, with the means to say where something is wrong."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, SupportsInt

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Ints
from prequent.engine.clock import ClockKind
from prequent.engine.settings import Target
from prequent.errors import Problem
from prequent.ingest.columns import printed, split
from prequent.ingest.findings import Findings, Refusal, choices, listing
from prequent.ingest.inputs import Input
from prequent.ingest.options import ReadOptions

SOURCE = "#source"
LINE = "#line"
HEADER = "#header"  # where a sheet's columns are stacked, the one that each value came from
EXAMPLES = 3


def column_name(written: str) -> str:
    """
    >>> column_name(" Target End Date ")
    'target_end_date'
    """
    return re.sub(r"\s+", "_", written.strip().lstrip("#^*").strip(' "').lower())


@dataclass(frozen=True)
class Awaited:
    """What is settled for a target that has no data yet."""

    timezone: str | None = None
    chosen: Mapping[str, object] = field(default_factory=dict)
    clock: ClockKind | None = None


@dataclass
class Reading:
    """One attempt to read a table. Its targets and notes are kept only if it finds no problem.

    `undecided` are the new targets that are not yet known to be of numbers or of categories.
    `hourly` are the targets for which some time has a time of day.
    `unsettled` are the new targets whose clock this table could not decide.
    `decimal_marks` remembers which sources of the `original` rows are seen to use each mark.
    `habits` has the same for marks and orders of dates, over all the parts of a large file so far.
    """

    original: pl.DataFrame
    options: ReadOptions
    inputs: Sequence[Input]
    awaited: Mapping[str, Awaited]
    targets: dict[str, Target]
    undecided: set[str] = field(default_factory=set)
    hourly: set[str] = field(default_factory=set)
    unsettled: set[str] = field(default_factory=set)
    series_of: Callable[[str], Collection[str]] = lambda target: ()
    rounds_of: Callable[[str], pl.DataFrame] = lambda target: pl.DataFrame()
    decimal_marks: dict[str, Ints] = field(default_factory=dict)
    habits: dict[str, Ints] | None = None
    findings: Findings = field(default_factory=Findings)

    def with_habit(self, habit: str, sources: Ints) -> Ints:
        """The sources that show it here, or showed it in an earlier part."""
        if self.habits is not None:
            sources = self.habits[habit] = np.union1d(self.habits.get(habit, sources), sources)
        return sources

    def known_keys(self) -> list[str]:
        return sorted({key for target in self.targets.values() for key in target.keys})


@dataclass(frozen=True)
class Table:
    """`written` gives each column's name as the input has it. `claimed` columns have a meaning."""

    frame: pl.DataFrame
    written: Mapping[str, str]
    reading: Reading
    separator: str = ","
    claimed: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return self.frame.height

    def __contains__(self, name: str) -> bool:
        return name in self.written

    def __getitem__(self, name: str) -> pl.Series:
        return self.frame.get_column(name)

    @property
    def options(self) -> ReadOptions:
        return self.reading.options

    @property
    def sources(self) -> Ints:
        return self[SOURCE].to_numpy().astype(np.int64)

    def has(self, *names: str) -> bool:
        return all(name in self for name in names)

    def find(self, name: str, option: str) -> str:
        """The column that the user means by `name`."""
        if column_name(name) not in self:
            remedy = choices(name, self.written.values())
            raise Refusal(f"{option} names the column {name!r}, which is not there", remedy)
        return column_name(name)

    def require(self, *names: str, **remedies: str) -> None:
        """A keyword names a column too, and gives another way to supply it."""
        wanted = dict.fromkeys(names, "") | remedies
        if lacking := {name: way for name, way in wanted.items() if name not in self}:
            present = listing(dict.fromkeys(self.headers()))
            absent = " and ".join(f"no {name!r} column" for name in lacking)
            ways = (f"--map {name}=COLUMN{way and ', or '}{way}" for name, way in lacking.items())
            raise Refusal(
                f"there is {absent} among {present}",
                f"Name the column with {'; and the next with '.join(ways)}",
            )

    def headers(self) -> list[str]:
        """The input's own. A column that an option supplies is written as that option."""
        return [text for text in self.written.values() if not text.startswith("--")]

    def take(self, rows: Ints) -> Self:
        return replace(self, frame=self.frame[rows])

    def keep(self, wanted: pl.Series | Bools) -> Self:
        return self if wanted.all() else replace(self, frame=self.frame.filter(pl.Series(wanted)))

    def put(self, name: str, values: pl.Series | pl.Expr, like: str | None = None) -> Self:
        """With a new column, whose faults are reported under the column it is `like`."""
        written = {**self.written, name: self.written.get(like or name, name)}
        return replace(self, frame=self.frame.with_columns(values.alias(name)), written=written)

    def drop(self, *names: str) -> Self:
        written = {name: text for name, text in self.written.items() if name not in names}
        return replace(self, frame=self.frame.drop(names, strict=False), written=written)

    def alias(self, name: str, *others: str) -> Self:
        """Where there is no column `name`, the first of `others` that is there stands for it."""
        present = [other for other in others if other in self]
        table = replace(self, claimed=self.claimed | {name, *present})
        if name in self or not present:
            return table
        return table.put(name, self[present[0]], like=present[0])

    def default(self, name: str, value: str) -> Self:
        if name in self:
            return self
        self.note(f"The input names no {name}, so it is {value!r}. Choose another with --{name}.")
        return self.constant(name, value)

    def constant(self, name: str, value: str) -> Self:
        table = self.drop(name).put(name, pl.lit(value))
        return replace(table, written={**table.written, name: f"--{name.replace('_', '-')}"})

    def note(self, sentence: str, count: SupportsInt = 1) -> None:
        self.reading.findings.note(sentence, int(count))

    def _cell(self, column: str, row: int) -> str | None:
        cell = self[column].slice(row, 1)
        value: str | None = (printed(cell) if cell.dtype.is_nested() else cell.cast(pl.String))[0]
        return value

    def _header(self, column: str | None, row: int) -> str | None:
        stacked = column == "value" and HEADER in self.frame.columns
        return self._cell(HEADER, row) if stacked else self.written.get(column or "")

    def flag(
        self,
        rows: Ints | Bools,
        column: str | None,
        rule: str | Callable[[int], str],
        remedy: str,
    ) -> None:
        """Refuse the sources of those rows. A callable `rule` is given a position in `rows`."""
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        if not len(rows):
            return
        sources = self[SOURCE].gather(rows).to_numpy().astype(np.int64)
        for own in split(sources):
            source, shown = int(sources[own[0]]), own[:EXAMPLES].tolist()
            for place in shown:
                said = rule if isinstance(rule, str) else rule(place)
                if place == shown[-1] and len(own) > EXAMPLES:
                    said += f" (and {len(own) - EXAMPLES:,} more like it, {len(own):,} in all)"
                row = int(rows[place])
                value = self._cell(column, row) if column is not None and column in self else None
                problem = Problem(
                    self.reading.inputs[source].name,
                    said,
                    remedy,
                    line=self[LINE][row],
                    column=self._header(column, row),
                    value=value,
                )
                if (option := problem.column or "").startswith("--"):
                    said = rule if isinstance(rule, str) else rule(shown[0])
                    problem = Problem(problem.source, f"with {option} {value}, {said}", remedy)
                self.reading.findings.add(source, problem)
