"""Model expansion: fits structural alternatives to a data table, and stores them as models."""

from typing import Any, Unpack, cast

from prequent.expansion.options import ExpandOptions, check_options
from prequent.monitor.workspace import Workspace
from prequent.reporting.table import Table
lazy from prequent.expansion.planning import Request
lazy from prequent.monitor import expand_once, expand_rolled, expansion_record
lazy from prequent.monitor.data_table import DataTable


def expand(self: Workspace, data: Any, formula: str, **options: Unpack[ExpandOptions]) -> Table:
    """Fits the structures that `formula` suggests to a file or frame, and stores each as a model.

    With `at`, or rows whose outcome is blank, it predicts there, and the structures' posterior
    probabilities become their priors. With `time`, it forecasts from each past origin with the rows
    known then. The table has the newest predictions and the fitted weights.
    """
    # The fitting libraries take seconds to load, and no other operation needs them.
    options = cast(ExpandOptions, {k: v for k, v in options.items() if v is not None})
    check_options(options)
    table = DataTable.read(data, options)
    request = Request.parse(formula, options, table.column)
    work = (expand_rolled.rolled if table.time else expand_once.once)(self, table, request)
    work.notes += expansion_record.keep(self, work, table.name, formula, options)
    return work.table()
