"""Expands at each past origin of a time series, on the rows that were known then."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial

import msgspec
import numpy as np
import polars as pl

from prequent.engine.clock import Clock, Span
from prequent.engine.records import OUTCOME_ROWS
from prequent.engine.settings import Settings, Target
from prequent.errors import PrequentError, UsageError
from prequent.expansion.design import OUTCOME, SIZE, Column, Unfit
from prequent.expansion.findings import Finding
from prequent.expansion.formula import TREND
from prequent.expansion.planning import Request
from prequent.expansion.rolling import History, exercises
from prequent.expansion.weighing import Plan, weigh
from prequent.monitor.data_table import DataTable
from prequent.monitor.expansion_record import Work, headline, room
from prequent.monitor.workspace import Workspace
from prequent.reporting.wording import counted

_ROUNDS = 100
_WINDOW = 1000
_MOST_FITS = 200_000
_MOST_STEPS = 1_000_000
_SPARSEST = 20  # steps for each row


def rolled(workspace: Workspace, table: DataTable, request: Request) -> Work:
    options = request.options
    name = options.get("target", request.formula.outcome)
    existing, stored = room(workspace, name, options)
    target, rows = table.placed(name, options.get("keys", ()), existing, stored)
    chosen, earlier = dict(options.get("settings", {})), stored.chosen if stored else {}
    if assumed := not existing and "delay" not in earlier | chosen:
        chosen["delay"] = "0"
    step, delay = _timing(target, earlier | chosen, rows["time"])
    if not existing:
        target = msgspec.structs.replace(target, declared={"step": str(step)})
    request = request.with_usual_terms(step)
    columns = table.columns(request)
    plan, early = request.plan(columns), _known_ahead(table, request)
    histories = list(_histories(rows, columns, target.clock, step, delay))
    later = partial(_later, target.clock, step)
    found, gaps = _roll(workspace, request, plan, histories, early, later)
    rounds = counted(len({each.origin for each in found}), "origin")
    models = len({model for each in found for model in each.expansion.models})
    notes = [headline(plan, models, f"the rows known at each of {rounds}"), *gaps]
    outcomes = rows.with_columns(source=pl.lit(0, pl.UInt32), value=columns[OUTCOME])
    outcomes = pl.concat([OUTCOME_ROWS.to_frame(), outcomes.drop_nans("value")], how="diagonal")
    if assumed and outcomes["as_of"].has_nulls():
        notes.append("Rows are taken to be known at their time. If they came later, give --delay.")
    return Work(target, found, notes, outcomes, chosen)


def _timing(target: Target, chosen: Mapping[str, object], times: pl.Series) -> tuple[Span, Span]:
    """The step, and how long after its time an undated row is known."""
    said = {**target.declared, **chosen}
    settings = Settings.parse({name: str(said[name]) for name in ("step", "delay") if name in said})
    step = Span.parse(settings.step) if settings.step else target.clock.common_step(times, times)
    # With no delay set, the store knows an outcome only after its time: one step on, in effect.
    return step, Span.parse(settings.delay or "1").in_steps_of(step)


def _known_ahead(table: DataTable, request: Request) -> set[str]:
    early = {table.column(name, "--known-ahead") for name in request.options.get("known_ahead", ())}
    if request.formula.outcome in early:
        raise UsageError("The outcome is not known ahead. Leave it out of --known-ahead.")
    for variable in request.variables:
        if not variable.lag and variable.column not in {*early, TREND}:
            raise UsageError(
                f"{variable.column!r} would not be known yet at an origin. Write "
                f"lag({variable.column}), or if it is planned give --known-ahead {variable.column}."
            )
    return early | {SIZE} if request.formula.size in {*early, None} else early


def _histories(
    rows: pl.DataFrame, columns: Mapping[str, Column], clock: Clock, step: Span, delay: Span
) -> Iterator[History]:
    times = rows["time"]
    first = pl.repeat(times.min(), len(times), dtype=pl.Int64, eager=True)
    rows = rows.with_columns(
        place=clock.horizons(first, times, step),
        known=rows["as_of"].fill_null(clock.shift(times, delay)),
    )
    if rows["place"].n_unique() < times.n_unique() or rows["place"].to_numpy().max() > min(
        _MOST_STEPS, _SPARSEST * len(rows)
    ):
        raise PrequentError(
            f"The times do not lie about one step of {step} apart. Give the spacing with --step, "
            "or gather the rows into regular periods."
        )
    for own in rows.with_row_index().sort("series", "known", "time").partition_by("series"):
        place, time, known, index = (own[c].to_numpy() for c in ("place", "time", "known", "index"))
        cells = {name: column[index] for name, column in columns.items()}
        yield History(own["series"][0], place, time, known, cells)


@lru_cache(maxsize=4096)
def _later(clock: Clock, step: Span, tick: int, steps: int) -> int:
    return int(clock.shift(pl.Series([tick]), Span(steps, "").in_steps_of(step))[0])


def _roll(
    workspace: Workspace,
    request: Request,
    plan: Plan,
    histories: Sequence[History],
    early: set[str],
    later: Callable[[int, int], int],
) -> tuple[list[Finding], list[str]]:
    """The findings, and sentences about the predictions that could not be made."""
    ahead, rounds = request.options.get("ahead", 1), request.options.get("rounds", _ROUNDS)
    window = request.options.get("window", _WINDOW)
    origins = np.unique(np.concatenate([each.origins for each in histories]))[-rounds:]
    jobs = [(h, int(origin)) for h in histories for origin in np.intersect1d(h.origins, origins)]
    if len(jobs) * ahead * len(plan.structures) > _MOST_FITS:
        raise UsageError(
            f"That needs {len(jobs) * ahead * len(plan.structures):,} fits, and the limit is "
            f"{_MOST_FITS:,}. Give fewer --rounds or steps --ahead, or fix terms with --keep."
        )
    found, missed = [], Counter[str]()
    for done, (history, origin) in enumerate(jobs):
        workspace.progress("Fitting", done, len(jobs))
        for each in exercises(
            history, origin, request.variables, ahead=ahead, window=window, early=early
        ):
            try:
                missed[each.lack] += each.lacking
                if len(each.points):
                    times = [later(each.newest, steps) for steps in each.steps.tolist()]
                    expansion = weigh(plan, each.data, each.points)
                    found.append(Finding(origin, [history.series] * len(times), times, expansion))
            except Unfit as error:
                missed[error.reason] += len(each.points)
    gaps = [f"Skipped {counted(n, 'prediction')}: {why}." for why, n in missed.most_common(4) if n]
    if not found:
        raise PrequentError(
            " ".join(["No origin gave a forecast.", *gaps, "Add rows, or drop terms."])
        )
    return found, gaps
