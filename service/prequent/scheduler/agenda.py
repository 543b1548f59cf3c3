"""The jobs, and the running of those that are due.

The store says when each is next due. So a job that was missed, for whatever reason and however
often, runs once; and two services share the work.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from prequent.errors import PrequentError, Stopping, StoreError
from prequent.monitor import cluster
from prequent.monitor.crew import ClusterError
from prequent.monitor.recalibration import recalibrate
from prequent.monitor.workspace import Workspace, with_data
from prequent.scheduler import archive
from prequent.scheduler.config import Config
from prequent.scheduler.cron import Schedule, pause
from prequent.scheduler.faults import FAULTS, in_words
from prequent.scheduler.notifier import Notifier, message
from prequent.scheduler.pickup import Pickup
from prequent.store import jobs
from prequent.store.jobs import Job

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Duty:
    """`work` says what it did, if anything. An `eager` duty is done at every start."""

    name: str
    schedule: Schedule
    work: Callable[[], str | None]
    eager: bool = True


class Agenda:
    """Folders are relative to `base`. Setting `stop` ends long work at its next step.

    An agenda for a single pass is not `serving`: nothing here knows when the next will come.
    """

    def __init__(
        self, workspace: Workspace, config: Config, base: Path, *, serving: bool = True
    ) -> None:
        self._serving = serving
        self.stop, self._cluster = threading.Event(), config.recalibrate.cluster
        if self._cluster:
            cluster.require(workspace.database)
        self.workspace = workspace = workspace.reporting_to(lambda *_: self._heed_stop())
        self.notifier = notifier = Notifier(workspace, config.notify)
        report = partial(archive.write_report, workspace, config, base, notifier)
        planned: list[tuple[str, str, Callable[[], str | None]]] = [
            *((w.name, w.schedule, Pickup(workspace, w, base, notifier)) for w in config.watch),
            ("recalibrate", config.recalibrate.schedule, self._recalibrate),
            ("report", config.report.schedule, report),
            (
                "backup",
                config.backup.schedule,
                partial(archive.write_backup, workspace, config, base),
            ),
        ]
        self.duties = [
            Duty(name, schedule, work, eager=name != "backup")
            for name, text, work in planned
            if (schedule := config.schedule(text))
        ]
        # Failures that the store could not take, as on a full disk.
        self._unrecorded: dict[str, Job] = {}

    @property
    def failing_unrecorded(self) -> bool:
        return bool(self._unrecorded)

    def _heed_stop(self) -> None:
        if self.stop.is_set():
            raise Stopping("The service is stopping.")

    def _recalibrate(self) -> str | None:
        try:
            summary = recalibrate(self.workspace, cluster=self._cluster)
        except StoreError, ClusterError:
            raise
        except FAULTS:
            self._recalibrate_each()
            raise
        return None if summary.run is None else " ".join(str(summary).split())

    def _recalibrate_each(self) -> None:
        """One target's fault must not leave those after it out of date."""
        with self.workspace.database.read() as connection:
            names = [stored.name for stored, _ in with_data(connection)]
        for name in names:
            with suppress(*FAULTS):
                recalibrate(self.workspace, target=name, cluster=self._cluster)

    def begin(self) -> None:
        """Records the schedules, and makes the eager duties due."""
        now, names = self.workspace.now(), [duty.name for duty in self.duties]
        with self.workspace.database.write() as connection:
            jobs.keep_only(connection, names)
            known = jobs.listing(connection)
            for duty in self.duties:
                job = known.get(duty.name, Job(duty.name, ""))
                due = now if duty.eager or job.failures else job.due_at
                if due is None or (job.schedule != str(duty.schedule) and due > now):
                    due = duty.schedule.after(now)
                job = replace(job, schedule=str(duty.schedule), due_at=due, served=self._serving)
                jobs.save(connection, job)

    def describe(self) -> None:
        """Logs the next run times, in the schedules' own zone."""
        log.info("The store is %s.", self.workspace.database.name)
        for duty in self.duties:
            first = duty.schedule.after(self.workspace.now())
            times = [t.astimezone(duty.schedule.zone) for t in (first, duty.schedule.after(first))]
            following = ", then ".join(f"{time:%a %Y-%m-%d %H:%M %Z}" for time in times)
            log.info("%s (%s): %s%s", duty.name, duty.schedule, "now, " * duty.eager, following)

    def let_files_settle(self) -> None:
        """For a single pass, which would otherwise miss every file of a fresh checkout."""
        seconds = 0.0
        for duty in self.duties:
            if isinstance(duty.work, Pickup):
                with suppress(OSError, PrequentError):  # The job itself will report it.
                    seconds = max(seconds, duty.work.unsettled_seconds())
        if seconds:
            log.info("Waiting %.0f s, to see that new files are complete.", seconds)
            self.stop.wait(seconds)

    def run_due(self) -> list[str]:
        """Does all that is due, in order, and gives the names of the jobs that failed."""
        failed = []
        with self._unless_stopped():
            for duty in self.duties:
                self._heed_stop()
                if self._due(duty) and not self._attempt(duty):
                    failed.append(duty.name)
        return failed

    def notify(self) -> bool:
        """Announces new alarms and sends what waits. Tells whether all that was tried went out."""
        with self._unless_stopped(), self.workspace.database.lock("outbox", self._heed_stop):
            self.notifier.announce_alarms()
            return not self.notifier.deliver(self.stop.is_set)
        return True

    @contextmanager
    def _unless_stopped(self) -> Iterator[None]:
        try:
            yield
        except Stopping:
            log.info("Stopped in mid-job. The next start takes it up.")

    def _due(self, duty: Duty) -> Job | None:
        if (job := self._unrecorded.get(duty.name)) is None:
            with self.workspace.database.read() as connection:
                job = jobs.listing(connection).get(duty.name, Job(duty.name, str(duty.schedule)))
        return job if job.due_at is None or job.due_at <= self.workspace.now() else None

    def _attempt(self, duty: Duty) -> bool:
        with self.workspace.database.lock(f"job {duty.name}", self._heed_stop):
            if (job := self._due(duty)) is None:
                return True  # Another service did it while we waited.
            started = self.workspace.now()
            try:
                outcome = duty.work()
            except Stopping:
                raise
            except FAULTS as error:
                self._record(_failed(job, duty, error, self.workspace.now()), job)
                return False
            if outcome:
                log.info("%s: %s", duty.name, outcome, extra={"job": duty.name})
            done = Job(duty.name, job.schedule, duty.schedule.after(started), self.workspace.now())
            return self._record(done, job)

    def _record(self, job: Job, before: Job) -> bool:
        """People hear of a spell of failures once, however many tries it takes."""
        try:
            with self.workspace.database.write() as connection:
                jobs.save(connection, replace(job, served=self._serving))
                if (spell := job if job.failures else before).failures:
                    title, about = f"Failed: {job.name}", [job.name, spell.failing_since]
                    body = (
                        f"{spell.error}\nIt is tried again until it works: see `prequent status`."
                    )
                    self.notifier.queue(connection, message("failure", about, title, body))
        except PrequentError as error:
            log.error("%s could not be recorded: %s", job.name, error, extra={"job": job.name})
            retry = self.workspace.now() + pause(max(job.failures, 1))
            self._unrecorded[job.name] = replace(job, due_at=retry)
            return False
        self._unrecorded.pop(job.name, None)
        return True


def _failed(job: Job, duty: Duty, error: BaseException, now: datetime) -> Job:
    text = in_words(error)
    log.error("%s failed: %s", duty.name, text, extra={"job": duty.name})
    return replace(
        job,
        due_at=min(now + pause(job.failures + 1), duty.schedule.after(now)),
        failing_since=job.failing_since or now,
        failures=job.failures + 1,
        error=text[:2000],
    )
