"""Gives each forecast under a scenario the chance of that scenario, as known at its origin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints, shares_within
from prequent.engine.scenario_evidence import Evidence

_LEAST = 1e-300
# Priors such as 0.7, 0.2 and 0.1 leave nothing of 1, although their sum falls just short of it.
_ROUNDING = 1e-9
_VOICE = ["task", "model"]


@dataclass(frozen=True)
class Odds:
    """Scenario probabilities over time. `shared` is other targets' evidence, with their names."""

    names: Sequence[str]
    priors: Mapping[str, float]
    own: Evidence
    shared: Sequence[tuple[Sequence[str], Evidence]]

    def table(self, offered: pl.DataFrame) -> pl.DataFrame:
        """Adds `scenario_prior`, `elsewhere` (the shared log likelihood) and `probability`.

        `offered` has a row for each `occasion` and `scenario`, with the `moment` of the occasion.
        Scenarios with no prior share what the others leave of 1, or else get the others' mean.
        """
        offered = offered.sort("occasion", "scenario")
        occasion = np.unique(offered["occasion"].to_numpy(), return_inverse=True)[1]
        moment, scenario = offered["moment"].to_numpy(), offered["scenario"].to_numpy()
        given = np.array([self.priors.get(name, np.nan) for name in self.names])[scenario]
        unset = np.isnan(given)
        total, count, others = (
            np.bincount(occasion, values)[occasion]
            for values in (np.nan_to_num(given), ~unset, unset)
        )
        left = np.where(total < 1 - _ROUNDING, (1 - total) / others.clip(1), total / count.clip(1))
        log_prior = np.log(np.maximum(np.where(unset, left, given), _LEAST))
        own, elsewhere = np.zeros((2, len(offered)))
        for number in np.unique(scenario):
            rows, name = scenario == number, self.names[number]
            own[rows] = self.own.of_scenario(moment[rows], number)
            for names, evidence in self.shared:
                if name in names:
                    elsewhere[rows] += evidence.of_scenario(moment[rows], names.index(name))
        posterior = np.where(log_prior > np.log(_LEAST), log_prior + own + elsewhere, -1e300)
        return offered.with_columns(
            scenario_prior=shares_within(occasion, log_prior),
            elsewhere=elsewhere,
            probability=shares_within(occasion, posterior),
        )


def _totals(values: Floats, group: Ints) -> Floats:
    return np.bincount(group, values)[group].astype(float)


def _numbers(rows: pl.DataFrame, *columns: str) -> Ints:
    return rows.select(pl.struct(columns).rank("dense").cast(pl.Int64)).to_series().to_numpy()


def weighed(entries: pl.DataFrame, odds: Odds, *, joint: bool) -> pl.DataFrame:
    """Adds `chance`, a row's share in its model's mixture, and `author`, the model that made it.

    A forecast with no scenario holds under all of them. Where a model skips a scenario, the members
    that ran it speak for it there, so it neither moves that scenario's probability nor is blamed
    for it. With `joint`, Bayes' rule is applied to each pair of scenario and model instead, and
    `prior` becomes the model's posterior.
    """
    plain = odds.names.index("") if "" in odds.names else -1
    rows = entries.with_row_index("place").with_columns(author="model", lent=1.0)
    rows = rows.with_columns(pl.min("place").over(_VOICE), stated="scenario")
    conditional = rows.filter(pl.col("scenario") != plain)
    rows = _completed(rows, conditional.filter("member"), plain, borrow=not joint)
    offered = conditional.select("scenario", occasion="round", moment="origin").unique()
    chances = odds.table(offered).rename({"occasion": "round"}).drop("moment")
    rows = rows.join(chances, ["round", "scenario"], "left").sort("place", "scenario", "author")
    rows = rows.with_columns(
        pl.col("scenario_prior", "probability").fill_null(1), pl.col("elsewhere").fill_null(0)
    ).with_columns(chance=(pl.col("probability") * pl.col("lent")).clip(_LEAST))
    if joint and rows["member"].any():
        rows = pl.concat([_posterior(rows.filter("member"), odds), rows.filter(~pl.col("member"))])
    return rows.sort("place", "scenario", "author").select(
        *entries.columns, "stated", "author", "chance"
    )


def _completed(
    rows: pl.DataFrame, lenders: pl.DataFrame, plain: int, *, borrow: bool
) -> pl.DataFrame:
    cells = lenders.select("task", "scenario").unique()
    voices = rows.select(*_VOICE, "place", "member", "prior").unique()
    gaps = voices.join(cells, "task").join(rows, [*_VOICE, "scenario"], "anti")
    unconditional = rows.filter(pl.col("scenario") == plain).join(cells, "task", "semi")
    pieces = [
        rows.join(unconditional, [*_VOICE, "scenario"], "anti"),
        gaps.select(*_VOICE, "scenario").join(unconditional.drop("scenario"), _VOICE),
    ]
    if borrow:
        prior = lenders["prior"].to_numpy()
        lent = prior / _totals(prior, _numbers(lenders, "task", "scenario"))
        loans = lenders.with_columns(lent=lent).drop("model", "place", "member", "prior")
        pieces.append(gaps.join(unconditional, _VOICE, "anti").join(loans, ["task", "scenario"]))
    return pl.concat(piece.select(rows.columns) for piece in pieces)


def _posterior(members: pl.DataFrame, odds: Odds) -> pl.DataFrame:
    prior, columns = members["prior"].to_numpy(), ("origin", "stated", "model")
    logs = (
        np.log(members["scenario_prior"].to_numpy().clip(_LEAST))
        + np.log(prior / _totals(prior, _numbers(members, "task", "scenario")))
        + members["elsewhere"].to_numpy()
        + odds.own.of_pairs(*(members[name].to_numpy() for name in columns))
    )
    voice = _numbers(members, *_VOICE)
    posterior = _totals(shares_within(_numbers(members, "task"), logs), voice)
    return members.with_columns(prior=posterior.clip(_LEAST), chance=shares_within(voice, logs))
