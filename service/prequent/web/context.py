"""What a route is handed: the store, and who is calling."""

from typing import Annotated

from fastapi import Depends, Request

from prequent.monitor.workspace import Workspace
from prequent.store.tokens import Token


async def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


async def _caller(request: Request) -> Token:
    token: Token = request.state.token
    return token


Store = Annotated[Workspace, Depends(_workspace)]
Caller = Annotated[Token, Depends(_caller)]
