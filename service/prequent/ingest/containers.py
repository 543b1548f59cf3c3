"""Kinds of file, told by their first bytes rather than their names."""

import codecs
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
lazy import gzip
lazy import zipfile

import polars as pl
lazy import fastexcel

from prequent.ingest import limits
from prequent.ingest.delimited import HEAD_LINES, header_row
from prequent.ingest.findings import Refusal, choices
from prequent.ingest.options import ReadOptions
from prequent.ingest.table import LINE

_GZIP, _PARQUET, _ARROW, _ARROW_STREAM = b"\x1f\x8b", b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_FAULTS = (
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
    *(OSError, EOFError, UnicodeError, zlib.error),
)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def unpack(data: bytes, options: ReadOptions) -> bytes | pl.DataFrame:
    """UTF-8 text that is still to be parsed, or a frame, which has LINE if it has lines."""
    with reading():
        if data.startswith(_GZIP):
            data = _gunzip(data)
        if is_parquet(data):
            parquet_shape(scan := pl.scan_parquet(data))
            return scan.collect()
        if data.startswith(_ARROW):
            return pl.read_ipc(data)
        if data.startswith(_ARROW_STREAM):
            return pl.read_ipc_stream(data)
        if data.startswith(_WORKBOOKS):
            return _workbook(data, options.get("sheet"))
        if encoding := options.get("encoding"):
            data = data.decode(encoding).encode()
        data = data.removeprefix(codecs.BOM_UTF8)
        return _json(data) if _is_json(data) else data


def is_parquet(head: bytes) -> bool:
    return head.startswith(_PARQUET)


def is_delimited(head: bytes) -> bool:
    binary = head.startswith((_GZIP, _PARQUET, _ARROW, _ARROW_STREAM, *_WORKBOOKS))
    return not binary and not _is_json(head.removeprefix(codecs.BOM_UTF8))


def _is_json(head: bytes) -> bool:
    return head[:64].lstrip().startswith((b"{", b"["))


@contextmanager
def reading() -> Iterator[None]:
    """Turns what the libraries raise on a damaged file into a refusal."""
    try:
        yield
    except _FAULTS as error:
        raise _damaged(error) from None


def _damaged(error: BaseException) -> Refusal:
    reason = str(error).partition("\n")[0].rstrip(".")[:200]
    return Refusal(f"the file cannot be read: {reason}", "Check that it is whole, or save it again")


def _check_unpacked(size: int, packed: bytes) -> None:
    if size > (limit := limits.unpacked_bytes(len(packed))):
        rule = f"the file unpacks to more than {limit >> 20:,} MiB, the limit for one of its size"
        raise Refusal(rule, "Unpack it yourself, or split it")


def _gunzip(data: bytes) -> bytes:
    whole = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as stream:
        while piece := stream.read(2**24):
            whole.write(piece)
            _check_unpacked(whole.tell(), data)
    return whole.getvalue()


def parquet_shape(scan: pl.LazyFrame) -> tuple[int, int]:
    rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    if rows * columns > limits.CELLS:
        raise Refusal(f"the file is over the limit of {limits.CELLS:,} cells", "Split it")
    return rows, columns


def _json(data: bytes) -> pl.DataFrame:
    if data.lstrip().startswith(b"["):
        return pl.read_json(data, infer_schema_length=None)
    frame = _json_lines(data)
    if len(frame) == data.count(b"\n") + (not data.endswith(b"\n")):
        return frame.with_row_index(LINE, offset=1)
    lines = [number for number, line in enumerate(data.split(b"\n"), 1) if line.strip()]
    if len(lines) != len(frame):
        raise Refusal("the file is not one JSON object to a line", "Write it as JSON Lines")
    return frame.with_columns(pl.Series(LINE, lines, pl.UInt32))


def _json_lines(data: bytes) -> pl.DataFrame:
    """Inferring types from every line takes most of the time, and regular files do not need it."""
    seen = pl.scan_ndjson(data).collect_schema()
    schema = {name: pl.Float64 if kind.is_float() else pl.String for name, kind in seen.items()}
    frame = pl.read_ndjson(data, schema=schema, ignore_errors=True)
    filled = not any(column.has_nulls() or seen[column.name].is_nested() for column in frame)
    if filled and data.count(b'":') == frame.height * frame.width:
        return frame
    return pl.read_ndjson(data, infer_schema_length=None)


def _workbook(data: bytes, name: str | None) -> pl.DataFrame:
    try:
        if data.startswith(b"PK"):
            _check_unpacked(
                sum(f.file_size for f in zipfile.ZipFile(io.BytesIO(data)).filelist), data
            )
        book = fastexcel.read_excel(data)
        if name and name not in book.sheet_names:
            raise Refusal(f"there is no sheet {name!r}", choices(name, book.sheet_names))
        heads = {
            sheet: book.load_sheet(
                sheet, header_row=None, skip_rows=0, n_rows=HEAD_LINES, dtypes="string"
            ).to_polars()
            for sheet in ([name] if name else book.sheet_names)
        }
        rows = {sheet: header_row(head.fill_null("").rows()) for sheet, head in heads.items()}
        sheet, above = _only_table(rows)
        body = book.load_sheet(
            sheet, header_row=None, skip_rows=above + 1, schema_sample_rows=None
        ).to_polars()
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise _damaged(error) from None
    names = [cell or f"column_{n}" for n, cell in enumerate(heads[sheet].row(above), 1)]
    if len(set(names)) < len(names):
        raise Refusal("two columns have one name", "Rename or remove one", above + 1)
    body.columns = names[: body.width]
    return body.with_row_index(LINE, offset=above + 2)


def _only_table(headers: dict[str, int | None]) -> tuple[str, int]:
    tables = {sheet: row for sheet, row in headers.items() if row is not None}
    if not tables:
        raise Refusal("the workbook is empty", "Give it a header and at least one row")
    if len(tables) > 1:
        raise Refusal(f"several sheets hold tables: {', '.join(tables)}", "Choose one with --sheet")
    return tables.popitem()
