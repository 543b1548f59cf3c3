"""What reading finds out, other than records: problems, and notes for the user."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

from prequent.errors import Problem


class Refusal(Exception):
    """A fault that leaves nothing of an input to read. Users see it as a Problem."""

    def __init__(self, rule: str, remedy: str, line: int | None = None) -> None:
        self.rule, self.remedy, self.line = rule, remedy, line

    def problem(self, source: str) -> Problem:
        return Problem(source, self.rule, self.remedy, self.line)


@dataclass
class Findings:
    """`problems` are by source. `notes` add up the count that replaces "{n}" in each sentence."""

    problems: dict[int, list[Problem]] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)

    def add(self, source: int, problem: Problem) -> None:
        known = self.problems.setdefault(source, [])
        if problem not in known:
            known.append(problem)

    def note(self, sentence: str, count: int = 1) -> None:
        if count:
            self.notes[sentence] += count

    def sentences(self) -> list[str]:
        return [sentence.replace("{n}", f"{count:,}") for sentence, count in self.notes.items()]


def listing(names: Iterable[str], most: int = 12) -> str:
    """
    >>> listing("abcd", most=2)
    'a, b and 2 more'
    """
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def choices(wanted: str, names: Iterable[str]) -> str:
    """A remedy for a name that is not among `names`."""
    names = list(names)
    close = get_close_matches(wanted, names, n=1)
    return f"Choose from {listing(names, 20)}" + (f"; the nearest is {close[0]}" if close else "")
