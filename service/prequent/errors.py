"""The one family of errors that users can meet."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass


class PrequentError(Exception):
    """Something was refused or failed. The message says what to do about it."""


class UsageError(PrequentError):
    """An argument that could never be right, such as an unknown column to group by."""


class MissingExtra(PrequentError):
    """A feature needs libraries that are optional, and they are not installed."""


class StoreError(PrequentError):
    """The store is missing, busy, damaged or from another release."""


class Stopping(StoreError):
    """The service is closing its store. The work in hand is still due when it next starts."""


@dataclass(frozen=True)
class Problem:
    """One fault in an input: where it is, what was found, the rule, and the way out."""

    source: str
    rule: str
    remedy: str
    line: int | None = None
    column: str | None = None
    value: str | None = None

    def __str__(self) -> str:
        place = [self.source]
        if self.line is not None:
            place.append(f"line {self.line}")
        if self.column is not None:
            place.append(f"column {self.column!r}")
        if self.value is not None:
            place.append(f"value {self.value[:80]!r}")
        return f"{', '.join(place)}: {self.rule}. {self.remedy}."


class InputError(PrequentError):
    """One or more inputs were refused. Nothing from those inputs was stored."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = tuple(problems)


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    """Does for a function that takes `**options` what Python does for named arguments."""
    if strange := [name for name in given if name not in known]:
        raise TypeError(f"unexpected keyword argument {min(strange)!r}")
