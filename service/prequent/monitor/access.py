"""Who may use the HTTP API, and how much."""

import hashlib
import ipaddress
import secrets
from dataclasses import asdict
from typing import Annotated, Literal, get_args

import msgspec
import polars as pl
from msgspec import Meta

from prequent.engine.settings import COMPOSITE
from prequent.errors import PrequentError, UsageError
from prequent.monitor.workspace import Workspace
from prequent.reporting.selection import Names, listed
from prequent.reporting.table import Table, stacked
from prequent.store import tokens as stored
from prequent.store.tokens import Token

type Access = Literal["read", "write"]


class Http(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[http]` section of the service's configuration. Port 0 takes any that is free."""

    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8000
    require_tokens: bool = False
    body_megabytes: Annotated[int, Meta(ge=1, le=4000)] = 32
    requests_per_minute: Annotated[int, Meta(ge=1)] = 1200

    @property
    def needs_tokens(self) -> bool:
        return self.require_tokens or not is_loopback(self.host)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def create_token(
    self: Workspace, name: str, *, access: Access | None = None, model: str | None = None
) -> str:
    """Makes a token that may read, or read and write, or only send one model's forecasts.

    Returns its secret, which cannot be shown again.
    """
    access = access or ("read" if model is None else "write")
    if access not in get_args(Access.__value__):
        raise UsageError(f"There is no access {access!r}. Choose read or write.")
    if not name.strip():
        raise UsageError("The token's name is empty. Say who or what will use it.")
    if model is not None and (
        access == "read" or model.strip() != model or model in ("", COMPOSITE)
    ):
        raise UsageError("A model's token writes for that model. Give its name, and no --access.")
    secret = f"prequent_{secrets.token_urlsafe(32)}"
    with self.database.write() as connection:
        if any(each.name == name and not each.revoked_at for each in stored.listing(connection)):
            raise PrequentError(
                f"There is a token {name!r} already. Revoke it, or use another name."
            )
        stored.add(connection, Token(name, access, model, self.now()), _digest(secret))
    return secret


def revoke_token(self: Workspace, name: str) -> None:
    """Stops a token from working, from the next request on."""
    with self.database.write(create=False) as connection:
        if not stored.revoke(connection, name, self.now()):
            raise PrequentError(f"There is no live token {name!r}. See `prequent tokens list`.")


def resume_tokens(self: Workspace, names: Names = None) -> list[str]:
    """Lets those tokens of a restored store work again, or all of them. Returns their names."""
    with self.database.write(create=False) as connection:
        suspended = stored.suspended(connection)
        chosen = suspended if names is None else listed(names)
        if strange := set(chosen) - set(suspended):
            raise PrequentError(
                f"There is no suspended token {min(strange)!r}. See `prequent tokens list`."
            )
        stored.resume(connection, chosen)
    return list(chosen)


def tokens(self: Workspace) -> Table:
    """Every token, live, suspended or revoked, without its secret."""
    with self.database.read() as connection:
        rows = [asdict(token) for token in stored.listing(connection)]
    return Table(stacked([pl.DataFrame(rows, infer_schema_length=None)], ("name", "access")))


def token_for(workspace: Workspace, secret: str) -> Token | None:
    with workspace.database.read() as connection:
        return stored.find(connection, _digest(secret))


def _digest(secret: str) -> str:
    # A secret has 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
