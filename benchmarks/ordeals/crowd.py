"""Writers, readers and recalibrations at once, each in its own process, on a store that is new."""

import time
from concurrent.futures import ProcessPoolExecutor

import sqlalchemy as sa

from ordeals import world
from prequent.monitor import listings, scores
from prequent.monitor.recalibration import recalibrate
from prequent.monitor.workspace import Workspace
from prequent.store.schema import results, rounds, run_targets, weights
from prequent.store.schema import scores as stored_scores

_MOST_SECONDS = 600


def _write(store, folder, numbers):
    with Workspace(store) as workspace:
        for number in numbers:
            world.take(workspace, folder, [number])


def _read(workspace):
    """In one snapshot, every table of results must have the rounds of the last run."""
    with workspace.database.read() as connection:
        last = run_targets.join(results, results.c.run_id == run_targets.c.run_id)
        count = connection.scalar(sa.select(run_targets.c.rounds).select_from(last)) or 0
        for table in (rounds, stored_scores, weights):
            numbers = sa.select(table.c.number).where(table.c.origin.is_not(None))
            assert set(connection.scalars(numbers)) == set(range(count))
    scores.scores(workspace)


def _repeat(action, store, done):
    times, deadline = 0, time.monotonic() + _MOST_SECONDS
    with Workspace(store) as workspace:
        while time.monotonic() < deadline:
            last = done.exists()
            if workspace.database.exists():
                action(workspace)
                times += 1
            if last:
                break
            time.sleep(0.02)
    return times


def crowd(store, folder, writers=8, readers=2, each=20):
    """Any error in any process, about a lock or anything else, fails it."""
    done, total = folder / "done", writers * each
    with ProcessPoolExecutor(writers + readers + 2, world.processes) as pool:
        reading = [pool.submit(_repeat, _read, store, done) for _ in range(readers)]
        running = [pool.submit(_repeat, recalibrate, store, done) for _ in range(2)]
        writing = [
            pool.submit(_write, store, folder, range(n, total, writers)) for n in range(writers)
        ]
        try:
            for future in writing:
                future.result()
        finally:
            done.touch()
        reads, _ = (sum(future.result() for future in group) for group in (reading, running))
    with Workspace(store) as workspace:
        assert world.stored_rounds(workspace) == set(range(total))
        assert len(listings.outcomes(workspace).frame) == total * len(world.SERIES)
        runs = len(listings.runs(workspace).frame)
        world.assert_next_run_equals_full(workspace)
    return {"files": 2 * total, "reads": reads, "runs": runs}
