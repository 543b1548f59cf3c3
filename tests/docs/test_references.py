import re

import pytest

from docs.pages import REWRITING, TOP
from docs.references import MARK, command_reference, python_reference
from prequent.engine.methods import METHODS
from prequent.engine.settings import Settings


def page(name):
    return (TOP / "docs" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "reference"), [("commands.md", command_reference), ("python.md", python_reference)]
)
def test_a_generated_reference_is_current(name, reference):
    written = page(name).partition(MARK)[0]
    current = written + MARK + "".join(f"\n{part}\n" for part in reference() if part)
    if REWRITING:
        (TOP / "docs" / name).write_text(current, encoding="utf-8")
    assert page(name) == current, "Run: REWRITE_DOCS=1 pytest tests/docs/test_references.py"


def test_every_setting_is_described():
    text = page("settings.md").replace("-", "_")
    assert not [name for name in Settings.__struct_fields__ if f"`{name}`" not in text]


def test_every_method_is_in_the_index_and_the_help(prequent):
    offered = prequent("targets", "set", "--help").stdout
    assert not [m for m in METHODS if f"`{m}`" not in page("methods.md") or m not in offered]


@pytest.mark.parametrize("name", ["docs/methods.md", "CONTRIBUTING.md"])
def test_the_source_files_that_a_page_names_exist(name):
    named = re.findall(r"`([\w/]+\.py)`", (TOP / name).read_text(encoding="utf-8"))
    package = TOP / "service" / "prequent"
    assert named
    assert not [path for path in named if not ((package / path).exists() or (TOP / path).exists())]
