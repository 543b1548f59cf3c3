import shutil
from datetime import UTC, datetime, timedelta

import pytest

from ordeals import world
from ordeals.receiver import receiver
from prequent import Monitor
from prequent.monitor.workspace import Workspace


class Clock:
    def __init__(self):
        self.time = datetime(2025, 1, 12, 12, tzinfo=UTC)

    def __call__(self):
        return self.time

    def pass_(self, **span):
        self.time += timedelta(**span)


@pytest.fixture
def clock():
    """Noon on the day of the last round of `filled`."""
    return Clock()


@pytest.fixture
def workspace(store, clock):
    with Workspace(store, now=clock) as opened:
        yield opened


@pytest.fixture(scope="session")
def twelve_rounds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    with Monitor(folder / "prequent.db", now=Clock()) as monitor:
        world.take(monitor, folder, range(12))
        monitor.recalibrate()
    return folder / "prequent.db"


@pytest.fixture
def filled(workspace, twelve_rounds):
    """Twelve recalibrated rounds of the world, in which the model `brash` has an open alarm."""
    if workspace.database.path:
        shutil.copy(twelve_rounds, workspace.database.path)
    else:
        Monitor.restore(workspace, twelve_rounds)
    return workspace


@pytest.fixture
def hook(monkeypatch):
    """A webhook, whose URL is in the variable HOOK."""
    with receiver() as server:
        monkeypatch.setenv("HOOK", f"{server.url}/path-s3cret?key=query-s3cret")
        yield server
