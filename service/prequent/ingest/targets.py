"""Finds each row's target, and gives a new target its clock and keys."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.clock import DAY, Clock, ClockKind, Span
from prequent.engine.records import KEY_SEPARATOR
from prequent.engine.settings import Target
from prequent.ingest import limits
from prequent.ingest.columns import as_text, distinct, split, text
from prequent.ingest.findings import listing
from prequent.ingest.horizons import DAY_AHEAD
from prequent.ingest.moments import Moments
from prequent.ingest.rows import Rows
from prequent.ingest.spellings import Kind
from prequent.ingest.table import Awaited, Table

_CONTROLS = r"[\x00-\x08\x0e-\x1f]"
# The numbers that a spreadsheet gives the days from 1982 to 2064.
_SERIALS = (30_000, 60_000)
_CLOCKS: dict[int, ClockKind] = {
    Kind.QUARTER: "quarter",
    Kind.MONTH: "month",
    Kind.LOCAL: "timestamp",
    Kind.ZONED: "timestamp",
}


@dataclass(frozen=True)
class Targets:
    """Row `i` is about `each[codes[i]]`."""

    each: list[Target]
    codes: Ints

    def alike(self, traits: list[object]) -> list[tuple[Target, Ints]]:
        """The rows of targets that share a trait, and one such target: a thousand cost as one."""
        firsts: dict[object, int] = {}
        leaders = np.array([firsts.setdefault(trait, n) for n, trait in enumerate(traits)])
        return [(self.each[self.codes[rows[0]]], rows) for rows in split(leaders[self.codes])]


def names(table: Table, column: str, *, required: bool) -> pl.Series:
    written, codes = distinct(table[column])
    values = as_text(written).str.normalize("NFC")
    lengths = values.str.len_bytes().to_numpy()
    if required:
        rule = f"the {column} has no name"
        table.flag((lengths == 0)[codes], column, rule, "Name it in every row")
    unfit = (lengths > limits.NAME_LENGTH) | values.str.contains(_CONTROLS).to_numpy()
    rule = f"a name may have at most {limits.NAME_LENGTH:,} bytes, and no control characters"
    table.flag(unfit[codes], column, rule, "Correct it")
    _note_lookalikes(table, column, values.unique().sort())
    return values.gather(codes)


def _note_lookalikes(table: Table, column: str, values: pl.Series) -> None:
    plain = values.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    twins = plain.filter(plain.is_duplicated())
    if len(twins):
        alike = listing(map(repr, values.filter(plain == twins[0])))
        table.note(f"The {column} column has names that look alike but are kept apart: {alike}.")


def find_targets(rows: Rows, moments: Mapping[str, Moments]) -> Targets:
    """Also records the targets, with what the layout declares, in the table's reading."""
    table, reading = rows.table, rows.table.reading
    named, codes = distinct(names(table, "target", required=True))
    tallies = [
        np.bincount(codes * len(Kind) + moments[name].kinds, minlength=len(named) * len(Kind))
        for name in ("time", "origin", "as_of")
        if name in moments
    ]
    for number, name in enumerate(named):
        described = rows.described.get(name)
        target = reading.targets.get(name)
        kinds = [tally.reshape(len(named), -1)[number] for tally in tallies]
        if target is None:
            awaited = reading.awaited.get(name, Awaited())
            zone = table.options.get("timezone") or awaited.timezone or "UTC"
            kind = table.options.get("clock") or awaited.clock
            clock = Clock(kind or _clock_kind(table, name, kinds, awaited), zone)
            keys = described.keys if described and not table.options.get("keys") else rows.keys
            target = Target(name, clock, keys, chosen=dict(awaited.chosen))
            reading.undecided.add(name)
            if clock.kind == "integer" and "time" in moments and not table.options.get("clock"):
                _note_serials(table, moments["time"].integer)
        else:
            _check_clock(table, target, np.flatnonzero(codes == number))
            if "time" in moments and kinds[0][Kind.LOCAL :].any():
                reading.hourly.add(name)
        declared = {**target.declared, **rows.declared, **(described.declared if described else {})}
        if step := table.options.get("step"):
            declared["step"] = step
        reading.targets[name] = msgspec.structs.replace(target, declared=declared)
    return Targets([reading.targets[name] for name in named], codes)


def _clock_kind(table: Table, name: str, tallies: list[Ints], awaited: Awaited) -> ClockKind:
    """The finest kind of moment in the first column that has any, unless most are integers."""
    for tally in tallies:
        calendar = tally[Kind.QUARTER :]
        if tally[Kind.INTEGER] > calendar.sum():
            return "integer"
        if not calendar.any():
            continue
        finest = int(np.flatnonzero(tally)[-1])
        if finest == Kind.MIDNIGHT:
            step = table.options.get("step") or awaited.chosen.get("step")
            if any(map(_is_part_of_a_day, (step, table.options.get("lead")))):
                return "timestamp"
            table.note(
                f"The times of {name!r} are all midnight, so they are read as dates. If other "
                "hours will follow, undo this and give --clock timestamp."
            )
        return _CLOCKS.get(finest, "date")
    return "date"


def _is_part_of_a_day(span: object) -> bool:
    if not span or span == DAY_AHEAD:
        return False
    size, unit = Span.parse(str(span))
    return unit == "us" and size % DAY != 0


def _note_serials(table: Table, times: Ints) -> None:
    if ((times >= _SERIALS[0]) & (times <= _SERIALS[1])).all():
        table.note(
            "The times are read as whole numbers. If they are a spreadsheet's dates, undo this, "
            "format them as dates and save again."
        )


def _check_clock(table: Table, target: Target, rows: Ints) -> None:
    kind = table.options.get("clock") or target.clock.kind
    zone = table.options.get("timezone") or target.clock.timezone
    if Clock(kind, zone) != target.clock:
        _flag_once(
            table,
            rows,
            f"{target.name!r} counts {target.clock.kind}s in {target.clock.timezone} already",
            "Leave out --clock and --timezone, or choose another target",
        )


def read_series(rows: Rows, targets: Targets) -> pl.Series:
    """Each row's key columns, in its target's order, as one text."""
    table = rows.table
    parts, places = [], []
    cleaned: dict[str, pl.Series] = {}
    traits: list[object] = [(t.keys, t.name in rows.described) for t in targets.each]
    for target, own in targets.alike(traits):
        columns = _key_columns(rows, target, own)
        for column in columns:
            if column in table and column not in cleaned:
                cleaned[column] = names(table, column, required=False)
        blank = pl.repeat("", len(own), eager=True)
        values = [cleaned[c].gather(own) if c in cleaned else blank for c in columns] or [blank]
        parts.append(pl.select(pl.concat_str(values, separator=KEY_SEPARATOR)).to_series())
        places.append(own)
    return pl.concat(parts).gather(np.argsort(np.concatenate(places), kind="stable"))


def _key_columns(rows: Rows, target: Target, own: Ints) -> tuple[str, ...]:
    table = rows.table
    if target.name in rows.described:
        return target.keys
    lone = len(target.keys) == len(rows.keys) == 1 and target.keys[0] not in table
    if lone and "series" in (*target.keys, *rows.keys):
        return rows.keys
    known = listing(target.keys) or "none"
    for key in target.keys:
        if key not in table:
            rule = f"there is no {key!r} column, and the keys of {target.name!r} are: {known}"
            _flag_once(table, own, rule, f"Name the column with --map {key}=COLUMN")
    for key in rows.keys:
        if key not in target.keys:
            rule = f"{key!r} is not a key of {target.name!r}, whose keys are: {known}"
            remedy = (
                f"Undo the target's batches and ingest them with --key {key}, choose another "
                f"target, or ignore the column with --map {key}="
            )
            filled = (text(table[key].gather(own)) != "").to_numpy()
            _flag_once(table, own[filled], rule, remedy)
    return target.keys


def _flag_once(table: Table, rows: Ints, rule: str, remedy: str) -> None:
    _, firsts = np.unique(table.sources[rows], return_index=True)
    table.flag(rows[firsts], None, rule, remedy)


def settle_kind(table: Table, name: str, *, categorical: bool) -> bool:
    """Whether the target is categorical. Its first data decides."""
    reading = table.reading
    if name in reading.undecided:
        reading.undecided.remove(name)
        target = reading.targets[name]
        reading.targets[name] = msgspec.structs.replace(target, categorical=categorical)
    return reading.targets[name].categorical
