"""The dated reports and backups that the service writes, and their pruning."""

import re
from pathlib import Path
from zoneinfo import ZoneInfo

from prequent.monitor import upkeep
from prequent.monitor.workspace import Workspace, with_data
from prequent.scheduler.config import Config
from prequent.scheduler.notifier import Notifier, message
from prequent.store import copies
lazy from prequent.monitor.report import report

_SCHEDULED = "-scheduled"  # A backup that someone made by hand is never pruned.
_NAMES = {"report": r"report-[\d-]{10}\.html", "backup": rf".*T\d{{6}}Z{_SCHEDULED}\.db"}


def write_report(
    workspace: Workspace, config: Config, base: Path, notifier: Notifier
) -> str | None:
    """One file a day: a later report replaces that day's earlier one, and tells nobody again."""
    with workspace.database.read() as connection:
        if not any(stored.readable for stored, _ in with_data(connection)):
            return None
    now, folder = workspace.now(), base / config.report.folder
    day = now.astimezone(ZoneInfo(config.timezone)).date()
    path, latest = folder / f"report-{day}.html", folder / "latest.html"
    report(workspace, output=path).write(latest)
    with workspace.database.write() as connection:
        for file in (path, latest):
            copies.add(connection, file, "report", now)
        body = f"It is at {path.absolute()}."
        notifier.queue(connection, message("report", [path], f"The report for {day}", body))
    _prune(workspace, "report", folder, config.report.keep)
    return f"Wrote {path}."


def write_backup(workspace: Workspace, config: Config, base: Path) -> str:
    folder = base / config.backup.folder
    folder.mkdir(parents=True, exist_ok=True)
    path = upkeep.backup(workspace, folder / upkeep.dated(workspace, _SCHEDULED))
    _prune(workspace, "backup", folder, config.backup.keep)
    return f"Wrote {path}."


def _prune(workspace: Workspace, kind: copies.Kind, folder: Path, keep: int) -> None:
    """Removes only dated files that this store made, and only once a new one is safe."""
    with workspace.database.write() as connection:
        made = [
            path
            for path in copies.listing(connection, kind)
            if path.parent == folder.absolute() and re.fullmatch(_NAMES[kind], path.name)
        ]
        for path in made[:-keep]:
            path.unlink(missing_ok=True)
            copies.forget(connection, path)
