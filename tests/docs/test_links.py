from urllib.parse import unquote, urlsplit

import pytest

from docs.pages import PAGES, TOP, anchor, tokens


def links(page):
    """The file and the anchor of each link or picture that stays within the project."""
    for token in tokens(page):
        for child in token.children or ():
            address = urlsplit(child.attrs.get("href") or child.attrs.get("src") or "")
            if not address.scheme and (address.path or address.fragment):
                file = (page.parent / unquote(address.path)).resolve() if address.path else page
                yield file, unquote(address.fragment)


def anchors(page):
    parsed = tokens(page)
    return {anchor(parsed[n + 1]) for n, token in enumerate(parsed) if token.type == "heading_open"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{name}"
        for file, name in set(links(page))
        if not file.exists() or (name and name not in anchors(file))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(TOP / "README.md")}
    assert not [page.name for page in TOP.glob("docs/*.md") if page not in listed]
