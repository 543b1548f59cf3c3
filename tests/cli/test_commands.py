import csv
import io
import json
import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import typer.main

from prequent_cli.application import app
from prequent_cli.options import numbers

HEADER = "target,model,origin,time,mean,sd\n"
FORECASTS = (
    HEADER + "f,plus,2024-01-01,2024-01-02,5,1.4142135623730951\n"
    "f,times,2024-01-01,2024-01-02,0,5.0990195135927845\n"
)
OUTCOMES = "target,time,value\nf,2024-01-02,7.59\n"


@pytest.fixture
def loaded(prequent):
    prequent("ingest", "forecasts", "-", input=FORECASTS)
    prequent("ingest", "outcomes", "-", input=OUTCOMES)
    prequent("recalibrate")
    return prequent


def records(result):
    return json.loads(result.stdout)


@pytest.mark.parametrize(("plus", "times", "weight"), [(0.6, 0.4, 0.7538), (2 / 3, 1 / 3, 0.8032)])
def test_fersons_weights(loaded, plus, times, weight):
    loaded("targets", "set", "f", "--method", "bma")
    loaded("models", "set", "plus", "--prior", plus)
    loaded("models", "set", "times", "--prior", times)
    loaded("recalibrate")
    first = records(loaded("weights", "--format", "json"))[0]
    assert (first["model"], first["origin"], round(first["weight"], 4)) == ("plus", None, weight)


BAD = {
    "a missing column": (
        "target,model,origin,time,mean\nf,a,2024-01-01,2024-01-02,1\n",
        ["'sd'", "--map"],
    ),
    "text": (
        HEADER + "f,a,2024-01-01,2024-01-02,1,1\nf,a,2024-01-01,2024-01-03,abc,1\n",
        ["line 3", "'abc'", "'mean'"],
    ),
    "a negative sd": (HEADER + "f,a,2024-01-01,2024-01-02,1,-2\n", ["line 2", "'-2'", "'sd'"]),
    "crossed quantiles": (
        "target,model,origin,time,quantile,value\n"
        + "".join(f"f,a,2024-01-01,2024-01-02,{pair}\n" for pair in (".2,4", ".4,8", ".6,7")),
        ["line", "8", "7", "--sort-quantiles"],
    ),
    "an empty file": ("", ["empty"]),
    "no such path": (None, ["does not exist"]),
}


@pytest.mark.parametrize(("content", "said"), BAD.values(), ids=BAD)
def test_bad_input_is_explained_and_leaves_the_store_unchanged(
    loaded, store, tmp_path, content, said
):
    path = tmp_path / "bad.csv"
    if content is not None:
        path.write_text(content)
    before = loaded("ingest", "list", "--format", "csv").stdout
    result = loaded("ingest", "forecasts", path, status=1)
    assert result.stdout == ""
    assert all(part in result.stderr for part in ["bad.csv", *said]), result.stderr
    assert loaded("ingest", "list", "--format", "csv").stdout == before
    assert "up to date" in loaded("recalibrate").stderr


def test_a_refused_first_file_creates_no_store(prequent, store):
    prequent("ingest", "forecasts", "-", input=BAD["text"][0], status=1)
    assert not Path(store).exists()
    assert "There is no store" in prequent("scores", status=1).stderr


def test_a_file_that_is_no_store_is_left_alone(prequent, tmp_path):
    (other := tmp_path / "notes.txt").write_text("These are notes, and not a database. " * 9)
    prequent("ingest", "forecasts", "-", "--db", other, input=FORECASTS, status=1)
    assert other.read_text().startswith("These are notes")


def test_db_may_come_before_or_after_the_command(prequent, tmp_path):
    place = tmp_path / "a b%20c?é.db"
    prequent("--db", place, "ingest", "forecasts", "-", input=FORECASTS)
    assert len(records(prequent("models", "list", "--db", place, "--format", "json"))) == 2
    assert place.exists()


@pytest.mark.parametrize(
    "words",
    [
        "scores --by wis",
        "forecast --quantiles 2",
        "forecast --quantiles a",
        "scores --where x",
        "scores --format xml",
        "models set a",
    ],
)
def test_wrong_usage_has_status_2(loaded, words):
    assert loaded(*words.split(), status=2).stdout == ""


def test_every_format_holds_the_same_table(loaded, tmp_path):
    as_json = records(loaded("scores", "--format", "json"))
    as_csv = list(csv.DictReader(io.StringIO(loaded("scores", "--format", "csv").stdout)))
    loaded("scores", "--output", tmp_path / "scores.parquet")
    assert pl.read_parquet(tmp_path / "scores.parquet").to_dicts() == as_json
    assert [float(row["crps"]) for row in as_csv] == [row["crps"] for row in as_json]
    assert all(row["model"] in loaded("scores").stdout for row in as_json)


def test_an_out_of_date_table_says_so_on_standard_error(loaded):
    loaded("models", "set", "plus", "--prior", 2)
    result = loaded("weights", "--format", "json")
    assert "out of date" in result.stderr
    assert len(records(result)) == 2


def test_an_infinite_log_score_is_shown_so(prequent):
    prequent("ingest", "forecasts", "-", input="target,model,origin,time,probability\nf,a,1,2,0\n")
    prequent("ingest", "outcomes", "-", input="target,time,value\nf,2,1\n")
    prequent("recalibrate")
    assert (
        records(prequent("scores", "--model", "a", "--format", "json"))[0]["log_score"]
        == "Infinity"
    )


def test_names_stay_text_in_the_terminal_and_in_a_spreadsheet(prequent):
    names = ["=1+1", "[red]x[/red]", "\x1b[2Jx", "予測"]
    rows = "".join(f"f,{name},2024-01-01,2024-01-02,0,1\n" for name in names)
    prequent("ingest", "forecasts", "-", input=HEADER + rows.replace("\x1b[2J", "-"))
    prequent("recalibrate")
    table = prequent("weights").stdout
    assert "[red]x[/red]" in table
    assert "予測" in table
    cells = {
        row["model"]
        for row in csv.DictReader(io.StringIO(prequent("weights", "--format", "csv").stdout))
    }
    assert cells == {"'=1+1", "[red]x[/red]", "'-x", "予測"}
    assert "\x1b" not in prequent("scores", "--model", names[2], status=1).stderr
    assert "\x1b" not in prequent("targets", "set", names[2], "--method", "bma").stderr


def commands(group=None, path=()):
    group = group or typer.main.get_command(app)
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield pytest.param((*path, name), command, id=" ".join((*path, name)))


@pytest.mark.parametrize(("path", "command"), list(commands()))
def test_each_command_has_an_example_that_parses(path, command):
    examples = [
        line.split("prequent ", 1)[1] for line in command.help.splitlines() if "Example: " in line
    ]
    assert examples
    for example in examples:
        words = shlex.split(example)
        assert tuple(words[: len(path)]) == path
        command.make_context(path[-1], words[len(path) :])


def test_help_loads_no_heavy_library():
    code = "import sys, prequent_cli.application, prequent_cli.main\n"
    code += "print({'numpy', 'polars', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_help_groups_the_commands_and_cuts_no_sentence_short(prequent):
    listed = prequent("--help").stdout.split("Load and compute:")[1]
    assert "Commands:" not in listed
    assert "..." not in listed
    assert "--model MODEL" in prequent("scores", "--help").stdout


def test_a_probability_may_be_a_percentage(prequent):
    assert numbers("99.5%,0.07,7%", "--quantiles") == [0.995, 0.07, 0.07]
    prequent("scenarios", "set", "base", "--prior", "60%")
    assert "is 1.6" in prequent("scenarios", "set", "base", "--prior", "160%", status=2).stderr
    assert "'most'" in prequent("scenarios", "set", "base", "--prior", "most", status=2).stderr


def test_a_number_with_a_thousands_mark_is_refused_with_a_remedy(prequent):
    assert "like 1000 or 2.5" in prequent("ask", "--above", "1,000", status=2).stderr
