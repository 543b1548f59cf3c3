"""Puts messages in the store's outbox, and sends them until each has been accepted."""

import logging
from collections.abc import Callable, Sequence

import sqlalchemy as sa
import xxhash

from prequent.monitor import alarms
from prequent.monitor.workspace import Workspace
from prequent.scheduler import channels
from prequent.scheduler.config import Channel, Event
from prequent.scheduler.cron import pause
from prequent.store import outbox, targets
from prequent.store.outbox import Message

log = logging.getLogger(__name__)


def message(event: Event, about: Sequence[object], title: str, body: str) -> Message:
    """`about` tells this occasion from all others."""
    id_ = xxhash.xxh3_128_hexdigest("\x1f".join(map(str, [event, *about])).encode())
    return Message(id_, event, " ".join(title.split()), body)


class Notifier:
    def __init__(self, workspace: Workspace, configured: Sequence[Channel]) -> None:
        self._workspace, self._configured = workspace, configured
        self._announced: dict[str, int | None] = {}
        for channel in configured:
            channels.check(channel.url_env)

    def _listening(self, event: str) -> list[str]:
        return [channel.url_env for channel in self._configured if event in channel.events]

    def queue(self, connection: sa.Connection, new: Message) -> None:
        """Call this in the transaction that records the event, so that both stand or neither."""
        outbox.add(connection, new, self._listening(new.event), self._workspace.now())

    def announce_alarms(self) -> None:
        """Alarms are read from the results, so it does not matter who ran, or who crashed."""
        if not (listening := self._listening("alarm")):
            return
        with self._workspace.database.read() as connection:
            runs = {n: t.run for n, t in targets.listing(connection).items() if t.target}
            changed = [name for name, run in runs.items() if run != self._announced.get(name)]
            known = outbox.known(connection, "alarm") if changed else set()
        for target in changed:
            table = alarms.alarms(self._workspace, state="open", target=target)
            found = map(_of_alarm, table.frame.to_dicts())
            if new := [m for m in found if any((m.id, each) not in known for each in listening)]:
                with self._workspace.database.write() as connection:
                    for each in new:
                        self.queue(connection, each)
        self._announced = runs

    def deliver(self, stopping: Callable[[], bool]) -> int:
        """Returns how many failed. A crash just after sending repeats a message, with its id."""
        database, failed = self._workspace.database, set[str]()
        with database.read() as connection:
            waiting = outbox.waiting(connection)
        known = {channel.url_env for channel in self._configured}
        for each in waiting:
            due = each.due_at <= self._workspace.now()
            # After one failure a channel rests until the next pass, so that it delays no other.
            if not due or each.channel not in known or each.channel in failed or stopping():
                continue
            error = channels.send(each.channel, each.message)
            with database.write() as connection:
                now = self._workspace.now()
                if error is None:
                    outbox.mark_sent(connection, each.row, now)
                    log.info("Told %s: %s", each.channel, each.message.title)
                else:
                    outbox.put_off(connection, each.row, error, now + pause(each.failures + 1))
                    log.warning("Could not tell %s, and will try again. %s", each.channel, error)
                    failed.add(each.channel)
        return len(failed)


def _of_alarm(row: dict[str, str]) -> Message:
    subject = ", ".join(filter(None, (row["target"], row["model"])))
    title = f"Alarm: {subject}: {row['kind'].replace('_', ' ')}"
    about = [row[name] for name in ("target", "model", "kind", "raised_at")]
    return message("alarm", about, title, f"Raised at {row['raised_at']}. {row['explanation']}")
