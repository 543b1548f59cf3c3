"""The commands that mend mistakes."""

from typing import Annotated

from typer import Argument, Option

from prequent_cli.commands import command, group
from prequent_cli.options import Horizons, Reason, Store, Targets, Where, pairs
from prequent_cli.settings import AGAIN
from prequent_cli.terminal import say
lazy from prequent.monitor import mending

app = group()
retract = group("Withdraw forecasts or outcomes.")


def _recorded(what: str, batch: int) -> None:
    say(f"{what} `prequent ingest undo {batch}` takes this back. {AGAIN}")


@command(app)
def exclude(
    model: str,
    origin: Annotated[list[str], Option(help="The round. Repeatable.")],
    reason: Reason,
    store: Store,
    target: Targets = None,
) -> None:
    """Leave a model out of the composite in some rounds. It is still scored.

    Example: prequent exclude arima --origin 2025-01-04 --reason 'wrong units'
    """
    with store.open() as workspace:
        batch = mending.exclude(workspace, model, origin, reason=reason, target=target)
    _recorded(f"{model!r} is left out of {', '.join(origin)}.", batch)


@command(retract)
def forecasts(
    model: Annotated[str, Argument(help="Whose forecasts.")],
    origin: Annotated[str, Option(metavar="DATE|all", help="The round.")],
    reason: Reason,
    store: Store,
    target: Targets = None,
    horizon: Horizons = None,
    where: Where = None,
) -> None:
    """Withdraw a model's forecasts, so that they enter neither scores nor the composite.

    Example: prequent retract forecasts arima --origin 2025-01-04 --reason 'sent by mistake'
    """
    keys = pairs(where, "--where")
    with store.open() as workspace:
        batch, count = mending.retract_forecasts(
            workspace,
            origin,
            reason=reason,
            model=model,
            target=target,
            horizon=horizon,
            where=keys,
        )
    _recorded(f"Forecasts withdrawn: {count:,}.", batch)


@command(retract)
def outcomes(
    reason: Reason,
    store: Store,
    time: Annotated[
        str | None, Option(help="Their time. Leave out for one-off quantities.")
    ] = None,
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="When they were withdrawn. Default: now.")
    ] = None,
    target: Targets = None,
    where: Where = None,
) -> None:
    """Withdraw outcomes, until a later version gives them a value again.

    Example: prequent retract outcomes --time 2025-01-04 --where series=north --reason 'meter fault'
    """
    keys = pairs(where, "--where")
    with store.open() as workspace:
        batch, count = mending.retract_outcomes(
            workspace, time, reason=reason, as_of=as_of, target=target, where=keys
        )
    _recorded(f"Outcomes withdrawn: {count:,}.", batch)
