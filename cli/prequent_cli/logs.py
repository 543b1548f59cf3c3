"""The service's log, on standard error: a line for people, or a JSON object, for each event."""

import json
import logging
from datetime import UTC, datetime

from prequent_cli.terminal import harmless


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="seconds")
        if not self._as_json:
            return harmless(f"{time} {record.levelname:<7} {super().format(record)}")
        entry = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        if job := getattr(record, "job", None):
            entry["job"] = job
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def start(format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(as_json=format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("prequent").setLevel(logging.INFO)
