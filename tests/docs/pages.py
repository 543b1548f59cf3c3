"""The manual's pages, as sessions of examples. CONTRIBUTING.md gives the conventions."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt

TOP = Path(__file__).parents[2]
PAGES = sorted([*TOP.glob("*.md"), *TOP.glob("docs/*.md"), *TOP.glob("sample_data/**/*.md")])
REWRITING = bool(os.environ.get("REWRITE_DOCS"))
_MARK = re.compile(r"<!-- (given|not run): (\S.*?) -->", re.DOTALL)


@dataclass
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.relative_to(TOP)}:{self.line}"


@dataclass
class Session:
    """Blocks that run in order in one folder. `name` is the page and heading of the first."""

    name: str
    given: str
    blocks: list[Block] = field(default_factory=list)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchor(heading):
    """As GitHub makes it, from a heading's inline token."""
    words = "".join(child.content for child in heading.children)
    return re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")


def sessions_of(page):
    found, given, excused, section = [], "demo", False, ""
    parsed = tokens(page)
    for place, token in enumerate(parsed):
        if token.type == "heading_open":
            section = anchor(parsed[place + 1])
        elif token.type == "html_block":
            marks = dict(_MARK.findall(token.content))
            given = marks.get("given", given)
            excused = "not run" in marks
        elif token.type == "fence":
            if not excused and token.info not in ("", "text"):
                if given:
                    found.append(Session(f"{page.name}#{section}", given))
                found[-1].blocks.append(Block(page, token.map[0] + 1, token.info, token.content))
                given = None
            excused = False
    return found


def sessions():
    """Those of all pages. One that is given another's name goes on where that one ends."""
    found = [session for page in PAGES for session in sessions_of(page)]
    named = {session.name: session for session in reversed(found)}
    for session in found:
        if session.given in named:
            named[session.given].blocks += session.blocks
    return [session for session in found if session.given not in named]
