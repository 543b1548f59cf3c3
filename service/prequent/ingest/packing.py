"""Puts a block's numbers in the order that its form stores, and holds them to its rules."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from prequent.core.arrays import Floats
from prequent.engine.records import RETRACTED
from prequent.ingest import limits
from prequent.ingest.blocks import Block
from prequent.ingest.cells import LEVEL_DIGITS
from prequent.ingest.columns import split
from prequent.ingest.rows import CDF
lazy from prequent.core.forms import FORMS

# Ten categories rounded to whole percentages are seldom further out than this.
SUM_TOLERANCE = 0.02
ROUNDING = 1e-9


class Packed(NamedTuple):
    form: str
    numbers: Floats
    labels: tuple[str, ...] = ()


def pack(block: Block) -> Packed | None:
    """None if the block is refused."""
    most = limits.SAMPLES if block.shape.form == "samples" else limits.LEVELS
    if (size := block.entries.shape[1]) > most:
        rule = f"the forecast has {size:,} values, and the limit for its form is {most:,}"
        block.flag(np.ones((len(block.tasks), 1), bool), rule, "Send fewer")
        return None
    packed = _PACKERS.get(block.shape.form, _as_given)(block)
    if packed is not None and packed.form != RETRACTED:
        for fault in FORMS[packed.form](packed.numbers, packed.labels).faults():
            block.flag(fault.cells, fault.rule, fault.remedy.rstrip("."))
    return packed


def _as_given(block: Block) -> Packed:
    return Packed(block.shape.form, block.values())


def _quantiles(block: Block) -> Packed | None:
    levels, values = _levels(block), block.values()
    if levels is None:
        return None
    crossed = np.diff(values, axis=1, prepend=-np.inf) < 0
    if crossed.any() and not block.table.options.get("sort_quantiles"):

        def rule(forecast: int, at: int) -> str:
            before, after = values[forecast, at - 1 : at + 1].tolist()
            return (
                f"the quantiles cross, from {before:.15g} at level {levels[at - 1]} "
                f"down to {after:.15g} at level {levels[at]}"
            )

        block.flag(crossed, rule, "Correct them, or have them sorted with --sort-quantiles")
        return None
    if crossed.any():
        count = crossed.any(axis=1).sum()
        block.table.note("Sorted the crossed quantiles of {n} forecasts, as asked.", count)
        values.sort(axis=1)
    return Packed("quantiles", values, tuple(map(repr, levels)))


def _levels(block: Block) -> list[float] | None:
    levels = block.labels().to_numpy()
    # One level above 1 among fractions is a slip, not a change of unit.
    if 2 * (levels > 1).sum() > len(levels) and 50 <= levels[-1] <= 100:
        block.table.note("Read the levels of {n} forecasts as percentages.", len(block.tasks))
        levels = levels / 100
    outside = (levels < 0) | (levels > 1)
    if outside.any():
        block.flag(
            np.broadcast_to(outside, block.entries.shape),
            lambda _, at: f"the quantile level {levels[at]:g} is not between 0 and 1",
            "Correct it",
            block.shape.label,
        )
        return None
    return [float(f"{level + 0.0:.{LEVEL_DIGITS}g}") for level in levels.tolist()]


def _samples(block: Block) -> Packed:
    return Packed("samples", np.hstack([block.values(), block.label_matrix()]))


def _with_probabilities(block: Block) -> Packed | None:
    """For the forms whose last parameter sums to 1."""
    numbers = block.values()
    shares = numbers[:, -block.entries.shape[1] :]
    with np.errstate(over="ignore"):
        totals = shares.sum(axis=1)
    signed = (shares < 0).any(axis=1)
    percent = np.abs(totals / 100 - 1) <= SUM_TOLERANCE + ROUNDING
    near = np.abs(totals - 1) <= SUM_TOLERANCE + ROUNDING
    wrong = np.zeros(numbers.shape, bool)
    wrong[:, -shares.shape[1]] = ~(near | percent | signed)
    block.flag(
        wrong,
        lambda forecast, _: f"the probabilities sum to {totals[forecast]:.6g}",
        f"Make them sum to 1 or to 100, within {SUM_TOLERANCE:.0%}",
    )
    fixed = (near | percent) & ~signed & (np.abs(totals - 1) > 1e-14)
    shares[fixed] /= totals[fixed, None]
    block.table.note("Read the probabilities of {n} forecasts as percentages.", percent.sum())
    block.table.note(
        f"Rescaled the probabilities of {{n}} forecasts, which summed to within "
        f"{SUM_TOLERANCE:.0%} of 1.",
        (near & (np.abs(totals - 1) > 1e-6)).sum(),
    )
    labels = tuple(block.labels()) if block.shape.form == "categories" else ()
    return None if wrong.any() and not signed.any() else Packed(block.shape.form, numbers, labels)


def _cdf(block: Block) -> Packed | None:
    below, edges = block.values(), block.label_matrix()
    outside = (below < -ROUNDING) | (below > 1 + ROUNDING)
    falling = (np.diff(below, axis=1, prepend=-np.inf) < -ROUNDING) & ~outside.any(
        axis=1, keepdims=True
    )
    block.flag(outside, "a probability lies between 0 and 1", "Correct it")
    block.flag(falling, "a cumulative probability is below that of a lower threshold", "Correct it")
    if outside.any() or falling.any():
        return None
    below = np.maximum.accumulate(below.clip(0, 1), axis=1)
    end = np.full((len(below), 1), np.inf)
    masses = np.diff(below, axis=1, prepend=0, append=1)
    return Packed("histogram", np.hstack([-end, edges, edges, end, masses]))


def _event(block: Block) -> Packed:
    """A source's column is in percent if most of it is above 1, and it is not just one slip."""
    numbers = block.values()
    if (numbers > 1).any():
        for own in split(block.table.sources[block.cells.row[block.entries[:, 0]]]):
            above = (numbers[own] > 1).sum()
            if above > max(1, (numbers[own] > 0).sum() / 2) and 5 <= numbers[own].max() <= 100:
                numbers[own] /= 100
                block.table.note(
                    "Read the probabilities of {n} forecasts as percentages.", len(own)
                )
    return Packed("event", numbers)


_PACKERS: dict[str, Callable[[Block], Packed | None]] = {
    "quantiles": _quantiles,
    "samples": _samples,
    "categories": _with_probabilities,
    "histogram": _with_probabilities,
    "mixnorm": _with_probabilities,
    "event": _event,
    CDF: _cdf,
}
