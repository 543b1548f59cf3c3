"""Text tables. Files that share a header are parsed as one, so a small file costs little."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from prequent.ingest import limits
from prequent.ingest.findings import Refusal
from prequent.ingest.table import LINE, SOURCE

SURPLUS = "#surplus"
HEAD_LINES = 40


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    separator: str


@dataclass(frozen=True)
class Text:
    """A file's rows are `data[start:]`, and the first of them is on line `line`."""

    source: int
    header: Header
    data: bytes
    start: int
    line: int

    def followed_by(self, data: bytes) -> Text:
        """The next whole lines of the same file."""
        line = self.line + _count_lines(self)
        _check_line_lengths(data, line)
        return Text(self.source, self.header, data if data[-1:] == b"\n" else data + b"\n", 0, line)


def header_row(rows: Sequence[Sequence[str]]) -> int | None:
    """The first row that is as wide as the table and mostly filled, which a title is not."""
    filled = [[n for n, cell in enumerate(row, 1) if cell.strip()] for row in rows]
    widths = Counter(cells[-1] for cells in filled if len(cells) > 1)
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    full = Counter(len(cells) for cells in filled if len(cells) > 1).most_common(1)[0][0]
    return next(
        n for n, cells in enumerate(filled) if 2 * len(cells) > full and cells[-1] >= width - 1
    )


def open_text(source: int, data: bytes, headers: dict[bytes, Header]) -> Text:
    """`headers` remembers the first lines that have proved to be headers."""
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if not data.endswith(b"\n"):
        data += b"\n"
    _check_line_lengths(data)
    first = data[: data.index(b"\n") + 1]
    if first in headers:
        return Text(source, headers[first], data, len(first), 2)
    lines = data[: 4 * len(first) + 2**18].split(b"\n", HEAD_LINES)[:-1]
    header, above = _find_header(lines)
    if above == 1:
        headers[first] = header
    return Text(source, header, data, sum(map(len, lines[:above])) + above, above + 1)


def _check_line_lengths(data: bytes, line: int = 1) -> None:
    at = 0
    while len(data) - at > limits.LINE_BYTES:
        end = data.rfind(b"\n", at, at + limits.LINE_BYTES)
        if end < 0:
            rule = f"the line is over the limit of {limits.LINE_BYTES >> 20} MiB"
            raise Refusal(rule, "Check that this is a table", data.count(b"\n", 0, at) + line)
        at = end + 1


def _find_header(head: list[bytes]) -> tuple[Header, int]:
    """The header, and the number of the line on which it ends."""
    lines = _decode(b"\n".join(head)).split("\n")
    found = []
    for separator in ",;\t|":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            rows = [(row, reader.line_num) for row in reader]
        except csv.Error:
            continue
        at = header_row([row for row, _ in rows])
        if at is not None:
            # Decimal commas split the rows too, but leave their header whole.
            mixed = any(other in cell for cell in rows[at][0] for other in ";\t|")
            # A mark within a cell or two splits only those rows.
            rare = 2 * sum(len(row) > 1 for row, _ in rows) <= sum(bool(row) for row, _ in rows)
            names, line = rows[at]
            found.append((rare, mixed, -len(names), line, tuple(names), separator))
    if found:
        *_, line, header, separator = min(found)
        return Header(header, separator), line
    for line, content in enumerate(lines, 1):
        if content.strip():
            return Header((content.strip(),), ";"), line
    raise Refusal("the file is empty", "Give it a header and at least one row")


def _decode(data: bytes) -> str:
    remedy = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"
    if b"\0" in data:
        line = data.count(b"\n", 0, data.index(b"\0")) + 1
        raise Refusal("the file has a zero byte, so it is not UTF-8 text", remedy, line)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refusal("the file is not UTF-8 text", remedy, line) from None


def parse(texts: Sequence[Text], names: Sequence[str]) -> pl.DataFrame | None:
    """Files with one header as columns of text, or None if they must be parsed one by one."""
    separator = texts[0].header.separator
    # A header of our own, one column wider, catches the rows that have too many cells.
    top = separator.join(map(str, range(len(names) + 1))).encode() + b"\n"
    data = b"".join([top, *(memoryview(text.data)[text.start :] for text in texts)])
    try:
        frame = pl.read_csv(
            data, separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.PolarsError:
        if len(texts) > 1:
            return None
        raise _malformed(texts[0]) from None
    frame.columns = [*names, SURPLUS]
    counts = np.array([_count_lines(text) for text in texts])
    if counts.sum() == len(frame):
        firsts = np.array([text.line for text in texts]) - np.cumsum(counts) + counts
        lines = np.arange(len(frame)) + np.repeat(firsts, counts)
    elif len(texts) == 1:
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n")) + 1).to_series()
        lines, counts = (
            texts[0].line + (breaks.cum_sum() - breaks).to_numpy(),
            np.array([len(frame)]),
        )
    else:
        return None
    sources = np.repeat(np.array([text.source for text in texts], np.uint32), counts)
    return frame.with_columns(pl.Series(SOURCE, sources), pl.Series(LINE, lines.astype(np.uint32)))


def _count_lines(text: Text) -> int:
    return int(np.count_nonzero(np.frombuffer(text.data, np.uint8, offset=text.start) == 10))


def _malformed(text: Text) -> Refusal:
    _decode(text.data)
    lines = enumerate(text.data[text.start :].split(b"\n"), text.line)
    return Refusal(
        "a quotation mark is out of place",
        'Put the whole cell in quotes, and write each " within it twice',
        next((number for number, line in lines if line.count(b'"') % 2), None),
    )
