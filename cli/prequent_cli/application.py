"""Every command, under its heading."""

from typing import Annotated
lazy from importlib.metadata import version

import typer

from prequent_cli import (
    alarms,
    backtest,
    bounds,
    demo,
    expand,
    export,
    ingest,
    mending,
    operations,
    questions,
    report,
    running,
    service,
    settings,
    tables,
)
from prequent_cli.commands import add_section, group
from prequent_cli.options import Db

app = group()


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"prequent {version('prequent')}")
        raise typer.Exit


@app.callback()
def prequent(
    db: Db = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Combine competing forecasts, and check that their stated uncertainty is true.

    New here? Start with: prequent demo
    """


add_section(app, "Load and compute", demo.app, expand.app, running.app, ingest=ingest.app)
add_section(app, "Results", tables.app, alarms.app, backtest.app, report.app, export=export.app)
add_section(app, "Tails and what-ifs", questions.app, bounds.app)
add_section(
    app, "Settings", targets=settings.targets, models=settings.models, scenarios=questions.scenarios
)
add_section(app, "Mend mistakes", mending.app, retract=mending.retract)
add_section(
    app,
    "Service and upkeep",
    service.app,
    operations.app,
    tokens=operations.tokens,
    db=operations.db,
)
