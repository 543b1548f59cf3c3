"""The service on an injected clock: daily rounds, both clock changes, and some days of downtime."""

import gc
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from ordeals import world
from prequent.monitor import listings, status
from prequent.monitor.workspace import Workspace
from prequent.scheduler.agenda import Agenda
from prequent.scheduler.config import Backups, Config, Recalibrate, Reports, Watch

ZONE = ZoneInfo("America/New_York")
_KEPT = 3


def _config(reports):
    """01:30 comes twice on one autumn night, and 02:30 not at all on one in spring."""
    return Config(
        timezone=ZONE.key,
        watch=tuple(Watch(kind, kind, "0 * * * *", 0) for kind in ("forecasts", "outcomes")),
        recalibrate=Recalibrate("30 1 * * *"),
        backup=Backups("30 2 * * *", keep=_KEPT),
        report=Reports(reports, keep=_KEPT),
    )


def _resident_megabytes():
    gc.collect()
    fields = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmRSS"].split()[0]) // 1024


def _half_hours(number):
    start, end = (
        datetime.combine(world.day(n), time(), ZONE).astimezone(UTC) for n in (number, number + 1)
    )
    step = timedelta(minutes=30)
    return [start + n * step for n in range((end - start) // step)]


def year(store, folder, days=range(365), down=range(180, 187), reports="0 6 * * mon", memory=None):
    """Files land at midnight, whether or not the service is up. `memory` collects megabytes."""
    now, agenda, backups = None, None, set()
    with Workspace(store, now=lambda: now) as workspace:
        for number in days:
            world.land(folder, number)
            if number in down:
                agenda = None
                workspace.close()
                continue
            for now in _half_hours(number):  # noqa: B007 (the workspace's clock reads it)
                if agenda is None:
                    assert number == days[0] or status.health(workspace) == "overdue"
                    agenda = Agenda(workspace, _config(reports), folder)
                    agenda.begin()
                assert agenda.run_due() == []
                backups |= set(folder.glob("backups/*"))
            assert status.health(workspace) == "ok"
            if memory is not None and number % 30 == 29:
                memory.append(_resident_megabytes())
        runs = listings.runs(workspace).frame
        assert world.stored_rounds(workspace) == set(days)
        assert runs["replayed"].sum() == runs["rounds"].max() == len(days)
        assert len(runs) == len(days) - len(down)
        # One on each day that it was up, and one for all that it missed.
        assert len(backups) == len(days) - len(down) + 1
        assert len(list(folder.glob("backups/*"))) == _KEPT
        world.assert_next_run_equals_full(workspace)
    return {"rounds": len(days), "runs": len(runs), "backups": len(backups), "megabytes": memory}
