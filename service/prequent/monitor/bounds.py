"""The members' envelope, and how it has fared."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import Unpack

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Floats
from prequent.core.pbox.box import STEPS, PBox
from prequent.core.stack import by_form
from prequent.engine.settings import Release, Settings
from prequent.errors import PrequentError, UsageError
from prequent.monitor.envelopes import Enveloped, Submissions
from prequent.monitor.forecasts import quantile_levels
from prequent.monitor.queries import query
from prequent.monitor.workspace import Workspace
from prequent.reporting import bounds as views
from prequent.reporting.selection import Moment, Names, Selection
from prequent.reporting.table import Table, stacked
from prequent.reporting.wording import counted

_MOST_BANDS = 20


def bounds(
    self: Workspace,
    *,
    origin: Moment | None = None,
    quantiles: float | Sequence[float] | None = None,
    credible: bool = False,
    **selection: Unpack[Selection],
) -> Table:
    """The least and greatest value that any member gives each quantile, under any scenario.

    For the newest round, or for one `origin`, or for "all". `credible` leaves out the members that
    the record had ruled out by then. `model` envelopes those models instead of the members.
    """
    levels = quantile_levels(quantiles)
    with query(self, selection) as found:
        frames: list[pl.DataFrame] = []
        points = 0
        for given in (each for view in found.views for each in Submissions.at(view, origin)):
            for part in given.enveloped():
                kept = (
                    given.credible(part.entries) if credible else np.ones(len(part.entries), bool)
                )
                frames += _bounds(given, part, kept, levels)
                points += sum(
                    int(kept[rows].sum())
                    for rows, form in by_form(part.forecasts)
                    if not form.states_uncertainty
                )
        table = found.table(frames, views.COLUMNS, brief=views.side_by_side)
    notes = views.notes(table.frame, points=points) if len(table.frame) else []
    # Only the alarms come from a run. The forecasts are read as they were submitted.
    return replace(table, notes=notes, stale=table.stale if credible else [])


def _bounds(
    given: Submissions, part: Enveloped, kept: Bools, levels: Floats | None
) -> Iterator[pl.DataFrame]:
    rows = part.tasks.select(*given.view.scope.task_columns, members=part.models(kept))
    if not part.forecasts.numeric:
        yield _probabilities(rows, part, kept)
        return
    rounds = part.tasks["round"].to_numpy()
    of_round = given.timeline.levels
    for _, run in groupby(np.unique(rounds), lambda n: levels is None and of_round[n][0].tobytes()):
        numbers = list(run)
        own = of_round[numbers[0]][0] if levels is None else levels
        chosen = np.isin(rounds, numbers)
        tasks, envelope = part.envelope.among(kept & chosen[part.envelope.task])
        low, high = np.full((2, len(rows), len(own)), np.nan)
        low[tasks], high[tasks] = envelope.quantile_bounds(own)
        labels = pl.Series("quantile", own)
        long = views.spread_out(rows.filter(chosen), labels, low[chosen], high[chosen])
        yield long.select(pl.exclude("members"), "members")


def _probabilities(rows: pl.DataFrame, part: Enveloped, kept: Bools) -> pl.DataFrame:
    """The range of each category's probability, or of an event's."""
    form, *others = part.forecasts.parts
    if others:
        raise UsageError(
            f"The target {rows['target'][0]!r} has forecasts of both probabilities and "
            "quantities, which share no envelope. Choose models of one kind with --model."
        )
    low, high = np.full((2, len(rows), form.numbers.shape[1]), np.nan)
    np.fmin.at(low, part.envelope.task[kept], form.numbers[kept])
    np.fmax.at(high, part.envelope.task[kept], form.numbers[kept])
    long = views.spread_out(
        rows, pl.Series("category", form.labels or [None], pl.String), low, high
    )
    return long.select(pl.exclude("members"), "members")


def pbox(
    self: Workspace,
    *,
    origin: Moment | None = None,
    credible: bool = False,
    steps: int = STEPS,
    **selection: Unpack[Selection],
) -> PBox:
    """The envelope of one task, as a `PBox` to compute with. The options are those of `bounds`."""
    with query(self, selection) as found:
        chosen = [given for view in found.views for given in Submissions.at(view, origin)]
        if (count := sum(given.entries["task"].n_unique() for given in chosen)) != 1:
            raise UsageError(
                f"The selection covers {counted(count, 'task')}, but a p-box is of one. "
                "Choose it with target, origin, horizon and where."
            )
        ((given, part),) = [(given, part) for given in chosen for part in given.enveloped()]
        _, envelope = part.envelope.among(given.credible(part.entries) | (not credible))
    if not part.forecasts.numeric:
        raise UsageError("A p-box is of a quantity. For categories and events, use bounds().")
    if not len(envelope):
        raise PrequentError("The record has ruled out every member. Leave `credible` off.")
    return PBox.enclosing(envelope, steps=steps)


def bounds_record(
    self: Workspace,
    *,
    nominal: float | Sequence[float] = (0.5, 0.9, 0.95),
    by: Names = None,
    as_of: Moment | None = None,
    outcomes: Release | None = None,
    **selection: Unpack[Selection],
) -> Table:
    """How often outcomes fell outside the envelope's central bands, and how wide those were.

    There is a row for the envelope of `all` members, and one for that of the `credible` ones.
    If any one member is right, at most `1 - nominal` of the outcomes fall outside.
    """
    bands = np.unique(np.array(nominal, float, ndmin=1))
    if not 0 < len(bands) <= _MOST_BANDS or not ((bands > 0) & (bands <= 1)).all():
        raise UsageError(
            f"{nominal} cannot be the bands' probabilities. Give 1 to {_MOST_BANDS} numbers above "
            "0 and up to 1, as in 0.5,0.9."
        )
    release = Settings.parse({"release": outcomes}).release
    with query(self, selection) as found:
        groups, frames = found.by(by), []
        for view in found.views:
            moment, own = view.tick(as_of), view.groups(groups)
            given = Submissions.at(view.until(moment), "all")
            parts = (_verdicts(each, release, moment, bands, own) for each in given)
            judged = stacked(chain.from_iterable(parts), ())
            frames += [views.record(judged, own)] if len(judged) else []
        notes = [] if frames else ["No selected forecast of a quantity has met an outcome yet."]
        return found.table(frames, views.RECORD_COLUMNS, notes=notes, brief=views.brief_record)


def _verdicts(
    given: Submissions, release: Release | None, as_of: int, bands: Floats, by: Sequence[str]
) -> Iterator[pl.DataFrame]:
    if given.entries["form"].is_in(["categories", "event"]).any():
        return
    least, most = given.timeline.outcome_ranges(release, as_of)
    for part in given.enveloped():
        task = part.tasks["task"].to_numpy()
        counts = ~np.isnan(least[task])
        if not given.view.scope.horizons:
            counts &= ~part.tasks["known"].to_numpy()
        resolved = counts[part.envelope.task]
        for name, kept in ("all", resolved), ("credible", resolved & given.credible(part.entries)):
            tasks, envelope = part.envelope.among(kept)
            rows = part.tasks.select(
                "target", *by, envelope=pl.lit(name), members=part.models(kept)
            )
            yield views.verdicts(
                rows[tasks], envelope, (least[task[tasks]], most[task[tasks]]), bands
            )
