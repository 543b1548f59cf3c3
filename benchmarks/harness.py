"""What the benchmarks share: the real data, and the cost of a command."""

import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PREQUENT = Path(sys.executable).with_name("prequent")


def shared():
    if not os.environ.get("PREQUENT_SHARED"):
        sys.exit("Set PREQUENT_SHARED to the folder of real data and reference tools.")
    return Path(os.environ["PREQUENT_SHARED"]).resolve()


def unpack(name, into):
    with tarfile.open(shared() / "data" / f"{name}.tar.zst", "r|zst") as archive:
        archive.extractall(into)
    return Path(into) / name


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def then(self, other):
        return Cost(self.seconds + other.seconds, max(self.megabytes, other.megabytes))


def cost(*command):
    """The wall time and peak memory of one process."""
    with tempfile.TemporaryFile() as said:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=said, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            said.seek(0)
            sys.exit(f"{command} failed:\n{said.read().decode()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def prequent(store, *words):
    return cost(PREQUENT, *words, "--db", store)


def verdict(figure, most, unit):
    return f"{'within' if figure <= most else 'SHORT of'} {most:,g} {unit}"
