"""All that a report knows about one target. Key columns are joined into one, `series`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from prequent.engine.settings import COMPOSITE, Target
from prequent.reporting.report.mixer import Mixer

# The quantiles that stand for a forecast in a chart.
LEVELS = {"low_95": 0.025, "low_50": 0.25, "median": 0.5, "high_50": 0.75, "high_95": 0.975}


def with_series(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    name = pl.concat_str(keys, separator=" / ", ignore_nulls=True) if keys else pl.lit("")
    return (
        rows.with_columns(series=name)
        if len(rows)
        else rows.with_columns(series=pl.lit("")).clear()
    )


@dataclass(frozen=True)
class Record:
    """How the models have done. `board` has a row for each, with its scores and verdict.

    `remarks` name a model's open alarms, and say why wherever they and its verdict differ.
    """

    board: pl.DataFrame
    pit: pl.DataFrame = field(default_factory=pl.DataFrame)
    coverage: pl.DataFrame = field(default_factory=pl.DataFrame)
    errors: pl.DataFrame = field(default_factory=pl.DataFrame)
    reliability: pl.DataFrame = field(default_factory=pl.DataFrame)
    weakness: pl.DataFrame = field(default_factory=pl.DataFrame)
    weakness_measure: str = ""
    remarks: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outlook:
    """The newest round, for `series`, which are the largest of `all_series`.

    A forecast is a row with LEVELS, or a row for each probability. `track` has, for each earlier
    time, the last composite that was made for it. `published` is the composite as the run
    `published_by` gave it, where that differs from what it is now. `own_track` is like `track`, for
    the one model in `members`, in a report about that model.
    """

    series: list[str]
    all_series: list[str]
    composite: pl.DataFrame
    members: pl.DataFrame
    track: pl.DataFrame
    outcomes: pl.DataFrame
    audit: pl.DataFrame
    envelope: pl.DataFrame = field(default_factory=pl.DataFrame)
    mixer: Mixer | None = None
    own_track: pl.DataFrame | None = None
    published_by: int | None = None
    published: pl.DataFrame = field(default_factory=pl.DataFrame)


@dataclass(frozen=True)
class Health:
    """`missing` names the models that sent forecasts lately, but none in the newest round.

    `unheard` counts the past times that are later than every outcome.
    """

    sent: int
    missing: list[str]
    late: int
    outcomes: int
    revised: int
    waiting: int
    unheard: int
    unmatched: int
    hints: list[str]


@dataclass(frozen=True)
class Changes:
    """From the round at `since` to the newest. `later` counts the outcomes that came after that."""

    since: str
    rounds: int
    outcomes: int
    revised: int
    later: int
    joined: list[str]
    left: list[str]
    weights: pl.DataFrame  # model, before, weight


@dataclass(frozen=True)
class Dossier:
    """`subject` is the model that the findings are about."""

    target: Target
    origins: list[str]
    run: int | None
    stale: bool
    record: Record
    outlook: Outlook
    weights: pl.DataFrame
    health: Health
    changes: Changes | None
    alarms: pl.DataFrame
    scenarios: pl.DataFrame = field(default_factory=pl.DataFrame)
    subject: str = COMPOSITE
    has_scenarios: bool = False

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def standing_alarms(self) -> pl.DataFrame:
        """Those not cleared: the subject's and the target's first, then by weight."""
        weights = self.record.board.select("model", "weight")
        rows = self.alarms.filter(pl.col("state") != "cleared").join(weights, "model", "left")
        foreign = (pl.col("model") != self.subject).fill_null(False)
        order = (
            pl.col("state") != "open",
            foreign,
            -pl.col("weight").fill_null(0),
            "model",
            "kind",
        )
        return rows.sort(order, nulls_last=True)

    @property
    def scored(self) -> int:
        return int(self.record.board.select(pl.max("n")).item())
