"""64-bit digests of rows, which add up to digests of sets of rows.

They are stored, so they use no library's hash that may change. The mixer is that of SplitMix64.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from prequent.core.arrays import Ints

type Digests = NDArray[np.uint64]

_ODD = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)


def of_rows(*columns: NDArray[Any]) -> Digests:
    """Columns hold integers, booleans or doubles. One of length 1 holds for every row."""
    digests = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        digests += (column if column.itemsize == 8 else column.astype(np.int64)).view(np.uint64)
        digests += _ODD[0]
        for shift, factor in ((30, _ODD[1]), (27, _ODD[2])):
            digests ^= digests >> shift
            digests *= factor
        digests ^= digests >> 31
    return digests


def of_values(values: Iterable[object]) -> Digests:
    encoded = map(msgspec.msgpack.Encoder().encode, values)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64)


def totals(group: Ints, digests: Digests, count: int) -> Digests:
    """A digest for each group below `count`. Later groups are left out."""
    sums = np.zeros(count + 1, np.uint64)
    np.add.at(sums, np.minimum(group, count), digests)
    return sums[:count]


def between(moments: Ints, digests: Digests, earliest: Ints, latest: Ints) -> Digests:
    """For each span, a digest of the rows whose moments lie in it, ends included."""
    edges = np.union1d(earliest, latest + 1)
    before = totals(np.searchsorted(edges, moments, "right"), digests, len(edges))
    np.cumsum(before, out=before)
    return before[np.searchsorted(edges, latest + 1)] - before[np.searchsorted(edges, earliest)]
