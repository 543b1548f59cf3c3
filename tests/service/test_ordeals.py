"""Short, seeded runs of the trials that benchmarks/durability.py runs at length."""

from concurrent.futures import ProcessPoolExecutor

import pytest
import sqlalchemy as sa

from ordeals import crowd, fuzz, kills, outages, places, world, year

pytestmark = pytest.mark.slow

# On one worker, these share the server that forks their children, and so pay for its imports once.
forking = pytest.mark.xdist_group("forking")


@forking
def test_a_kill_in_each_phase_loses_nothing(new_store, tmp_path):
    assert sum(kills.kills(new_store, tmp_path, each=1)["kills"].values()) == 4


@forking
def test_a_full_disk_loses_nothing(store, tmp_path):
    # The limit holds for a whole process, so it must not be the one that writes pytest's files.
    with ProcessPoolExecutor(1, world.processes) as pool:
        failures = pool.submit(outages.full_disk, store, tmp_path, outages.size_limit, 2).result()
    assert failures.keys() - {"none"}


@pytest.mark.parametrize("new_store", ["postgres"], indirect=True)
def test_connections_that_are_cut_in_mid_run_lose_nothing(store, tmp_path):
    name = sa.make_url(store).query["application_name"]
    others = f"application_name = '{name}' AND pid <> pg_backend_pid()"
    cut = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}"
    assert (
        sum(outages.lost_server(store, tmp_path, lambda: places.execute(store, cut), 2).values())
        == 2
    )


@forking
@pytest.mark.both_databases
def test_eight_writers_a_reader_and_two_runs_at_once(store, tmp_path):
    assert crowd.crowd(store, tmp_path, readers=1, each=1)["reads"]


@pytest.mark.parametrize("change", [67, 305], ids=["spring", "autumn"])
def test_each_round_runs_once_through_a_clock_change_and_downtime(store, tmp_path, change):
    days, down = range(change, change + 4), range(change + 1, change + 3)
    assert world.day(change).isoformat() in ("2025-03-09", "2025-11-02")
    assert year.year(store, tmp_path, days, down, reports="off")["runs"] == 2


def test_schemathesis_finds_no_server_error(store, tmp_path):
    statuses = fuzz.fuzz(store, tmp_path, examples=2)
    assert {200, 422} <= statuses.keys()
