"""Listens, until a signal says to stop."""

import logging
import signal
import socket
import threading
from types import FrameType
from typing import Self

import uvicorn
from starlette.types import ASGIApp

from prequent.errors import PrequentError
from prequent.monitor.access import Http

log = logging.getLogger(__name__)

_GRACE_SECONDS = 30


class Server:
    """Takes the port at once, so that a clash shows before anything has been changed.

    While it is entered, SIGTERM and SIGINT set `stop`, and let the requests in hand finish.
    A second Ctrl-C does not wait for them.
    """

    def __init__(self, app: ASGIApp, http: Http, stop: threading.Event) -> None:
        self._http, self._stop = http, stop
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        # Uvicorn would raise the signal again when it is done, and so end the jobs in mid-write.
        self._server.handle_exit = self._signalled  # type: ignore[method-assign]
        try:
            family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
            self._socket = socket.create_server((http.host, http.port), family=family)
        except OSError as error:
            raise PrequentError(
                f"Cannot listen on port {http.port} of {http.host}: {error.strerror}. "
                "Choose another with --port or --host."
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _signalled(self, sig: int, frame: FrameType | None) -> None:
        self._server.force_exit = self._stop.is_set() and sig == signal.SIGINT
        self._stop.set()
        self._server.should_exit = True

    def __enter__(self) -> Self:
        self._usual = {
            s: signal.signal(s, self._signalled) for s in (signal.SIGTERM, signal.SIGINT)
        }
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._socket.close()
        for number, handler in self._usual.items():
            signal.signal(number, handler)
        if failure is None:
            log.info("Stopped.")

    def serve(self) -> None:
        host, port = self._http.host, self._socket.getsockname()[1]
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        who = "those with a token" if self._http.needs_tokens else "this machine"
        log.info("Serving %s at %s (the API is described at /docs). Ctrl-C stops.", who, address)
        self._server.run([self._socket])
