"""Sizes beyond which an input is refused. Each is far above real use."""

FILE_BYTES = 4 * 2**30
LINE_BYTES = 8 * 2**20
COLUMNS = 50_000
CELLS = 2_000_000_000
LEVELS = 10_000
SAMPLES = 1_000_000
NAME_LENGTH = 1_000


def unpacked_bytes(packed: int) -> int:
    """The most that a compressed file of this size may hold."""
    return min(FILE_BYTES, max(2**28, 200 * packed))
