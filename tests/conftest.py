import gc
import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from harness import unpack

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # The libraries' many objects make each collection dear.


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("PREQUENT_SHARED")
    if not folder:
        pytest.skip("PREQUENT_SHARED does not name the folder of real data and reference values")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all the workers of one test run share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def unpacked(shared, run_folder):
    """`unpacked("covid")` is the folder of that archive, unpacked once per test run."""

    def once(name):
        with FileLock(run_folder / f"{name}.lock"):
            if not (run_folder / name).exists():
                unpack(name, run_folder)
        return run_folder / name

    return once


def pytest_addoption(parser):
    text = "run every test that has a store on both databases, not only the marked ones"
    parser.addoption("--both-databases", action="store_true", help=text)


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker("both_databases")
    if "new_store" in metafunc.fixturenames and (marked or metafunc.config.option.both_databases):
        metafunc.parametrize("new_store", ["sqlite", "postgres"], indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items, config):
    for item in items:
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        on_server = chosen.get("new_store") == "postgres" and not config.option.both_databases
        if on_server or "unpacked" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def new_store(request, tmp_path):
    """Each call gives the location of a store that does not exist yet."""
    from ordeals.places import places

    server = None
    if getattr(request, "param", None) == "postgres":
        server = os.environ.get("PREQUENT_TEST_POSTGRES")
        if not server:
            pytest.skip("PREQUENT_TEST_POSTGRES does not name a server: .ci/postgres starts one")
    with places(tmp_path, server) as fresh:
        yield fresh


@pytest.fixture
def store(new_store):
    """The location of a store that does not exist yet."""
    return new_store()


@pytest.fixture
def monitor(store):
    from prequent import Monitor

    with Monitor(store) as opened:
        yield opened


@pytest.fixture
def prequent(store):
    """Runs the real command on `store`, and checks its exit status."""
    from typer.testing import CliRunner

    from prequent_cli.application import app

    def run(*words, status=0, input=None):
        arguments = [str(word) for word in words]
        environment = {"PREQUENT_DB": store}
        result = CliRunner().invoke(app, arguments, input, environment, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def play(tmp_path):
    """`play(world, **chosen)` is a Monitor that has replayed that world."""
    from worlds import replayed

    stores = (tmp_path / f"{number}.db" for number in range(100))
    opened = []

    def run(world, **chosen):
        opened.append(replayed(next(stores), world, **chosen))
        return opened[-1]

    yield run
    for monitor in opened:
        monitor.close()
