"""The `prequent` command."""

import gc
import io
import os
import sys
from typing import Annotated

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
from prequent_cli.options import Db

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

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


app.add_typer(demo.app)
app.add_typer(ingest.app, name="ingest")
app.add_typer(running.app)
app.add_typer(tables.app)
app.add_typer(backtest.app)
app.add_typer(bounds.app)
app.add_typer(expand.app)
app.add_typer(alarms.app)
app.add_typer(report.app)
app.add_typer(settings.models, name="models")
app.add_typer(settings.targets, name="targets")
app.add_typer(questions.scenarios, name="scenarios")
app.add_typer(questions.app)
app.add_typer(mending.app)
app.add_typer(mending.retract, name="retract")
app.add_typer(export.app, name="export")
app.add_typer(service.app)
app.add_typer(operations.app)
app.add_typer(operations.tokens, name="tokens")
app.add_typer(operations.db, name="db")


def main() -> None:
    # Importing the libraries makes many objects that live until exit. Looking through them for
    # cycles, on the way in and again on the way out, would take a fifth of a short command's time.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle ones spin as NumPy loads
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale lacks
    try:
        app()
    finally:
        gc.freeze()
