"""The leaderboard as people read it, in a page, a terminal or Markdown."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from prequent.reporting.report.dossier import Record
from prequent.reporting.verdict import percent


def figure(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:#.3g}"


def _share(value: float) -> str:
    return "<1%" if 0 < value < 0.005 else percent(value) if value > 0.5 else f"{value:.0%}"


@dataclass(frozen=True)
class Column:
    """A `main` column stays on a narrow screen."""

    name: str
    heading: str
    meaning: str
    form: Callable[[Any], str]
    main: bool = False

    def text(self, row: dict[str, Any]) -> str:
        return "" if row[self.name] is None else self.form(row[self.name])


_SCORE = "is the mean {}, in which lower is better"
_COLUMNS = (
    Column(
        "relative_skill",
        "Skill",
        "compares scores on shared tasks: 1 is the average model, and lower is better",
        "{:.2f}".format,
        main=True,
    ),
    Column("wis", "WIS", _SCORE.format("weighted interval score"), figure),
    Column("crps", "CRPS", _SCORE.format("continuous ranked probability score"), figure),
    Column("brier", "Brier", _SCORE.format("squared error of the probabilities"), figure),
    Column("coverage_50", "50% held", "", _share),
    Column("coverage_95", "95% held", "is how often that interval held the outcome", _share, True),
    Column("participation", "Answered", "is its share of all scored tasks", _share),
    Column("weight", "Weight", "is its share of the newest composite", _share, main=True),
)


def columns(record: Record) -> list[Column]:
    """Those that apply, with one score: the first that every scored model has."""
    scored = record.board.filter(pl.col("n") > 0)
    scores = [name for name in ("brier", "wis", "crps") if scored[name].count()]
    scores.sort(key=lambda name: scored[name].null_count())
    return [c for c in _COLUMNS if record.board[c.name].count() and c.name not in scores[1:]]


def sparks(record: Record) -> dict[str, list[float]]:
    """Each model's PIT histogram as heights up to 1. A flat one stands at 0.4."""
    if record.pit.is_empty():
        return {}
    share = pl.col("share")
    heights = record.pit.group_by("model").agg(
        share / pl.max_horizontal(share.max(), 2.5 / pl.len())
    )
    return dict(heights.iter_rows())
