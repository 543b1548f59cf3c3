"""Inputs as they might have been: with other priors, or with a supposed outcome."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import isfinite

import msgspec
import polars as pl

from prequent.engine.inputs import Inputs, ModelRule
from prequent.errors import UsageError

# A prior, or the least and greatest that it might be.
type Priors = Mapping[str, float | tuple[float, float]]

_MOST_RANGES = 6


def corners(priors: Priors) -> Iterator[dict[str, float]]:
    """Every choice of an end from each range. A mixture's answers are most extreme at these."""
    ends = [sorted(set(p)) if isinstance(p, tuple | list) else [p] for p in priors.values()]
    if not all(isfinite(end) and end >= 0 for pair in ends for end in pair):
        raise UsageError("A prior must be a number from 0 up.")
    if sum(len(pair) > 1 for pair in ends) > _MOST_RANGES:
        raise UsageError(f"At most {_MOST_RANGES} priors can be ranges. Fix the others.")
    return (dict(zip(priors, choice, strict=True)) for choice in product(*ends))


def with_priors(inputs: Inputs, priors: Mapping[str, float], scenarios: Collection[str]) -> Inputs:
    """A name is a scenario's, or else a model's name or pattern."""
    rules = [
        ModelRule(name, None, prior) for name, prior in priors.items() if name not in scenarios
    ]
    chances = {name: prior for name, prior in priors.items() if name in scenarios}
    return replace(
        inputs, rules=[*inputs.rules, *rules], scenario_priors={**inputs.scenario_priors, **chances}
    )


def with_settings(inputs: Inputs, **settings: object) -> Inputs:
    target = msgspec.structs.replace(inputs.target, chosen=inputs.target.chosen | settings)
    return replace(inputs, target=target)


def with_outcome(inputs: Inputs, tasks: pl.DataFrame, value: float | str, as_of: int) -> Inputs:
    """Gives those tasks' series and times that outcome, from `as_of` on."""
    keys = ["series", "time"]
    supposed = tasks.select(keys).unique()
    text = inputs.outcomes.with_columns(pl.col("category").cast(pl.String))
    added = supposed.with_columns(
        as_of=pl.lit(as_of, pl.Int64),
        delivery=pl.lit(2**31 - 1, pl.Int32),
        value=0.0 if isinstance(value, str) else float(value),
        category=pl.lit(value if isinstance(value, str) else None, pl.String),
    )
    return replace(inputs, outcomes=pl.concat([text, added], how="diagonal"))
