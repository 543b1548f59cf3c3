"""One question about a forecast, and the warnings that its answers call for."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import Distribution
from prequent.core.envelope import Envelope
from prequent.errors import UsageError

COLUMNS = ("target", "origin", "time", "question", "answer", "model", "value", "lower", "upper")

_ANSWER = {
    **dict.fromkeys(("answer", "scenario", "model"), pl.String),
    **dict.fromkeys(("weight", "value", "lower", "upper"), pl.Float64),
    "warning": pl.String,
}

NO_SPREAD = (
    "Predictive uncertainty is missing: some members give only a point, with no spread learned "
    "for it, so the composite is too sure. Assume one: `prequent targets set NAME --spread`."
)

_FILLED_IN = (
    "The envelope is wider than the models' answers, because it uses only what they state. Between "
    "and beyond stated quantiles or bin edges, a model's answer rests on an assumed shape."
)

_FAR_THINNER = 3
_TAIL = 0.2
_LEAST_CHANCE = 1e-12  # an upper tail is 1 less the CDF, so rounding hides anything smaller
_CREDIBLE_WEIGHT = 0.05
_SUPPORTED = np.array([0.05, 0.95])


@dataclass(frozen=True)
class Question:
    """The chance of a value `above` or `below` a threshold, or a `quantile`. Exactly one is set."""

    above: float | None = None
    below: float | None = None
    quantile: float | None = None

    def __post_init__(self) -> None:
        given = [value for value in vars(self).values() if value is not None]
        if len(given) != 1 or not isfinite(given[0]):
            raise UsageError("Ask one question, with a number: --above, --below or --quantile.")
        if self.quantile is not None and not 0 < self.quantile < 1:
            raise UsageError(f"The level is {self.quantile}, but it must lie between 0 and 1.")

    def __str__(self) -> str:
        if self.quantile is not None:
            return f"{100 * self.quantile:g}% quantile"
        return f"P(y > {self.above:g})" if self.below is None else f"P(y < {self.below:g})"

    def of(self, forecasts: Distribution) -> Floats:
        if self.quantile is not None:
            return forecasts.quantile(np.array([self.quantile]))[:, 0]
        if self.below is not None:
            return forecasts.cdf_left(np.full(len(forecasts), self.below, float))
        return 1 - forecasts.cdf(np.full(len(forecasts), self.above, float))

    def within(self, envelope: Envelope) -> tuple[Floats, Floats]:
        if self.quantile is not None:
            low, high = envelope.quantile_bounds(np.array([self.quantile]))
            return low[:, 0], high[:, 0]
        if self.below is not None:
            return envelope.cdf_bounds(np.full(len(envelope), self.below, float), strict=True)
        low, high = envelope.cdf_bounds(np.full(len(envelope), self.above, float))
        return 1 - high, 1 - low

    def tails(
        self, composite: Distribution, members: Distribution, task: Ints
    ) -> tuple[Floats, Floats]:
        """For each member: the composite's chance of the tail in question, and its own."""
        if self.quantile is None:
            return self.of(composite)[task], self.of(members)
        edge = self.of(composite)[task]
        own = 1 - members.cdf(edge) if self.quantile > 0.5 else members.cdf_left(edge)
        return np.full(len(task), min(self.quantile, 1 - self.quantile)), own


def warnings(
    question: Question, composite: Distribution, members: Distribution, about: pl.DataFrame
) -> pl.Series:
    """A warning or null for each composite. `about` has each member's task, name and weight."""
    task = about["task"].to_numpy()
    pooled, own = question.tails(composite, members, task)
    low, high = members.quantile(_SUPPORTED).T
    centre = composite.mean()
    rows = about.with_columns(
        pooled=pooled, own=own, supports=(low <= centre[task]) & (centre[task] <= high)
    )
    weight, tail = pl.col("weight"), pl.col("own")
    credible = (weight >= _CREDIBLE_WEIGHT) | (weight >= 0.5 / pl.len().over("task"))
    heavier = (pl.col("pooled") <= _TAIL) & (tail > _FAR_THINNER * pl.col("pooled")) & (tail > 1e-6)
    thin = rows.filter(credible, heavier).sort("own").unique("task", keep="last")
    said: list[list[str]] = [[] for _ in range(len(composite))]
    for row in thin.iter_rows(named=True):
        said[row["task"]].append(
            f"the composite gives this tail {100 * row['pooled']:.2g}%, but {row['name']} "
            f"(weight {row['weight']:.2f}) gives it {100 * row['own']:.2g}%"
        )
    for number in rows.filter(~pl.col("supports").any().over("task"))["task"].unique():
        said[number].append(
            f"the composite's mean, {centre[number]:.4g}, is outside every member's 90% interval"
        )
    return pl.Series("warning", ["; ".join(each) or None for each in said], pl.String)


def by_task(
    pieces: Sequence[pl.DataFrame], task: Sequence[str], question: Question
) -> pl.DataFrame:
    """The answers in one table, with each task's together and in the order of the pieces."""
    rows = pl.concat([pl.DataFrame(schema=_ANSWER), *pieces], how="diagonal_relaxed")
    asked = pl.lit(str(question)).alias("question")
    kind = pl.col("answer").rle_id()
    return rows.sort(*task, kind, "scenario", maintain_order=True).select(*task, asked, *_ANSWER)


def filled_in(frame: pl.DataFrame, task: Sequence[str]) -> list[str]:
    """A note, if the envelope of some task reaches beyond the answers of all its members."""
    own = pl.col("value").filter(pl.col("answer") == "model")
    slack = 1e-6 * own.abs().max() + _LEAST_CHANCE
    beyond = (pl.col("lower") < own.min() - slack) | (pl.col("upper") > own.max() + slack)
    wider = frame.filter(beyond.over(task), answer="envelope")
    return [_FILLED_IN] if len(wider) else []


def brief(frame: pl.DataFrame) -> pl.DataFrame:
    who = pl.concat_str("scenario", "model", separator=": ", ignore_nulls=True)
    task = frame.columns[: frame.columns.index("time") + 1]
    answer = pl.when(pl.col("answer") == "model").then(who).otherwise("answer").alias("answer")
    question, value = frame["question"][0], frame["value"]
    if question.startswith("P(") and (value < _LEAST_CHANCE).any():
        texts = [
            None if p is None else f"<{_LEAST_CHANCE:g}" if p < _LEAST_CHANCE else f"{p:.4g}"
            for p in value
        ]
        value = pl.Series(texts, dtype=pl.String)
    return frame.select(*task, answer, "weight", value.alias(question), "lower", "upper")
