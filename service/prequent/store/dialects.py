"""SQL that unpacks the store's records, on either database, with built-in functions only."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from prequent.engine.clock import DAY, EARLIEST

_SECOND = 1_000_000
_FRACTION_BITS = 52
_NOT_FINITE = 0x7FF  # the exponent of an infinity or a NaN


class Dialect(ABC):
    """Methods take and give SQL. A record is the bytes of one row of a packed column."""

    # Ends a subquery that must be worked out once, rather than merged into each use of it.
    fence: ClassVar[str]
    infinity: ClassVar[str]

    @abstractmethod
    def records(self, alias: str, count: str, columns: dict[str, str]) -> str:
        """A join with a row for each of `count` records. `columns` gives each one's record size.

        The row has `key`, which counts from 0, and `value`, the columns' records end to end.
        """

    @abstractmethod
    def cells(self, alias: str, record: str, start: int, count: str) -> str:
        """As `records`, for the 8-byte cells of one record, from byte `start` on."""

    @abstractmethod
    def integer(self, record: str, start: int, size: int) -> str:
        """The bytes from `start` on, little-endian and with no sign extended."""

    @abstractmethod
    def json(self, text: str, *path: str) -> str:
        """A member of a JSON object."""

    @abstractmethod
    def element(self, text: str, position: str) -> str:
        """A member of a JSON list."""

    @abstractmethod
    def timestamp(self, seconds: str) -> str:
        """Seconds since 1970 as YYYY-MM-DD HH:MM:SS."""

    @abstractmethod
    def series(self, name: str) -> str:
        """The values of the keys, with a slash between them."""

    def let(self, name: str, value: str, result: str) -> str:
        return f"(SELECT {result} FROM (SELECT {value} AS {name} {self.fence}) AS {name}_)"

    def field(self, record: str, layout: np.dtype[np.void], name: str) -> str:
        """Null stands for a NaN, and for the integer that the store writes in place of a null."""
        assert layout.fields
        kind, start = layout.fields[name][:2]
        if kind == "<f8":
            return self.double(record, start)
        bits = self.integer(record, start, kind.itemsize)
        if kind == "<i8":
            return f"nullif({bits}, {EARLIEST})"
        sign = 2 ** (8 * kind.itemsize - 1)
        return f"(({bits} + {sign}) & {2 * sign - 1}) - {sign}"

    def double(self, record: str, start: int) -> str:
        """Neither database can take bits as a float, but this arithmetic is exact."""
        exponent = f"((bits >> {_FRACTION_BITS}) & {_NOT_FINITE})"
        fraction = f"(bits & {2**_FRACTION_BITS - 1})"
        two = "CAST(2 AS DOUBLE PRECISION)"
        size = (
            f"CASE {exponent} WHEN {_NOT_FINITE} THEN CASE {fraction} WHEN 0 THEN {self.infinity} "
            f"END WHEN 0 THEN {fraction} * power({two}, -1074) "
            f"ELSE ({fraction} + {2**_FRACTION_BITS}) * power({two}, {exponent} - 1075) END"
        )
        signed = f"CASE WHEN bits < 0 THEN -1 ELSE 1 END * {size}"
        return self.let("bits", self.integer(record, start, 8), signed)

    def moment(self, tick: str, clock: str, utc_offset: str) -> str:
        """A tick as text: the period that it ends, or else a timestamp in UTC."""
        micro = f"((tick % {_SECOND} + {_SECOND}) % {_SECOND})"
        instant = self.timestamp(f"(tick - {micro}) / {_SECOND}")
        fraction = f"'.' || substr(CAST({_SECOND} + {micro} AS TEXT), 2)"
        # Half a day either side of a local midnight, summer time cannot change the date.
        midnight, noon = f"(tick + 1) / {_SECOND} + 60 * {utc_offset}", DAY // _SECOND // 2
        today, tomorrow = (self.timestamp(f"{midnight} {side} {noon}") for side in "-+")
        quarter = f"CAST((CAST(substr({today}, 6, 2) AS INTEGER) + 2) / 3 AS TEXT)"
        shown = f"""CASE
            WHEN {clock} = 'integer' THEN CAST(tick >> 1 AS TEXT)
            WHEN (tick + 1) % {_SECOND} <> 0
                THEN {instant} || CASE {micro} WHEN 0 THEN '' ELSE {fraction} END
            WHEN {clock} = 'month' AND substr({tomorrow}, 9, 2) = '01' THEN substr({today}, 1, 7)
            WHEN {clock} = 'quarter'
                AND substr({tomorrow}, 6, 5) IN ('01-01', '04-01', '07-01', '10-01')
                THEN substr({today}, 1, 4) || 'Q' || {quarter}
            ELSE substr({today}, 1, 10) END"""
        return self.let("tick", tick, shown)


class PostgreSQL(Dialect):
    fence = "OFFSET 0"
    infinity = "CAST('Infinity' AS DOUBLE PRECISION)"

    def records(self, alias: str, count: str, columns: dict[str, str]) -> str:
        # Appending nothing fetches a large value once. Each slice would otherwise fetch it again.
        fetched = ", ".join(f"{column} || '' AS part{n}" for n, column in enumerate(columns))
        sliced = " || ".join(
            f"substr(part{n}, key * ({size}) + 1, {size})"
            for n, size in enumerate(columns.values())
        )
        return f"""CROSS JOIN LATERAL (
            SELECT key, {sliced} AS value
            FROM (SELECT {count} AS total, {fetched} OFFSET 0) AS whole,
                generate_series(0, total - 1) AS key
            OFFSET 0) AS {alias}"""

    def cells(self, alias: str, record: str, start: int, count: str) -> str:
        return self.records(alias, count, {f"substr({record}, {start + 1})": "8"})

    def integer(self, record: str, start: int, size: int) -> str:
        parts = (f"(get_byte({record}, {start + n})::bigint << {8 * n})" for n in range(size))
        return f"({' | '.join(parts)})"

    def json(self, text: str, *path: str) -> str:
        return f"({text}::jsonb #>> '{{{','.join(path)}}}')"

    def element(self, text: str, position: str) -> str:
        return f"({text}::json ->> {position})"

    def timestamp(self, seconds: str) -> str:
        return f"to_char(to_timestamp({seconds}) AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS')"

    def series(self, name: str) -> str:
        return f"replace({name}, chr(31), ' / ')"


class SQLite(Dialect):
    """A record is hexadecimal text, since only JSON can turn one row into many."""

    fence = ""  # SQLite never merges a subquery that has no FROM
    infinity = "9e999"

    def records(self, alias: str, count: str, columns: dict[str, str]) -> str:
        return self._halved(alias, count, columns, "hex({})")

    def cells(self, alias: str, record: str, start: int, count: str) -> str:
        digits = f"CAST(substr({record}, {2 * start + 1}) AS BLOB)"
        return self._halved(alias, count, {digits: "16"}, "CAST({} AS TEXT)")

    def _halved(self, alias: str, count: str, columns: dict[str, str], as_text: str) -> str:
        """Each slice of a value reads all of it, so it is halved until single records are left."""
        parts = [f"part{n}" for n in range(len(columns))]
        first, total = "side * (total / 2)", "(total + side) / 2"
        halves = ", ".join(
            f"substr({part}, {first} * ({size}) + 1, {total} * ({size}))"
            for part, size in zip(parts, columns.values(), strict=True)
        )
        return f"""CROSS JOIN json_each((
            WITH RECURSIVE runs(place, total, {", ".join(parts)}) AS (
                SELECT 0, {count}, {", ".join(columns)}
                UNION ALL
                SELECT place + {first}, {total}, {halves}
                FROM runs, (SELECT 0 AS side UNION ALL SELECT 1) WHERE total > 1)
            SELECT json_group_object(place, {" || ".join(map(as_text.format, parts))})
            FROM runs WHERE total = 1)) AS {alias}"""

    def integer(self, record: str, start: int, size: int) -> str:
        # A byte's high digit comes first, and `instr` gives 0 for the one that it cannot find.
        shifts = ",".join(str(4 * (place ^ 1)) for place in range(2 * size))
        digit = "instr('123456789ABCDEF', substr(hex, key + 1, 1))"
        return f"""(SELECT sum({digit} << atom)
            FROM (SELECT substr({record}, {2 * start + 1}, {2 * size}) AS hex)
            CROSS JOIN json_each('[{shifts}]'))"""

    def json(self, text: str, *path: str) -> str:
        return f"json_extract({text}, '$.{'.'.join(path)}')"

    def element(self, text: str, position: str) -> str:
        return f"json_extract({text}, '$[' || {position} || ']')"

    def timestamp(self, seconds: str) -> str:
        return f"datetime({seconds}, 'unixepoch')"

    def series(self, name: str) -> str:
        return f"replace({name}, char(31), ' / ')"


DIALECTS: dict[str, Dialect] = {"postgresql": PostgreSQL(), "sqlite": SQLite()}
