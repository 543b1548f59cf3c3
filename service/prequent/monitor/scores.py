"""The tables that rest on scored forecasts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Literal, Unpack

import polars as pl

from prequent.engine.settings import COMPOSITE, Release, Settings
from prequent.errors import UsageError
from prequent.monitor.queries import Query, View, check_models, query
from prequent.monitor.scored import Scored, Source
from prequent.monitor.workspace import Workspace
from prequent.reporting import calibration as diagnostics
from prequent.reporting import leaderboard
from prequent.reporting.selection import Moment, Names, Selection
from prequent.reporting.table import Table, by_target, stacked
from prequent.reporting.tally import Chunks
from prequent.reporting.verdict import UNJUDGED
from prequent.reporting.wording import counted
from prequent.store.spool import Spool
lazy from prequent.engine.scoring import Scoring
lazy from prequent.monitor.layouts import replays, windows_in
lazy from prequent.monitor.log import beside_alarms

_CALIBRATION = ("n", "verdict", "z_mean", "z_sd", "coverage_50", "coverage_90", "coverage_95")


class Judging(Selection, total=False):
    by: Names
    """Split each model's row by horizon, origin, time, series, scenario or a key column."""
    as_of: Moment | None
    """Use the outcomes as they stood then."""
    outcomes: Release | None
    """The release to judge on, if not the target's own choice."""
    scale: Literal["natural", "log"] | None
    """With "log", score log(1 + y)."""


class Judged:
    """The scored forecasts of a query's targets: as stored, or else scored afresh."""

    def __init__(self, found: Query, judging: Judging, *, afresh: bool = False) -> None:
        self.by, self._found = found.by(judging.get("by")), found
        self._notes: list[str] = []
        log, as_of = on_log_scale(judging), judging.get("as_of")
        release = Settings.parse({"release": judging.get("outcomes")}).release
        if afresh or "scenario" in self.by or log or release is not None or as_of is not None:
            spool = found.held.enter_context(closing(Spool()))
            self.sources = [self._afresh(v, spool, release, as_of, log=log) for v in found.views]
        else:
            self.sources = [Source.stored(view) for view in found.computed]
        self.batches = Scored.together(self.sources)

    def _afresh(
        self, view: View, spool: Spool, release: Release | None, as_of: Moment | None, *, log: bool
    ) -> Source:
        moment, kept, history, negative = view.tick(as_of), [], None, 0
        for replay, rounds in replays(view.until(moment)):
            timeline, history = replay.timeline, replay.timeline.history
            if log and timeline.entries["form"].is_in(["categories", "event"]).any():
                continue
            outcomes = timeline.outcomes(release, moment)
            negative += int((outcomes[timeline.tasks_of(rounds)] < 0).sum())
            scoring = Scoring(timeline, outcomes, log=log, by_scenario="scenario" in self.by)
            pieces = scoring.rows(rounds, replay.issued)
            kept += [spool.put(rows.tobytes()) for rows in pieces]
        if log and negative:
            self._notes.append(f"Left out, having a negative outcome: {counted(negative, 'task')}.")
        if history is None:
            return Source(view, windows_in(view).history.roster, list)
        scales = None if log else lambda: history.scales
        return Source(view, history.roster, partial(map, spool.get, kept), scales)

    def each(self) -> Iterator[tuple[View, Scored]]:
        """Target by target."""
        self.batches = [Scored([source]) for source in self.sources]
        return ((scored.views[0], scored) for scored in self.batches)

    def summaries(self, summary: Callable[[Chunks, list[str]], pl.DataFrame]) -> list[pl.DataFrame]:
        """Of the selected models' rows, given the columns that group them."""
        return [
            scored.shown(summary(scored.counted, ["target", "model", *scored.groups(self.by)]))
            for scored in self.batches
        ]

    def table(
        self,
        frames: Iterable[pl.DataFrame],
        columns: Sequence[str],
        brief: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame,
    ) -> Table:
        """With notes on what was seen while the frames were made."""
        frame, notes = by_target(frames), list(self._notes)
        if apart := sum(scored.apart for scored in self.batches):
            notes.append(
                f"Set apart: {counted(apart, 'forecast')} of outcomes that were already known "
                "at the origin. Name their horizon with --horizon to include them."
            )
        if not any(scored.total for scored in self.batches) and self._found.computed:
            notes.append("Too little data: no selected forecast has met an outcome yet.")
        return self._found.table([frame], columns, notes=notes, brief=brief)


def on_log_scale(judging: Judging) -> bool:
    if judging.get("scale") not in (None, "natural", "log"):
        raise UsageError(f"There is no scale {judging['scale']!r}. Choose natural or log.")
    return judging.get("scale") == "log"


def selection_of(judging: Judging) -> Selection:
    own = Judging.__optional_keys__ - Selection.__optional_keys__
    return {name: value for name, value in judging.items() if name not in own}  # type: ignore[return-value]


def scores(self: Workspace, *, baseline: str | None = None, **judging: Unpack[Judging]) -> Table:
    """Each model's mean scores, best first. Lower is better; a relative skill of 1 is average."""
    with query(self, selection_of(judging)) as found:
        if baseline is not None and found.views:
            check_models(found.views[0].connection, [baseline])
        judged = Judged(found, judging)
        frames = [
            scored.shown(
                leaderboard.leaderboard(scored.everyone, scored.groups(judged.by), baseline)
            )
            for scored in judged.batches
        ]
        chosen = map(Scored.of_models, judged.batches, frames, strict=True)
        return judged.table(chosen, leaderboard.COLUMNS, leaderboard.brief)


def calibration(self: Workspace, **judging: Unpack[Judging]) -> Table:
    """Whether each model's stated uncertainty has been true: a verdict, with its figures."""
    with query(self, selection_of(judging)) as found:
        judged = Judged(found, judging)
        frames = judged.summaries(diagnostics.calibration)
        if not judged.by:
            verdicts = stacked(frames, ("target", "model", "verdict"))
            frames = [beside_alarms(verdicts, found.computed), _unjudged(found, judged, verdicts)]
        return judged.table(frames, ("target", "model", *_CALIBRATION), _brief_calibration)


def _unjudged(found: Query, judged: Judged, verdicts: pl.DataFrame) -> pl.DataFrame:
    """Rows for the models that have no resolved forecast, so that none passes unremarked."""
    seen = set(verdicts.select("target", "model").iter_rows())
    resolved = {name for scored in judged.batches for name in scored.judged}
    waiting = [
        (name, model)
        for view in found.computed
        if (name := view.stored.name) not in resolved or view.scope.every_round
        if (models := view.catalogue.roster.models)
        for model in [COMPOSITE, *sorted(models)]
        if (name, model) not in seen and view.scope.wants(model)
    ]
    names = pl.DataFrame(waiting, {"target": pl.String, "model": pl.String}, orient="row")
    return names.with_columns(n=pl.lit(0, pl.Int64), verdict=pl.lit(UNJUDGED))


def _brief_calibration(frame: pl.DataFrame) -> pl.DataFrame:
    columns: Sequence[str] = frame.columns
    words = pl.selectors.by_name("verdict", "alarms", require_all=False)
    return frame.select(*columns[: columns.index("n") + 1], "z_mean", "z_sd", words)


def pit(self: Workspace, *, bins: int = 10, **judging: Unpack[Judging]) -> Table:
    """The PIT histogram. A calibrated model's is flat, and stays within the band."""
    if not 2 <= bins <= 100:
        raise UsageError(f"{bins} bins were asked for. Choose from 2 to 100.")
    with query(self, selection_of(judging)) as found:
        judged = Judged(found, judging)
        frames = judged.summaries(partial(diagnostics.pit_histogram, bins=bins))
        return judged.table(frames, ("target", "model", "lower", "upper", "share"))


def coverage(self: Workspace, **judging: Unpack[Judging]) -> Table:
    """The share of outcomes that each central interval held, against the share that it claimed."""
    with query(self, selection_of(judging)) as found:
        judged = Judged(found, judging)
        frames = judged.summaries(diagnostics.coverage_curve)
        return judged.table(frames, ("target", "model", "nominal", "observed"))
