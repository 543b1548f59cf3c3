"""The command that compares ways of combining."""

from pathlib import Path
from typing import Annotated

from typer import Option

from prequent_cli.commands import command, group
from prequent_cli.options import Filters, Judging, Output, Store
from prequent_cli.terminal import say
lazy from prequent.monitor import backtest as backtests

app = group()


@command(app)
def backtest(
    filters: Filters,
    judging: Judging,
    output: Output,
    store: Store,
    method: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[:SETTING=VALUE,...]",
            help="A method to replay, with any settings. Repeatable. Default: every method.",
        ),
    ] = None,
    baseline: Annotated[str, Option(help="The method or model to compare with.")] = "equal",
    contributions: Annotated[
        bool | None,
        Option(help="Replay the first method without each member. Default: for up to 10."),
    ] = None,
    chart: Annotated[Path | None, Option(help="Also draw an .svg, .png or .json file.")] = None,
) -> None:
    """Replay the history under other methods, and without each member. The store is not changed.

    Example: prequent backtest --method adaptive --method bma:forgetting=0.9 --chart backtest.png
    """
    with store.open() as workspace:
        table = backtests.backtest(
            workspace,
            methods=method,
            baseline=baseline,
            contributions=contributions,
            chart=chart,
            **filters.selection,
            **vars(judging),
        )
    output.show(table)
    if chart:
        say(f"Wrote {chart}.")
