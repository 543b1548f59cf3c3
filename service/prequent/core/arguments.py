"""What users pass to the functions on arrays: read, broadcast, and refused where it is wrong."""

import math
from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from prequent.core.arrays import Bools, Floats
from prequent.core.cores import for_each
from prequent.core.rows import block_length, blocks
from prequent.errors import UsageError

Shape = tuple[int, ...]


def numbers(name: str, given: ArrayLike) -> Floats:
    """`given` as float64, with NaN for None and for what is masked."""
    if type(given) is np.ndarray and given.dtype == np.float64:
        return given
    try:
        values = np.ma.asarray(given) if np.ma.isMaskedArray(given) else np.asarray(given)
        if values.dtype.kind not in "biufO":
            raise TypeError(f"its type is {values.dtype}")
        return np.asarray(np.ma.filled(values.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise UsageError(
            f"{name} is not an array of real numbers ({error}). "
            "Give rows of equal length, with NaN for a missing value."
        ) from None


def refuse(name: str, values: Floats, wrong: Bools, rule: str) -> None:
    """Names the first `wrong` value, if there is one. `rule` ends with the remedy."""
    if count := np.count_nonzero(wrong):
        place = np.unravel_index(np.argmax(wrong), wrong.shape)
        index = f"[{', '.join(map(str, place))}]" if place else ""
        others = f", the first of {count:,} such values" if count > 1 else ""
        raise UsageError(f"{name}{index} is {values[place]}{others}: {rule}")


def refuse_infinite(**arrays: Floats) -> None:
    for name, values in arrays.items():
        rule = "a value must be finite. Correct it, or give NaN if it is missing."
        refuse(name, values, np.isinf(values), rule)


def refuse_negative(name: str, values: Floats) -> None:
    refuse(name, values, values < 0, "it cannot be negative. Correct the value.")


def ascending_levels(name: str, given: ArrayLike) -> Floats:
    levels = numbers(name, given)
    if levels.ndim != 1 or not len(levels):
        raise UsageError(f"{name} has shape {levels.shape}. Give a list of one level or more.")
    outside = ~((levels >= 0) & (levels <= 1))
    refuse(name, levels, outside, "a level lies from 0 to 1. Give 0.05 for the 5% quantile.")
    falls = np.diff(levels, prepend=-1) <= 0
    refuse(name, levels, falls, "levels must rise. Give each once, in ascending order.")
    return np.ascontiguousarray(levels)


def width_of(name: str, values: Floats, holds: str) -> int:
    """The length of the last axis, which cannot be absent or empty."""
    if not values.ndim or not values.shape[-1]:
        raise UsageError(f"{name} has shape {values.shape}. Put {holds} along its last axis.")
    return int(values.shape[-1])


def common_shape(meaning: str, **shapes: Shape) -> Shape:
    """The shape to which those broadcast. `meaning` says what they are the shapes of."""
    distinct = set(shapes.values())
    try:
        return distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise UsageError(
            f"The shapes of {meaning} do not broadcast: {listed}. "
            "Give each axis the same length, or length 1."
        ) from None


def in_blocks(
    compute: Callable[..., Floats], shape: Shape, *arguments: tuple[Floats, Shape], width: int
) -> Floats:
    """What `compute` gives for each place in `shape`, in runs that fit the cache, on all threads.

    Each argument comes with the shape of one of its rows, and is broadcast to `shape` plus that.
    `width` is about how many numbers a row needs in the cache.
    """
    count, first = math.prod(shape), slice(0, block_length(width))
    # The first run shows the shape of a row's result.
    results = compute(*[_rows(values, tail, shape, first) for values, tail in arguments])
    if count > len(results):
        begun, results = results, np.empty((count, *results.shape[1:]))
        results[first] = begun

        def fill(run: slice) -> None:
            results[run] = compute(*[_rows(values, tail, shape, run) for values, tail in arguments])

        for_each(fill, islice(blocks(count, width=width), 1, None))
    return results if len(shape) == 1 else results.reshape(shape + results.shape[1:])[()]


def _rows(values: Floats, tail: Shape, shape: Shape, run: slice) -> Floats:
    """That run of `values`, broadcast and with `shape` flattened. No other rows are copied."""
    full = values if values.shape == shape + tail else np.broadcast_to(values, shape + tail)
    if len(shape) == 1:
        return np.ascontiguousarray(full[run])
    if full.flags.c_contiguous or not shape:
        return np.ascontiguousarray(full.reshape(-1, *tail)[run])
    places = np.unravel_index(np.arange(*run.indices(math.prod(shape))), shape)
    return np.ascontiguousarray(full[places])
