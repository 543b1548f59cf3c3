"""The default composite in simulated worlds whose right answer is known. See composite.py."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from prequent import Monitor

ROUNDS, SETTLED, SWITCH, MOVED_BY, WILD_ROUND = 150, 50, 75, 15, 60
CORRELATION = 0.3


@dataclass(frozen=True)
class World:
    """`outcome[round, series]`, and the members' normal forecasts `[round, series, member]`."""

    outcome: np.ndarray
    mean: np.ndarray
    sd: np.ndarray

    def members(self, chosen: list[int]) -> Self:
        return replace(self, mean=self.mean[..., chosen], sd=self.sd[..., chosen])


def noise(rng, series, *more):
    """Standard normal, and correlated between the series of a round."""
    common, own = rng.normal(size=(ROUNDS, 1, *more)), rng.normal(size=(ROUNDS, series, *more))
    return np.sqrt(CORRELATION) * common + np.sqrt(1 - CORRELATION) * own


def world(rng, series, error, bias, sd):
    """Outcomes have an SD of 1 about a signal, which each member sees with its error and bias."""
    signal = 100 + rng.normal(0, 3, (ROUNDS, series))
    mean = signal[..., None] + noise(rng, series, 5) * error + bias
    return World(signal + noise(rng, series), mean, np.broadcast_to(sd, mean.shape) * 1.0)


def with_truth(rng, series):
    """Member 0 is the truth. The others are noisy, biased, too wide and too narrow."""
    return world(rng, series, [0, 1, 1, 1.5, 0.5], [0, 0, 1, 0, -1], [1, 1.4, 1, 2, 0.6])


def switched(rng, series, bias):
    """Members 0 and 1 trade places. All but the one that is right are off by `bias` SDs."""
    made = world(rng, series, 0, bias * np.array([0, 1, -1, 1, -1]), 1)
    made.mean[SWITCH:] = made.mean[SWITCH:][..., [1, 0, 2, 3, 4]]
    return made


def wild(made):
    factor = np.ones(made.mean.shape)
    factor[WILD_ROUND, :, 0] = 1000
    return World(made.outcome, made.mean * factor, made.sd * factor)


class Laboratory:
    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.count = monitor, 0

    def run(self, made: World) -> str:
        """Stores and replays a world, as a new target."""
        self.count += 1
        target = f"world {self.count}"
        origin, series, member = np.indices(made.mean.shape).reshape(3, -1)
        forecasts = pl.DataFrame(
            {"origin": origin, "time": origin + 1, "series": series, "model": member}
            | {"mean": made.mean.ravel(), "sd": made.sd.ravel()}
        )
        origin, series = np.indices(made.outcome.shape).reshape(2, -1)
        known = {"time": origin + 1, "as_of": origin + 1, "series": series}
        self.monitor.ingest_forecasts(forecasts, target=target)
        self.monitor.ingest_outcomes(
            pl.DataFrame(known | {"value": made.outcome.ravel()}), target=target
        )
        self.monitor.recalibrate()
        return target

    def scores(self, made: World, start: int = 0):
        return self.monitor.scores(target=self.run(made), start=start).set_index("model")

    def coverage(self, made: World) -> float:
        return self.scores(made, SETTLED).coverage_90["composite"]

    def weight_moved(self, made: World) -> float:
        weights = self.monitor.weights(target=self.run(made), origin=SWITCH + MOVED_BY)
        return weights.set_index("model").weight["1"]

    def trial(self, seed: int, series: int) -> dict[tuple[str, str], float]:
        rng = np.random.default_rng([seed, series])
        plain = with_truth(rng, series)
        crps = self.scores(plain).crps

        def change(made: World) -> float:
            return self.scores(made).crps["composite"] / crps["composite"]

        near, coverage = "0.98 to 1.02", "0.88 to 0.92"
        return {
            ("One member is the truth: CRPS over its CRPS", "<= 1.03"): crps["composite"]
            / crps["0"],
            ("All too narrow (SD 0.5): 90% coverage after round 50", coverage): self.coverage(
                world(rng, series, 0.3, 0, 0.5)
            ),
            ("All biased by 1 SD: 90% coverage after round 50", coverage): self.coverage(
                world(rng, series, 0.3, 1, 1)
            ),
            **{
                (f"New best member, the rest {bias} SD off: its weight 15 rounds on", "> 0.5"): (
                    self.weight_moved(switched(rng, series, bias))
                )
                for bias in (1, 2)
            },
            ("One submission 1,000 times too large: CRPS over that without", near): change(
                wild(plain)
            ),
            ("Ten copies of a poor member: CRPS over that without", near): change(
                plain.members([0, 1, 2, 3, 4, *[2] * 10])
            ),
        }


def simulations(monitor: Monitor, seeds: int) -> Iterator[str]:
    laboratory = Laboratory(monitor)
    lone, many = ([laboratory.trial(seed, series) for seed in range(seeds)] for series in (1, 20))
    yield f"| Mean of {seeds} runs of {ROUNDS} rounds | Goal | 1 series | 20 series |"
    yield "|---|---|---|---|"
    for key in lone[0]:
        means = (f"{np.mean([trial[key] for trial in trials]):.3f}" for trials in (lone, many))
        yield f"| {' | '.join([*key, *means])} |"
