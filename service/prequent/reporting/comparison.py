"""Which of two models is better on the tasks that they share."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from prequent.core.sequence import confidence_sequence
from prequent.reporting.wording import counted

COLUMNS = ("target", "model", "against", "n", "difference", "lower", "upper", "verdict")
ERROR = 0.05
NEEDED = ("target", "model", "model_number", "origin", "horizon", "round", "task", "lag", "loss")

_OWN, _OTHER = pl.col("loss"), pl.col("loss_against")


def paired(rows: pl.DataFrame, first: str, second: str) -> pl.DataFrame:
    """The first model's rows for the tasks on which both have a loss, with the second's loss."""
    usable, model = rows.filter(_OWN.is_finite()), pl.col("model").cast(pl.String)
    theirs = usable.filter(model == second).select("task", "model_number", "loss", against="model")
    return usable.filter(model == first).join(
        theirs, "task", suffix="_against", maintain_order="left"
    )


def history(pairs: pl.DataFrame, error: float = ERROR) -> pl.DataFrame:
    """The comparison after each round. `pairs` has loss, loss_against and their `limit`."""
    # A few stragglers would otherwise set the price of overlap for all.
    lag = int(np.quantile(pairs["lag"].to_numpy(), 0.9, method="higher"))
    rounds = (
        pairs.filter(pl.col("lag") <= lag)
        .group_by("round", "origin")
        .agg(_OWN.sum(), _OTHER.sum(), pl.sum("limit"), n=pl.len().cast(pl.Int64))
        .sort("round")
    )
    difference, lower, upper = confidence_sequence(
        (rounds["loss"] - rounds["loss_against"]).to_numpy(),
        sizes=rounds["n"].cast(pl.Float64).to_numpy(),
        limits=rounds["limit"].to_numpy(),
        lag=lag,
        error=error,
    )
    count = pl.int_range(1, pl.len() + 1)
    return rounds.select(
        "origin",
        pl.col("n").cum_sum(),
        rounds=count,
        lag=pl.lit(lag, pl.Int64),
        score=_OWN.cum_sum() / pl.col("n").cum_sum(),
        score_against=_OTHER.cum_sum() / pl.col("n").cum_sum(),
        rounds_won=((_OTHER - _OWN).sign() + 1).cum_sum() / (2 * count),
        difference=difference,
        lower=lower,
        upper=upper,
    )


def comparison(pairs: pl.DataFrame, by: Sequence[str], *, each_round: bool) -> pl.DataFrame:
    """A row for each group, or for each of its rounds. A negative difference favours `model`."""
    group = ["target", "model", "against", *by]
    frames = []
    for own in pairs.sort(group, maintain_order=True).partition_by(group):
        rows = history(own)
        if not each_round:
            rows = rows.tail(1).select(
                pl.lit(len(own), pl.Int64).alias("n"),
                "rounds",
                "lag",
                pl.lit(own["loss"].mean()).alias("score"),
                pl.lit(own["loss_against"].mean()).alias("score_against"),
                *("rounds_won", "difference", "lower", "upper"),
            )
            rows = rows.with_columns(verdict=pl.lit(_verdict(own, rows.row(0, named=True))))
        labels = own.select(name for name in group if name not in rows.columns).head(1)
        frames.append(labels.join(rows, how="cross", maintain_order="right"))
    return pl.concat(frames)


def brief(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop("model", "against", "lag", "rounds", strict=False)


def _verdict(pairs: pl.DataFrame, row: dict[str, float]) -> str:
    names = pairs["model"][0], pairs["against"][0]
    if not pairs["limit"].sum():
        return "no difference: their forecasts are the same"
    if winner := _winner(row, names):
        return f"{winner} is better"
    leader = names[row["score"] > row["score_against"]]
    low, high = sorted((row["score"], row["score_against"]))
    lead = f"{leader} leads by {1 - low / high:.0%}" if low < high else "they are level"
    record = counted(int(row["rounds"]), "round")
    if row["lag"] > 1:
        record += f" that overlap {row['lag']:.0f} deep"
    return f"undecided: {lead}, which chance can explain in {record}{_at_horizons(pairs, names)}"


def _winner(row: dict[str, float], names: tuple[str, str]) -> str | None:
    return names[0] if row["upper"] < 0 else names[1] if row["lower"] > 0 else None


def _at_horizons(pairs: pl.DataFrame, names: tuple[str, str]) -> str:
    """Short horizons overlap less, so they can be settled long before the whole is."""
    horizons = pairs.sort("horizon", maintain_order=True).partition_by("horizon")
    won: dict[str, list[str]] = {}
    for own in horizons if len(horizons) > 1 else []:
        if winner := _winner(history(own, ERROR / len(horizons)).row(-1, named=True), names):
            won.setdefault(winner, []).append(str(own["horizon"][0]))
    return "".join(f"; {name} is better at horizon {', '.join(at)}" for name, at in won.items())
