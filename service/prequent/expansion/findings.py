"""What an expansion found: as records for the store, as a table, and in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import softmax

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import Distribution
from prequent.core.pools import fine_levels, mixture
from prequent.core.stack import Stack, by_form
from prequent.engine.records import FORECAST_KEYS, ForecastRecords
from prequent.expansion.options import EVIDENCE
from prequent.expansion.weighing import Expansion

_LEVELS = np.array([0.05, 0.5, 0.95])
_SHOWN = 8
_EXAMPLES = 3


@dataclass(frozen=True)
class Finding:
    """One expansion, with the series and time of each of its points."""

    origin: int
    series: Sequence[str]
    times: Sequence[int | None]
    expansion: Expansion

    def mixed(self) -> Distribution:
        return mixture(*self.expansion.members, fine_levels(np.empty(0)))

    def keys(self, models: Sequence[str]) -> list[tuple[str, str, int, int | None]]:
        tasks = zip(self.series, self.times, strict=True)
        return [(model, series, self.origin, time) for series, time in tasks for model in models]


def records(
    findings: Sequence[Finding], target: str, mixture_name: str | None
) -> Iterator[ForecastRecords]:
    """Every structure's forecasts and, if it is given a name, their mixture's."""
    keys = [key for each in findings for key in each.keys(each.expansion.models)]
    batches: list[Distribution] = [each.expansion.forecasts for each in findings]
    if mixture_name:
        keys += [key for each in findings for key in each.keys([mixture_name])]
        batches += [each.mixed() for each in findings]
    frame = pl.concat([FORECAST_KEYS.to_frame(), _frame(keys)], how="diagonal")
    frame = frame.with_columns(
        source=pl.lit(0, pl.UInt32),
        line=pl.int_range(pl.len(), dtype=pl.UInt32),
        scenario=pl.lit(""),
    )
    for rows, form in by_form(Stack.of(batches)):
        yield ForecastRecords(target, form.name, form.labels, frame[rows], form.numbers)


def _frame(keys: Sequence[tuple[str, str, int, int | None]]) -> pl.DataFrame:
    schema = {name: FORECAST_KEYS[name] for name in ("model", "series", "origin", "time")}
    return pl.DataFrame(keys, schema, orient="row")


def summary(finding: Finding, mixture_name: str) -> pl.DataFrame:
    """For each point the mixture, and then the structures by falling weight."""
    expansion = finding.expansion
    _, point, weight = expansion.members
    count = len(finding.series)
    by_rule = {
        f"weight_{name}": np.tile(softmax(expansion.evidence[:, column]), count)
        for column, name in enumerate(EVIDENCE)
    }
    parts = [
        _described(finding, [mixture_name], finding.mixed(), {"point": np.arange(count)}),
        _described(
            finding,
            expansion.models,
            expansion.forecasts,
            {"point": point, "weight": weight, **by_rule},
        ),
    ]
    frame = pl.concat(parts, how="diagonal").sort("point", -pl.col("weight"), maintain_order=True)
    outside = pl.Series("outside", expansion.outside, pl.String).gather(frame["point"])
    first = ["series", "origin", "time", "model", "weight"]
    return frame.select(*first, pl.exclude(*first, "point"), outside)


def _described(
    finding: Finding,
    models: Sequence[str],
    forecasts: Distribution,
    more: dict[str, Floats | Ints],
) -> pl.DataFrame:
    quantiles = dict(zip([f"q{p}" for p in _LEVELS], forecasts.quantile(_LEVELS).T, strict=True))
    figures = {"mean": forecasts.mean(), "sd": np.sqrt(forecasts.variance())} | quantiles
    return _frame(finding.keys(models)).hstack(pl.DataFrame(figures | more))


def leading(frame: pl.DataFrame) -> pl.DataFrame:
    """The mixtures and the weightiest structures: fewer of those, the more points there are."""
    task = frame.columns[: frame.columns.index("model")]
    count = frame["weight"].null_count()
    shown = frame.filter(pl.int_range(pl.len()).over(task) <= min(_SHOWN, 3 * _SHOWN // count))
    if count == 1 and "series" in task:
        shown = shown.with_columns(target=pl.format("{} at {}", "target", "series")).drop("series")
    names = {f"q{level}": f"{level:.0%}" for level in _LEVELS}
    return shown.drop("outside", *(f"weight_{name}" for name in EVIDENCE)).rename(names)


def cautions(findings: Sequence[Finding], newest: Sequence[Finding]) -> Iterator[str]:
    """What was left out of any fit, and what calls for care in the `newest` predictions."""
    reasons: dict[str, Counter[str]] = {}
    for finding in findings:
        for name, reason in finding.expansion.left_out.items():
            reasons.setdefault(reason, Counter())[name] += 1
    for reason, names in reasons.items():
        often = f" in up to {max(names.values()):,} of {len(findings):,} fits"
        more = f", with {len(names) - 1:,} more" * (len(names) > 1)
        yield f"{next(iter(names))!r} was left out{often * (len(findings) > 1)}{more}: {reason}."
    beyond = [words for each in newest for words in each.expansion.outside if words]
    if beyond:
        yield (
            f"Outside the data's range: {_some(list(dict.fromkeys(beyond)))}. Structures that fit "
            "alike can part there, so compare them with `prequent bounds`."
        )
    if (excess := max(each.expansion.dispersion for each in newest)) > 1:
        yield (
            f"The counts vary {excess:.1f} times as much as their family allows, so predictions "
            "were widened to match. A missing term may explain it."
        )


def _some(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _EXAMPLES:,} more" if len(names) > _EXAMPLES else ""
    return "; ".join(names[:_EXAMPLES]) + more
