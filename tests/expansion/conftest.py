import pytest

from prequent import Monitor


@pytest.fixture
def monitor(tmp_path):
    with Monitor(tmp_path / "prequent.db") as opened:
        yield opened


@pytest.fixture
def fitted(monitor):
    """Fits without storing, and gives the rows by model."""

    def fit(data, formula, **options):
        return monitor.expand(data, formula, dry_run=True, **options).set_index("model")

    return fit
