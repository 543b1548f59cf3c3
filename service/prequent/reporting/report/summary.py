"""The short forms of the report: text for a terminal, and Markdown for chat and email."""

import re
import textwrap
from collections.abc import Iterator, Sequence

import polars as pl
from rich.cells import cell_len, set_cell_size

from prequent.reporting.report import board
from prequent.reporting.report.dossier import Dossier
from prequent.reporting.report.findings import Findings, findings, kind_of, to_the_minute

QUESTIONS = ("Can I trust it?", "What changed?", "What should I do?")

_WIDTH = 80
_LEADERS = 10
_BARS = "▁▂▃▄▅▆▇█"
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Markup, and what chat programs turn into links and mentions.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#!$@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def _line(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _line(text))


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{_line(text)}{fence}"


def _leaders(dossier: Dossier) -> list[list[str]]:
    """A heading, and a row for each of the best models and for the report's subject."""
    record = dossier.record
    columns, sparks = [c for c in board.columns(record) if c.main], board.sparks(record)
    best = (pl.int_range(pl.len()) < _LEADERS) | (pl.col("model") == dossier.subject)
    rows = [["Model", *(column.heading for column in columns), "PIT" * bool(sparks), "Verdict"]]
    for row in record.board.filter(best).iter_rows(named=True):
        bars = "".join(_BARS[round(7 * height)] for height in sparks.get(row["model"], ()))
        figures = (column.text(row) for column in columns)
        rows.append([row["model"], *figures, bars, kind_of(row["verdict"])])
    return rows if sparks else [[*row[:-2], row[-1]] for row in rows]


def _rest(dossier: Dossier, shown: int) -> list[str]:
    more = len(dossier.record.board) - shown
    return [f"{more:,} more: see `prequent scores` and `prequent calibration`."] if more else []


def text(dossiers: Sequence[Dossier]) -> str:
    return "\n\n".join("\n".join(_text(dossier, findings(dossier))) for dossier in dossiers) + "\n"


def _text(dossier: Dossier, found: Findings) -> Iterator[str]:
    title = _line(f"{dossier.name}, round {to_the_minute(dossier.origins[-1])}")
    yield from (title, "=" * min(cell_len(title), _WIDTH), *_wrapped(f"{found.headline}.", ""))
    for question, sentences in zip(QUESTIONS, (found.trust, found.changes), strict=False):
        yield from ("", question, *(line for each in sentences for line in _wrapped(each)))
    yield from ("", QUESTIONS[-1])
    for action in found.actions:
        yield from _wrapped(action.text)
        yield from [f"      {_line(action.command)}"] if action.command else []
    if dossier.scored:
        rows = _leaders(dossier)
        yield from ("", *_aligned(rows), *_rest(dossier, len(rows) - 1))
        if "PIT" in rows[0]:
            yield "Skill: lower is better. PIT: flat is honest, a U overconfident, a slope biased."


def _wrapped(sentence: str, bullet: str = "  - ") -> list[str]:
    indents = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return textwrap.wrap(_line(sentence), _WIDTH, break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def _aligned(rows: list[list[str]]) -> Iterator[str]:
    rows = [[_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    room = min(widths[0], _WIDTH - sum(width + 2 for width in widths[1:]))
    for name, *figures, verdict in rows:
        name = set_cell_size(name, room - 1) + "…" if cell_len(name) > room else name
        cells = (cell.rjust(width) for cell, width in zip(figures, widths[1:], strict=False))
        yield "  ".join([set_cell_size(name, room), *cells, verdict])


def markdown(dossiers: Sequence[Dossier]) -> str:
    blocks = (block for dossier in dossiers for block in _markdown(dossier, findings(dossier)))
    return "\n\n".join(blocks) + "\n"


def _markdown(dossier: Dossier, found: Findings) -> Iterator[str]:
    yield f"## {_escaped(dossier.name)}, round {to_the_minute(dossier.origins[-1])}"
    yield f"**{_escaped(found.headline)}.**"
    actions = [
        _escaped(action.text) + (f" {_code(action.command)}" if action.command else "")
        for action in found.actions
    ]
    answers = (map(_escaped, found.trust), map(_escaped, found.changes), actions)
    for question, sentences in zip(QUESTIONS, answers, strict=True):
        yield f"**{question}**"
        yield "\n".join(f"- {sentence}" for sentence in sentences)
    if dossier.scored:
        heading, *rows = [[_escaped(cell) for cell in row] for row in _leaders(dossier)]
        rule = [":--", *["--:"] * (len(heading) - 2), ":--"]
        yield "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))
        yield from _rest(dossier, len(rows))
