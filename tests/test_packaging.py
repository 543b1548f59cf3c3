"""What an installed prequent says about itself."""

import shlex
import sys

import pytest

from prequent import extras
from prequent.errors import MissingExtra


def test_a_missing_extra_gives_the_command_that_installs_it():
    with pytest.raises(MissingExtra) as refusal, extras.needing("postgres", "PostgreSQL"):
        import no_such_driver  # noqa: F401
    reason, command = str(refusal.value).split("Install it with: ")
    assert reason.startswith("PostgreSQL needs prequent's 'postgres' extra")
    *installer, library = shlex.split(command)
    assert sys.executable in installer
    assert library.startswith("psycopg[binary]>=")


def test_an_environment_with_no_pip_is_told_to_use_uv(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    *installer, library = shlex.split(extras.install_command("cluster"))
    assert installer == ["uv", "pip", "install", "--python", sys.executable]
    assert library.startswith("dask[distributed]>=")
