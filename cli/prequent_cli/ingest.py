"""The commands that take data in."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Argument, Option

from prequent.errors import InputError
from prequent_cli.commands import command, group
from prequent_cli.options import Filters, Output, Store, Targets, pairs
from prequent_cli.settings import AGAIN, Timing, given
from prequent_cli.terminal import say
lazy from prequent.monitor import intake, listings, mending

app = group("Check and store forecasts and outcomes.")

Paths = Annotated[
    list[str], Argument(metavar="PATH...", help="Files or folders, or - for standard input.")
]

_PROBLEMS_SHOWN = 40


@dataclass
class Storing:
    dry_run: Annotated[
        bool, Option("--dry-run", help="List every problem and what would change. Store nothing.")
    ] = False
    restate: Annotated[
        bool, Option("--restate", help="Count replacements as on time. This is recorded.")
    ] = False
    reason: Annotated[str | None, Option(help="A note to keep with the batch.")] = None


@dataclass
class Reading:
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Only these rows. Repeatable.")
    ] = None
    missing: Annotated[
        list[str] | None, Option(metavar="CODE", help="A code that means no value. Repeatable.")
    ] = None
    timezone: Annotated[str | None, Option(help="A new target's time zone. Default: UTC.")] = None


@dataclass
class Columns:
    layout: Annotated[str | None, Option(help="Insist on a layout, such as wide.")] = None
    target: Annotated[str | None, Option(help="The target, where no column gives it.")] = None
    rename: Annotated[
        list[str] | None,
        Option("--map", metavar="NAME=COLUMN", help="Read a column by another name: time=ds."),
    ] = None
    keys: Annotated[
        list[str] | None, Option("--key", help="A column that tells series apart. Repeatable.")
    ] = None
    series: Annotated[str | None, Option(help="The series, where no column gives it.")] = None
    time: Annotated[str | None, Option(help="The time, where no column gives it.")] = None
    as_of: Annotated[str | None, Option(help="When these outcomes became known.")] = None
    number_repeats: Annotated[
        bool, Option("--number-repeats", help="Rows that repeat a key are separate series.")
    ] = False


@dataclass
class Spelling:
    clock: Annotated[
        Literal["date", "timestamp", "month", "quarter", "integer"] | None,
        Option(help="A new target's clock. Default: as its times are written."),
    ] = None
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="Settles dates such as 03/04/2025.")
    ] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="Settles numbers like 1,234.")] = None
    encoding: Annotated[str | None, Option(help="The text encoding. Default: UTF-8.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None


@dataclass
class Forecasts:
    model: Annotated[str | None, Option(help="The model, where no column gives it.")] = None
    scenario: Annotated[str | None, Option(help="The scenario, where no column gives it.")] = None
    origin: Annotated[str | None, Option(help="The origin, where no column gives it.")] = None
    issued_at: Annotated[str | None, Option(help="When these forecasts were issued.")] = None
    lead: Annotated[
        str | None,
        Option(metavar="SPAN|day-ahead", help="The origin, as a rule on time, such as 48h before."),
    ] = None
    models: Annotated[
        list[str] | None,
        Option(metavar="GLOB,...", help="The columns of a wide table that are models."),
    ] = None
    form: Annotated[
        Literal["point", "event", "samples"] | None, Option(help="What those columns hold.")
    ] = None
    interval_width: Annotated[
        float | None, Option(help="The probability within Prophet's interval.")
    ] = None


@dataclass
class Sorting:
    sort_quantiles: Annotated[
        bool, Option("--sort-quantiles", help="Put crossed quantiles in order. This is recorded.")
    ] = False


@command(app)
def forecasts(
    paths: Paths,
    own: Forecasts,
    columns: Columns,
    spelling: Spelling,
    reading: Reading,
    sorting: Sorting,
    timing: Timing,
    storing: Storing,
    store: Store,
) -> None:
    """Store forecasts, and any outcomes that stand beside them.

    Example: prequent ingest forecasts week-12.csv --model arima --target sales
    """
    groups = (own, columns, spelling, reading, sorting, storing)
    _ingest("ingest_forecasts", paths, store, timing, *groups)


@command(app)
def outcomes(
    paths: Paths,
    columns: Columns,
    spelling: Spelling,
    reading: Reading,
    timing: Timing,
    storing: Storing,
    store: Store,
) -> None:
    """Store outcomes and their revisions.

    Example: prequent ingest outcomes sales.csv --target sales --map time=week
    """
    _ingest("ingest_outcomes", paths, store, timing, columns, spelling, reading, storing)


@command(app)
def hub(
    folder: Annotated[str, Argument(metavar="DIR", help="The hub's top folder.")],
    reading: Reading,
    sorting: Sorting,
    timing: Timing,
    storing: Storing,
    store: Store,
) -> None:
    """Store a forecast hub's submissions and outcome versions. Unchanged files are skipped.

    Example: prequent ingest hub flusight
    """
    _ingest("ingest_hub", folder, store, timing, reading, sorting, storing)


def _ingest(operation: str, source: object, store: Store, timing: Timing, *groups: object) -> None:
    options: dict[str, Any] = given(*groups) | {"settings": given(timing)}
    if "models" in options:
        options["models"] = [name for names in options["models"] for name in names.split(",")]
    options["where"] = pairs(options.get("where"), "--where")
    options["rename"] = {k: v[-1] for k, v in pairs(options.get("rename"), "--map").items()}
    try:
        with store.open() as workspace:
            receipt = getattr(intake, operation)(workspace, source, **options)
    except intake.Refused as refusal:
        say(refusal.receipt)
        hidden = 0 if options["dry_run"] else len(refusal.problems) - _PROBLEMS_SHOWN
        if hidden <= 0:
            raise
        say(f"{hidden:,} problems are not shown below. --dry-run lists them all.")
        raise InputError(refusal.problems[:_PROBLEMS_SHOWN]) from None
    say(receipt)


@command(app, "list")
def list_batches(output: Output, store: Store, target: Targets = None) -> None:
    """List the batches: one for each file, retraction or exclusion.

    Example: prequent ingest list
    """
    with store.open() as workspace:
        output.show(listings.batches(workspace, target=target))


@command(app)
def late(filters: Filters, output: Output, store: Store) -> None:
    """List the forecasts that came after their deadline, and so do not count.

    Example: prequent ingest late --model arima
    """
    with store.open() as workspace:
        output.show(listings.late(workspace, **filters.selection))


@command(app)
def undo(
    ids: Annotated[list[int], Argument(metavar="ID...", help="From `prequent ingest list`.")],
    store: Store,
    reason: Annotated[str | None, Option(help="Why, for the record.")] = None,
) -> None:
    """Void batches, as if they had never come.

    Example: prequent ingest undo 12 --reason 'wrong file'
    """
    with store.open() as workspace:
        sources = mending.undo(workspace, ids, reason=reason)
    say(f"Undone: {', '.join(sources)}. {AGAIN}")
