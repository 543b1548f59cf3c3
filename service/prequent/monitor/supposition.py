"""How the weights would move if tasks had a supposed outcome. Nothing here is stored."""

from collections.abc import Iterator, Sequence
from typing import Unpack

import polars as pl

from prequent.engine import what_if
from prequent.engine.history import History
from prequent.engine.windows import Windows
from prequent.errors import UsageError
from prequent.monitor.layouts import course_of, windows_in
from prequent.monitor.queries import View, query
from prequent.monitor.workspace import Workspace
from prequent.reporting.selection import Moment, Selection
from prequent.reporting.table import Table, stacked
from prequent.reporting.tally import whole

_COLUMNS = ("target", "outcome", "scenario", "model", "weight", "weight_after")
_UNMOVED = "No weight would move. Methods such as `equal` and `median` never learn any."


def suppose(
    self: Workspace,
    outcomes: Sequence[float | str],
    *,
    origin: Moment | None = None,
    **selection: Unpack[Selection],
) -> Table:
    """How the next round's weights would move if a round's selected tasks had each outcome."""
    with query(self, selection) as found:
        frames = [frame for view in found.views for frame in _moves(view, origin, outcomes)]
    table = stacked(frames, _COLUMNS)
    still = len(table) > 1 and table["weight"].equals(table["weight_after"])
    return Table(table, [_UNMOVED] if still else [])


def _moves(
    view: View, origin: Moment | None, outcomes: Sequence[float | str]
) -> Iterator[pl.DataFrame]:
    windows = windows_in(view)
    history = windows.history
    tasks = whole(_selected(view.at(origin, history.origins.tolist()), windows))
    if tasks.is_empty():
        return
    after_all = int(max([history.origins[-1], *history.released["as_of"].top_k(1)])) + 1
    now = _next_weights(view, windows, "weight")
    for value in [_as_outcome(outcome, history) for outcome in outcomes]:
        supposed = windows.given(what_if.with_outcome(history.inputs, tasks, value, after_all))
        after = _next_weights(view, supposed, "weight_after")
        moved = now.join(after, ["scenario", "model"], maintain_order="left").with_columns(
            pl.col("scenario").replace("", None),
            target=pl.lit(view.stored.name),
            outcome=pl.lit(value),
        )
        yield view.scope.of_models(moved).select(_COLUMNS)


def _selected(view: View, windows: Windows) -> Iterator[pl.DataFrame]:
    """The series and times of the selected tasks."""
    for rounds in windows.runs(view.rounds(windows.history.origins)):
        tasks = windows.whole(rounds).tasks
        chosen = view.scope.named(tasks, windows.history.roster.series)["task"]
        yield tasks[chosen].select("series", "time").unique()


def _as_outcome(outcome: float | str, history: History) -> float | str:
    if categories := history.roster.categories:
        if str(outcome) not in categories:
            raise UsageError(f"{outcome!r} is none of the categories: {', '.join(categories)}.")
        return str(outcome)
    value = pl.Series([str(outcome)]).cast(pl.Float64, strict=False)
    if not value.is_finite().any():
        raise UsageError(
            f"{outcome!r} is not a number, which {history.inputs.target.name!r} needs."
        )
    return float(value.item())


def _next_weights(view: View, windows: Windows, name: str) -> pl.DataFrame:
    weights = course_of(view, windows).run().named(windows.history.roster)
    columns = {"scenario": pl.String, "model": pl.String, name: pl.Float64}
    return pl.DataFrame(weights, columns, orient="row")
