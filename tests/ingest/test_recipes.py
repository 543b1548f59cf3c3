"""Runs the commands of docs/recipes.md on the real data."""

import csv
import io
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from prequent_cli.main import app

TEXT = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPES = [
    [shlex.split(line) for line in block.replace("\\\n", " ").splitlines()]
    for block in re.findall(r"```sh\n(.*?)```", TEXT, re.DOTALL)
]


def test_no_recipe_has_more_than_four_commands():
    assert RECIPES
    assert all(len(recipe) <= 4 and recipe[-1] == ["prequent", "scores"] for recipe in RECIPES)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe[0][3])
def test_recipe_ends_in_scores(recipe, shared, unpacked, tmp_path, monkeypatch):
    name = Path(recipe[0][3]).parts[0]
    packed = (shared / "data" / f"{name}.tar.zst").exists()
    monkeypatch.chdir(unpacked(name).parent if packed else shared / "data")
    monkeypatch.setenv("PREQUENT_DB", str(tmp_path / "prequent.db"))
    for _, *words in [*recipe[:-1], [*recipe[-1], "--format", "csv"]]:
        expanded = [
            str(each)
            for word in words
            for each in (sorted(Path().glob(word)) if "/" in word and "*" in word else [word])
        ]
        result = CliRunner().invoke(app, expanded, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    scored = {row["model"] for row in csv.DictReader(io.StringIO(result.stdout)) if int(row["n"])}
    assert "composite" in scored
    assert len(scored) > 2
