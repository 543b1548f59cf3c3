"""What holds for a target as a whole, whichever of its rounds are laid out."""

from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine import knowledge
from prequent.engine.beats import beats
from prequent.engine.census import Census
from prequent.engine.clock import EARLIEST
from prequent.engine.columns import closing, integers, runs
from prequent.engine.inputs import Inputs, standing
from prequent.engine.scales import Scales
from prequent.engine.settings import Settings
from prequent.engine.support import suggested_kinds

# Sums follow the eras in their last bits: raise ALGORITHM with any change to this.
_TASKS_PER_ERA = 20_000


class History:
    """It looks at the inputs' outcomes, and knows their forecasts only through the census.

    Successive rounds share an era. A step's news is learnt era by era, and can be laid out so too.
    """

    def __init__(self, inputs: Inputs, census: Census) -> None:
        self.inputs, self.census, self.settings = inputs, census, inputs.settings
        self.roster = census.roster(self.settings.categories)
        self.origins: Ints = census.rounds["origin"].copy()
        standings = [standing(model, inputs.rules) for model in self.roster.models]
        self.priors = np.array([prior for _, prior in standings], float)
        self.member_priors = self.priors * [role == "member" for role, _ in standings]
        self.released = knowledge.releases(inputs)
        if inputs.target.categorical:
            self.released = knowledge.number_categories(self.released, self.roster.categories)
        self.kinds = suggested_kinds(self.released, self.origins)
        self.beats = beats(self.origins)
        self.first_task: Ints = np.cumsum(census.rounds["tasks"]) - census.rounds["tasks"]
        self.eras: Ints = self.first_task // _TASKS_PER_ERA

    @property
    def settings_in_force(self) -> Settings:
        """Under scenarios, Bayes' rule is applied to them and the models together before the
        replay, and reaches it in the priors."""
        if self.settings.method == "bma" and any(self.roster.scenarios):
            return msgspec.structs.replace(self.settings, method="equal")
        return self.settings

    @cached_property
    def scales(self) -> Scales:
        rows, count = self.released, len(self.origins)
        series, time = numbers(rows["series"], self.roster.series), integers(rows["time"])
        value = rows["value"].to_numpy()
        latest = closing(rows["outcome"].to_numpy())
        kept = latest & ~np.isnan(value) & (time != EARLIEST) & (series >= 0)
        series, time, value = series[kept], time[kept], value[kept]
        first, sizes = runs(series)
        change = abs(np.diff(value, prepend=0.0))
        change[first] = 0
        frame = pl.DataFrame({"series": series, "change": change})
        total = frame.select(pl.col("change").cum_sum().over("series")).to_series().to_numpy()
        changes = np.arange(len(series)) - np.repeat(first, sizes)
        number = np.searchsorted(self.origins, time)
        last = np.flatnonzero(closing(series, number) & (changes > 0) & (number < count))
        key = series[last] * count + number[last]
        order = np.argsort(key, kind="stable")
        return Scales(count, key[order], (total[last] / changes[last])[order])


def numbers(names: pl.Series, roster: Sequence[str]) -> Ints:
    """Each name's position in the roster, or -1."""
    assert isinstance(names.dtype, pl.Enum)
    position = {name: number for number, name in enumerate(roster)}
    lookup = np.array(
        [position.get(name, -1) for name in names.dtype.categories.to_list()], np.int64
    )
    return lookup[integers(names)]
