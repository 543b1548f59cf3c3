"""The commands that ask what if, and those for scenarios."""

from typing import Annotated

from typer import Argument, Option

from prequent.errors import UsageError
from prequent_cli.commands import command, group
from prequent_cli.options import Filters, Output, Store, number, numbers, share
from prequent_cli.settings import AGAIN
from prequent_cli.tables import Origin
from prequent_cli.terminal import say
lazy from prequent.monitor import questions, supposition
lazy from prequent.monitor import scenarios as tables

app = group()
scenarios = group("List scenarios, and set their prior probabilities.")


@command(app)
def ask(
    filters: Filters,
    output: Output,
    store: Store,
    above: Annotated[
        float | None, Option(parser=number, help="The chance of a value above this.")
    ] = None,
    below: Annotated[
        float | None, Option(parser=number, help="The chance of a value below this.")
    ] = None,
    quantile: Annotated[
        float | None, Option(parser=share, help="The quantile at this level.")
    ] = None,
    prior: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=P|NAME=LOW,HIGH",
            help="Try a prior, or a range, for a model or scenario. Repeatable. Not stored.",
        ),
    ] = None,
    origin: Origin = None,
) -> None:
    """Answer one question four ways: each model, the prior mixture, the composite, the envelope.

    Example: prequent ask --above 500 --horizon 1 --prior arima=0.2,0.8
    """
    priors: dict[str, float | tuple[float, float]] = {}
    for text in prior or ():
        name, _, given = text.rpartition("=")  # a name may hold an equals sign too
        if not name:
            raise UsageError(f"--prior {text!r} names no model or scenario. Write NAME=P.")
        ends = numbers(given, "--prior") or []
        if len(ends) > 2:
            raise UsageError(f"--prior {name} has {len(ends)} numbers. Give one, or a range's two.")
        priors[name] = (ends[0], ends[-1])
    asked = {"above": above, "below": below, "quantile": quantile, "priors": priors}
    with store.open() as workspace:
        output.show(questions.ask(workspace, origin=origin, **(filters.selection | asked)))


@command(app)
def suppose(
    outcome: Annotated[list[str], Option(help="An outcome to suppose. Repeatable.")],
    filters: Filters,
    output: Output,
    store: Store,
    origin: Origin = None,
) -> None:
    """Show how the weights would move if the selected tasks had that outcome. Not stored.

    Example: prequent suppose --outcome 20 --outcome 60 --horizon 1
    """
    with store.open() as workspace:
        output.show(supposition.suppose(workspace, outcome, origin=origin, **filters.selection))


@command(scenarios, "list")
def list_scenarios(
    filters: Filters,
    output: Output,
    store: Store,
    history: Annotated[bool, Option("--history", help="Show them as outcomes arrived.")] = False,
) -> None:
    """List each scenario's prior, and its probability given the outcomes.

    Example: prequent scenarios list --history
    """
    with store.open() as workspace:
        output.show(tables.scenarios(workspace, history=history, **filters.selection))


@command(scenarios, "set")
def set_scenario(
    name: Annotated[str, Argument(help="The scenario.")],
    prior: Annotated[
        float, Option(parser=share, help="Scenarios with none share what is left of 1.")
    ],
    store: Store,
    target: Annotated[str | None, Option(help="For this target only.")] = None,
) -> None:
    """Set a scenario's prior probability.

    Example: prequent scenarios set recession --prior 0.2
    """
    with store.open() as workspace:
        notes = tables.set_scenario(workspace, name, prior=prior, target=target)
    say("\n".join([f"Set for {name!r}. {AGAIN}", *notes]))
