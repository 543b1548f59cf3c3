"""The `demo` command."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from prequent.errors import UsageError
from prequent_cli.commands import command, group
from prequent_cli.options import Store
lazy from prequent_cli.demos.stage import Stage

app = group()

# Each has a module in `demos` with the name of its TARGET, and a function `run`.
DEMOS = ("demand", "oil", "challenger", "darwin", "plus-or-times")


@command(app)
def demo(
    store: Store,
    name: Annotated[str, Argument(help=f"One of: {', '.join(DEMOS)}.")] = DEMOS[0],
    folder: Annotated[
        Path | None,
        Option("--dir", help="Where to leave the store and report. Default: prequent-demo/NAME."),
    ] = None,
) -> None:
    """Run the ordinary commands on sample data, and leave a store and a report to explore.

    Example: prequent demo oil --dir oil
    """
    if name not in DEMOS:
        raise UsageError(f"There is no demo {name!r}. Choose from: {', '.join(DEMOS)}.")
    if store.location:
        raise UsageError("A demo makes a store of its own. Choose its folder with --dir.")
    script = import_module(f"prequent_cli.demos.{name.replace('-', '_')}")
    with Stage(folder or Path("prequent-demo", name), store.context, script.TARGET) as stage:
        script.run(stage)
