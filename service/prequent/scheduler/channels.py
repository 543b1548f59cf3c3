"""Sends one message to one webhook, Slack channel or mailbox, through Apprise."""

import logging
import os
import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

lazy import apprise

from prequent.errors import PrequentError
from prequent.store.outbox import Message

_TONES = {"alarm": "warning", "failure": "failure"}
_SECONDS = 20


def check(variable: str) -> None:
    _service(variable)


def send(variable: str, message: Message) -> str | None:
    """Gives None once the receiver has accepted it, and otherwise what went wrong."""
    service, body = _service(variable), f"{message.body}\n\nid: {message.id}"
    if hasattr(service, "payload_extras"):
        service.payload_extras |= {"id": message.id, "event": message.event}
        service.headers["Idempotency-Key"] = message.id
    elif hasattr(service, "smtp_host"):
        service.headers["X-Prequent-Id"] = message.id
    result = apprise.Apprise(service).notify(
        body,
        message.title,
        _TONES.get(message.event, "info"),
        body_format="text",
        timeout=_SECONDS,
        log_level=logging.WARNING,
    )
    if result:
        return None
    for entry in result.logs():
        return f"The receiver answered with status {entry.message}."
    return f"The receiver could not be reached, or refused. Check {variable}."


def _only_status_codes(record: logging.LogRecord) -> bool:
    """The library's own words can quote the URL, so no handler is shown anything else."""
    code = re.search(r"error=(\d{3})\b", record.getMessage())
    record.msg, record.args = code and code[1], ()
    return code is not None


def _service(variable: str) -> Any:
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)
    logging.getLogger("apprise").addFilter(_only_status_codes)
    logging.getLogger("apprise").propagate = False
    if not (url := os.environ.get(variable, "").strip()):
        raise PrequentError(f"{variable} is not set. Put the URL to notify in that variable.")
    # A redirect turns a POST into a GET with no body, whose success would count as delivery.
    asset = apprise.AppriseAsset(
        app_id="prequent", app_desc="prequent", image_url_mask="", http_redirects=False
    )
    service = apprise.Apprise.instantiate(url, asset) or _webhook(url, asset)
    if service is None:
        raise PrequentError(
            f"{variable} holds no URL that can be notified. Give a webhook's https:// URL, "
            "Slack's, or mailtos://user:password@host?to=address."
        )
    return service


def _webhook(url: str, asset: Any) -> Any:
    """Any web address that is no known service's gets JSON."""
    if not re.match("https?://", url):
        return None
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    scheme = parts.scheme.replace("http", "json")
    service: Any = apprise.Apprise.instantiate(f"{scheme}://{parts.netloc}", asset)
    if service is not None:
        # Apprise would take the query for its own options.
        service.fullpath, service.params = parts.path or "/", dict(parse_qsl(parts.query, True))
    return service
