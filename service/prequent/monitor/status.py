"""What is stale, failing or open, and the notifications that have gone out."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import Literal, get_args

import polars as pl
import sqlalchemy as sa

from prequent.monitor.log import log_of
from prequent.monitor.queries import select
from prequent.monitor.workspace import Workspace
from prequent.reporting.table import Table, listing
from prequent.reporting.wording import counted
from prequent.store import copies, jobs, outbox, tokens

# A job is overdue once it has not finished this long after its time.
PATIENCE = timedelta(hours=1)

type Health = Literal["failing", "overdue", "ok"]


@dataclass(frozen=True)
class Finding:
    """`count` is of alarms, files or messages. `done_at` is a job's last success."""

    kind: str
    name: str
    state: str
    detail: str
    count: int | None = None
    done_at: datetime | None = None


def status(self: Workspace) -> Table:
    """A row for each job, target and channel, with whatever needs attention first."""
    ordered = sorted(findings(self), key=lambda finding: finding.state == "ok")
    frame = pl.DataFrame(
        ordered, schema_overrides={"count": pl.Int64, "done_at": pl.Datetime("us", "UTC")}
    )
    troubles = sum(finding.state != "ok" for finding in ordered)
    note = f"To look at: {counted(troubles, 'thing')}." if troubles else "All is well."
    return Table(frame, notes=[note], brief=lambda all_: all_.drop("count", "done_at"))


def findings(workspace: Workspace) -> list[Finding]:
    with workspace.database.read() as connection:
        return [
            *(_of_job(job, workspace.now()) for job in _in_order(connection)),
            *_of_targets(connection),
            *(Finding("file", "watched", "refused", text, 1) for text in jobs.refusals(connection)),
            *_of_channels(connection),
            *_of_tokens(connection),
            _of_backups(connection),
        ]


def health(workspace: Workspace) -> Health:
    """The worst state that any job is in."""
    with workspace.database.read() as connection:
        states = [_state(job, workspace.now()) for job in _in_order(connection)]
    return min(states, key=get_args(Health.__value__).index, default="ok")


def _in_order(connection: sa.Connection) -> list[jobs.Job]:
    return [job for _, job in sorted(jobs.listing(connection).items())]


def _of_job(job: jobs.Job, now: datetime) -> Finding:
    state = _state(job, now)
    tries = counted(job.failures, "try", "tries")
    following = f"Next: {_when(job.due_at)}" if job.served else "It waits for `prequent run`"
    details = {
        "failing": f"Since {_when(job.failing_since)}, in {tries}: {job.error}",
        "overdue": f"Was due at {_when(job.due_at)}. Is `prequent serve` running?",
        "ok": f"Last done: {_when(job.succeeded_at)}. {following}.",
    }
    return Finding("job", job.name, state, details[state], done_at=job.succeeded_at)


def _state(job: jobs.Job, now: datetime) -> Health:
    if job.failures:
        return "failing"
    return "overdue" if job.served and job.due_at and now > job.due_at + PATIENCE else "ok"


def _of_targets(connection: sa.Connection) -> Iterator[Finding]:
    for view in select(connection, {}).views:
        name = view.stored.name
        if view.stored.current:
            yield Finding("target", name, "ok", "The results are up to date.")
        else:
            yield Finding("target", name, "stale", "Run `prequent recalibrate`.")
        entries = log_of(view).entries if view.stored.readable else []
        if count := sum(entry.state == "open" for entry in entries):
            detail = f"{counted(count, 'open alarm')}. See `prequent alarms --state open`."
            yield Finding("alarms", name, "open", detail, count)


def _of_channels(connection: sa.Connection) -> Iterator[Finding]:
    waiting = sorted(outbox.waiting(connection), key=lambda each: each.channel)
    for channel, group in groupby(waiting, lambda each: each.channel):
        own = list(group)
        error = next((each.error for each in own if each.error), "None has been tried yet.")
        detail = f"{counted(len(own), 'message')} waiting. {error}"
        yield Finding("channel", channel, "waiting", detail, len(own))


def _of_tokens(connection: sa.Connection) -> Iterator[Finding]:
    for name in tokens.suspended(connection):
        detail = "It came from a backup. Use `prequent tokens resume` or `prequent tokens revoke`."
        yield Finding("token", name, "suspended", detail)


def _of_backups(connection: sa.Connection) -> Finding:
    for path, made_at in reversed(copies.listing(connection, "backup").items()):
        # It may have been moved to safety, or be on another machine, so this is no trouble.
        gone = "" if os.access(path, os.F_OK) else f" It is not at {path} now."
        return Finding("backup", path.name, "ok", f"Made at {_when(made_at)}.{gone}")
    return Finding("backup", "none", "ok", "`prequent db backup` makes one.")


def _when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else "never"


def notifications(self: Workspace) -> Table:
    """Every notification, with when it was sent or why it has not been."""
    with self.database.read() as connection:
        rows = outbox.listing(connection)
    return listing(rows, ("channel", "title", "queued_at", "sent_at", "failures", "error"))


def drop_notifications(self: Workspace, channel: str) -> int:
    """Gives up the messages that wait for a channel, and returns their number."""
    with self.database.write(create=False) as connection:
        return outbox.give_up(connection, [channel])
