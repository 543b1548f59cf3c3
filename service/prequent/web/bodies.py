"""A request's body as an input. It is only ever data."""

import pyarrow as pa
import pyarrow.parquet as pq
from starlette.exceptions import HTTPException

from prequent.ingest.inputs import Input

MEDIA_TYPES = (
    "text/csv",
    "application/json",
    "application/x-ndjson",
    "application/vnd.apache.parquet",
)

# gzip, zip, old Excel and Arrow: what they unpack to cannot be told from the outside.
_PACKED = (b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"ARROW1", b"\xff\xff\xff\xff")
_PARQUET_GROWTH = 16


def as_input(body: bytes, sender: str, limit: int) -> Input:
    if body.startswith(_PACKED):
        raise HTTPException(415, "Send CSV, JSON, JSON lines or Parquet, and do not compress it.")
    if body.startswith(b"PAR1") and _unpacked_size(body) > _PARQUET_GROWTH * limit:
        most = _PARQUET_GROWTH * limit >> 20
        raise HTTPException(413, f"The table unpacks to more than {most:,} MiB. Split it.")
    return Input(f"<HTTP from {sender}>", body)


def _unpacked_size(body: bytes) -> int:
    try:
        about = pq.read_metadata(pa.BufferReader(body))
        groups = [about.row_group(number) for number in range(about.num_row_groups)]
        columns = [group.column(number) for group in groups for number in range(group.num_columns)]
        return sum(max(16 * each.num_values, each.total_uncompressed_size) for each in columns)
    except pa.ArrowException, OSError:
        raise HTTPException(422, "The Parquet file is damaged. Send it whole.") from None
