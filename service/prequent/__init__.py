"""Keeps forecasts honest: combines competing models, and checks their stated uncertainty."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from prequent.errors import InputError, PrequentError, StoreError, UsageError

if TYPE_CHECKING:
    from prequent.core.functions import (
        crps_normal,
        crps_normal_mixture,
        crps_samples,
        linear_pool,
        wis,
    )
    from prequent.core.pbox.box import PBox
    from prequent.monitor.api import Monitor

__all__ = [
    "InputError",
    "Monitor",
    "PBox",
    "PrequentError",
    "StoreError",
    "UsageError",
    "crps_normal",
    "crps_normal_mixture",
    "crps_samples",
    "linear_pool",
    "wis",
]

_HOMES = {"Monitor": "monitor.api", "PBox": "core.pbox.box"}

# polars sizes its own pool once, from this variable. `core.cores` refuses a value that is no count.
if (_threads := os.environ.get("PREQUENT_THREADS", "")).isdecimal() and int(_threads):
    os.environ.setdefault("POLARS_MAX_THREADS", str(int(_threads)))


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `prequent --help` does not wait for NumPy and SQLAlchemy.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = import_module(f"{__name__}.{_HOMES.get(name, 'core.functions')}")
    globals()[name] = found = getattr(home, name)
    return found


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
