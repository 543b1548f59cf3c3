"""A real Dask scheduler and workers, each a process of its own, on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from prequent.monitor.crew import ONE_THREAD

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def until(condition, seconds=120):
    """The first true value that the condition gives."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was still false after {seconds} s")
        time.sleep(0.02)
    return found


class DaskCluster:
    """`log` is the file that all its processes write to."""

    def __init__(self, folder, held):
        self._held, self._file = held, folder / "scheduler.json"
        self.log = folder / "dask.log"
        self.scheduler = self._start("scheduler", "--port", "0")
        until(lambda: self._file.exists() and self._file.read_text().rstrip().endswith("}"))
        self.address = json.loads(self._file.read_text())["address"]

    def add_worker(self):
        """With no nanny, a worker that is killed stays dead."""
        scratch = ("--local-directory", self.log.parent)
        return self._start("worker", "--nthreads", "1", "--no-nanny", *scratch)

    def _start(self, role, *words):
        module = ("-m", f"distributed.cli.dask_{role}", "--scheduler-file", self._file)
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, *module, *_LOOPBACK, *words],
                stdout=log,
                stderr=log,
                env=os.environ | ONE_THREAD,
            )
        self._held.enter_context(process)
        self._held.callback(process.kill)
        return process


@contextmanager
def dask_cluster(folder):
    """Starts a scheduler with no workers. All its processes end with the block."""
    with ExitStack() as held:
        yield DaskCluster(folder, held)
