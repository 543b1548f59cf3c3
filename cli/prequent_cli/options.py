"""The groups of options that commands share."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from prequent.errors import UsageError
from prequent_cli.terminal import print_table, print_text, progress, say
lazy from prequent.monitor.workspace import Workspace
lazy from prequent.reporting.table import Table

Db = Annotated[
    str | None,
    Option(
        "--db",
        metavar="PATH|URL",
        help="The store. Default: PREQUENT_DB, or else ./prequent.db.",
    ),
]
Targets = Annotated[list[str] | None, Option("--target", help="Only this target. Repeatable.")]
Where = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="Only this value of a key. Repeatable.")
]
Horizons = Annotated[list[int] | None, Option("--horizon", help="Only this horizon. Repeatable.")]
AsOf = Annotated[str | None, Option(metavar="DATE", help="Use the outcomes as they stood then.")]
Release = Annotated[
    str | None,
    Option(metavar="first|latest|K", help="The release to judge on. Default: the target's."),
]
Reason = Annotated[str, Option(help="Why, for the record.")]


@dataclass
class Store:
    context: typer.Context
    db: Db = None

    @property
    def location(self) -> str | None:
        """`--db` may come before the command or after it."""
        return self.db or self.context.find_root().params.get("db")

    @contextmanager
    def open(self) -> Iterator[Workspace]:
        with progress() as report, Workspace(self.location, progress=report) as workspace:
            yield workspace


@dataclass
class Filters:
    target: Targets = None
    model: Annotated[
        list[str] | None, Option(help="Only this model, or glob pattern. Repeatable.")
    ] = None
    start: Annotated[str | None, Option("--from", metavar="ORIGIN", help="The first origin.")] = (
        None
    )
    end: Annotated[str | None, Option("--to", metavar="ORIGIN", help="The last origin.")] = None
    horizon: Horizons = None
    where: Where = None

    @property
    def selection(self) -> Any:
        return vars(self) | {"where": pairs(self.where, "--where")}


@dataclass
class Judging:
    by: Annotated[
        list[str] | None,
        Option(help="Split by horizon, origin, time, series, scenario or a key. Repeatable."),
    ] = None
    as_of: AsOf = None
    outcomes: Release = None
    scale: Annotated[
        Literal["natural", "log"] | None, Option(help="With log, score log(1 + y).")
    ] = None


@dataclass
class Output:
    format: Annotated[
        Literal["table", "csv", "json"] | None,
        Option(help="A table shows the main columns. CSV and JSON have them all."),
    ] = None
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write a .csv, .json or .parquet file.")
    ] = None

    def show(self, table: Table) -> None:
        format = None if self.format == "table" else self.format
        if self.output:
            table.write(self.output, format)
            say(f"Wrote {len(table.frame):,} rows to {self.output}.")
        elif format and sys.stdout.isatty():
            print_text(table.text(format))
        elif format:
            table.send(sys.stdout.buffer, format)
            sys.stdout.flush()
        else:
            print_table(*table.glimpse())
        for note in filter(None, [*table.notes, table.staleness]):
            say(note)


def pairs(texts: Sequence[str] | None, option: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise UsageError(f"{option} {text!r} has no equals sign. Write NAME=VALUE.")
        found.setdefault(name, []).append(value)
    return found


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number. Write it like 1000 or 2.5.") from None


def share(text: str) -> float:
    """A probability or a level, written 0.6 or 60%."""
    try:
        # Shifting the point, where dividing would round, makes 99.5% the same float as 0.995.
        return float(text[:-1] + "e-2" if text.endswith("%") else text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a number. Write it like 0.6 or 60%.") from None


def numbers(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [share(part) for part in text.split(",")]
    except typer.BadParameter:
        raise UsageError(f"{option} {text!r} is not numbers with commas between.") from None
