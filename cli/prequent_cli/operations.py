"""The commands that look after a store."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from prequent.errors import PrequentError, UsageError
from prequent_cli.commands import command, group
from prequent_cli.options import Output, Store, Targets, pairs
from prequent_cli.terminal import say
lazy from prequent.monitor import access, upkeep
lazy from prequent.monitor import purge as purging
lazy from prequent.monitor import status as standing
lazy from prequent.monitor.access import create_token, resume_tokens, revoke_token
lazy from prequent.monitor.purge import Purge
lazy from prequent_cli.settings import AGAIN

app = group()
db = group("Back up, restore, check and upgrade the store.")
tokens = group("Make, revoke and resume tokens for the HTTP API.")

_BACKUP = "A new file, or a folder. Default: backups, beside the store."


@command(app)
def status(output: Output, store: Store) -> None:
    """Say what is stale, failing or open.

    Example: prequent status
    """
    with store.open() as workspace:
        output.show(standing.status(workspace))


@command(app)
def notifications(
    output: Output,
    store: Store,
    drop: Annotated[
        str | None, Option(metavar="CHANNEL", help="Give up the messages that wait for it.")
    ] = None,
) -> None:
    """List the notifications, sent and waiting.

    Example: prequent notifications
    """
    with store.open() as workspace:
        if drop is None:
            output.show(standing.notifications(workspace))
        else:
            say(f"Messages given up: {standing.drop_notifications(workspace, drop):,}.")


@command(app)
def purge(
    store: Store,
    model: Annotated[str | None, Option(help="The model, by its exact name.")] = None,
    where: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="The series. Repeatable.")
    ] = None,
    target: Targets = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Erase a model or a series from the whole store, for good.

    Example: prequent purge --where series=north
    """
    keys = pairs(where, "--where")
    with store.open() as workspace:
        done = purging.purge(
            workspace, model=model, where=keys, target=target, confirm=yes or _confirmed
        )
    say(f"Erased {done}. {AGAIN}")
    if files := [*done.backups, *done.reports]:
        say("These backups and reports still hold it:")
        print(*files, sep="\n")
    say("The files that it came from, and reports and exports written by hand, are untouched.")


def _confirmed(plan: Purge) -> bool:
    if not sys.stdin.isatty():
        return False
    say(f"This erases {plan}, with the published composites that it entered.")
    return typer.confirm("It cannot be undone. Go on?", err=True)


@command(db)
def backup(store: Store, path: Annotated[Path | None, Argument(help=_BACKUP)] = None) -> None:
    """Copy the store to one file, even while it is in use.

    Example: prequent db backup
    """
    with store.open() as workspace:
        say(f"Wrote {upkeep.backup(workspace, path)}. It is a store too: --db opens it.")


@command(db)
def restore(path: Annotated[Path, Argument(help="The backup.")], store: Store) -> None:
    """Fill a new store from a backup. This also moves a SQLite store to PostgreSQL.

    Example: prequent db restore prequent.db --db restored.db
    """
    with store.open() as workspace:
        upkeep.restore(workspace, path)
        say(f"Restored {path} into {workspace.database.name}.")
    say("Any tokens are suspended, in case they were revoked since: see `prequent tokens resume`.")


@command(db)
def check(store: Store) -> None:
    """Look for damage. The exit status is 1 if there is any.

    Example: prequent db check
    """
    with store.open() as workspace:
        if problems := upkeep.check(workspace):
            raise PrequentError("\n".join(problems))
    say("The store is sound.")


@command(db)
def compact(store: Store) -> None:
    """Rewrite the store without its free space. Writers wait meanwhile.

    Example: prequent db compact
    """
    with store.open() as workspace:
        upkeep.compact(workspace)
    say("The store is compacted.")


@command(db)
def upgrade(store: Store, backup: Annotated[Path | None, Option(help=_BACKUP)] = None) -> None:
    """Back up an older store, and bring it to this release's format, whole or not at all.

    Example: prequent db upgrade
    """
    with store.open() as workspace:
        file = upkeep.upgrade(workspace, backup)
    say(f"Upgraded. The store as it was is in {file}." if file else "The store is up to date.")


@command(tokens)
def create(
    name: Annotated[str, Argument(help="Who or what will use it.")],
    store: Store,
    access: Annotated[
        Literal["read", "write"] | None, Option(help="Write includes read. Default: read.")
    ] = None,
    model: Annotated[
        str | None, Option(help="It may only send and retract this model's forecasts.")
    ] = None,
) -> None:
    """Make a token, and print its secret this once.

    Example: prequent tokens create team-a --model arima
    """
    with store.open() as workspace:
        print(create_token(workspace, name, access=access, model=model))
    say("Keep it now: the store has only its hash. Send it as `Authorization: Bearer TOKEN`.")


@command(tokens, "list")
def list_tokens(output: Output, store: Store) -> None:
    """List the tokens, without their secrets.

    Example: prequent tokens list
    """
    with store.open() as workspace:
        output.show(access.tokens(workspace))


@command(tokens)
def revoke(name: str, store: Store) -> None:
    """Stop a token from working, at once.

    Example: prequent tokens revoke team-a
    """
    with store.open() as workspace:
        revoke_token(workspace, name)
    say(f"The token {name!r} is revoked.")


@command(tokens)
def resume(
    store: Store,
    names: Annotated[list[str] | None, Argument(help="The tokens.")] = None,
    everyone: Annotated[bool, Option("--all", help="Every token that is suspended.")] = False,
) -> None:
    """Let the tokens of a restored store work again. First revoke those that must not.

    Example: prequent tokens resume --all
    """
    if bool(names) == everyone:
        raise UsageError("Give either the tokens' names or --all.")
    with store.open() as workspace:
        say(f"Resumed: {', '.join(resume_tokens(workspace, names or None)) or 'none'}.")
