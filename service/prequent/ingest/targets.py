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
from prequent.ingest.moments import SERIALS, Moments
from prequent.ingest.rows import Rows
from prequent.ingest.spellings import Kind
from prequent.ingest.table import SOURCE, Awaited, Table

_CONTROLS = r"[\x00-\x08\x0e-\x1f]"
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
    values = as_text(written).str.normalize("NFC").str.replace_all("\N{NO-BREAK SPACE}", " ")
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
    dated = [name for name in ("time", "origin", "as_of") if name in moments]
    for name, own in zip(named, split(codes), strict=True):
        described = rows.described.get(name)
        target = reading.targets.get(name)
        if target is None:
            awaited = reading.awaited.get(name, Awaited())
            zone = table.options.get("timezone") or awaited.timezone or "UTC"
            kind = table.options.get("clock") or awaited.clock
            columns = {column: moments[column] for column in dated}
            clock = Clock(kind or _clock_kind(table, name, columns, own, awaited), zone)
            keys = described.keys if described and not table.options.get("keys") else rows.keys
            target = Target(name, clock, keys, chosen=dict(awaited.chosen))
            reading.undecided.add(name)
        else:
            _check_clock(table, target, own)
            if "time" in moments and moments["time"].kinds_at(own).max() >= Kind.LOCAL:
                reading.hourly.add(name)
        declared = {**target.declared, **rows.declared, **(described.declared if described else {})}
        if step := table.options.get("step"):
            declared["step"] = step
        reading.targets[name] = msgspec.structs.replace(target, declared=declared)
    return Targets([reading.targets[name] for name in named], codes)


def target_remedy(table: Table) -> str:
    known = listing(sorted(table.reading.targets), 5)
    return "give --target NAME" + (f" (the store has {known})" if known else "")


def _clock_kind(
    table: Table, name: str, columns: Mapping[str, Moments], own: Ints, awaited: Awaited
) -> ClockKind:
    """The finest kind of moment in the first column that has any, unless most are integers."""
    for column, moments in columns.items():
        kinds = moments.kinds_at(own)
        if (whole := kinds == Kind.INTEGER).sum() > (kinds >= Kind.QUARTER).sum():
            _check_integers(table, column, moments.integer[moments.codes[own[whole]]], own[whole])
            return "integer"
        if (finest := int(kinds.max())) == Kind.MIDNIGHT:
            return _clock_of_midnights(table, name, columns, own, awaited)
        if finest >= Kind.QUARTER:
            return _CLOCKS.get(finest, "date")
    return "date"


def _clock_of_midnights(
    table: Table, name: str, columns: Mapping[str, Moments], own: Ints, awaited: Awaited
) -> ClockKind:
    """Many tools write a date as its midnight. But one alone, beside hours, may be an hour."""
    spans = [table.options.get("step") or awaited.chosen.get("step"), table.options.get("lead")]
    if any(map(_is_part_of_a_day, spans)):
        return "timestamp"
    moments, *others = columns.values()
    hourly = any((other.kinds_at(own) >= Kind.LOCAL).any() for other in others)
    if hourly and not any(spans) and len(np.unique(moments.start[moments.codes[own]])) == 1:
        table.reading.unsettled.add(name)
        rule = (
            f"the only time of {name!r} is a midnight, which may be a whole day or its first hour"
        )
        _flag_once(table, own, rule, "Say which with --clock date or --clock timestamp", "time")
    table.note("Times that are all midnight are read as dates, unless --clock timestamp is given.")
    return "date"


def _check_integers(table: Table, column: str, numbers: Ints, rows: Ints) -> None:
    """Dates in disguise would give a clock with the wrong steps, or one that meets no date."""
    if ((numbers >= SERIALS[0]) & (numbers <= SERIALS[1])).all():
        rule = "these may be a spreadsheet's numbers for dates, or plain counts"
        remedy = "Say which with --clock date or --clock integer"
    elif (np.isin(numbers // 10_000, (19, 20)) & np.isin(numbers % 100, range(1, 54))).all():
        rule = "these look like years with a month or week, which do not count evenly"
        remedy = "Write a month like 2025-03 and a week as its last day, or give --clock integer"
    else:
        return
    _flag_once(table, rows, rule, remedy, column)


def _is_part_of_a_day(span: object) -> bool:
    if not span or span == DAY_AHEAD:
        return False
    size, unit = Span.parse(str(span))
    return unit == "us" and size % DAY != 0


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


def _flag_once(table: Table, rows: Ints, rule: str, remedy: str, column: str | None = None) -> None:
    _, firsts = np.unique(table[SOURCE].gather(rows), return_index=True)
    table.flag(rows[firsts], column, rule, remedy)


def settle_kind(table: Table, name: str, *, categorical: bool) -> bool:
    """Whether the target is categorical. Its first data decides."""
    reading = table.reading
    if name in reading.undecided:
        reading.undecided.remove(name)
        target = reading.targets[name]
        reading.targets[name] = msgspec.structs.replace(target, categorical=categorical)
    return reading.targets[name].categorical
