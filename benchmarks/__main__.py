"""Runs the speed benchmarks, and prints each ratio beside its goal.

python benchmarks [PART...]
"""

import subprocess
import sys
from pathlib import Path

PARTS = ("hub", "arrays", "shapes", "long_history", "interfaces", "cluster")


def main(chosen):
    if set(chosen) - set(PARTS):
        sys.exit(f"{__doc__}\nThe parts are {', '.join(PARTS)}.")
    failed = []
    for part in chosen or PARTS:
        print(f"\n## {part}", flush=True)
        # A process each, so that no part inherits another's threads or memory.
        if subprocess.run([sys.executable, Path(__file__).with_name(f"{part}.py")]).returncode:
            failed.append(part)
    if failed:
        sys.exit(f"Did not finish: {', '.join(failed)}")


main(sys.argv[1:])
