"""Vega and Vega-Lite as one script, from the same package that draws image files."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

lazy import vl_convert

from prequent.errors import PrequentError
from prequent.reporting.files import publish

_NOTICES = Path(__file__).parent / "assets" / "notices.txt"


@cache
def bundle() -> Future[str]:
    """Bundling takes over a second, so it runs beside the reading of the store, and only once."""
    return ThreadPoolExecutor(1).submit(_with_notices)


def _with_notices() -> str:
    """The bundle has none, and its libraries' licences require them in every copy."""
    return f"/*\n{_NOTICES.read_text(encoding='utf-8')}*/\n{_bundled()}"


def _bundled() -> str:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "prequent")
    kept = folder / f"vega-{version('vl-convert-python')}.js"
    # RuntimeError is for an account with no home. A cache that cannot be used only costs time.
    with suppress(OSError, RuntimeError):
        return kept.expanduser().read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(PrequentError, RuntimeError):
        publish(kept.expanduser(), script.encode())
    return script
