"""A full disk, and a database server that goes away in mid-run."""

import random
import resource
import shutil
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from ordeals import world
from prequent.errors import StoreError
from prequent.monitor import intake
from prequent.monitor.recalibration import recalibrate
from prequent.monitor.workspace import Workspace

_ROUNDS = 3


@contextmanager
def ballast(store, room):
    """Really fills the file system, so the store must have a small one to itself."""
    folder = Path(store).parent
    assert shutil.disk_usage(folder).total <= 2**28
    (folder / "ballast").write_bytes(bytes(max(shutil.disk_usage(folder).free - room, 0)))
    try:
        yield
    finally:
        (folder / "ballast").unlink()


@contextmanager
def size_limit(store, room):
    """No file of this process may grow beyond that size."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def _work(workspace, files, acknowledged):
    """Gives the step at which the store failed, if it did."""
    try:
        for number, (sent, seen) in files.items():
            step = "ingest"
            intake.ingest_forecasts(workspace, sent)
            acknowledged.add(number)
            intake.ingest_outcomes(workspace, seen)
            step = "recalibration"
            recalibrate(workspace)
    except StoreError:
        return step
    return "none"


def _recover(workspace, files, acknowledged):
    """The same workspace goes on, as a service would."""
    assert world.stored_rounds(workspace) >= acknowledged
    assert _work(workspace, files, acknowledged) == "none"
    assert world.stored_rounds(workspace) == acknowledged
    world.assert_next_run_equals_full(workspace)


def _files(folder, trial):
    return {n: world.land(folder, n) for n in range(_ROUNDS * trial, _ROUNDS * (trial + 1))}


def full_disk(store, folder, squeeze, trials=20, seed=1):
    """Counts the failures by the step in which the room ran out."""
    chance, failures, acknowledged = random.Random(seed), Counter(), set()
    for trial in range(trials + 1):
        files = _files(folder, trial)
        # Closing empties the log, which would otherwise have room inside it.
        with Workspace(store) as workspace:
            if trial:
                with squeeze(store, chance.randrange(1_500_000)):
                    failures[_work(workspace, files, acknowledged)] += 1
                _recover(workspace, files, acknowledged)
            else:
                _work(workspace, files, acknowledged)
    return dict(failures)


def lost_server(store, folder, cut_off, trials=10, seed=1):
    """`cut_off` ends the store's connections, and returns once new ones can be made."""
    chance, failures, acknowledged = random.Random(seed), Counter(), set()
    with Workspace(store) as workspace:
        _work(workspace, _files(folder, 0), acknowledged)
        for trial in range(1, trials + 1):
            files, deadline = _files(folder, trial), time.monotonic() + 60
            cutter = threading.Timer(chance.uniform(0, 0.3), cut_off)
            cutter.start()
            step = _work(workspace, files, acknowledged)
            try:
                while step == "none" and cutter.is_alive() and time.monotonic() < deadline:
                    recalibrate(workspace, full=True)
            except StoreError:
                step = "recalibration"
            failures[step] += 1
            cutter.join()
            _recover(workspace, files, acknowledged)
    return dict(failures)
