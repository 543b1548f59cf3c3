"""The demos against figures that were computed independently from the papers' data."""

import io
import subprocess
import sys

import pandas as pd
from typer.testing import CliRunner

from prequent_cli.application import app

CHALLENGER = {
    "cloglog: temperature_f": (0.282, 0.959, 0.0155),
    "logit: temperature_f": (0.286, 0.900, 0.0227),
    "probit: temperature_f": (0.300, 0.854, 0.0330),
    "logit: temperature_f + pressure_psi": (0.064, 0.878, 0.0307),
    "logit: temperature_f^2": (0.063, 0.534, 0.2077),
    "no effect": (0.005, 0.054, 0.0004),
}


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def table(folder, command):
    output = run(command, "--db", folder / "prequent.db", "--format", "csv").stdout
    return pd.read_csv(io.StringIO(output))


def test_challenger(tmp_path):
    assert (
        "temperature_f=31 (data: 53 to 81)" in run("demo", "challenger", "--dir", tmp_path).stderr
    )
    weights = table(tmp_path, "weights").set_index("model")["weight"]
    rows = pd.read_csv(tmp_path / "structures.csv", index_col="model")
    found = {
        model: (round(weight, 3), round(rows["mean"][model], 3), round(rows["sd"][model] ** 2, 4))
        for model, weight in weights.items()
    }
    assert found == CHALLENGER
    audit = table(tmp_path, "audit").iloc[0]
    assert round(audit["mean"], 3) == 0.874
    assert [round(audit[f"{part}_models"], 4) for part in ("within", "between")] == [0.0359, 0.0131]


def test_darwin(tmp_path):
    lines = run("demo", "darwin", "--dir", tmp_path).stdout.splitlines()
    printed = [line.split()[-4] for line in lines if line.endswith("not in Draper")]
    assert printed == ["20.93", "10.53", "22.26", "10.12", "0.0249", "0.0241"]
    # The mixture's own variance, without what tabulating the composite adds.
    audit = table(tmp_path, "audit").iloc[0]
    assert round((audit["variance"] - audit["adjustment"]) ** 0.5, 2) == 10.12


def test_the_fitting_libraries_load_only_when_needed():
    script = (
        "import sys, prequent_cli.application, prequent.monitor.api\n"
        "sys.exit(bool({'statsmodels', 'formulaic'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
