"""`kill -9` at random moments of ingest, recalibration, migration and notification."""

import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from unittest.mock import patch

import sqlalchemy as sa

from ordeals import world
from ordeals.later_release import LATER, later_release
from ordeals.receiver import receiver
from prequent.monitor import intake, upkeep
from prequent.monitor.recalibration import recalibrate
from prequent.monitor.workspace import Workspace
from prequent.scheduler.config import Channel
from prequent.scheduler.notifier import Notifier, message

_AT_ONCE = 3
_HOOK = Channel("TRIAL_HOOK")


def _child(work, store, pipe):
    with Workspace(store) as workspace:
        pipe.send("begun")
        work(workspace, pipe.send)


def _ingest(files, workspace, acknowledge):
    for number, (sent, seen) in files.items():
        intake.ingest_forecasts(workspace, sent)
        acknowledge(number)
        intake.ingest_outcomes(workspace, seen)


def _recalibrate(workspace, acknowledge):
    acknowledge(recalibrate(workspace).run)


def _create_and_upgrade(folder, other, workspace, acknowledge):
    with Workspace(other) as new:
        new.database.create()
    with later_release(folder):
        acknowledge(upkeep.upgrade(workspace, folder / "backups"))


def _deliver(url, workspace, acknowledge):
    with patch.dict(os.environ, {_HOOK.url_env: url}):
        Notifier(workspace, [_HOOK]).deliver(lambda: False)


class Trials:
    def __init__(self, fresh, folder, hook, seed):
        self.fresh, self.folder, self.hook, self.random = fresh, folder, hook, random.Random(seed)
        self.store = fresh()
        self.workspace = Workspace(self.store)
        self.rounds, self.seconds, self.kills, self.told = 0, {}, Counter(), set()

    def more_rounds(self):
        self.rounds += _AT_ONCE
        return range(self.rounds - _AT_ONCE, self.rounds)

    def interrupt(self, phase, work, store):
        """Gives what the child acknowledged. The first of each phase is only timed."""
        ours, theirs = world.processes.Pipe(duplex=False)
        child = world.processes.Process(target=_child, args=(work, store, theirs))
        child.start()
        theirs.close()
        ours.recv()
        began = time.monotonic()
        child.join(self.random.uniform(0, self.seconds[phase]) if phase in self.seconds else 120)
        if child.exitcode is None:
            child.kill()
            child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        if child.exitcode:
            self.kills[phase] += 1
        else:
            self.seconds[phase] = time.monotonic() - began
        acknowledged = []
        with suppress(EOFError), ours:
            while True:
                acknowledged.append(ours.recv())
        return acknowledged

    def ingest(self):
        work = partial(_ingest, {n: world.land(self.folder, n) for n in self.more_rounds()})
        acknowledged = self.interrupt("ingest", work, self.store)
        assert world.stored_rounds(self.workspace) >= {
            *range(self.rounds - _AT_ONCE),
            *acknowledged,
        }
        work(self.workspace, lambda _: None)
        assert world.stored_rounds(self.workspace) == set(range(self.rounds))
        world.assert_next_run_equals_full(self.workspace)

    def recalibration(self):
        world.take(self.workspace, self.folder, self.more_rounds())
        if self.interrupt("recalibration", _recalibrate, self.store):
            assert recalibrate(self.workspace).run is None
        assert world.stored_rounds(self.workspace) == set(range(self.rounds))
        world.assert_next_run_equals_full(self.workspace)

    def migration(self):
        copy, other = self.fresh(), self.fresh()
        folder = self.folder / f"migration-{self.random.random()}"
        with Workspace(copy) as old:
            upkeep.restore(old, upkeep.backup(self.workspace, folder / "before.db"))
        acknowledged = self.interrupt(
            "migration", partial(_create_and_upgrade, folder, other), copy
        )
        with Workspace(other) as new:
            new.database.create()
            assert upkeep.check(new) == []
        with Workspace(copy) as after, later_release(folder):
            with after.database.transaction(write=False) as connection:
                extended = sa.inspect(connection).has_table("extras")
            assert extended == (after.database.revision() == LATER) >= bool(acknowledged)
            upkeep.upgrade(after, folder / "again")
            world.assert_same(world.results(after), world.results(self.workspace))

    def notification(self):
        new = [message("alarm", [self.random.random()], "A trial", "Of kills") for _ in range(10)]
        with patch.dict(os.environ, {_HOOK.url_env: self.hook.url}):
            notifier = Notifier(self.workspace, [_HOOK])
        with self.workspace.database.write() as connection:
            for each in new:
                notifier.queue(connection, each)
        self.told |= {each.id for each in new}
        self.interrupt("notification", partial(_deliver, self.hook.url), self.store)
        _deliver(self.hook.url, self.workspace, None)
        assert {each["id"] for each in self.hook.received} == self.told


def kills(fresh, folder, each=25, seed=1):
    """Goes on until `each` kills have landed in every phase. A late one is not counted."""
    with receiver() as hook:
        trials = Trials(fresh, folder, hook, seed)
        with trials.workspace:
            for _ in range(4 * each + 10):
                for phase in ("ingest", "recalibration", "migration", "notification"):
                    if trials.kills[phase] < each:
                        getattr(trials, phase)()
    assert trials.kills.total() == 4 * each
    repeats = len(hook.received) - len(trials.told)
    return {"kills": dict(trials.kills), "messages": len(trials.told), "repeated": repeats}
