"""Reads inputs chunk by chunk, and keeps the records of the sources that have no problem."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.records import Delivery, ForecastRecords, OutcomeRecords, Source
from prequent.engine.settings import Target
from prequent.ingest import layouts
from prequent.ingest.chunks import CHUNK_BYTES, Chunk, Parsed
from prequent.ingest.findings import Findings, Refusal
from prequent.ingest.forecasts import forecast_records
from prequent.ingest.identity import identify_forecasts
from prequent.ingest.inputs import STANDARD_INPUT, Input
from prequent.ingest.large import Large, open_large
from prequent.ingest.layouts import Layout
from prequent.ingest.options import ReadOptions
from prequent.ingest.outcomes import outcome_records
from prequent.ingest.rows import Rows
from prequent.ingest.selection import after_layout, before_layout
from prequent.ingest.table import SOURCE, Awaited, Reading, Table


class Keeper(Protocol):
    """Takes records as they are read. It must leave out those of a source that is refused later."""

    def add(self, records: Sequence[ForecastRecords | OutcomeRecords]) -> None: ...

    def clear(self) -> None: ...


@dataclass(frozen=True)
class Context:
    """What reading needs to know of the store.

    `targets` are those that have data, and `awaited` have only settings so far.
    `is_stored` is given a source's name and digest, and `progress` the sources done and in all.
    `rounds_of` gives each origin and time that a target has a forecast for.
    With no `keeper`, the records are in the delivery.
    """

    targets: Mapping[str, Target] = field(default_factory=dict)
    awaited: Mapping[str, Awaited] = field(default_factory=dict)
    is_stored: Callable[[str, str], bool] = lambda name, digest: False
    progress: Callable[[int, int], None] = lambda done, total: None
    keeper: Keeper | None = None
    series_of: Callable[[str], Collection[str]] = lambda target: ()
    rounds_of: Callable[[str], pl.DataFrame] = lambda target: pl.DataFrame()


class Session:
    def __init__(self, inputs: Sequence[Input], options: ReadOptions, context: Context) -> None:
        self.inputs, self.options, self.context = inputs, options, context
        self.sources = [Source(place.name, "") for place in inputs]
        self.targets = dict(context.targets)
        self.findings = Findings()
        self.records: list[ForecastRecords | OutcomeRecords] = []
        self.brought: set[str] = set()
        self.done = 0
        self.hourly: set[str] = set()
        self.unsettled: set[str] = set()

    def read(self, sources: range, known: dict[str, Layout]) -> None:
        """One chunk is parsed, outside the interpreter's lock, while the last becomes records."""
        with ThreadPoolExecutor(1) as parser:
            waiting = []
            for chunk in self._chunks(sources, known):
                waiting.append((chunk, parser.submit(chunk.parse)))
                if len(waiting) > 1:
                    self._take(waiting[0][0], waiting.pop(0)[1].result(), known)
            for chunk, parsed in waiting:
                self._take(chunk, parsed.result(), known)

    def _chunks(self, sources: range, known: dict[str, Layout]) -> Iterator[Chunk]:
        given = {name: value for name, value in self.options.items() if value}
        how = json.dumps([known is layouts.OUTCOME_LAYOUTS, given], sort_keys=True, default=list)
        chunk = Chunk(self.inputs, self.options)
        # Like files go together, since each kind in a chunk is a table of its own.
        for number in sorted(sources, key=lambda n: self.inputs[n].name.rpartition(".")[2]):
            place, source = self.inputs[number], self.sources[number]
            source.signature = place.signature(how)
            if source.signature and self._is_stored(source, source.signature):
                continue
            try:
                large = open_large(place, self.options.get("encoding"))
                content = large.bytes() if large else place.load()
            except Refusal as refusal:
                chunk.refusals[number] = refusal
                continue
            source.digest = place.digest(content, how)
            if self._is_stored(source, source.digest):
                continue
            if large:
                self._take_large(number, large, known)
                continue
            assert not isinstance(content, Iterator)
            chunk.add(number, content)
            if chunk.size >= CHUNK_BYTES:
                yield chunk
                chunk = Chunk(self.inputs, self.options)
        yield chunk

    def _is_stored(self, source: Source, mark: str) -> bool:
        source.already_stored = self.context.is_stored(source.name, mark)
        if source.already_stored:
            self._advance(1)
        return source.already_stored

    def _advance(self, count: int) -> None:
        self.done += count
        self.context.progress(self.done, len(self.inputs))

    def _take(self, chunk: Chunk, tables: list[Parsed], known: dict[str, Layout]) -> None:
        for number, refusal in chunk.refusals.items():
            self.sources[number].problems.append(refusal.problem(self.sources[number].name))
        self._advance(len(chunk.refusals))
        for parsed in tables:
            count = len(parsed.sources)
            # A refused source must leave no trace in the targets or notes, so the rest are reread.
            while parsed.sources and (refused := self._attempt(parsed, known)):
                frame = parsed.frame.filter(~pl.col(SOURCE).is_in(list(refused)))
                rest = [source for source in parsed.sources if source not in refused]
                parsed = replace(parsed, frame=frame, sources=rest)
            self._advance(count)

    def _take_large(self, number: int, large: Large, known: dict[str, Layout]) -> None:
        def lay_out(parsed: Parsed) -> Iterator[Rows]:
            return _laid_out(self._table(parsed), known)

        source, held = self.sources[number], len(self.records)
        before = dict(self.targets), deepcopy(self.findings), set(self.brought)
        habits: dict[str, Ints] = {}
        try:
            for parsed in large.tables(number, Chunk(self.inputs, self.options), lay_out):
                if self._attempt(parsed, known, habits):
                    break
        except Refusal as refusal:
            source.problems.append(refusal.problem(source.name))
        if source.problems:
            self.targets, self.findings, self.brought = before
            del self.records[held:]
        self._advance(1)

    def _table(self, parsed: Parsed) -> Table:
        known = self.context.awaited, dict(self.targets)
        reading = Reading(parsed.frame, self.options, self.inputs, *known)
        reading.series_of, reading.rounds_of = self.context.series_of, self.context.rounds_of
        return Table(parsed.frame, parsed.written, reading, parsed.separator)

    def _attempt(
        self, parsed: Parsed, known: dict[str, Layout], habits: dict[str, Ints] | None = None
    ) -> set[int]:
        """The sources that have problems. If there is none, the records are kept."""
        table = self._table(parsed)
        reading = table.reading
        reading.habits = habits
        empty = Refusal("there are no rows below the header", "Add some, or leave the file out")
        for source in np.setdiff1d(parsed.sources, table[SOURCE].unique().to_numpy()).tolist():
            reading.findings.add(source, empty.problem(self.inputs[source].name))
        try:
            records = list(_records(table, known))
        except Refusal as refusal:
            records = []
            for source in parsed.sources:
                reading.findings.add(source, refusal.problem(self.inputs[source].name))
        self.hourly |= reading.hourly
        self.unsettled |= reading.unsettled
        for source, problems in reading.findings.problems.items():
            self.sources[source].problems += problems
        if not reading.findings.problems:
            self.targets |= {part.target: reading.targets[part.target] for part in records}
            self.findings.notes.update(reading.findings.notes)
            self.brought.update(part.target for part in records)
            (self.context.keeper.add if self.context.keeper else self.records.extend)(records)
        return set(reading.findings.problems)

    def wiser(self) -> Context | None:
        """The context to read again in, if a new target's first table misled as to its clock.

        The order of the files must not decide the clock.
        """
        mistaken = {
            name: replace(self.context.awaited.get(name, Awaited()), clock="timestamp")
            for name in self.hourly & self.targets.keys() - self.context.targets.keys()
            if self.targets[name].clock.kind == "date"
        }
        mistaken |= {
            name: replace(self.context.awaited.get(name, Awaited()), clock=target.clock.kind)
            for name, target in self.targets.items()
            if name in self.unsettled and name not in mistaken
        }
        once_only = any(place.name == STANDARD_INPUT for place in self.inputs)
        if not mistaken or once_only or self.options.get("clock"):
            return None
        return replace(self.context, awaited={**self.context.awaited, **mistaken})

    def delivery(self) -> Delivery:
        delivery = Delivery(self.sources, notes=self.findings.sentences())
        delivery.targets = {name: self.targets[name] for name in sorted(self.brought)}
        for part in self.records:
            if isinstance(part, OutcomeRecords):
                delivery.outcomes.append(part)
            else:
                delivery.forecasts.append(part)
        return delivery


def _laid_out(table: Table, known: dict[str, Layout]) -> Iterator[Rows]:
    selected = before_layout(table)
    for translated in layouts.translate(selected, known) if len(selected) else ():
        if len((rows := after_layout(translated, table)).table):
            yield rows


def _records(table: Table, known: dict[str, Layout]) -> Iterator[ForecastRecords | OutcomeRecords]:
    for rows in _laid_out(table, known):
        identities = identify_forecasts(rows) if rows.shapes else None
        if identities:
            yield from forecast_records(rows, identities)
        if rows.outcome:
            yield from outcome_records(rows, identities)
