"""The commands that write files for other tools, and the one that reads an export back."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from prequent_cli import ingest
from prequent_cli.commands import command, group
from prequent_cli.options import Store, Targets
from prequent_cli.terminal import say
lazy from prequent.monitor import exports

app = group("Write the composite as a hub submission, or the whole store as files.")


@command(app)
def submission(
    hub: Annotated[Path, Argument(metavar="HUB", help="The hub's top folder.")],
    model: Annotated[str, Option(metavar="TEAM-MODEL", help="The name to submit under.")],
    store: Store,
    origin: Annotated[str | None, Option(help="The round. Default: the newest.")] = None,
    target: Targets = None,
    output: Annotated[
        Path | None, Option(metavar="DIR", help="Default: that model's folder in the hub.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Write over an earlier file.")] = False,
) -> None:
    """Write a round's composite as a submission that fits the hub's tasks.json.

    Example: prequent export submission flusight --model FluSight-prequent
    """
    with store.open() as workspace:
        path, notes = exports.export_submission(
            workspace,
            hub,
            model=model,
            origin=origin,
            target=target,
            output=output,
            replace=replace,
        )
    say("\n".join([f"Wrote {path}.", *notes]))


@command(app, "store")
def whole_store(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    store: Store,
    target: Targets = None,
) -> None:
    """Write every forecast, outcome and setting as files. `ingest export` reads them back.

    Example: prequent export store archive
    """
    with store.open() as workspace:
        count = exports.export_store(workspace, folder, target=target)
    say(f"Wrote {count:,} files to {folder}.")


@command(ingest.app, "export")
def read_export(
    folder: Annotated[Path, Argument(metavar="DIR", help="From `prequent export store`.")],
    store: Store,
) -> None:
    """Store the forecasts, outcomes and settings of an exported store.

    Example: prequent ingest export archive --db copy.db
    """
    with store.open() as workspace:
        for receipt in exports.ingest_export(workspace, folder):
            say(receipt)
