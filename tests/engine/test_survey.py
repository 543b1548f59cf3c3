"""The keys and digests by which a run finds what has changed."""

import numpy as np
import polars as pl
import pytest

from prequent.engine import digests
from prequent.engine.clock import LATEST
from prequent.engine.columns import records, sort_key
from prequent.engine.survey import _first_difference


@pytest.mark.parametrize(
    ("after", "origin"),
    [
        ({2: 1, 4: 1, 6: 1}, LATEST),
        ({2: 9, 4: 1, 6: 1}, 2),
        ({2: 1, 4: 1, 6: 9}, 6),
        ({2: 1, 6: 1}, 4),
        ({2: 1, 4: 1}, 6),
        ({2: 1, 3: 1, 4: 1, 6: 1}, 3),
        ({2: 1, 4: 1, 6: 1, 8: 1}, 8),
    ],
)
def test_the_first_origin_whose_blocks_changed_came_or_went(after, origin):
    def holdings(blocks):
        return records(origin=np.array([*blocks]), blocks=np.array([*blocks.values()]))

    assert _first_difference(holdings({2: 1, 4: 1, 6: 1}), holdings(after)) == origin


def test_a_spans_digest_covers_its_own_rows_ends_included_and_no_others():
    moments, bits = np.arange(8), 2 ** np.arange(8, dtype=np.uint64)
    found = digests.between(moments, bits, np.array([0, 2, 3, 9]), np.array([0, 4, 7, 9]))
    assert found.tolist() == [0b1, 0b11100, 0b11111000, 0]


def test_a_sort_key_does_not_overflow_on_many_wide_columns():
    rows = np.random.default_rng(0).integers(2**20, size=(3000, 8))
    frame = pl.DataFrame(rows, schema=[*"abcdefgh"])
    assert frame[np.argsort(sort_key(frame, *frame.columns))].equals(frame.sort(frame.columns))
