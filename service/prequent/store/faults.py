"""What the databases' errors mean to the person who meets one."""

import errno

import sqlalchemy as sa

from prequent.errors import PrequentError, StoreError

_FULL = "Free some space and try again. What was stored before is safe"
_DAMAGED = "Check that it is a prequent store. If it is, restore a backup"
_FORBIDDEN = "Check that its folder exists, and that you may read and write there"
_BUSY = "Another program is holding it. Try again when that has finished"
_UNREACHABLE = "Check the URL, and that the server is running. Trying again is safe"

# By SQLite's primary result code, and by PostgreSQL's SQLSTATE.
_SQLITE = {
    **{3: _FORBIDDEN, 8: _FORBIDDEN, 14: _FORBIDDEN, 5: _BUSY, 6: _BUSY},
    **{10: f"The disk is full or failing. {_FULL}", 13: _FULL, 11: _DAMAGED, 26: _DAMAGED},
}
_POSTGRES = {"53100": _FULL, "55P03": _BUSY, "42501": "Grant this role the right to use it"}

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explained(error: BaseException, store: str) -> PrequentError:
    """Only the driver's first line is shown: the rest can quote SQL and stored values."""
    cause = getattr(error, "orig", None) or error
    text = str(cause).partition("\n")[0].rstrip(".")
    if isinstance(error, sa.exc.DataError):
        return PrequentError(f"The store cannot take that value: {text}. Change it.")
    return StoreError(f"The store at {store} cannot be used: {text}. {_remedy(error, cause)}.")


def _remedy(error: BaseException, cause: BaseException) -> str:
    otherwise = "Nothing was changed. `prequent db check` looks for damage"
    if isinstance(cause, OSError):
        return f"Look at TMPDIR too. {_FULL}" if cause.errno in NO_ROOM else _FORBIDDEN
    if code := getattr(cause, "sqlite_errorcode", None):
        return _SQLITE.get(code & 0xFF, otherwise)
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
        otherwise = _UNREACHABLE
    return _POSTGRES.get(getattr(cause, "sqlstate", ""), otherwise)
