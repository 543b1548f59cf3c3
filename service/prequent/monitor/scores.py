"""The tables that rest on scored forecasts."""

from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np
import polars as pl

from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.results import SCORE_ROW
from prequent.engine.settings import COMPOSITE, Release, Settings
from prequent.errors import UsageError
from prequent.monitor.log import beside_alarms
from prequent.monitor.queries import Query, View, check_models, period, query
from prequent.monitor.workspace import Workspace
from prequent.reporting import calibration as diagnostics
from prequent.reporting import leaderboard
from prequent.reporting.selection import Moment, Names, Selection
from prequent.reporting.table import Table
from prequent.reporting.wording import counted
from prequent.store.codec import unpack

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
    """Each target's scored forecasts, for every model."""

    def __init__(self, found: Query, judging: Judging, *, afresh: bool = False) -> None:
        self.by = found.by(judging.get("by"))
        self.notes: list[str] = []
        self.rows: list[tuple[View, pl.DataFrame]] = []
        log, as_of = on_log_scale(judging), judging.get("as_of")
        release = Settings.parse({"release": judging.get("outcomes")}).release
        afresh = afresh or "scenario" in self.by or log or release is not None or as_of is not None
        for view in found.views if afresh else found.computed:
            rows = self._afresh(view, release, as_of, log=log) if afresh else stored_scores(view)
            if len(rows):
                self.rows.append((view, rows))
        if apart := sum(rows["apart"].sum() for _, rows in self.rows):
            self.notes.append(
                f"Set apart: {counted(int(apart), 'forecast')} of outcomes that were already known "
                "at the origin. Name their horizon with --horizon to include them."
            )
        if not self.rows and found.computed:
            self.notes.append("Too little data: no selected forecast has met an outcome yet.")

    def _afresh(
        self, view: View, release: Release | None, as_of: Moment | None, *, log: bool
    ) -> pl.DataFrame:
        from prequent.engine.scoring import Scoring
        from prequent.engine.timeline import Timeline
        from prequent.monitor.computation import resume

        scope = view.scope
        timeline = Timeline(view.inputs())
        if log and timeline.entries["form"].is_in(["categories", "event"]).any():
            return pl.DataFrame()
        replay = resume(view.connection, view.stored, timeline).finished()
        moment = LATEST if as_of is None else period(as_of, scope.target.clock)[1]
        outcomes = timeline.outcomes(release, moment)
        if log and (negative := int((outcomes < 0).sum())):
            self.notes.append(f"Left out, having a negative outcome: {counted(negative, 'task')}.")
        origins = timeline.origins
        rounds = np.flatnonzero((origins >= scope.first) & (origins <= min(scope.last, moment)))
        scoring = Scoring(timeline, outcomes, log=log, by_scenario="scenario" in self.by)
        pieces = scoring.rows(rounds, replay.load, replay.issued)
        rows = unpack(b"".join(piece.tobytes() for piece in pieces), SCORE_ROW)
        return leaderboard.scored(rows, timeline.roster, scope)

    def counted(self) -> list[tuple[pl.DataFrame, list[str]]]:
        """The selected models' rows, less those set apart, with the columns that group them."""
        kept = [
            (view.scope.of_models(rows.filter(~pl.col("apart"))), view.groups(self.by))
            for view, rows in self.rows
        ]
        return [(rows, ["target", "model", *by]) for rows, by in kept if len(rows)]


def on_log_scale(judging: Judging) -> bool:
    if judging.get("scale") not in (None, "natural", "log"):
        raise UsageError(f"There is no scale {judging['scale']!r}. Choose natural or log.")
    return judging.get("scale") == "log"


def stored_scores(view: View) -> pl.DataFrame:
    rows = view.results.scores(view.scope.first, view.scope.last)
    return leaderboard.scored(rows, view.catalogue.roster, view.scope)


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
            view.scope.of_models(leaderboard.leaderboard(rows, view.groups(judged.by), baseline))
            for view, rows in judged.rows
        ]
        return found.table(frames, leaderboard.COLUMNS, notes=judged.notes, brief=leaderboard.brief)


def calibration(self: Workspace, **judging: Unpack[Judging]) -> Table:
    """Whether each model's stated uncertainty has been true: a verdict, with its figures."""
    with query(self, selection_of(judging)) as found:
        judged = Judged(found, judging)
        frames = [diagnostics.calibration(rows, by) for rows, by in judged.counted()]
        if not judged.by:
            frames = [beside_alarms(frame, found.computed) for frame in frames]
            frames += [_unjudged(view, judged) for view in found.computed]
        columns = ("target", "model", *_CALIBRATION)
        return found.table(frames, columns, notes=judged.notes, brief=_brief_calibration)


def _unjudged(view: View, judged: Judged) -> pl.DataFrame:
    """Rows for the models that have no resolved forecast, so that none passes unremarked."""
    seen = {
        model
        for own, rows in judged.rows
        if own is view
        for model in rows.filter(~pl.col("apart"))["model"].unique()
    }
    if seen and (view.scope.first, view.scope.last) != (EARLIEST, LATEST):
        return pl.DataFrame()
    models = (
        [COMPOSITE, *sorted(view.catalogue.roster.models)] if view.catalogue.roster.models else []
    )
    waiting = [model for model in models if model not in seen and view.scope.wants(model)]
    return pl.DataFrame({"model": waiting}, {"model": pl.String}).select(
        target=pl.lit(view.stored.name),
        model="model",
        n=pl.lit(0, pl.Int64),
        verdict=pl.lit("too little data: none of its forecasts has met an outcome"),
    )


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
        frames = [diagnostics.pit_histogram(rows, by, bins) for rows, by in judged.counted()]
        return found.table(
            frames, ("target", "model", "lower", "upper", "share"), notes=judged.notes
        )


def coverage(self: Workspace, **judging: Unpack[Judging]) -> Table:
    """The share of outcomes that each central interval held, against the share that it claimed."""
    with query(self, selection_of(judging)) as found:
        judged = Judged(found, judging)
        frames = [diagnostics.coverage_curve(rows, by) for rows, by in judged.counted()]
        return found.table(frames, ("target", "model", "nominal", "observed"), notes=judged.notes)
