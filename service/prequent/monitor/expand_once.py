"""Expands once, on the whole of a table."""

from itertools import count

from prequent.engine.settings import Target
from prequent.errors import PrequentError, UsageError
from prequent.expansion import points as places
from prequent.expansion.design import OUTCOME, SIZE, Rows, Unfit, filled
from prequent.expansion.findings import Finding
from prequent.expansion.planning import Request
from prequent.expansion.weighing import Plan, weigh
from prequent.monitor.data_table import DataTable
from prequent.monitor.expansion_record import Work, headline, room
from prequent.monitor.workspace import Workspace
from prequent.reporting.wording import counted

_MOST_SHAPE_ROWS = 50_000
_MOST_PREDICTIONS = 20_000


def once(workspace: Workspace, table: DataTable, request: Request) -> Work:
    columns = table.columns(request)
    plan = request.plan(columns)
    rows = Rows({v: columns[v.column] for v in request.variables}, columns[OUTCOME], columns[SIZE])
    data = rows.take(rows.usable)
    if len(data) < 2:
        raise PrequentError(
            f"{table.name} has {counted(len(data), 'row')} with the outcome and every term. "
            "Add rows, or drop the terms that are blank."
        )
    points, series = _points(table, request, plan, rows, data)
    _check_size(plan, len(data), len(points))
    target, origin = _one_off(workspace, table, request, plan, ("series",) if series[0] else ())
    done = count()
    try:
        expansion = weigh(
            plan,
            data,
            points,
            lambda: workspace.progress("Fitting", next(done), len(plan.structures)),
        )
    except Unfit as error:
        raise PrequentError(
            f"{table.name}: {error.reason}. Add rows, drop or merge the terms concerned, or "
            "predict nearer to the data."
        ) from None
    notes = [headline(plan, len(expansion.models), counted(len(data), "row"))]
    if blanks := int(filled(rows.outcome).sum()) - len(data):
        notes.append(f"Left out {counted(blanks, 'row')} with a blank that some structure needs.")
    return Work(target, [Finding(origin, series, [None] * len(series), expansion)], notes)


def _points(
    table: DataTable, request: Request, plan: Plan, rows: Rows, data: Rows
) -> tuple[Rows, list[str]]:
    at = {table.column(name, "--at"): v for name, v in request.options.get("at", {}).items()}
    points = rows.take(rows.described & ~filled(rows.outcome))
    if at or not len(points):
        points = places.grid(at, data, request.formula.size)
    size = request.formula.size if plan.predict == "next" else None
    return places.named(points, data, size, whole=plan.family == "binomial")


def _check_size(plan: Plan, rows: int, points: int) -> None:
    structures = len(plan.structures)
    if plan.errors == "power" and rows * structures > _MOST_SHAPE_ROWS:
        raise UsageError(
            f"--errors power is limited to {_MOST_SHAPE_ROWS:,} rows times structures, and "
            f"there are {rows:,} and {structures:,}. Fix the terms with --keep or --structure."
        )
    if structures * points > _MOST_PREDICTIONS:
        raise UsageError(
            f"{structures:,} structures at {points:,} points pass the limit of "
            f"{_MOST_PREDICTIONS:,} predictions. Ask for fewer points, or fix terms with --keep."
        )


def _one_off(
    workspace: Workspace, table: DataTable, request: Request, plan: Plan, keys: tuple[str, ...]
) -> tuple[Target, int]:
    """The target and the origin, which is now unless the user says otherwise."""
    # A mean is not the observation, and must never be scored against one.
    suffix = "_probability" if plan.family == "binomial" else "_mean"
    usual = request.formula.outcome + (suffix if plan.predict == "mean" else "")
    name = request.options.get("target", usual)
    moment = request.options.get("origin", workspace.now().isoformat(timespec="seconds"))
    return table.one_off(name, keys, str(moment), *room(workspace, name, request.options))
