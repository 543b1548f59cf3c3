"""The report and the dashboard, in a real browser."""

import csv
import io
import json
import re
import shlex
import socket
from pathlib import Path
from threading import Thread

import httpx2
import pytest
import uvicorn
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from prequent import Monitor
from prequent.web.app import create_app


@pytest.fixture(scope="module")
def file(filled, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    filled.report(path)
    return path.as_uri()


@pytest.fixture(scope="module")
def dashboard(filled):
    server = uvicorn.Server(uvicorn.Config(create_app(filled), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


def drawn(page, chart):
    page.wait_for_selector("body[aria-busy=false]")
    return page.locator(f".shown [data-chart={chart}] svg")


def choose(page, name, value):
    page.locator(f".shown [data-pick={name}]").select_option(value)
    chart = page.locator(f".shown [data-chart={'fan' if name == 'series' else 'pit'}]")
    expect(chart).to_have_attribute("data-drawn", re.compile(re.escape(value)))


def slide(page, name, value):
    page.locator(".shown .slider", has_text=name).locator("input").fill(str(value))


def shown(page, figure, column):
    text = page.locator(f".shown [data-figure={figure}] .{column}").inner_text()
    return float(text.rstrip("%")) / (100 if text.endswith("%") else 1)


def asked(page, prequent, store):
    """What the command that the page shows answers."""
    words = shlex.split(page.locator(".shown .command").inner_text())[1:]
    rows = json.loads(prequent(*words, "--db", store, "--format", "json").stdout)
    return {row["answer"]: row["value"] for row in rows}


def test_every_chart_draws_marks_and_the_page_fits_a_phone(visit, file):
    page = visit(file, viewport={"width": 360, "height": 700}, color_scheme="dark")
    marks = page.locator("figure").evaluate_all(
        "all => all.map(figure => figure.querySelectorAll('.role-mark > *').length)"
    )
    assert len(marks) == 20
    assert min(marks) > 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("article:visible").count() == 1
    page.emulate_media(media="print")
    assert page.locator("article:visible").count() == 4


def test_choices_change_the_charts_and_travel_in_the_link(visit, file, sample):
    page = visit(file)
    assert "50" in drawn(page, "fan").locator(".role-axis-label text").all_text_contents()
    choose(page, "series", sample.series[1])
    page.get_by_role("button", name="=1+1").press("Enter")
    expect(page.locator(".shown .lead:visible")).to_contain_text("=1+1 · too narrow")
    again = visit(page.url)
    levels = drawn(again, "fan").locator(".role-axis-label text").all_text_contents()
    assert "20" in levels
    assert "50" not in levels
    heights = (
        drawn(again, "pit")
        .locator(".mark-rect")
        .nth(1)
        .locator("path")
        .evaluate_all("bars => bars.map(bar => bar.getBBox().height)")
    )
    assert heights[0] > 3 * heights[4] < heights[9]
    again.get_by_role("link", name="rain").click()
    expect(again.locator(".shown .eyebrow")).to_have_text("rain · round 29")


def test_names_stay_text_in_tables_charts_and_downloads(visit, file, sample, filled):
    page = visit(file)
    names = page.locator(".shown .board tbody th")
    assert {*names.all_inner_texts()} == {"composite", *sample.models}
    labels = drawn(page, "spread").locator("text").all_text_contents()
    assert all(any(label.startswith(name[:20]) for label in labels) for name in sample.models)
    page.get_by_role("button", name="95% held").first.click()
    assert names.first.inner_text() == "=1+1"
    page.get_by_role("button", name="95% held").first.click()
    assert names.last.inner_text() == "=1+1"
    with page.expect_download() as download:
        page.locator(".shown [data-download=pit]").click()
    text = Path(download.value.path()).read_text(encoding="utf-8-sig")
    shares = [
        float(row["share"]) for row in csv.DictReader(io.StringIO(text)) if row["model"] == "'=1+1"
    ]
    assert shares == pytest.approx(
        list(filled.pit(target="sales", model="=1+1")["share"]), abs=1e-6
    )


def test_offline_sliders_agree_with_the_command(visit, file, prequent, filled_store, filled):
    page = visit(f"{file}#target=price")
    audit = filled.audit(target="price").iloc[0]
    for part in "between_scenarios", "between_models", "within_models":
        assert shown(page, part, "mixture") == round(audit[part] / audit["variance"], 2)
    before, curve = shown(page, "tail", "mixture"), drawn(page, "density").inner_html()
    for name, value in ("boom", 0.7), ("Threshold", 50), ("^b", 0.8), ("^a", 0), ("flat", 0):
        if name.startswith("^"):
            page.locator(f".shown [data-kind=model][data-name={name[1:]}]").fill(str(value))
        else:
            slide(page, name, value)
        expected = asked(page, prequent, filled_store)["prior mixture"]
        assert shown(page, "tail", "mixture") == pytest.approx(expected, rel=6e-3)
    assert shown(page, "between_scenarios", "mixture") == 0
    assert drawn(page, "density").inner_html() != curve
    page.locator(".shown .reset").click()
    assert shown(page, "mean", "mixture") == pytest.approx(audit["mean"], rel=1e-3)
    assert before == pytest.approx(0.1, abs=0.03)


def test_the_dashboards_composite_follows_the_sliders(visit, dashboard, prequent, filled_store):
    page = visit(f"{dashboard}?target=sales&origin=2024-02-03")
    before = shown(page, "tail", "composite")
    assert before == pytest.approx(asked(page, prequent, filled_store)["composite"], rel=6e-3)
    slide(page, "script", 0)
    slide(page, "[red]", 0.02)
    expect(page.locator(".waiting")).to_have_count(0)
    answers = asked(page, prequent, filled_store)
    assert shown(page, "tail", "composite") == pytest.approx(answers["composite"], 6e-3, 1e-6)
    assert shown(page, "tail", "composite") < before / 2


def test_the_dashboard_steps_back_in_time_and_keeps_the_choices(visit, dashboard, sample):
    page = visit(f"{dashboard}?target=sales")
    choose(page, "series", sample.series[1])
    page.get_by_label("As known").select_option("2024-03-02")
    expect(page.locator(".eyebrow")).to_have_text("sales · round 2024-03-02")
    page.get_by_role("link", name="Earlier").click()
    expect(page.locator(".eyebrow")).to_have_text("sales · round 2024-02-24")
    expect(page.locator("[data-pick=series]")).to_have_value(sample.series[1])
    expect(page.locator(".facts div", has_text="Outcomes known").locator("dd")).to_have_text("14")


def test_the_dashboard_refuses_what_it_does_not_have(dashboard):
    missing = httpx2.get(dashboard, params={"target": "<img src=x>"})
    assert missing.status_code == 404
    assert "&lt;img src=x&gt;" in missing.text
    assert httpx2.get(dashboard, params={"target": "sales", "origin": "1999"}).status_code == 404
    question = {"target": "price", "origin": "2020", "horizon": 1, "above": 20}
    for priors, status in ("{}", 200), ('{"a": -1}', 422), ("[", 422), ('{"*": 0}', 422):
        answer = httpx2.get(f"{dashboard}dashboard/what-if", params=question | {"priors": priors})
        assert answer.status_code == status, answer.text


def test_the_dashboard_of_an_empty_store_says_what_to_do(tmp_path):
    client = TestClient(create_app(Monitor(tmp_path / "new.db")), "http://localhost")
    assert "There are no forecasts yet" in client.get("/").text
