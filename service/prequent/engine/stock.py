"""A target's stored inputs, whose forecasts are fetched a few rounds at a time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from prequent.core.arrays import Ints, in_runs
from prequent.engine import deadlines, digests
from prequent.engine.clock import Span
from prequent.engine.columns import Records, integers, opening
from prequent.engine.inputs import Inputs

# Blocks are only ever added or voided, so their number and newest id tell which ones an origin has.
HOLDING = np.dtype([(name, np.int64) for name in ("origin", "blocks", "newest", "versions")])


class Stock:
    """`inputs` lacks the forecasts. `holdings` has a row for each origin that has any, in order.

    `versions` fetches those of some origins, in order of origin. `renames` are the models' ids that
    no longer go by the names that they were submitted under, with their present names.
    """

    at_once = 1_000_000  # versions

    def __init__(
        self,
        inputs: Inputs,
        holdings: Records,
        versions: Callable[[Ints], pl.DataFrame],
        renames: list[tuple[int, str]],
    ) -> None:
        self.inputs, self.holdings, self.versions = inputs, holdings, versions
        target = inputs.target
        # With the holdings, this decides which forecasts count and what they are called. It is a
        # digest, since the renames cover all targets, and a name must not outlive its purge.
        decisive = (target.clock, target.categorical, inputs.settings, renames)
        self.basis = int(digests.of_values([decisive])[0])
        self._newest: tuple[Ints, Span, pl.DataFrame] | None = None

    def runs(self, origins: Ints, groups: Ints | None = None) -> list[Ints]:
        """Those origins in runs that fit in memory, and that split none of their `groups`."""
        sizes = self.holdings["versions"][np.searchsorted(self.holdings["origin"], origins)]
        if groups is not None:
            sizes = np.bincount(groups, sizes)[groups] * opening(groups)
        return in_runs(origins, sizes.astype(float), self.at_once)

    def counted(
        self, origins: Ints, step: Span, versions: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        """The forecasts that count at those origins. The newest answer is kept for one more use."""
        held, self._newest = self._newest, None
        if held and np.array_equal(held[0], origins) and held[1] == step:
            return held[2]
        del held
        fetched = self.versions(origins) if versions is None else versions
        counted = deadlines.counted(replace(self.inputs, forecasts=fetched, known_step=step))
        if versions is not None:
            origin = integers(counted["origin"])
            self._newest = origin[opening(origin)], step, counted
        return counted
