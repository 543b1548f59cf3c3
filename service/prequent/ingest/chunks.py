"""Gathers the contents of many inputs into a few frames."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from prequent.ingest import containers, delimited, limits
from prequent.ingest.columns import printed
from prequent.ingest.delimited import SURPLUS, Header, Text
from prequent.ingest.findings import Refusal
from prequent.ingest.inputs import Input
from prequent.ingest.options import ReadOptions
from prequent.ingest.table import LINE, SOURCE, column_name

CHUNK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Parsed:
    """Rows of sources that have the same columns, in any order, and belong to the same hub."""

    frame: pl.DataFrame
    written: Mapping[str, str]
    separator: str
    sources: Sequence[int]


@dataclass
class Chunk:
    """Inputs that are parsed together. `refusals` are of those that cannot be parsed at all."""

    inputs: Sequence[Input]
    options: ReadOptions
    contents: dict[int, bytes | Text | pl.DataFrame] = field(default_factory=dict)
    refusals: dict[int, Refusal] = field(default_factory=dict)
    size: int = 0

    def add(self, source: int, content: bytes | pl.DataFrame) -> None:
        try:
            if isinstance(content, bytes):
                content = containers.unpack(content, self.options)
        except Refusal as refusal:
            self.refusals[source] = refusal
            return
        self.contents[source] = content
        self.size += len(content) if isinstance(content, bytes) else int(content.estimated_size())

    def parse(self) -> list[Parsed]:
        alike: dict[object, list[Parsed]] = {}
        for part in self._parts():
            hub = self.inputs[part.sources[0]].hub
            columns = frozenset(part.frame.schema.items()), frozenset(part.written.items())
            alike.setdefault((hub and hub.folder, columns, part.separator), []).append(part)
        return [_joined(parts) for parts in alike.values()]

    def _parts(self) -> Iterator[Parsed]:
        headers: dict[bytes, Header] = {}
        texts: dict[object, list[Text]] = {}
        for source in list(self.contents):
            content, place = self.contents.pop(source), self.inputs[source]
            try:
                if isinstance(content, bytes):
                    content = delimited.open_text(source, content, headers)
                if isinstance(content, Text):
                    kin = (
                        content.header,
                        place.hub and place.hub.folder,
                        *place.partitions.items(),
                    )
                    texts.setdefault(kin, []).append(content)
                else:
                    yield self._typed(source, content)
            except Refusal as refusal:
                self.refusals[source] = refusal
        while texts:
            yield from self._delimited(texts.pop(next(iter(texts))))

    def _delimited(self, texts: list[Text]) -> Iterator[Parsed]:
        sources = [text.source for text in texts]
        try:
            written = _names(texts[0].header.names)
            frame = delimited.parse(texts, list(written))
        except Refusal as refusal:
            self.refusals |= dict.fromkeys(sources, refusal)
            return
        if frame is None:
            yield from self._delimited(texts[: len(texts) // 2])
            yield from self._delimited(texts[len(texts) // 2 :])
        else:
            yield self._placed(Parsed(frame, written, texts[0].header.separator, sources))

    def _typed(self, source: int, frame: pl.DataFrame) -> Parsed:
        if not frame.width:
            raise Refusal("the table is empty", "Give it columns and at least one row")
        if LINE not in frame.columns:
            frame = frame.with_row_index(LINE, offset=1)
        columns = [column for column in frame if column.name != LINE]
        written = _names([column.name for column in columns])
        columns = [
            _plain(column).alias(name) for column, name in zip(columns, written, strict=True)
        ]
        frame = pl.DataFrame([*columns, frame[LINE]])
        frame = frame.with_columns(pl.lit(source, pl.UInt32).alias(SOURCE))
        return self._placed(Parsed(frame, written, ",", [source]))

    def _placed(self, part: Parsed) -> Parsed:
        given = self.inputs[part.sources[0]].partitions.items()
        extra = {column_name(k): v for k, v in given if column_name(k) not in part.written}
        if not extra:
            return part
        frame = part.frame.with_columns(pl.lit(value).alias(name) for name, value in extra.items())
        written = {**part.written, **{name: name for name in extra}}
        return Parsed(frame, written, part.separator, part.sources)


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    if column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return printed(column)
    return column


def _names(header: Sequence[str]) -> dict[str, str]:
    if len(header) > limits.COLUMNS:
        rule = f"there are {len(header):,} columns, and the limit is {limits.COLUMNS:,}"
        raise Refusal(rule, "Write the table in long form, with a row per value")
    written: dict[str, str] = {}
    for number, text in enumerate(header, 1):
        text = text.strip() if column_name(text) else f"column_{number}"
        if column_name(text) in written:
            raise Refusal(f"two columns are named {text!r}", "Rename or remove one")
        written[column_name(text)] = text
    return written


def _joined(parts: list[Parsed]) -> Parsed:
    first = parts[0]
    frame = pl.concat([part.frame[first.frame.columns] for part in parts], rechunk=False)
    cells = [name for name in frame.columns if name not in (SOURCE, LINE)]
    if all(frame[name].has_nulls() for name in first.written):
        frame = frame.filter(pl.any_horizontal(pl.col(cells).is_not_null()))
    if SURPLUS in cells and frame[SURPLUS].null_count() == len(frame):
        frame = frame.drop(SURPLUS)
    sources = [source for part in parts for source in part.sources]
    return Parsed(frame, first.written, first.separator, sources)
