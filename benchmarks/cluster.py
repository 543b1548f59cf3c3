"""One core, all cores and a Dask cluster, and the figures that limit a billion forecasts.

python benchmarks/cluster.py

PREQUENT_TEST_POSTGRES names the server. The cluster is on this machine, with a worker a core.
Every way of running must store the same bits, and so must a run in which a worker is killed.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from math import prod
from pathlib import Path
from unittest.mock import patch

import sqlalchemy as sa
from distributed import Client

import shapes
from ordeals import world
from ordeals.dask_cluster import dask_cluster
from ordeals.places import places
from prequent import Monitor
from prequent.core.cores import thread_count
from prequent.monitor.crew import Helpers
from prequent.store import schema
from prequent.store.database import Database

MANY = {"targets": 250, "rounds": 10, "series": 1, "models": 5, "horizons": 1}
LARGE = {"targets": 1, "rounds": 5, "series": 10_000, "models": 5, "horizons": 4}
BILLION = 10**9


def filled(store, shape):
    """A Monitor of that shape, and the seconds that its ingest took."""
    monitor = Monitor(store)
    monitor.database.create()
    with tempfile.TemporaryDirectory() as work:
        shapes.write(Path(work), **shape)
        began = time.perf_counter()
        monitor.ingest_forecasts(Path(work, "forecasts"))
        monitor.ingest_outcomes(Path(work, "outcomes.parquet"))
        return monitor, time.perf_counter() - began


def timed(monitor, **options):
    """The wall time of a full run, and the CPU time of the process that leads it."""
    wall, cpu = time.perf_counter(), time.process_time()
    monitor.recalibrate(full=True, **options)
    return time.perf_counter() - wall, time.process_time() - cpu


def on_one_thread(monitor):
    """The seconds in all, in pieces, and with the store's one turn to write."""
    spent, write = Counter(), Database.write

    def pieces_timed(crew, work, pieces):
        for piece in pieces:
            began = time.perf_counter()
            result = work(piece)
            spent["pieces"] += time.perf_counter() - began
            yield result

    @contextmanager
    def write_timed(database):
        began = time.perf_counter()
        with write(database) as connection:
            yield connection
        spent["writing"] += time.perf_counter() - began

    with (
        patch.dict(os.environ, PREQUENT_THREADS="1"),
        patch.object(Helpers, "map", pieces_timed),
        patch.object(Database, "write", write_timed),
    ):
        spent["all"], _ = timed(monitor)
    return spent


def compare(name, monitor, client):
    """Prints the three ways. Gives the times on one thread, and the leader's CPU time."""
    monitor.recalibrate(cluster=client)  # so that no way pays for imports, or finds no old results
    bits, spent = world.stored_bits(monitor), on_one_thread(monitor)
    assert world.stored_bits(monitor) == bits, "one thread gave other results"
    local, _ = timed(monitor)
    assert world.stored_bits(monitor) == bits, "all cores gave other results"
    spread, leading = timed(monitor, cluster=client)
    print(f"{name:<40}{spent['all']:>10.1f} s{local:>10.1f} s{spread:>10.1f} s", flush=True)
    return spent, leading


def stored_bytes(monitor, tables):
    size = sa.text("SELECT pg_total_relation_size(CAST(:name AS regclass))")
    with monitor.database.maintenance(write=True) as connection:
        connection.exec_driver_sql(f"VACUUM FULL {', '.join(table.name for table in tables)}")
        return sum(connection.scalar(size, {"name": table.name}) for table in tables)


def seconds_to_read(monitor):
    began = time.perf_counter()
    with monitor.database.read() as connection:
        connection.execute(sa.select(schema.blocks)).all()
    return time.perf_counter() - began


def limits(monitor, ingest, spent, leading):
    count = prod(LARGE.values())
    inputs, results = (stored_bytes(monitor, own) for own in ([schema.blocks], world.RESULT_TABLES))
    print(f"\n{'The large target':<40}{'measured':>18}{'a billion':>14}")
    for name, size in (("Inputs", inputs), ("Results", results)):
        print(f"{name:<40}{size / count:>8.0f} B a forecast{size / count:>8,.0f} GB")
    for name, seconds, detail in (
        ("Ingest", ingest, ""),
        ("Recalibration on one thread", spent["all"], ""),
        ("  outside its pieces", spent["all"] - spent["pieces"], "share"),
        ("  the leader's CPU, on a cluster", leading, "share"),
        ("  reading inputs", seconds_to_read(monitor), inputs),
        ("  writing results", spent["writing"], results),
    ):
        if detail:
            share = f"{seconds / spent['all']:.0%}"
            detail = share if detail == "share" else f"{share}, {detail / seconds / 1e6:.0f} MB/s"
        print(f"{name:<40}{seconds:>19.2f} s{seconds * BILLION / count / 3600:>9.1f} h  {detail}")


def survives_a_kill(monitor, client, worker):
    """Kills the worker at a moment when the scheduler has given out pieces."""
    bits = world.stored_bits(monitor)

    def kill(what, done, total):
        if worker.poll() is None and all(client.processing().values()):
            worker.kill()
            worker.wait()

    monitor.reporting_to(kill).recalibrate(full=True, cluster=client)
    assert worker.poll() is not None, "the run ended before the worker could be killed"
    assert world.stored_bits(monitor) == bits, "a killed worker changed the results"
    print("\nAll ways stored the same bits, as did a run whose worker was killed at a piece.")


def main():
    if not (server := os.environ.get("PREQUENT_TEST_POSTGRES")):
        sys.exit("Set PREQUENT_TEST_POSTGRES to a PostgreSQL server's URL: .ci/postgres gives one.")
    with (
        tempfile.TemporaryDirectory() as work,
        places(Path(work), server) as fresh,
        dask_cluster(Path(work)) as dask,
        Client(dask.address) as client,
    ):
        workers = [dask.add_worker() for _ in range(max(thread_count(), 2))]
        client.wait_for_workers(len(workers), timeout=120)
        print(f"{'':<40}{'one thread':>12}{'default':>12}{f'{len(workers)} workers':>12}")
        with filled(fresh(), MANY)[0] as many:
            spent, _ = compare(f"{MANY['targets']} small targets", many, client)
        each = 1000 * spent["writing"] / MANY["targets"]
        large, ingest = filled(fresh(), LARGE)
        with large:
            name = f"One target of {prod(LARGE.values()):,} forecasts"
            limits(large, ingest, *compare(name, large, client))
            print(f"A small target takes {each:.1f} ms to write.")
            survives_a_kill(large, client, workers[0])


if __name__ == "__main__":
    main()
