"""The commands that compute results, and list the runs."""

from typing import Annotated

from typer import Option

from prequent_cli.commands import command, group
from prequent_cli.options import Output, Store, Targets
from prequent_cli.terminal import say
lazy from prequent.monitor import listings, recalibration

app = group()


@command(app)
def recalibrate(
    store: Store,
    full: Annotated[bool, Option("--full", help="Replay from the first round.")] = False,
    target: Targets = None,
    cluster: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask scheduler to do the work. It needs PostgreSQL."),
    ] = None,
) -> None:
    """Bring weights, composites and scores up to date, using only what was known at each origin.

    Example: prequent recalibrate
    """
    with store.open() as workspace:
        summary = recalibration.recalibrate(workspace, full=full, target=target, cluster=cluster)
    say(summary)


@command(app)
def runs(output: Output, store: Store, target: Targets = None) -> None:
    """List the runs. `forecast --run N` and `weights --run N` show what one published.

    Example: prequent runs
    """
    with store.open() as workspace:
        output.show(listings.runs(workspace, target=target))
