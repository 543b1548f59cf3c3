"""Wakes the agenda through APScheduler."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from prequent.errors import PrequentError
from prequent.scheduler.agenda import Agenda

log = logging.getLogger(__name__)

# Looking often, rather than sleeping until the next job, survives a suspend or a clock that is set.
TICK_SECONDS = 5.0


@contextmanager
def ticking(agenda: Agenda) -> Iterator[None]:
    """Jobs and notifications have a thread each, so that neither waits for the other."""
    # It warns of every tick that it skips while a job runs, which is just what we ask of it.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    defaults = {"misfire_grace_time": None, "coalesce": True, "max_instances": 1}
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults=defaults)
    for work in (agenda.run_due, agenda.notify):
        scheduler.add_job(
            _patient(work), "interval", seconds=TICK_SECONDS, next_run_time=datetime.now(UTC)
        )
    scheduler.start()
    try:
        yield
    finally:
        agenda.stop.set()
        scheduler.shutdown(wait=True)


def _patient(work: Callable[[], object]) -> Callable[[], None]:
    """While the store is away every tick fails alike, and the log says so once."""
    last = ""

    def tick() -> None:
        nonlocal last
        try:
            work()
            last = ""
        except PrequentError as error:
            if str(error) != last:
                log.error("%s", error)
            last = str(error)

    return tick
