"""The `prequent` command."""

import gc
import io
import os
import sys

import typer

from prequent_cli import alarms, running, tables
lazy from prequent_cli.application import app


def _offering(words: list[str]) -> typer.Typer:
    """Typer builds every command that it knows, so the shortest are run from their own part."""
    for part in (tables.app, running.app, alarms.app):
        if any(words[:1] == [each.name] for each in part.registered_commands):
            return part
    return app


def main() -> None:
    # Importing the libraries makes many objects that live until exit. Looking through them for
    # cycles, on the way in and again on the way out, would take a fifth of a short command's time.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle ones spin as NumPy loads
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale lacks
    try:
        _offering(sys.argv[1:])()
    finally:
        gc.freeze()
