"""Reads files and frames into records. Bad input never raises: it becomes a source's problems."""

import codecs
import os
import zoneinfo
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from prequent.engine.clock import ClockKind, Span
from prequent.engine.records import Delivery, Source
from prequent.errors import UsageError
from prequent.ingest.chunks import Chunk
from prequent.ingest.columns import as_text
from prequent.ingest.findings import Refusal, choices
from prequent.ingest.horizons import DAY_AHEAD
from prequent.ingest.hub import Hub, open_hub
from prequent.ingest.inputs import Input, find_inputs
from prequent.ingest.layouts import FORECAST_LAYOUTS, OUTCOME_LAYOUTS, Layout
from prequent.ingest.options import DateOrder, ReadOptions
from prequent.ingest.session import Context, Session
from prequent.ingest.table import Awaited

__all__ = ["Awaited", "Context", "read_forecasts", "read_hub", "read_outcomes"]


def read_forecasts(inputs: Sequence[object], options: ReadOptions, context: Context) -> Delivery:
    """Forecasts, and any outcomes that lie beside them.

    An input is the path of a file or folder, "-" for standard input, a pandas, polars or Arrow
    table, a frozen SciPy distribution or a GluonTS forecast.
    """
    return _read(inputs, options, context, FORECAST_LAYOUTS)


def read_outcomes(inputs: Sequence[object], options: ReadOptions, context: Context) -> Delivery:
    return _read(inputs, options, context, OUTCOME_LAYOUTS)


def read_hub(folder: str | os.PathLike[str], options: ReadOptions, context: Context) -> Delivery:
    """A hub's model output and target data, as its configuration describes them."""
    check_options(options, FORECAST_LAYOUTS)
    top = Path(folder).resolve()
    try:
        if not top.is_dir():
            raise Refusal("there is no such folder", "Name the top folder of the hub")
        hub = open_hub(top)
        outputs = [f for f in find_inputs([hub.model_output()], hub) if f.model]
    except Refusal as refusal:
        return Delivery([Source(str(top), "", problems=[refusal.problem(str(top))])])
    outcomes = find_inputs(hub.target_data("time-series"), hub)
    if oracle := hub.target_data("oracle-output"):
        outcomes += find_inputs(oracle, replace(hub, in_series=_targets_in(outcomes, hub, options)))
    session = Session([*outputs, *outcomes], options, context)
    session.read(range(len(outputs)), FORECAST_LAYOUTS)
    session.read(range(len(outputs), len(session.inputs)), OUTCOME_LAYOUTS)
    if not outputs:
        session.findings.note("The hub has no model output.")
    if not outcomes:
        session.findings.note("The hub has no time series or oracle output in target-data.")
    delivery = session.delivery()
    delivery.benchmarks = hub.ensembles()
    return delivery


def _read(
    named: Sequence[object], options: ReadOptions, context: Context, known: dict[str, Layout]
) -> Delivery:
    check_options(options, known)
    session = Session(find_inputs(named), options, context)
    session.read(range(len(session.inputs)), known)
    if wiser := session.wiser():
        if context.keeper:
            context.keeper.clear()
        session = Session(session.inputs, options, wiser)
        session.read(range(len(session.inputs)), known)
    return session.delivery()


def _targets_in(series: list[Input], hub: Hub, options: ReadOptions) -> tuple[str, ...]:
    chunk = Chunk(series, options)
    for number, file in enumerate(series):
        try:
            chunk.add(number, file.load())
        except Refusal:
            continue  # Its own turn to be read reports it.
    names: set[str] = set()
    for table in chunk.parse():
        named = "target" in table.written
        names.update(as_text(table.frame["target"].unique()) if named else list(hub.targets)[:1])
    return tuple(sorted(names))


def check_options(options: ReadOptions, known: dict[str, Layout]) -> None:
    given = dict(options.items())
    for name in given.keys() - ReadOptions.__annotations__.keys():
        raise UsageError(
            f"There is no option {name!r}. {choices(name, ReadOptions.__annotations__)}."
        )
    allowed: dict[str, Sequence[str]] = {
        "layout": list(known),
        "form": ["point", "event", "samples"],
        "clock": get_args(ClockKind.__value__),
        "date_order": get_args(DateOrder.__value__),
        "decimal": [".", ","],
    }
    for name, values in allowed.items():
        if given.get(name) and given[name] not in values:
            raise UsageError(
                f"There is no {name} {given[name]!r}. {choices(str(given[name]), values)}."
            )
    lists = [given.get(name) for name in ("keys", "missing", "models")]
    if any(isinstance(value, str) for value in [*lists, *(options.get("where") or {}).values()]):
        raise UsageError("keys, missing, models and the values of where are lists of text.")
    if (width := options.get("interval_width")) is not None and not 0 < width < 1:
        raise UsageError(f"The interval width is {width}, but it must lie between 0 and 1.")
    _check_spans(options)
    _check_names(options)


def _check_spans(options: ReadOptions) -> None:
    lead, step = options.get("lead"), options.get("step")
    if lead and options.get("origin"):
        raise UsageError("--lead and --origin both give the origin. Choose one.")
    if lead and lead != DAY_AHEAD and Span.parse(lead).size < 0:
        raise UsageError(f"The lead is {lead}, but it cannot be negative.")
    if step and Span.parse(step).size <= 0:
        raise UsageError(f"The step is {step}, but it must be longer than zero.")


def _check_names(options: ReadOptions) -> None:
    zone, encoding = options.get("timezone"), options.get("encoding")
    try:
        if zone:
            zoneinfo.ZoneInfo(zone)
    except LookupError, ValueError, OSError:
        raise UsageError(f"There is no time zone {zone!r}. Name one like Europe/Paris.") from None
    try:
        b"".decode(codecs.lookup(encoding or "utf-8").name)
    except LookupError:
        raise UsageError(f"There is no encoding {encoding!r}. Name one like cp1252.") from None
