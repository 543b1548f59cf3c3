"""Alarms: listing them, acknowledging them, and finding the series that are worst."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Unpack

from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.events import CALIBRATION_KINDS, OPERATIONAL_KINDS
from prequent.errors import PrequentError, UsageError
from prequent.monitor.log import log_of
from prequent.monitor.queries import View, query, select
from prequent.monitor.scored import Scored, Source
from prequent.monitor.scores import Judged, Judging, selection_of
from prequent.monitor.workspace import Workspace
from prequent.reporting import alarms as views
from prequent.reporting import worst_series as series_views
from prequent.reporting.calibration import calibration
from prequent.reporting.explanations import Records
from prequent.reporting.selection import Names, Selection, listed
from prequent.reporting.table import Table
from prequent.reporting.wording import counted
from prequent.store import alarms as stored

_FAMILIES = {"calibration": CALIBRATION_KINDS, "operational": OPERATIONAL_KINDS}


def alarms(
    self: Workspace, *, kind: Names = None, state: Names = None, **selection: Unpack[Selection]
) -> Table:
    """Every alarm with its explanation, the open ones first.

    `start` and `end` limit when it was raised. An alarm covers all of a target's horizons and
    series, so `horizon` and `where` narrow only its explanation.
    """
    kinds, states = _kinds(kind), _among(listed(state), views.STATES, "state")
    with query(self, selection) as found:
        logs = {view.stored.name: log_of(view) for view in found.computed}
        chosen = {
            view.stored.name: replace(log, entries=_chosen(log, view, kinds, states))
            for view, log in zip(found.computed, logs.values(), strict=True)
        }
        records = Records({pair for log in chosen.values() for pair in log.to_explain})
        judging = bool(set(kinds) & set(CALIBRATION_KINDS))
        verdicts: dict[str, dict[str, str]] = {name: {} for name in logs}
        false, unalarmed = 0.0, 0
        for target, model, verdict, rounds in _verdicts(found.computed if judging else [], records):
            verdicts[target][model] = verdict
            false += logs[target].expected_false(rounds)
            unalarmed += logs[target].lacks_alarm(model, verdict)
        frames = [log.table(records, verdicts[name]) for name, log in chosen.items() if log.entries]
        notes = views.notes(sum(map(len, verdicts.values())), false, unalarmed)
        return found.table(frames, views.COLUMNS, notes=notes, brief=views.brief)


def _verdicts(targets: Sequence[View], records: Records) -> Iterator[tuple[str, str, str, int]]:
    """Each target and model, with its verdict on all its rounds, and their number."""
    whole = [replace(v, scope=replace(v.scope, first=EARLIEST, last=LATEST)) for v in targets]
    for scored in Scored.together(map(Source.stored, whole)):
        if len(judged := calibration(records.tapping(scored.counted), ["target", "model"])):
            yield from judged.select("target", "model", "verdict", "rounds").iter_rows()


def acknowledge(
    self: Workspace, note: str, *, kind: Names = None, target: Names = None, model: Names = None
) -> int:
    """Notes that the chosen open alarms are known, so that they no longer fail a pipeline.

    They still clear by themselves, and a relapse is a new, open alarm. Returns their number.
    """
    if not note.strip():
        raise UsageError("The note is empty. Say what is known, or what is being done.")
    kinds, count, now = _kinds(kind), 0, self.now()
    with self.database.write(create=False) as connection:
        for view in select(connection, {"target": target, "model": model}).computed:
            new = [
                stored.Acknowledgement(entry.model, entry.kind, entry.alarm.raised.at, note, now)
                for entry in _chosen(log_of(view), view, kinds, ["open"])
            ]
            stored.acknowledge(connection, view.stored.id, new)
            count += len(new)
    if not count:
        raise PrequentError("No open alarm matches. See `prequent alarms --state open`.")
    return count


def worst_series(self: Workspace, **judging: Unpack[Judging]) -> Table:
    """The series in which a model is clearly miscalibrated, with false discoveries controlled."""
    if judging.get("by"):
        raise UsageError("This table is already by series. Leave out --by.")
    with query(self, selection_of(judging)) as found:
        frames = [
            scored.shown(
                series_views.worst_series(
                    scored.counted, view.scope.keys, view.scope.target.settings.false_alarm_rate
                )
            )
            for view, scored in Judged(found, judging).each()
            if view.scope.target.keys and scored.series > 1
        ]
        count = sum(map(len, frames))
        note = f"Clearly miscalibrated: {counted(count, 'series', 'series')}, counted by model."
        return found.table(frames, series_views.COLUMNS, notes=[note], brief=series_views.brief)


def _chosen(
    log: views.Log, view: View, kinds: Sequence[str], states: Sequence[str]
) -> list[views.Entry]:
    scope = view.scope
    return [
        entry
        for entry in log.entries
        if entry.kind in kinds
        and entry.state in states
        and scope.first <= entry.alarm.raised.at <= scope.last
        and (scope.wants(entry.model) if entry.model else not scope.models)
    ]


def _kinds(kind: Names) -> list[str]:
    names = _among(listed(kind), (*CALIBRATION_KINDS, *OPERATIONAL_KINDS, *_FAMILIES), "kind")
    return [each for name in names for each in _FAMILIES.get(name, [name])]


def _among(names: Sequence[str], known: Sequence[str], what: str) -> Sequence[str]:
    for name in names:
        if name not in known:
            raise UsageError(f"There is no {what} {name!r}. Choose from: {', '.join(known)}.")
    return names or known
