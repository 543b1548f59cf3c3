"""Text for people: messages, progress and tables."""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

lazy import polars as pl
lazy from rich.cells import cell_len, chop_cells

lazy from prequent.monitor.workspace import Progress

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
def progress() -> Iterator[Progress]:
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


def print_table(frame: pl.DataFrame, whole: bool = True) -> None:
    """A table per target, where there is more to say about each than one row."""
    if frame.is_empty():
        say("There are no rows to show.")
    elif frame.columns[0] != "target" or frame["target"].n_unique() == len(frame) > 1:
        _print(frame, None, whole)
    else:
        for (target,), rows in frame.partition_by("target", as_dict=True).items():
            _print(rows.drop("target"), str(target), whole)


class _Column(NamedTuple):
    heading: str
    cells: list[str]
    numeric: bool


def _print(frame: pl.DataFrame, title: str | None, whole: bool) -> None:
    stated = [column for column in frame if column.null_count() < len(frame)]
    if title is not None:
        same = [c for c in stated if c.name in ("origin", "model") and c.n_unique() == 1 < len(c)]
        title = ", ".join([title, *(f"{column.name} {_cell(column[0])}" for column in same)])
        stated = [c for c in stated if not any(c is constant for constant in same)]
    columns = [
        _Column(
            harmless(_HEADINGS.get(c.name, c.name.replace("_", " "))),
            [_cell(value) for value in c.head(_MOST_ROWS).to_list()],
            c.dtype.is_numeric(),
        )
        for c in stated
    ]
    lines = [] if title is None else [_bold(harmless(title))]
    hidden = {place: column.heading for place, column in enumerate(columns)}
    room = shutil.get_terminal_size().columns
    for block in _blocks([c.heading for c in columns], [c.cells for c in columns], room):
        lines += _lines([columns[place] for place in block], list(block.values()))
        hidden = {place: heading for place, heading in hidden.items() if place not in block}
    print(*lines, sep="\n")
    if hidden:
        say(f"No room for {', '.join(hidden.values())}: widen the terminal, or use --format csv.")
    if len(frame) > _MOST_ROWS:
        more = f"{len(frame) - _MOST_ROWS:,}" if whole else "Many"
        say(f"{more} more rows: use --format csv or --output for all of them.")


def _bold(text: str) -> str:
    plain = not sys.stdout.isatty() or os.environ.get("TERM") == "dumb"
    return text if plain else f"\x1b[1m{text}\x1b[0m"


def _lines(columns: Sequence[_Column], widths: Sequence[int]) -> Iterator[str]:
    """Rich's own tables take a millisecond a row, which is longer than computing them does."""

    def line(texts: Sequence[str]) -> str:
        gaps = (" " * (width - _length(text)) for text, width in zip(texts, widths, strict=True))
        cells = zip(texts, gaps, columns, strict=True)
        return (" " * _GAP).join(g + t if c.numeric else t + g for t, g, c in cells).rstrip()

    headings = [_wrapped(c.heading, width)[::-1] for c, width in zip(columns, widths, strict=True)]
    yield from reversed([_bold(line(texts)) for texts in zip_longest(*headings, fillvalue="")])
    rule = "─" if (sys.stdout.encoding or "utf").lower().startswith("utf") else "-"
    yield rule * (sum(widths) + _GAP * (len(widths) - 1))
    for row in zip(*(column.cells for column in columns), strict=True):
        yield from map(line, zip_longest(*map(_wrapped, row, widths, strict=True), fillvalue=""))
    yield ""


def _wrapped(text: str, width: int) -> list[str]:
    if _length(text) <= width and "\n" not in text:
        return [text]
    lines: list[str] = []
    for word in text.split():
        if lines and _length(lines[-1]) + 1 + _length(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines += [word] if _length(word) <= width else chop_cells(word, width)
    return lines


def _length(text: str) -> int:
    if text.isascii():
        return len(text)
    return cell_len(text)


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
    least, body, most = [], [], []
    for heading, own in zip(headings, cells, strict=True):
        longest = max(map(_length, own))
        body.append(max(longest, *map(_length, heading.split() or [""])))
        least.append(min(body[-1], _WRAPPED))
        most.append(max(longest, _length(heading)))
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
        return f"{value:,.0f}" if 999.95 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, datetime):
        repeated = value.replace(fold=0).utcoffset() != value.replace(fold=1).utcoffset()
        return value.strftime("%Y-%m-%d %H:%M%z" if repeated else "%Y-%m-%d %H:%M")
    return "" if value is None else harmless(str(value))
