"""The commands that bound a forecast instead of averaging."""

from typing import Annotated, Any

from typer import Option

from prequent_cli.commands import command, group
from prequent_cli.options import AsOf, Filters, Output, Release, Store, numbers, pairs
from prequent_cli.tables import Levels, Origin
lazy from prequent.monitor import bounds as tables
lazy from prequent.monitor import totals

app = group()


@command(app)
def bounds(
    filters: Filters,
    output: Output,
    store: Store,
    origin: Origin = None,
    quantiles: Levels = None,
    credible: Annotated[
        bool, Option("--credible", help="Leave out members that the record had ruled out by then.")
    ] = False,
) -> None:
    """Show the envelope: the least and greatest value that any member gives each quantile.

    Example: prequent bounds --quantiles 0.05,0.5,0.95 --credible
    """
    levels = numbers(quantiles, "--quantiles")
    with store.open() as workspace:
        table = tables.bounds(
            workspace, origin=origin, quantiles=levels, credible=credible, **filters.selection
        )
    output.show(table)


@command(app, "bounds-record")
def bounds_record(
    filters: Filters,
    output: Output,
    store: Store,
    nominal: Annotated[
        str, Option(metavar="SHARES", help="The central bands, with commas.")
    ] = "0.5,0.9,0.95",
    by: Annotated[
        list[str] | None,
        Option(help="Split by horizon, origin, time, series or a key column. Repeatable."),
    ] = None,
    as_of: AsOf = None,
    outcomes: Release = None,
) -> None:
    """Say how often outcomes fell outside the envelope, and how wide it was.

    Example: prequent bounds-record --nominal 0.9 --by horizon
    """
    options: Any = {"by": by, "as_of": as_of, "outcomes": outcomes}
    options["nominal"] = numbers(nominal, "--nominal")
    with store.open() as workspace:
        table = tables.bounds_record(workspace, **filters.selection, **options)
    output.show(table)


@command(app)
def total(
    filters: Filters,
    output: Output,
    store: Store,
    over: Annotated[
        list[str] | None,
        Option(help="Sum over series (the default), horizon or a key column. Repeatable."),
    ] = None,
    without: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Leave out this value of a key. Repeatable."),
    ] = None,
    origin: Origin = None,
    quantiles: Annotated[
        str | None, Option(metavar="LEVELS", help="Any levels, with commas.")
    ] = None,
) -> None:
    """Bound a sum of forecasts: if independent, if perfectly dependent, and whatever holds.

    Example: prequent total --over location --without location=US --horizon 1
    """
    options: Any = {"over": over, "origin": origin, "without": pairs(without, "--without")}
    options["quantiles"] = numbers(quantiles, "--quantiles")
    with store.open() as workspace:
        table = totals.total(workspace, **filters.selection, **options)
    output.show(table)
