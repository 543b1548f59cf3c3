"""What travels through a Dask scheduler, which imports this module and nothing heavier."""

import pickle
from functools import cache
from importlib.metadata import version
from typing import Any

lazy import numpy as np

from prequent.core.cores import one_blas_thread
from prequent.monitor.crew import ClusterError
lazy from prequent.engine.results import ALGORITHM

# Besides prequent, the libraries whose releases can differ in the last bit of a result.
_PACKAGES = ("prequent", "numpy", "scipy", "polars")


class Parcel:
    """Dask logs the arguments of a task that fails, and ours can hold the store's password."""

    def __init__(self, content: object) -> None:
        self._data = pickle.dumps(content, pickle.HIGHEST_PROTOCOL)

    def open(self) -> Any:
        return pickle.loads(self._data)


@cache
def release() -> str:
    """All that two processes must share to give the same results."""
    return ", ".join([*(f"{name} {version(name)}" for name in _PACKAGES), f"algorithm {ALGORITHM}"])


def refusal(worker: str, theirs: str, ours: str) -> ClusterError:
    return ClusterError(
        f"{worker} has {theirs}, and this machine has {ours}. Their results could differ: "
        "install the same on both, and start the worker again."
    )


def prequent_task(leaders_release: str, parcel: Parcel) -> Parcel:
    """Every task checks the release, since a worker may join in mid-run."""
    if leaders_release != release():
        raise refusal("A worker", release(), leaders_release)
    work, piece, on_errors = parcel.open()
    with np.errstate(**on_errors), one_blas_thread():
        return Parcel(work(piece))
