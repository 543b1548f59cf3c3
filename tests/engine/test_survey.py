"""The keys and digests by which a run finds what has changed."""

import numpy as np
import polars as pl
import pytest

from by_hand import inputs
from prequent.engine import digests
from prequent.engine.clock import LATEST
from prequent.engine.columns import records, sort_key
from prequent.engine.stock import HOLDING, Stock
from prequent.engine.survey import _first_difference
from prequent.engine.windows import Windows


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


def stock(**unusual):
    """Three rounds, whose outcomes each come before the next."""
    rows = [{"origin": n, "time": n + 2} | unusual for n in (0, 2, 4)]
    given = inputs(rows, [{"time": n, "as_of": n} for n in (2, 4, 6)])
    holdings = np.array([(n, 1, 1, 1) for n in (0, 2, 4)], HOLDING)
    return Stock(
        given, holdings, lambda own: given.forecasts.filter(pl.col("origin").is_in(own)), []
    )


@pytest.mark.parametrize(("scenario", "changed"), [("", []), ("boom", [0, 1, 2])])
def test_unchanged_rounds_are_laid_out_again_only_under_scenarios(scenario, changed):
    earlier = Windows(stock(scenario=scenario), None).survey
    assert Windows(stock(scenario=scenario), earlier).changed.tolist() == changed


def test_a_step_that_is_heard_apart_has_its_own_news_alone():
    parts, composites = Windows(stock(), None).hearing(2)
    assert ([part.tasks["round"].to_list() for part in parts], composites) == ([[1]], 1)
