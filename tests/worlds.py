"""Simulated members and outcomes, on an integer clock, for tests of the methods of combining."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from prequent import Monitor


@dataclass(frozen=True)
class World:
    """`outcome[round, series]`, and `mean[round, series, member]` with NaN where one is absent.

    Without `sd`, the means go in the column that `form` names.
    """

    outcome: np.ndarray
    mean: np.ndarray
    sd: np.ndarray | None
    form: str = "point"

    @property
    def forecasts(self):
        origin, series, member = np.indices(self.mean.shape).reshape(3, -1)
        keys = {"origin": origin, "time": origin + 1, "series": series}
        numbers = {self.form: self.mean} if self.sd is None else {"mean": self.mean, "sd": self.sd}
        frame = pl.DataFrame(keys | {name: values.ravel() for name, values in numbers.items()})
        return frame.with_columns(model=pl.Series([f"m{m:02}" for m in member])).drop_nans()

    @property
    def outcomes(self):
        origin, series = np.indices(self.outcome.shape).reshape(2, -1)
        known = {"time": origin + 1, "as_of": origin + 1, "series": series}
        return pl.DataFrame(known | {"value": self.outcome.ravel()})


def normal_world(seed, *, rounds, bias, series=1, error=0.0, sd=1.0, level=100):
    """Outcomes have an SD of 1 about a signal, which each member sees with its bias and error."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(level, 1, (rounds, series))
    mean = signal[..., None] + rng.normal(size=(rounds, series, len(bias))) * error + bias
    return World(signal + rng.normal(size=signal.shape), mean, np.ones(mean.shape) * sd)


def replayed(store, world, *, known_at=None, **settings):
    monitor, outcomes = Monitor(store), world.outcomes
    monitor.ingest_forecasts(world.forecasts, target="t")
    monitor.ingest_outcomes(outcomes.with_columns(as_of=known_at or "as_of"), target="t")
    monitor.set_target("t", **settings)
    monitor.recalibrate()
    return monitor


def weights(monitor, **selection):
    return monitor.weights(**selection).set_index("model").weight.sort_index()


def quantiles(monitor, origin, levels=(0.05, 0.5, 0.95), **selection):
    """A row for each task, with the series in the order of their numbers."""
    rows = monitor.forecast(origin=origin, quantiles=levels, **selection).astype({"series": int})
    return (
        rows.sort_values(["origin", "series", "quantile"]).value.to_numpy().reshape(-1, len(levels))
    )


def score(monitor, column="crps", model="composite", **selection):
    return monitor.scores(model=model, **selection)[column].item()
