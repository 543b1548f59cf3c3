"""Decides, before any route sees a request, whether it may be made.

A route that is added is guarded without asking: GET needs a token that reads, and all else one
that writes.
"""

import base64
import math
import time
from urllib.parse import urlsplit

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prequent.errors import PrequentError
from prequent.monitor.access import Http, is_loopback, token_for
from prequent.monitor.workspace import Workspace
from prequent.store.tokens import Token
from prequent.web.peers import is_another_account
from prequent.web.refusals import response_for

_READING = ("GET", "HEAD")
_FOR_MODELS = {("POST", "/api/forecasts"), ("POST", "/api/forecasts/retract")}
_PROBE = "/healthz"
_FORWARDED = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")
_HEADERS = {"X-Content-Type-Options": "nosniff", "X-Frame-Options": "SAMEORIGIN"}
# Basic is offered so that a browser asks for the token, as the password.
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="prequent", Bearer'}
_LOCAL = Token("this machine", "write")


class Guard:
    def __init__(self, app: ASGIApp, workspace: Workspace, http: Http) -> None:
        self._app, self._workspace, self._http = app, workspace, http
        self._rate = RateLimitItemPerMinute(http.requests_per_minute)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._app
        try:
            scope.setdefault("state", {})["token"] = await self._admit(scope)
        except (HTTPException, PrequentError) as refusal:
            app = response_for(refusal)
        return await app(scope, receive, with_headers)

    async def _admit(self, scope: Scope) -> Token | None:
        headers, method, path = Headers(scope=scope), scope["method"], scope["path"]
        if not self._http.needs_tokens:
            _check_local(headers)
        _check_site(headers, method)
        if path == _PROBE and method in _READING:
            return None
        if (secret := _secret(headers)) is None and self._is_trusted(scope):
            return _LOCAL
        token = await run_in_threadpool(token_for, self._workspace, secret) if secret else None
        address = (scope.get("client") or ["unknown"])[0]
        self._count(f"token {token.name}" if token else f"address {address}")
        if token is None:
            remedy = "Send `Authorization: Bearer TOKEN`. `prequent tokens create` makes one"
            raise HTTPException(401, f"This needs a live token. {remedy}.", _CHALLENGE)
        if token.model is not None and (method, path) not in _FOR_MODELS:
            raise HTTPException(403, "A model's token can only send and retract its forecasts.")
        if token.access != "write" and method not in _READING:
            raise HTTPException(403, "This token can only read. Use one with write access.")
        return token

    def _is_trusted(self, scope: Scope) -> bool:
        """Another account may be a stranger, or a proxy that does not say that it is one."""
        ends = scope.get("client"), scope.get("server")
        return not self._http.needs_tokens and not is_another_account(*ends)

    def _count(self, caller: str) -> None:
        if not self._limiter.hit(self._rate, caller):
            reset = self._limiter.get_window_stats(self._rate, caller).reset_time
            wait = max(math.ceil(reset - time.time()), 1)
            detail = f"The limit is {self._rate.amount:,} requests a minute. Wait {wait} s."
            raise HTTPException(429, detail, {"Retry-After": str(wait)})


def _check_local(headers: Headers) -> None:
    """A page whose own name has been pointed at this machine still sends that name as Host."""
    try:
        local = is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or "")
    except ValueError:
        local = False
    if not local or any(name in headers for name in _FORWARDED):
        raise HTTPException(
            403,
            "Without tokens, this service answers only as localhost. To put a proxy in front of "
            "it, set require_tokens = true under [http] in prequent.toml.",
        )


def _check_site(headers: Headers, method: str) -> None:
    """Another site's page may link here, and nothing more."""
    origin, site = headers.get("origin"), headers.get("sec-fetch-site")
    link = method in _READING and headers.get("sec-fetch-dest") == "document"
    foreign = origin is not None and origin.partition("://")[2] != headers.get("host")
    if foreign or (site in ("cross-site", "same-site") and not link):
        raise HTTPException(403, "Requests from other sites' pages are refused.")


def _secret(headers: Headers) -> str | None:
    if "authorization" not in headers:
        return None
    scheme, _, value = headers["authorization"].partition(" ")
    if scheme.lower() != "basic":
        return value.strip() if scheme.lower() == "bearer" else ""
    try:
        return base64.b64decode(value).decode().partition(":")[2]
    except ValueError:
        return ""
