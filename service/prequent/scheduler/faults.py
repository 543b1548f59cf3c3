"""Failures that a service must outlive, whether or not we foresaw them."""

import logging

from polars.exceptions import PanicException

from prequent.errors import PrequentError

log = logging.getLogger(__name__)

FAULTS = (Exception, PanicException)


def in_words(error: BaseException) -> str:
    """A fault of our own also leaves its traceback in the log."""
    if isinstance(error, PrequentError | OSError):
        return str(error)
    log.error("This is a fault in prequent. Please report it.", exc_info=error)
    return f"{type(error).__name__}: {error}"
