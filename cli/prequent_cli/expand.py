"""The command that fits structural alternatives to a data table."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Argument, Option

from prequent_cli.commands import command, group
from prequent_cli.ingest import Reading, Spelling
from prequent_cli.options import Output, Store, pairs
from prequent_cli.settings import Timing, given
lazy from prequent.monitor import expansion

app = group()


@dataclass
class Question:
    at: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=VALUES",
            help="Where to predict. Repeatable. Default: the rows whose outcome is blank.",
        ),
    ] = None
    predict: Annotated[
        Literal["next", "mean"] | None,
        Option(help="The next observation (the default), or its mean or probability."),
    ] = None


@dataclass
class Alternatives:
    family: Annotated[
        Literal["normal", "binomial", "poisson"] | None,
        Option(help="Default: binomial for successes/trials or a yes-or-no outcome, else normal."),
    ] = None
    links: Annotated[list[str] | None, Option("--link", help="Try only this link. Repeatable.")] = (
        None
    )
    order: Annotated[int | None, Option(help="The highest power to try. Default: 2.")] = None
    keep: Annotated[
        list[str] | None, Option(metavar="TERM", help="A term that is not in doubt. Repeatable.")
    ] = None
    structures: Annotated[
        list[str] | None,
        Option("--structure", help="Fit just this, as in 'probit: a + b^2'. Repeatable."),
    ] = None
    errors: Annotated[
        Literal["normal", "power"] | None,
        Option(help="With power, expand over the errors' shape, from uniform to heavy-tailed."),
    ] = None
    se: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Studies' standard errors: weigh fixed and random effects."),
    ] = None
    evidence: Annotated[
        Literal["bic", "laplace"] | None,
        Option(help="Weigh by Draper's equation 11 (bic, the default) or 10 (laplace)."),
    ] = None


@dataclass
class Rolling:
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="Forecast from each past origin of a series.")
    ] = None
    ahead: Annotated[int | None, Option(help="The steps to forecast. Default: 1.")] = None
    rounds: Annotated[int | None, Option(help="The newest origins to use. Default: 100.")] = None
    window: Annotated[int | None, Option(help="The newest rows to fit. Default: 1000.")] = None
    keys: Annotated[
        list[str] | None, Option("--key", help="A column that tells series apart. Repeatable.")
    ] = None
    known_ahead: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="It is known in advance, as holidays are. Repeatable."),
    ] = None


@dataclass
class Keeping:
    target: Annotated[str | None, Option(help="Where to store it. Default: the outcome.")] = None
    origin: Annotated[str | None, Option(help="When it was predicted. Default: now.")] = None
    replace: Annotated[bool, Option("--replace", help="Undo the target's earlier expansions.")] = (
        False
    )
    dry_run: Annotated[bool, Option("--dry-run", help="Fit and show, but store nothing.")] = False


@command(app)
def expand(
    data: Annotated[str, Argument(metavar="TABLE", help="A file, or - for standard input.")],
    formula: Annotated[str, Argument(help="Such as 'sales ~ price' or 'failed/tried ~ heat'.")],
    question: Question,
    alternatives: Alternatives,
    rolling: Rolling,
    timing: Timing,
    keeping: Keeping,
    reading: Reading,
    spelling: Spelling,
    output: Output,
    store: Store,
) -> None:
    """Fit rival regressions to a data table, and store them as weighted models.

    Example: prequent expand sales.csv 'sales ~ price + region' --at price=12 --at region=north

    For a time series: prequent expand sales.csv sales --time month --ahead 3
    """
    options: dict[str, Any] = given(question, alternatives, rolling, keeping, reading, spelling)
    options |= {"at": pairs(question.at, "--at"), "where": pairs(reading.where, "--where")}
    with store.open() as workspace:
        table = expansion.expand(workspace, data, formula, settings=given(timing), **options)
    output.show(table)
