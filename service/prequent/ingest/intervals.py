"""Outcomes that are known only to lie between two values."""

import numpy as np

from prequent.core.arrays import Bools, Floats
from prequent.ingest.numbers import read_numbers
from prequent.ingest.table import Table
lazy from prequent.core.interval import RULE, improper

ENDS = ("lower", "upper")


def read_ends(table: Table, valueless: Bools, categorical: Bools) -> Floats:
    """Each row's two ends, or NaN where it has a value or neither end. A blank end is infinite."""
    ends = np.full((2, len(table)), np.nan)
    rows = np.flatnonzero(valueless)
    for side, name in enumerate(ENDS):
        ends[side, rows] = read_numbers(table, name, rows, optional=True, infinite=True).values
    given = ~np.isnan(ends).all(axis=0)
    ends = np.where(given & np.isnan(ends), [[-np.inf], [np.inf]], ends)
    table.flag(improper(*ends), "upper", RULE, "Correct the ends")
    table.flag(given & categorical, "lower", "a category has no interval", "Name the category")
    table.note(
        "Kept {n} outcomes as intervals. They count in `prequent bounds-record`, and in no score, "
        "weight or alarm.",
        (ends[0] < ends[1]).sum(),
    )
    return ends
