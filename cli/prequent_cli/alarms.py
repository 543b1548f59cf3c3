"""The commands for alarms and the deeper diagnostics."""

from typing import Annotated

from typer import Argument, Exit, Option

from prequent_cli.commands import command, group
from prequent_cli.options import Filters, Judging, Output, Store, Targets, numbers
from prequent_cli.terminal import print_table, say
lazy from prequent.monitor import alarms as tables
lazy from prequent.monitor import diagnostics
lazy from prequent.reporting.table import Table
lazy from prequent.reporting.wording import counted

app = group()

Kinds = Annotated[
    list[str] | None,
    Option("--kind", help="A kind such as too_narrow, or calibration, or operational. Repeatable."),
]

_WORST_SHOWN = 10


@command(app)
def alarms(
    filters: Filters,
    output: Output,
    store: Store,
    kind: Kinds = None,
    state: Annotated[
        list[str] | None, Option(help="Only open, acknowledged or cleared ones. Repeatable.")
    ] = None,
    fail_on_alarm: Annotated[
        bool, Option("--fail-on-alarm", help="Exit with status 3 if a listed alarm is open.")
    ] = False,
) -> None:
    """List the alarms, and what each one means. --from and --to limit when they were raised.

    Example: prequent alarms --kind calibration --fail-on-alarm
    """
    for_a_person = output.format in (None, "table") and not output.output
    with store.open() as workspace:
        table = tables.alarms(workspace, kind=kind, state=state, **filters.selection)
        output.show(table)
        open_kinds = [row["kind"] for row in table.frame.to_dicts() if row["state"] == "open"]
        calm = not any(name.startswith("too_") for name in open_kinds)
        if for_a_person and calm and not kind:
            _show_worst(tables.worst_series(workspace, **filters.selection))
    if fail_on_alarm and open_kinds:
        raise Exit(3)


def _show_worst(table: Table) -> None:
    if len(table.frame):
        say(f"{table.notes[0]} The worst follow, and `prequent worst-series` lists them all.")
        print_table(table.brief(table.frame).head(_WORST_SHOWN))


@command(app)
def acknowledge(
    store: Store,
    note: Annotated[str, Option(help="What is known, or what is being done.")],
    target: Targets = None,
    model: Annotated[
        list[str] | None, Option(help="Only this model's, or glob pattern's. Repeatable.")
    ] = None,
    kind: Kinds = None,
) -> None:
    """Mark open alarms as known, so that --fail-on-alarm passes. A relapse opens a new one.

    Example: prequent acknowledge --model arima --kind too_narrow --note "Refit is due"
    """
    with store.open() as workspace:
        count = tables.acknowledge(workspace, note, kind=kind, target=target, model=model)
    say(f"Acknowledged {counted(count, 'alarm')}.")


@command(app, "worst-series")
def worst_series(filters: Filters, output: Output, store: Store) -> None:
    """List the series in which a model is clearly miscalibrated, even if it is fine overall.

    Example: prequent worst-series --model composite
    """
    with store.open() as workspace:
        table = tables.worst_series(workspace, **filters.selection)
    output.show(table)


@command(app)
def compare(
    first: Annotated[str, Argument(metavar="A", help="A model, or composite.")],
    second: Annotated[str, Argument(metavar="B", help="The model to set it against.")],
    filters: Filters,
    judging: Judging,
    output: Output,
    store: Store,
    history: Annotated[bool, Option("--history", help="Give a row for each round.")] = False,
) -> None:
    """Say which of two models is better. The answer stays valid however often it is asked.

    Example: prequent compare composite naive --by horizon
    """
    with store.open() as workspace:
        table = diagnostics.compare(
            workspace, first, second, history=history, **filters.selection, **vars(judging)
        )
    output.show(table)


@command(app)
def reliability(
    filters: Filters,
    judging: Judging,
    output: Output,
    store: Store,
    quantiles: Annotated[
        str | None, Option(metavar="LEVELS", help="Default: 0.05,0.25,0.5,0.75,0.95.")
    ] = None,
    curve: Annotated[bool, Option("--curve", help="Give the reliability curves.")] = False,
) -> None:
    """Split scores into miscalibration, discrimination and uncertainty (CORP).

    Example: prequent reliability --model composite --curve
    """
    levels = numbers(quantiles, "--quantiles")
    with store.open() as workspace:
        table = diagnostics.reliability(
            workspace, quantiles=levels, curve=curve, **filters.selection, **vars(judging)
        )
    output.show(table)


@command(app)
def errors(filters: Filters, judging: Judging, output: Output, store: Store) -> None:
    """Give standardised errors round by round: outcome less mean, over the standard deviation.

    Example: prequent errors --model composite --by horizon
    """
    with store.open() as workspace:
        table = diagnostics.errors(workspace, **filters.selection, **vars(judging))
    output.show(table)
