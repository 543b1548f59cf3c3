"""The commands that print a table of results."""

from typing import Annotated

from typer import Option

from prequent_cli.commands import command, group
from prequent_cli.options import Filters, Judging, Output, Store, numbers
lazy from prequent.monitor import forecasts, listings
lazy from prequent.monitor import scores as tables

app = group()

Origin = Annotated[str | None, Option(metavar="DATE|all", help="The round. Default: the newest.")]
Levels = Annotated[
    str | None, Option(metavar="LEVELS", help="Any levels, with commas. Default: the members' own.")
]
Run = Annotated[int | None, Option(help="Show what that run published for its newest round.")]


@command(app)
def scores(
    filters: Filters,
    judging: Judging,
    output: Output,
    store: Store,
    baseline: Annotated[str | None, Option(help="Also give skill relative to this model.")] = None,
) -> None:
    """Rank the models and the composite. Lower scores are better.

    Example: prequent scores --by horizon --baseline naive
    """
    with store.open() as workspace:
        table = tables.scores(workspace, baseline=baseline, **filters.selection, **vars(judging))
    output.show(table)


@command(app)
def calibration(filters: Filters, judging: Judging, output: Output, store: Store) -> None:
    """Say whether each model's stated uncertainty has been true.

    Example: prequent calibration --model composite --by horizon
    """
    with store.open() as workspace:
        table = tables.calibration(workspace, **filters.selection, **vars(judging))
    output.show(table)


@command(app)
def pit(
    filters: Filters,
    judging: Judging,
    output: Output,
    store: Store,
    bins: Annotated[int, Option(help="The number of bins.")] = 10,
) -> None:
    """Give the PIT histogram, which is flat for a calibrated model.

    Example: prequent pit --model composite
    """
    with store.open() as workspace:
        table = tables.pit(workspace, bins=bins, **filters.selection, **vars(judging))
    output.show(table)


@command(app)
def coverage(filters: Filters, judging: Judging, output: Output, store: Store) -> None:
    """Give the share of outcomes that each central interval held.

    Example: prequent coverage --model composite
    """
    with store.open() as workspace:
        table = tables.coverage(workspace, **filters.selection, **vars(judging))
    output.show(table)


@command(app)
def weights(
    filters: Filters,
    output: Output,
    store: Store,
    origin: Annotated[
        str | None, Option(metavar="DATE|all", help="The round. Default: the next one.")
    ] = None,
    run: Run = None,
) -> None:
    """Show each member's share of the composite.

    Example: prequent weights --origin all --format csv
    """
    with store.open() as workspace:
        table = forecasts.weights(workspace, origin=origin, run=run, **filters.selection)
    output.show(table)


@command(app)
def forecast(
    filters: Filters,
    output: Output,
    store: Store,
    origin: Origin = None,
    quantiles: Levels = None,
    run: Run = None,
) -> None:
    """Show the composite forecast, or with --model a model's own.

    Example: prequent forecast --quantiles 0.05,0.5,0.95
    """
    levels = numbers(quantiles, "--quantiles")
    with store.open() as workspace:
        table = forecasts.forecast(
            workspace, origin=origin, quantiles=levels, run=run, **filters.selection
        )
    output.show(table)


@command(app)
def audit(filters: Filters, output: Output, store: Store, origin: Origin = None) -> None:
    """Split the composite's variance between scenarios, between models and within them.

    Example: prequent audit --horizon 1
    """
    with store.open() as workspace:
        table = forecasts.audit(workspace, origin=origin, **filters.selection)
    output.show(table)


@command(app)
def outcomes(
    filters: Filters,
    output: Output,
    store: Store,
    as_of: Annotated[str | None, Option(metavar="DATE", help="As they stood then.")] = None,
    versions: Annotated[bool, Option("--versions", help="List every revision.")] = False,
) -> None:
    """Show the outcomes. Here --from and --to limit their time.

    Example: prequent outcomes --versions --from 2025-01-04
    """
    with store.open() as workspace:
        table = listings.outcomes(workspace, as_of=as_of, versions=versions, **filters.selection)
    output.show(table)
