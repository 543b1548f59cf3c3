"""Looking after the store itself: backups, checks and upgrades."""

import os
from pathlib import Path

from prequent.monitor.workspace import Workspace
from prequent.store import backups, copies, integrity, schema, traces


def backup(self: Workspace, path: str | os.PathLike[str] | None = None) -> Path:
    """Copies the store, even while it is in use, to a new file or into a folder.

    The copy is a SQLite store, whichever database this is. The default folder is `backups`.
    """
    self.database.require()
    file = _backup_file(self, path)
    backups.back_up(self.database, file, self.now())
    _record(self, file)
    return file


def restore(self: Workspace, path: str | os.PathLike[str]) -> None:
    """Fills this store, which must be new, from a backup or from any SQLite store.

    Its tokens are suspended, since some may have been revoked since. See `resume_tokens`.
    """
    backups.restore(Path(path), self.database, self.now())


def check(self: Workspace) -> list[str]:
    """All the damage that can be found, with remedies. A sound store gives an empty list."""
    with self.database.read() as connection:
        return integrity.problems(connection)


def compact(self: Workspace) -> None:
    """Rewrites the store without its free space, and so without any trace of what was purged."""
    self.database.require()
    traces.compact(self.database)


def upgrade(self: Workspace, backup: str | os.PathLike[str] | None = None) -> Path | None:
    """Brings an older store to this release's format, whole or not at all.

    Returns the backup that it made first, or None if there was nothing to do.
    """
    revision = self.database.revision()
    if revision is None or revision >= schema.REVISION:
        self.database.require()
        return None
    file = _backup_file(self, backup, f"-format-{revision}")
    backups.upgrade(self.database, lambda: backups.back_up(self.database, file, self.now()))
    if not file.exists():
        return None  # Another command upgraded it while we waited for the lock.
    _record(self, file)
    return file


def _backup_file(workspace: Workspace, given: str | os.PathLike[str] | None, tag: str = "") -> Path:
    store = workspace.database.path
    path = Path(given) if given else (store.parent if store else Path()) / "backups"
    return path if given and path.suffix and not path.is_dir() else path / dated(workspace, tag)


def dated(workspace: Workspace, tag: str) -> str:
    """The name for a backup that is made now."""
    store = workspace.database.path
    return f"{store.stem if store else 'prequent'}-{workspace.now():%Y-%m-%dT%H%M%SZ}{tag}.db"


def _record(workspace: Workspace, file: Path) -> None:
    with workspace.database.write() as connection:
        copies.add(connection, file, "backup", workspace.now())
