import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt
from polars.testing import assert_frame_equal
from rich.cells import cell_len

from prequent import Monitor, PrequentError, UsageError
from prequent.reporting.charts.palette import HUES, colours
from prequent.reporting.report.figures import figures
from prequent.store import copies
from worlds import normal_world

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(scope="module")
def report(filled):
    return filled.report()


def test_the_leaderboard_is_the_tables_of_scores_verdicts_and_weights(filled, report, sample):
    board = report.dossiers[0].record.board.to_pandas().set_index("model")
    scores = filled.scores(target="sales").set_index("model")
    verdicts = filled.calibration(target="sales").set_index("model")["verdict"]
    weights = filled.weights(target="sales", origin=sample.week(23)).set_index("model")["weight"]
    assert list(board.index) == list(scores.index)
    assert board["relative_skill"].to_dict() == pytest.approx(scores["relative_skill"].to_dict())
    assert board["verdict"].to_dict() == verdicts.to_dict()
    assert board["weight"].dropna().to_dict() == weights.to_dict()


def test_the_fan_has_the_composite_the_envelope_and_the_outcomes(filled, sample):
    chosen = {"target": "sales", "where": {"series": sample.series[1]}}
    tables = filled.chart("fan", **chosen).tables
    assert list(tables["composite"]["high_95"]) == list(
        filled.forecast(quantiles=0.975, **chosen)["value"]
    )
    upper = tables["envelope"].filter(side="upper")["bound"]
    assert list(upper) == list(filled.bounds(quantiles=0.975, **chosen)["upper"])
    assert list(tables["outcomes"]["outcome"]) == list(filled.outcomes(**chosen)["value"])


def test_each_form_gets_the_charts_that_suit_it(report):
    charts = {each.name: set(figures(each, report.colours)) for each in report.dossiers}
    record = {"pit", "coverage", "errors", "weakness"}
    assert charts == {
        "sales": {"fan", "spread", "audit", "density", "weights", *record},
        "price": {"spread", "audit", "density", "weights", "scenarios"},
        "rain": {"fan", "reliability", "weights"},
        "trend": {"fan", "reliability", "weights"},
    }


def test_a_report_on_one_model_speaks_of_that_model_and_its_alarms(filled):
    report = filled.report(model="=1+1")
    (dossier,), found = report.dossiers, report.findings["sales"]
    assert (found.tone, found.headline) == ("bad", "=1+1 is overconfident")
    assert set(dossier.record.board["model"]) == {"composite", "=1+1"}
    assert set(dossier.alarms["model"]) == {"=1+1"}
    assert found.actions[0].text == "Widen its intervals."
    assert not any(action.command for action in found.actions), "the team has no store"


def test_a_step_back_shows_only_what_was_known_then(filled, monitor, sample):
    moment = sample.week(15)
    then, back = (
        sample().into(monitor, moment).report(),
        filled.report(target="sales", as_of=moment),
    )
    assert back.text() == then.text()
    ours, theirs = (figures(each.dossiers[0], then.colours) for each in (back, then))
    assert ours.keys() == theirs.keys()
    for name, chart in ours.items():
        for key, rows in chart.tables.items():
            assert_frame_equal(rows, theirs[name].tables[key], check_row_order=False)


def test_changes_count_from_the_round_that_the_previous_run_published(monitor, sample):
    inputs = sample(rounds=8)
    inputs.into(monitor, sample.week(4))
    last = (pl.col("origin") == sample.week(7)) & (pl.col("model") == "=1+1")
    inputs.forecasts = inputs.forecasts.filter(~last)
    found = inputs.into(monitor).report().findings["sales"]
    news = "Since 2024-02-03: 3 new rounds, 6 new outcomes and 6 revised outcomes."
    assert found.changes[0] == news
    assert "=1+1 dropped out." in found.changes
    assert found.actions[-1].text == "Ask =1+1 for the missing forecasts."
    earlier = monitor.report(since=sample.week(1)).findings["sales"]
    assert earlier.changes[0].startswith("Since 2024-01-13: 6 new rounds")


def test_a_round_that_most_models_missed_comes_with_a_warning(monitor, sample):
    inputs = sample(rounds=3)
    kept = (pl.col("origin") < sample.week(2)) | (pl.col("model") == "=1+1")
    inputs.forecasts = inputs.forecasts.filter(kept)
    trust = inputs.into(monitor).report().findings["sales"].trust
    assert trust[0] == "Take care: the newest round has only 1 of the 3 recent models."


def test_changes_count_from_the_services_previous_report(store, sample, tmp_path):
    inputs, moment = sample(rounds=5), datetime(2025, 1, 1, tzinfo=UTC)
    with Monitor(store, now=lambda: moment) as monitor:
        inputs.into(monitor, sample.week(1))
        with monitor.database.write() as connection:
            copies.add(connection, tmp_path / "report.html", "report", moment)
        for week in 3, 4:
            moment += timedelta(days=1)
            inputs.into(monitor, sample.week(week))
        assert monitor.report().findings["sales"].changes[0].startswith("Since 2024-01-13: 3 new")


def test_a_restated_round_also_shows_what_was_published(monitor, sample):
    sample(rounds=3).into(monitor)
    assert "published" not in monitor.chart("fan").tables
    monitor.set_models("=1+1", prior=50)
    assert monitor.report().findings["sales"].actions[0].command == "prequent recalibrate"
    monitor.recalibrate()
    tables, own = monitor.chart("fan").tables, {"where": {"series": sample.series[0]}}
    published = monitor.forecast(run=1, quantiles=0.975, **own)
    assert list(tables["published"]["high_95"]) == list(published["value"])
    assert (tables["composite"]["high_95"] < tables["published"]["high_95"]).all()


def test_one_model_and_no_outcomes(monitor, sample):
    report = sample({"only": 1.0}, rounds=1).into(monitor).report()
    assert report.findings["sales"].headline == "No outcome has tested the combined forecast yet"
    assert set(figures(report.dossiers[0], report.colours)) == {"fan", "spread", "audit"}
    assert "Leaderboard" not in report.html()


def test_a_benchmark_alone_is_the_subject_since_there_is_no_composite(monitor, sample):
    monitor.set_models("*", role="benchmark")
    report = sample({"naive": 0.2}, rounds=12).into(monitor).report()
    assert report.findings["sales"].headline == "naive is overconfident"
    assert "composite" not in report.text()


def test_many_series_are_cut_to_fit_and_the_page_says_so(monitor, sample, tmp_path):
    series = {f"shop {number}": 10.0 + number for number in range(1100)}
    report = sample(series=series, rounds=3).into(monitor).report(tmp_path / "report.html")
    shown = report.dossiers[0].outlook.series
    assert shown[0] == "shop 1099"
    assert "the largest 1,000 of 1,100 series" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.html").stat().st_size < 3e6
    assert monitor.report(series="shop 0").dossiers[0].outlook.series[0] == "shop 0"


def test_the_terminal_form_fits_80_columns_and_keeps_names(filled, filled_store, prequent, sample):
    text = prequent("report", "--db", filled_store).stdout
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "[red]*予測|" in text
    assert "\x1b" not in text
    bars = next(line for line in text.splitlines() if line.startswith("=1+1 ")).split()[-3]
    assert bars[0] > bars[4] < bars[-1]


def test_names_stay_text_in_markdown(report, sample):
    tokens = MarkdownIt().enable("table").parse(report.markdown())
    pieces = [child for token in tokens for child in token.children or ()]
    assert {piece.type for piece in pieces} <= {
        "text",
        "strong_open",
        "strong_close",
        "code_inline",
    }
    assert set(sample.models) <= {piece.content for piece in pieces}


def test_every_chart_is_drawn_as_svg_with_names_as_text(report, sample):
    for dossier in report.dossiers:
        for name, chart in figures(dossier, report.colours).items():
            if chart.follows == "series":
                chart = chart.only(dossier.outlook.series[0])
            drawing = ElementTree.fromstring(chart.svg())
            marks = [g for g in drawing.iter(f"{SVG}g") if "role-mark" in g.get("class", "")]
            assert any(len(group) for group in marks), (dossier.name, name)
            assert not list(drawing.iter(f"{SVG}script"))
    labels = {text.text for text in ElementTree.fromstring(report.chart("pit").svg()).iter()}
    assert {"composite", *sample.models[1:]} <= labels


def test_the_commands_write_each_kind_of_file(filled, filled_store, prequent, tmp_path):
    starts = {"new/r.html": b"<!doctype", "r.md": b"## rain", "c.png": b"\x89PNG", "c.svg": b"<svg"}
    for name, start in starts.items():
        words = ["chart", "reliability"] if name.startswith("c") else ["report"]
        prequent(*words, "--target", "rain", "--db", filled_store, "--output", tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)


def test_refusals_name_the_way_out(filled, tmp_path):
    with pytest.raises(UsageError, match=r"End it in \.html or \.md"):
        filled.report(tmp_path / "report.pdf")
    with pytest.raises(UsageError, match="The charts are: fan, reliability, weights"):
        filled.chart("pit", target="rain")
    (tmp_path / "file").touch()
    with pytest.raises(PrequentError, match="cannot be written"):
        filled.report(tmp_path / "file" / "report.md", target="price")
    with pytest.raises(PrequentError, match="There is no store"):
        Monitor(tmp_path / "absent.db").report()
    assert (
        filled.report(target="sales", start="2030-01-01").text() == "No round fits the selection.\n"
    )


def test_models_that_meet_in_any_target_never_share_a_colour():
    rankings = [list("abcdefghij"), list("jxyz"), list("uvw")]
    given = colours(rankings)
    for ranking in rankings:
        own = [given[model] for model in ranking if model in given]
        assert len(own) == len(set(own))
    assert {*"abcdefghjxyzuvw"} <= given.keys()
    assert colours([list("ba")]) == colours([list("ab")])
    assert given["u"] == HUES[0]


def test_other_commands_do_not_load_the_report(filled, filled_store):
    script = (
        "import sys; from prequent_cli.application import app;"
        "app(['scores'], standalone_mode=False);"
        "heavy = ('jinja2', 'vl_convert', 'prequent.reporting.report');"
        "print([name for name in sys.modules if name.startswith(heavy)])"
    )
    environment = os.environ | {"PREQUENT_DB": str(filled_store)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.stdout.splitlines()[-1] == b"[]"


def test_a_key_may_have_the_name_of_one_of_the_reports_own_columns(monitor, sample):
    forecasts = sample(rounds=1).forecasts.rename({"series": "weight"})
    monitor.ingest_forecasts(forecasts, keys=["weight"])
    monitor.recalibrate()
    tasks = monitor.report().dossiers[0].outlook.mixer.tasks
    assert set(tasks["series"]) == set(sample.series)
    assert '{"weight":"-2+3"}' in set(tasks["where"])


def test_the_leaderboard_squares_each_verdict_with_the_alarms(filled, report, tmp_path):
    said = filled.calibration(target="sales").set_index("model")["alarms"].dropna()
    remarks = report.dossiers[0].record.remarks
    assert remarks
    assert remarks == said.str.replace("_", " ").to_dict()
    report.write(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(f'class="remark">Alarms: {remark}.' in page for remark in remarks.values())


def test_a_short_run_of_whole_times_has_each_label_once(play, tmp_path):
    play(normal_world(0, rounds=3, bias=[0, 1])).chart("fan").save(tmp_path / "fan.svg")
    labels = [each.text for each in ElementTree.parse(tmp_path / "fan.svg").iter(f"{SVG}text")]
    assert [label for label in labels if label in ("1", "2", "3")] == ["1", "2", "3"]


def test_outcomes_after_the_newest_round_are_told_apart(play):
    text = play(normal_world(0, rounds=3, series=2, bias=[0, 1])).report().text()
    assert "2 more outcomes came too late for the newest round." in text
