"""Runs that are shared with other processes: helpers on this machine, and a Dask cluster."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import Mock

import pytest
import sqlalchemy as sa
from distributed import Client

from ordeals import world
from ordeals.dask_cluster import dask_cluster, until
from prequent.errors import MissingExtra, UsageError
from prequent.monitor import cluster, intake, listings, parcels, recalibration
from prequent.monitor.crew import ClusterError, Helpers
from prequent.monitor.recalibration import recalibrate, settle, turn_at
from prequent.monitor.workspace import Workspace
from prequent.scheduler.agenda import Agenda
from prequent.scheduler.config import Config, Recalibrate
from prequent.store.ongoing import Ongoing

postgres = pytest.mark.parametrize("new_store", ["postgres"], indirect=True)

ROUNDS = {"a": 2, "b": 2, "c": 3, "d": 3, "large": 4}


def fill(workspace, folder):
    for kind, table in (("forecast", world.forecast_table), ("outcome", world.outcome_table)):
        texts = [table(n, target=name) for name, count in ROUNDS.items() for n in range(count)]
        heading = texts[0].partition("\n")[0] + "\n"
        (file := folder / f"{kind}.csv").write_text(heading + "".join(texts).replace(heading, ""))
        getattr(intake, f"ingest_{kind}s")(workspace, file)


def runs_of(workspace):
    return listings.runs(workspace).frame.select("run", "target").rows()


def workers_in_line_to_write(workspace, store):
    query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = :name AND wait_event"
    with workspace.database.read() as connection:
        name = {"name": sa.make_url(store).query["application_name"]}
        return connection.scalar(sa.text(f"{query} = 'advisory'"), name)


@postgres
def test_a_real_cluster(workspace, store, prequent, tmp_path, monkeypatch):
    """One test, since starting the processes is most of its time."""
    with dask_cluster(tmp_path) as dask, Client(dask.address, set_as_default=False) as client:
        fill(workspace, tmp_path)
        with monkeypatch.context() as patch:
            patch.setattr(cluster, "CONNECT_SECONDS", 0.2)
            with pytest.raises(ClusterError, match="has had no workers"):
                recalibrate(workspace, cluster=client)
        doomed, survivor = dask.add_worker(), dask.add_worker()
        recalibrate(workspace)
        local = world.stored_bits(workspace)
        client.wait_for_workers(2, timeout=120)

        # Each worker has computed a target and waits to store it, as the leader does.
        with ThreadPoolExecutor(1) as pool:
            with workspace.database.write():
                running = pool.submit(recalibrate, workspace, full=True, cluster=dask.address)
                until(lambda: running.done() or workers_in_line_to_write(workspace, store) == 3)
                doomed.kill()
            assert running.result().targets.keys() == ROUNDS.keys()
        assert world.stored_bits(workspace) == local
        assert runs_of(workspace) == [(run, name) for run in (1, 2) for name in ROUNDS]

        with monkeypatch.context() as patch:
            patch.setattr("prequent.engine.feed._PIECE_NUMBERS", 100)
            recalibrate(workspace, full=True, target="large")
            local, tasks = world.stored_bits(workspace), Mock(wraps=cluster.Parcel)
            patch.setattr(cluster, "Parcel", tasks)
            recalibrate(workspace, full=True, target="large", cluster=client)
        assert tasks.call_count > 2 * ROUNDS["large"]
        assert world.stored_bits(workspace) == local

        # A worker leaves a target that another run has, and its own run waits for that.
        def give_up(what, done, total):
            if "another run" in what:
                raise TimeoutError(what)

        with turn_at(workspace, "a"), pytest.raises(TimeoutError, match="another run of a"):
            recalibrate(workspace.reporting_to(give_up), full=True, cluster=client)
        assert [name for run, name in runs_of(workspace) if run == 5] == list(ROUNDS)[1:]

        with cluster.joined(client, workspace.database, lambda: None) as crew:
            pieces = iter(range(-20, 0))
            results = crew.map(abs, pieces)
            assert (next(results), next(pieces)) == (20, -18)
            assert list(results) == [19, *range(17, 0, -1)]
            with monkeypatch.context() as patch:
                patch.setattr(cluster, "release", lambda: "algorithm 0")
                with pytest.raises(ClusterError, match=r"A worker has prequent .* algorithm 0\."):
                    crew.result(crew.submit(abs, 1))

        with monkeypatch.context() as patch:
            patch.setattr(parcels, "ALGORITHM", 0)
            parcels.release.cache_clear()
            refused = prequent("recalibrate", "--cluster", dask.address, status=1).output
        parcels.release.cache_clear()
        assert "The worker at tcp://127.0.0.1" in refused

        with monkeypatch.context() as patch:
            wrong = sa.make_url(store).set(password="s3cret").render_as_string(False)
            patch.setattr(workspace.database, "location", wrong)
            with pytest.raises(ClusterError, match="A worker cannot use the store") as caught:
                recalibrate(workspace, full=True, cluster=client)
        said = dask.log.read_text() + str(caught.value)
        assert "Compute Failed" in said
        assert "s3cret" not in said
        assert sa.make_url(store).password not in said

        with cluster.joined(client, workspace.database, lambda: None) as crew:
            survivor.kill()
            monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1.5)
            with pytest.raises(ClusterError, match="has had no workers"):
                list(crew.map(abs, range(3)))
            dask.scheduler.kill()
            with pytest.raises(ClusterError, match="stopped answering"):
                list(crew.map(abs, range(3)))


@postgres
def test_a_cluster_that_cannot_be_had_is_named(filled, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"No Dask scheduler answers at '{address}'"):
            recalibrate(filled, cluster=address)
    with pytest.raises(UsageError, match="cluster is a list"):
        recalibrate(filled, cluster=[])
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtra, match="'cluster' extra"):
        recalibrate(filled, cluster=address)


def test_a_cluster_is_refused_on_sqlite(twelve_rounds, tmp_path):
    with Workspace(twelve_rounds) as sqlite:
        with pytest.raises(ClusterError, match="needs a PostgreSQL store"):
            recalibrate(sqlite, cluster="unused")
        with pytest.raises(ClusterError, match="needs a PostgreSQL store"):
            Agenda(sqlite, Config(recalibrate=Recalibrate(cluster="unused")), tmp_path)


@pytest.mark.both_databases
def test_a_task_that_is_repeated_stores_nothing_twice(filled):
    with filled.database.read() as connection:
        run = Ongoing.begin(connection, filled.now(), full=True)
    settle(filled, run, "load")
    written = filled.database.generation()
    assert recalibration._Errand(filled.database.location, run, timedelta())(["load"]) == []
    assert (filled.database.generation(), runs_of(filled)) == (written, [(1, "load"), (2, "load")])


# The leader waits at its first round, so that the helper is sure to get the other targets.
SCRIPT = """
import sys, time
from prequent.monitor.crew import Helpers
from prequent.monitor.listings import runs
from prequent.monitor.recalibration import recalibrate
from prequent.monitor.workspace import Workspace

def dawdle(*_):
    while (runs(workspace).frame["run"] == 2).sum() < 4:
        time.sleep(0.1)

print("started")
Helpers.delay = 0
workspace = Workspace(sys.argv[1], progress=dawdle)
print(*recalibrate(workspace, full=True).targets)
"""


@pytest.mark.slow
def test_a_helper_gives_the_same_bits_to_a_script_with_no_guard(workspace, store, tmp_path):
    fill(workspace, tmp_path)
    recalibrate(workspace)
    alone = world.stored_bits(workspace)
    (script := tmp_path / "script.py").write_text(SCRIPT)
    command, cores = [sys.executable, script, store], os.environ | {"PREQUENT_THREADS": "2"}
    done = subprocess.run(command, env=cores, capture_output=True, text=True, timeout=120)
    assert (done.stdout.split(), done.stderr) == (["started", *ROUNDS], "")
    assert world.stored_bits(workspace) == alone


def test_a_run_goes_on_when_no_helper_can_start(workspace, tmp_path, monkeypatch):
    tried = []

    def refuse(*given):
        tried.append(given)
        raise OSError(os.strerror(12))

    fill(workspace, tmp_path)
    monkeypatch.setenv("PREQUENT_THREADS", "2")
    monkeypatch.setattr(Helpers, "delay", 0)
    monkeypatch.setattr(Helpers, "submit", refuse)
    summary = recalibrate(workspace.reporting_to(lambda *_: until(lambda: tried)))
    assert summary.targets.keys() == ROUNDS.keys()
