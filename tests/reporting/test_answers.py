import polars as pl
import pytest

from prequent import Monitor
from prequent.monitor.questions import ask
from prequent.monitor.workspace import Workspace


@pytest.mark.parametrize(
    ("form", "noted"),
    [({"mean": [5, 6], "sd": [1, 2]}, False), ({"q0.1": [1, 2], "q0.9": [8, 9]}, True)],
)
def test_an_envelope_beyond_every_answer_is_explained(tmp_path, form, noted):
    store, table = str(tmp_path / "store.db"), pl.DataFrame({"model": ["a", "b"], **form})
    with Monitor(store) as monitor:
        monitor.ingest_forecasts(table, target="loss", origin=2026, time=2027)
    with Workspace(store) as workspace:
        assert ("assumed shape" in "".join(ask(workspace, above=7).notes)) == noted
