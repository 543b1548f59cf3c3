"""The long trials of the store and the service. Each stops with an error if anything is lost.

python benchmarks/durability.py kills|crowd|year|fuzz [--postgres]
python benchmarks/durability.py disk [--tmpfs]     --tmpfs mounts 64 MB, and so needs root
python benchmarks/durability.py restart

PostgreSQL is a server of the trial's own, from .ci/postgres.
"""

import argparse
import os
import secrets
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from ordeals import crowd, fuzz, kills, outages, places, year


def postgres(home, action):
    script = Path(__file__).parents[1] / ".ci" / "postgres"
    environment = os.environ | {"PREQUENT_POSTGRES_DIR": str(home)}
    return subprocess.check_output([script, action], env=environment, text=True).strip()


def small_disk(folder, cleanup):
    disk = folder / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)
    cleanup.callback(subprocess.run, ["umount", disk], check=True)
    return str(disk / "prequent.db")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("trial", choices=["kills", "crowd", "year", "disk", "restart", "fuzz"])
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--tmpfs", action="store_true")
    options, began = parser.parse_args(), time.monotonic()
    with ExitStack() as cleanup:
        folder, server = Path(cleanup.enter_context(tempfile.TemporaryDirectory())), None
        control = partial(postgres, folder.with_name(f"prequent-trial-{secrets.token_hex(4)}"))
        if options.postgres or options.trial == "restart":
            cleanup.callback(control, "stop")
            server = control("start")
        fresh = cleanup.enter_context(places.places(folder, server))
        store = small_disk(folder, cleanup) if options.tmpfs else fresh()
        squeeze = outages.ballast if options.tmpfs else outages.size_limit
        trials = {
            "kills": partial(kills.kills, fresh, folder),
            "crowd": partial(crowd.crowd, store, folder),
            "year": partial(year.year, store, folder, memory=[]),
            "fuzz": partial(fuzz.fuzz, store, folder),
            "disk": partial(outages.full_disk, store, folder, squeeze),
            "restart": partial(outages.lost_server, store, folder, partial(control, "restart")),
        }
        found = trials[options.trial]()
    print(f"{options.trial}: nothing lost, in {time.monotonic() - began:.0f} s. {found}")


if __name__ == "__main__":
    main()
