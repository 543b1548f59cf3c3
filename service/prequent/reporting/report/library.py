"""Vega and Vega-Lite as one script, from the same package that draws image files."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

_NOTICE = "/* Vega, Vega-Lite: BSD-3-Clause, University of Washington Interactive Data Lab. */\n"


@cache
def bundle() -> Future[str]:
    """Bundling takes about a second, so it runs beside the reading of the store."""
    return ThreadPoolExecutor(1).submit(_bundled)


def _bundled() -> str:
    import vl_convert

    return _NOTICE + vl_convert.javascript_bundle()  # type: ignore[call-arg]
