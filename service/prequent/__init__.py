"""Keeps forecasts honest: combines competing models, and checks their stated uncertainty."""

from typing import TYPE_CHECKING

from prequent.errors import InputError, PrequentError, StoreError, UsageError

if TYPE_CHECKING:
    from prequent.core.pbox.box import PBox
    from prequent.monitor.api import Monitor

__all__ = ["InputError", "Monitor", "PBox", "PrequentError", "StoreError", "UsageError"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `prequent --help` does not wait for NumPy and SQLAlchemy.
    if name == "Monitor":
        from prequent.monitor.api import Monitor

        return Monitor
    if name == "PBox":
        from prequent.core.pbox.box import PBox

        return PBox
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
