"""Deals the rows of a large file into tables of moderate size, through a temporary file.

A forecast's rows may lie anywhere in a file, so they are dealt by the cells that they share.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl

from prequent.ingest import containers, delimited, limits
from prequent.ingest.chunks import Chunk, Parsed
from prequent.ingest.delimited import Text
from prequent.ingest.findings import Refusal
from prequent.ingest.inputs import Input
from prequent.ingest.rows import Rows
from prequent.ingest.table import LINE, column_name

TEXT_BYTES = 96 * 2**20
CELLS = 12_000_000
# Parquet packs so well that the size of a file says little, but a smaller one is read whole.
PARQUET_BYTES = 2 * 2**20

_LINES_IN_A_CELL = 1000


@dataclass(frozen=True)
class Large:
    """`slices` gives the file's rows from first to last, in about `count` runs."""

    path: Path
    count: int
    slices: Callable[[int], Iterator[Text | pl.DataFrame]]

    def bytes(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from iter(partial(file.read, 2**24), b"")

    def tables(
        self, source: int, chunk: Chunk, lay_out: Callable[[Parsed], Iterable[Rows]]
    ) -> Iterator[Parsed]:
        places: dict[int, list[tuple[int, int]]] = {}
        shared: list[str] | None = None
        with TemporaryFile() as file:
            for parsed in self._parsed(source, chunk):
                shared = _shared(parsed, lay_out(parsed)) if shared is None else shared
                hand = pl.struct(shared).hash() % self.count if shared else pl.lit(0)
                hands = parsed.frame.with_columns(hand.alias("#hand"))
                dealt = hands.partition_by("#hand", as_dict=True, include_key=False)
                for (number,), frame in dealt.items():
                    frame.write_ipc(packed := io.BytesIO(), compression="lz4")
                    place = file.tell(), file.write(packed.getbuffer())
                    places.setdefault(number, []).append(place)
                parsed = replace(parsed, frame=parsed.frame.clear())
                del hands, dealt
            for _, own in sorted(places.items()):
                frames = []
                for start, size in own:
                    file.seek(start)
                    frames.append(pl.read_ipc(file.read(size)))
                yield replace(parsed, frame=pl.concat(frames, how="diagonal", rechunk=True))
        if not places:
            raise Refusal("there are no rows below the header", "Add some, or leave the file out")

    def _parsed(self, source: int, chunk: Chunk) -> Iterator[Parsed]:
        with containers.reading():
            for content in self.slices(source):
                chunk.contents[source] = content
                tables = chunk.parse()
                if chunk.refusals:
                    raise chunk.refusals[source]
                yield from tables


def open_large(place: Input, encoding: str | None) -> Large | None:
    """None unless it is a large file of Parquet or of delimited UTF-8."""
    if place.size() <= PARQUET_BYTES:
        return None
    path = Path(place.name)
    with containers.reading():
        with path.open("rb") as file:
            head = file.read(2**16)
        if containers.is_parquet(head):
            scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            rows, columns = containers.parquet_shape(scan)
            count = -(-rows * columns // CELLS)
            return Large(path, count, partial(_row_runs, scan, rows, count)) if count > 1 else None
    count = -(-place.size() // TEXT_BYTES)
    plain = containers.is_delimited(head) and b"\n" in head and not encoding
    return Large(path, count, partial(_line_runs, path)) if plain and count > 1 else None


def _row_runs(scan: pl.LazyFrame, rows: int, count: int, source: int) -> Iterator[pl.DataFrame]:
    size = -(-rows // count)
    for start in range(0, rows, size):
        yield scan.slice(start, size).collect().with_row_index(LINE, offset=start + 1)


def _line_runs(path: Path, source: int) -> Iterator[Text]:
    text = None
    with path.open("rb") as file:
        while data := file.read(TEXT_BYTES):
            lines = [data, file.readline(limits.LINE_BYTES)]
            quotes = sum(line.count(b'"') for line in lines)
            while quotes % 2 and len(lines) < _LINES_IN_A_CELL:
                lines.append(file.readline(limits.LINE_BYTES))
                quotes += lines[-1].count(b'"')
            data = b"".join(lines)
            del lines
            text = text.followed_by(data) if text else delimited.open_text(source, data, {})
            yield text


def _shared(parsed: Parsed, translated: Iterable[Rows]) -> list[str] | None:
    """Columns of the file in which the rows of one forecast or outcome cannot differ.

    None if the options leave out all these rows.
    """
    columns = set(parsed.written)
    laid_out = list(translated)
    for rows in laid_out:
        names = ["time", *(() if rows.described else rows.keys)]
        names += () if rows.outcome else ("origin", "model")
        columns &= {column_name(rows.table.written[name]) for name in names if name in rows.table}
    return sorted(columns) if laid_out else None
