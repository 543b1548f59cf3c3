import json
import re
import runpy

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from prequent.resources import shipped


def table(prequent, folder, *words):
    return json.loads(prequent(*words, "--db", folder / "prequent.db", "--format", "json").stdout)


def test_the_demo_finds_the_overconfident_model_and_the_change_of_regime(prequent, tmp_path):
    said = prequent("demo", "--dir", tmp_path).stdout
    assert "trend is too narrow" in said
    assert f"prequent alarms --db {tmp_path / 'prequent.db'}" in said
    assert (tmp_path / "report.html").stat().st_size > 10_000
    seasonal = table(prequent, tmp_path, "weights", "--origin", "all", "--model", "seasonal")
    assert seasonal[55]["weight"] > 0.4 > 0.1 > seasonal[-1]["weight"]


def test_the_oil_demo_gives_drapers_three_variances(prequent, tmp_path):
    prequent("demo", "oil", "--dir", tmp_path)
    (audit,) = table(prequent, tmp_path, "audit")
    names = ("mean", "between_scenarios", "between_models", "within_models")
    assert [round(audit[name], 2) for name in names] == [46.08, 355.67, 363.24, 177.64]


def test_a_demo_can_run_again_but_leaves_other_data_alone(prequent, tmp_path):
    for _ in range(2):
        said = prequent("demo", "plus-or-times", "--dir", tmp_path).stdout
        figures = [
            float(figure) for figure in re.findall(r" (0\.\d{5}) ", said.split("computed")[1])
        ]
        assert figures == pytest.approx([0.8032, 0.7538, 0.05273, 0.02584], rel=1e-4)
    assert "holds other data" in prequent("demo", "oil", "--dir", tmp_path, status=1).stderr


def test_the_sample_files_are_what_their_script_writes(tmp_path):
    runpy.run_path(str(shipped("sample_data") / "generate.py"))["write"](tmp_path)
    written = sorted(tmp_path.rglob("*.csv"))
    assert len(written) == 3
    for path in written:
        kept = shipped("sample_data") / path.relative_to(tmp_path)
        assert_frame_equal(pl.read_csv(path), pl.read_csv(kept), abs_tol=0.11)
