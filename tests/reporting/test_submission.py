import numpy as np
import polars as pl
import pytest

from prequent.core.forms import FORMS
from prequent.core.stack import Stack
from prequent.reporting import submission

TASK = {
    "task_ids": {"target": {"required": ["peak"]}},
    "output_type": {
        "pmf": {"output_type_id": {"required": ["early", "late"]}, "value": {"type": "double"}}
    },
}


@pytest.mark.parametrize(("unlisted", "count"), [(0, 2), (0.25, 0)])
def test_a_target_is_left_out_only_if_an_unlisted_category_has_probability(unlisted, count):
    chances = np.array([[0.5, 0.5 - unlisted, unlisted]])
    composite, notes = Stack.of([FORMS["categories"](chances, ("early", "late", "never"))]), []
    assert len(submission.rows(TASK, pl.DataFrame({"target": ["peak"]}), composite, notes)) == count
    assert ("'peak' is left out" in "".join(notes)) == (not count)
