import os
import tarfile
from pathlib import Path

import pytest
import zstandard
from filelock import FileLock
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("PREQUENT_SHARED")
    if not folder:
        pytest.skip("PREQUENT_SHARED does not name the folder of real data and reference values")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all the workers of one test run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def unpacked(shared, run_folder):
    """`unpacked("covid")` is the folder of that archive, unpacked once per test run."""

    def unpack(name):
        with FileLock(run_folder / f"{name}.lock"):
            if not (run_folder / name).exists():
                with (
                    zstandard.open(shared / "data" / f"{name}.tar.zst") as stream,
                    tarfile.open(fileobj=stream, mode="r|") as archive,
                ):
                    archive.extractall(run_folder, filter="data")
        return run_folder / name

    return unpack
