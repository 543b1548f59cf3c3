"""Text for people: messages, progress and tables."""

import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import polars as pl

    from prequent.monitor.workspace import Progress

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_MOST_ROWS = 300
_GAP = 2
_WRAPPED = 22
_QUIET_SECONDS = 3.0
_HEADINGS = {
    "coverage_50": "50% held",
    "coverage_90": "90% held",
    "coverage_95": "95% held",
    "relative_skill": "skill",
    "scaled_relative_skill": "vs baseline",
}


def harmless(text: str) -> str:
    """Names come from users' files, and must not be able to steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(text: object) -> None:
    print(harmless(str(text)), file=sys.stderr)


def print_text(text: str) -> None:
    """What the output's encoding cannot hold becomes a question mark."""
    encoding = sys.stdout.encoding or "utf-8"
    print(harmless(text).encode(encoding, "replace").decode(encoding), end="")


@contextmanager
def progress() -> Iterator["Progress"]:
    """A line that rewrites itself on a terminal. Elsewhere, a line every few seconds."""
    live = sys.stderr.isatty()
    pause = 0.1 if live else _QUIET_SECONDS
    shown = time.monotonic()

    def report(what: str, done: int, total: int) -> None:
        nonlocal shown
        if time.monotonic() - shown >= pause:
            shown = time.monotonic()
            line = harmless(f"{what[:50]}: {done:,} of {total:,}")
            print(f"\r\x1b[K{line}" if live else f"{line}\n", end="", file=sys.stderr, flush=True)

    try:
        yield report
    finally:
        if live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def print_table(frame: "pl.DataFrame") -> None:
    """A table per target, where there is more to say about each than one row."""
    if frame.is_empty():
        say("There are no rows to show.")
    elif frame.columns[0] != "target" or frame["target"].n_unique() == len(frame) > 1:
        _print(frame, None)
    else:
        for (target,), rows in frame.partition_by("target", as_dict=True).items():
            _print(rows.drop("target"), str(target))


def _print(frame: "pl.DataFrame", title: str | None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    columns = [column for column in frame if column.count()]
    same = [
        c for c in columns if c.name in ("origin", "model") and c.n_unique() == 1 and len(c) > 1
    ]
    if title is not None:
        title = ", ".join([title, *(f"{column.name} {_cell(column[0])}" for column in same)])
        columns = [c for c in columns if not any(c is constant for constant in same)]
    console = Console(width=shutil.get_terminal_size().columns)
    headings = [harmless(_HEADINGS.get(c.name, c.name.replace("_", " "))) for c in columns]
    cells = [[_cell(value) for value in column.head(_MOST_ROWS)] for column in columns]
    if title is not None:
        console.print(Text(harmless(title), style="bold"))
    hidden = dict(enumerate(headings))
    for block in _blocks(headings, cells, console.width):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for place, width in block.items():
            side: Literal["left", "right"] = (
                "right" if columns[place].dtype.is_numeric() else "left"
            )
            table.add_column(Text(headings[place]), justify=side, overflow="fold", width=width)
            hidden.pop(place, None)
        for row in zip(*(cells[place] for place in block), strict=True):
            table.add_row(*map(Text, row))
        with console.capture() as captured:
            console.print(table)
        print(*(line.rstrip() for line in captured.get().splitlines()), "", sep="\n")
    if hidden:
        say(f"No room for {', '.join(hidden.values())}: widen the terminal, or use --format csv.")
    if len(frame) > _MOST_ROWS:
        say(f"{len(frame) - _MOST_ROWS:,} more rows: use --format csv or --output for all of them.")


def _blocks(headings: list[str], cells: list[list[str]], room: int) -> Iterator[dict[int, int]]:
    """Widths by column. What does not fit follows below, beside the columns that name a row."""
    naming = 1
    while naming < len(cells) and len({*zip(*cells[:naming], strict=True)}) < len(cells[0]):
        naming += 1
    done = 0
    while done < len(cells):
        places = [*range(min(naming, done)), *range(done, len(cells))]
        widths = _widths([headings[p] for p in places], [cells[p] for p in places], room)
        block = dict(zip(places, widths, strict=False))
        if max(block) < done:
            return
        yield block
        done = max(block) + 1


def _widths(headings: list[str], cells: list[list[str]], room: int) -> list[int]:
    """The widths of as many columns as fit. Headings and sentences wrap, and numbers never do."""
    from rich.cells import cell_len

    least, body, most = [], [], []
    for heading, own in zip(headings, cells, strict=True):
        longest = max(map(cell_len, own))
        body.append(max(longest, *map(cell_len, heading.split() or [""])))
        least.append(min(body[-1], _WRAPPED))
        most.append(max(longest, cell_len(heading)))
    while len(least) > 1 and sum(least) + _GAP * (len(least) - 1) > room:
        least.pop()
    spare = room - sum(least) - _GAP * (len(least) - 1)
    for wanted in (body, most):
        for place in sorted(range(len(least)), key=lambda place: wanted[place] - least[place]):
            more = max(0, min(spare, wanted[place] - least[place]))
            least[place] += more
            spare -= more
    return least


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 10_000 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, datetime):
        repeated = value.replace(fold=0).utcoffset() != value.replace(fold=1).utcoffset()
        return value.strftime("%Y-%m-%d %H:%M%z" if repeated else "%Y-%m-%d %H:%M")
    return "" if value is None else harmless(str(value))
