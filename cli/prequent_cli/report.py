"""The commands that write the report and its charts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from prequent_cli.commands import command, group
from prequent_cli.options import Filters, Store
from prequent_cli.terminal import print_text, say
lazy from prequent.monitor import report as reports

app = group()

AsOf = Annotated[str | None, Option(metavar="DATE", help="Leave out all that was not known then.")]


@command(app)
def report(
    filters: Filters,
    store: Store,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Write one .html file that works offline, or a short .md."),
    ] = None,
    since: Annotated[
        str | None,
        Option(metavar="ORIGIN", help="Count changes from this round."),
    ] = None,
    as_of: AsOf = None,
) -> None:
    """Say whether the forecast can be trusted, what changed, and what to do.

    Example: prequent report --output report.html
    """
    with store.open() as workspace:
        made = reports.report(workspace, output, since=since, as_of=as_of, **filters.selection)
    if output is None:
        print_text(made.text())
    else:
        say(f"Wrote {output}.")
        if made.staleness or not made.dossiers:
            say(made.emptiness)


@command(app)
def chart(
    name: Annotated[
        str, Argument(help="fan, spread, audit, pit, coverage, errors, weakness, weights, ...")
    ],
    output: Annotated[Path, Option("--output", "-o", help="An .svg, .png or .json file.")],
    filters: Filters,
    store: Store,
    as_of: AsOf = None,
) -> None:
    """Save one of the report's charts.

    Example: prequent chart pit --model composite --output pit.png
    """
    with store.open() as workspace:
        reports.chart(workspace, name, as_of=as_of, **filters.selection).save(output)
    say(f"Wrote {output}.")
