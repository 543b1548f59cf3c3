import itertools

import numpy as np
import polars as pl
import pytest

from prequent.core.corp import event_reliability, quantile_reliability

PUBLISHED = {
    "ENS": (0.2662, 0.0661, 0.0441, 0.2442),
    "EPC": (0.2343, 0.0223, 0.0323, 0.2442),
    "EMOS": (0.2320, 0.0183, 0.0305, 0.2442),
    "Logistic": (0.2057, 0.0171, 0.0555, 0.2442),
}


def parts(found):
    return found.score, found.miscalibration, found.discrimination, found.uncertainty


@pytest.mark.parametrize("model", PUBLISHED)
def test_the_published_split_of_the_niamey_forecasts(shared, model):
    rain = pl.read_csv(shared / "data/binary/precip_Niamey_2016.csv")
    found = event_reliability(rain[model].to_numpy(), happened=rain["obs"].to_numpy())
    assert parts(found) == pytest.approx(PUBLISHED[model], abs=5e-5)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.75])
@pytest.mark.parametrize("seed", range(8))
def test_recalibrated_quantiles_are_the_best_monotone_ones(level, seed):
    rng = np.random.default_rng(seed)
    place, outcomes = rng.permutation(12) % 4, rng.integers(0, 7, 12).astype(float)
    found = quantile_reliability(place.astype(float), outcomes=outcomes, level=level)
    ladders = np.array(list(itertools.combinations_with_replacement(range(7), 4)))[:, place]
    least = (2 * (ladders - outcomes) * ((outcomes <= ladders) - level)).mean(axis=1).min()
    assert found.score - found.miscalibration == pytest.approx(least)
    assert found.uncertainty - found.discrimination == pytest.approx(least)
    assert (np.diff(found.recalibrated) >= 0).all()
