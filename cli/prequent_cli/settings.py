"""The commands that set up models and targets."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Argument, Option

from prequent.errors import UsageError
from prequent_cli.commands import command, group
from prequent_cli.options import Filters, Output, Store, Targets, number
from prequent_cli.terminal import say
lazy from prequent.monitor import configuration, listings, mending

models = group("List models, and set their roles, priors and names.")
targets = group("List targets, and change their settings.")

AGAIN = "Run `prequent recalibrate` to apply it."
_FIELDS = {"order": ["categories", "ordered"]}


@dataclass
class Timing:
    """The settings that an ingest may need before it can go ahead."""

    step: Annotated[
        str | None, Option(metavar="SPAN", help="The length of one horizon, such as 1w or 6h.")
    ] = None
    delay: Annotated[
        str | None,
        Option(metavar="SPAN", help="Undated outcomes are known this long after their time."),
    ] = None
    release: Annotated[
        str | None, Option(metavar="first|latest|K", help="The release of outcomes to judge on.")
    ] = None
    absent: Annotated[
        Literal["unknown", "zero"] | None, Option(help="What a time with no outcome row means.")
    ] = None


@dataclass
class Choices:
    method: Annotated[
        str | None,
        Option(help="adaptive (the default), bma, retrospective, equal, median or mean."),
    ] = None
    memory: Annotated[
        float | None,
        Option(help="For adaptive: a record's half-life, in independent outcomes. Default: 60."),
    ] = None
    sharpness: Annotated[
        float | None, Option(help="For adaptive: how far skill moves the weights. Default: 20.")
    ] = None
    corrections: Annotated[
        bool | None, Option(help="For adaptive: recalibrate the pool. Default: yes.")
    ] = None
    forgetting: Annotated[
        float | None,
        Option(help="For bma and retrospective: the evidence kept each round. Default: 1."),
    ] = None
    grace: Annotated[
        str | None, Option(metavar="SPAN", help="How long after its origin a forecast is on time.")
    ] = None
    kind: Annotated[
        Literal["real", "nonnegative", "count", "proportion"] | None,
        Option(help="What values it takes. Default: inferred from known outcomes."),
    ] = None
    false_alarms: Annotated[
        str | None,
        Option(
            metavar="CHANCE",
            help="The chance of a false alarm in 100 rounds, per model. Default: 5%.",
        ),
    ] = None
    lower: Annotated[float | None, Option(parser=number, help="The least possible value.")] = None
    spread: Annotated[
        str | None,
        Option(metavar="SD|N%", help="Assume this standard deviation around point forecasts."),
    ] = None
    scenario_group: Annotated[
        str | None,
        Option(metavar="NAME", help="Its targets share scenario probabilities."),
    ] = None
    upper: Annotated[float | None, Option(parser=number, help="The greatest possible value.")] = (
        None
    )
    timezone: Annotated[str | None, Option(help="Such as Europe/Oslo. Set it before ingest.")] = (
        None
    )


def given(*groups: object) -> dict[str, Any]:
    return {k: value for each in groups for k, value in vars(each).items() if value is not None}


@command(targets, "set")
def set_target(
    name: Annotated[str, Argument(help="The target. It need not have data yet.")],
    choices: Choices,
    timing: Timing,
    store: Store,
    order: Annotated[
        str | None, Option(metavar="A,B,C", help="Its categories, from lowest to highest.")
    ] = None,
    reset: Annotated[
        list[str] | None, Option(metavar="SETTING", help="Put a setting back to its default.")
    ] = None,
) -> None:
    """Change a target's settings.

    Example: prequent targets set sales --method bma --delay 2d
    """
    names = [name.replace("-", "_") for name in reset or ()]
    fields = [field for name in names for field in _FIELDS.get(name, [name])]
    changes = dict.fromkeys(fields) | given(choices, timing)
    if "timezone" in names:
        changes["timezone"] = "UTC"
    if order is not None:
        changes |= {"categories": [part.strip() for part in order.split(",")], "ordered": True}
    if not changes:
        raise UsageError("There is nothing to set. See `prequent targets set --help`.")
    with store.open() as workspace:
        has_data = configuration.set_target(workspace, name, **changes)
    say(f"Set for {name!r}. {AGAIN}" if has_data else f"Set for {name!r}, which has no data yet.")


@command(targets, "list")
def list_targets(output: Output, store: Store, target: Targets = None) -> None:
    """List the targets with their settings.

    Example: prequent targets list --format json
    """
    with store.open() as workspace:
        output.show(listings.targets(workspace, target=target))


@command(models, "set")
def set_models(
    pattern: Annotated[str, Argument(metavar="GLOB", help="It covers later models too.")],
    store: Store,
    role: Annotated[
        Literal["member", "benchmark"] | None,
        Option(help="Both are scored. Only members enter the composite."),
    ] = None,
    prior: Annotated[
        float | None, Option(help="Its prior weight, relative to the others. Default: 1.")
    ] = None,
    target: Annotated[str | None, Option(help="For this target only.")] = None,
) -> None:
    """Set the role or prior weight of the models that fit a pattern. The last match wins.

    Example: prequent models set 'Hub-*' --role benchmark
    """
    with store.open() as workspace:
        fitting = configuration.set_models(
            workspace, pattern, role=role, prior=prior, target=target
        )
    if fitting:
        say(f"Set for {', '.join(fitting)}. {AGAIN}")
    else:
        within = "" if target is None else f" in {target!r}"
        say(f"No model fits {pattern!r}{within} yet. The rule is kept for those that will.")


@command(models, "list")
def list_models(filters: Filters, output: Output, store: Store) -> None:
    """List the models, with their roles, priors and how much they have sent.

    Example: prequent models list --target sales
    """
    with store.open() as workspace:
        output.show(listings.models(workspace, **filters.selection))


@command(models)
def rename(old: str, new: str, store: Store) -> None:
    """Rename a model, or join it to another. Its record, role and alarms go with it.

    Example: prequent models rename team-arima team-sarima
    """
    with store.open() as workspace:
        mending.rename_model(workspace, old, new)
    say(f"{old!r} is now {new!r}. {AGAIN}")
