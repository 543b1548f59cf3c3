"""What to tell someone who uses a feature whose optional libraries are not installed."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
lazy from importlib.metadata import requires

from prequent.errors import MissingExtra


@contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    """Wraps the imports of an extra's libraries. `feature` begins the sentence that refuses."""
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"{feature} needs prequent's {extra!r} extra ({error}). "
            f"Install it with: {install_command(extra)}"
        ) from error


def install_command(extra: str) -> str:
    """Names the libraries and this interpreter, so that it works from any folder and shell.

    `pip install prequent[extra]` would ask a package index for prequent, which is not on one.
    """
    marked = re.compile(rf"(.+?)\s*; extra == ['\"]{extra}['\"]")
    found = [match[1] for line in requires("prequent") or () if (match := marked.fullmatch(line))]
    # Environments that uv makes have no pip.
    installer = (
        [sys.executable, "-m", "pip", "install"]
        if find_spec("pip")
        else ["uv", "pip", "install", "--python", sys.executable]
    )
    return shlex.join([*installer, *found])
