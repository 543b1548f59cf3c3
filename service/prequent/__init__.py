"""Keeps forecasts honest: combines competing models, and checks their stated uncertainty."""

import os

from prequent.errors import InputError, PrequentError, StoreError, UsageError
lazy from prequent.core.functions import (
    crps_normal,
    crps_normal_mixture,
    crps_samples,
    linear_pool,
    wis,
)
lazy from prequent.core.pbox.box import PBox
lazy from prequent.monitor.api import Monitor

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

# polars sizes its own pool once, from this variable. `core.cores` refuses a value that is no count.
if (_threads := os.environ.get("PREQUENT_THREADS", "")).isdecimal() and int(_threads):
    os.environ.setdefault("POLARS_MAX_THREADS", str(int(_threads)))
