"""A target's alarms as they stand: the replay's events, joined to people's notes."""

from collections.abc import Sequence

import polars as pl

from prequent.engine.events import Alarm, alarms_from
from prequent.monitor.queries import View
from prequent.reporting.alarms import Entry, Log, model_of
from prequent.store import alarms as stored


def log_of(view: View) -> Log:
    origins = view.results.origins()
    notes: dict[tuple[str | None, str], list[stored.Acknowledgement]] = {}
    for note in stored.acknowledged(view.connection, view.stored.id):
        notes.setdefault((note.model, note.kind), []).append(note)
    entries = []
    for alarm in alarms_from(stored.events(view.connection, view.stored.id)):
        model = model_of(alarm, view.catalogue)
        candidates = notes.get((model, alarm.raised.kind), [])
        own = [note for note in candidates if _covers(alarm, note.raised_at, origins)]
        # A note belongs to one alarm, so it never silences a relapse.
        notes[model, alarm.raised.kind] = [note for note in candidates if note not in own]
        entries.append(Entry(alarm, model, *((own[-1].note, own[-1].noted_at) if own else ())))
    return Log(view.catalogue, origins, entries)


def beside_alarms(verdicts: pl.DataFrame, views: Sequence[View]) -> pl.DataFrame:
    """The calibration table, with a column that squares each verdict with the alarms."""
    judged = set(verdicts["target"].unique())
    logs = {view.stored.name: log_of(view) for view in views if view.stored.name in judged}
    remarks = [
        logs[target].beside(model, verdict) if target in logs else None
        for target, model, verdict in verdicts.select("target", "model", "verdict").iter_rows()
    ]
    return verdicts.with_columns(alarms=pl.Series(remarks, dtype=pl.String)) if logs else verdicts


def _covers(alarm: Alarm, moment: int, origins: list[int]) -> bool:
    """A backfill can move the moment at which a problem was found, but it is the same problem."""
    began = min(origins[alarm.raised.since], alarm.raised.at)
    return began <= moment and (alarm.cleared is None or moment < alarm.cleared.at)
