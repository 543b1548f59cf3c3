import shutil
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from prequent import Monitor

# Each model's stated standard deviation. The truth is 1.
SPREADS = {"</script><script>alert(1)</script>": 1.0, "=1+1": 0.2, "[red]*予測|": 1.0}
SERIES = {"<b>north</b>": 50.0, "-2+3": 20.0}
ROUNDS = 24
FIRST = date(2024, 1, 6)


def week(number):
    return FIRST + timedelta(weeks=number)


class Sample:
    """Seeded inputs, in which names are all that a page or a spreadsheet might misread."""

    models, series, week = list(SPREADS), list(SERIES), staticmethod(week)

    def __init__(self, spreads=SPREADS, series=SERIES, rounds=ROUNDS):
        random = np.random.default_rng(3)
        self.forecasts = pl.DataFrame(
            [
                ("sales", model, name, week(round_), week(round_ + ahead), level + shift / 10, sd)
                for round_ in range(rounds)
                for shift, (model, sd) in enumerate(spreads.items())
                for name, level in series.items()
                for ahead in (1, 2)
            ],
            ["target", "model", "series", "origin", "time", "mean", "sd"],
            orient="row",
        )
        first = pl.DataFrame(
            [
                ("sales", name, week(time), week(time), level + random.normal())
                for time in range(1, rounds)
                for name, level in series.items()
            ],
            {"target": str, "series": str, "time": pl.Date, "as_of": pl.Date, "value": float},
            orient="row",
        )
        revised = first.with_columns(pl.col("as_of") + timedelta(weeks=1), pl.col("value") + 0.1)
        self.outcomes = pl.concat([first, revised.filter(pl.col("as_of") < week(rounds))])

    def into(self, monitor, until=date.max):
        monitor.ingest_forecasts(self.forecasts.filter(pl.col("origin") <= until))
        if len(known := self.outcomes.filter(pl.col("as_of") <= until)):
            monitor.ingest_outcomes(known)
        monitor.recalibrate()
        return monitor


def add_others(monitor):
    """A target of each other form. In `price`, one model skips a scenario and one states none."""
    random = np.random.default_rng(4)
    price = pl.DataFrame(
        [
            ("a", "<i>boom</i>", 30.0, 4.0),
            ("a", "bust", 10.0, 2.0),
            ("a", "flat", 20.0, 2.0),
            ("b", "<i>boom</i>", 36.0, 6.0),
            ("b", "flat", 23.0, 3.0),
            ("c", None, 21.0, 8.0),
        ],
        ["model", "scenario", "mean", "sd"],
        orient="row",
    )
    monitor.ingest_forecasts(price.with_columns(target=pl.lit("price"), origin=2020, time=2025))
    monitor.set_scenario("flat", prior=0.5)
    days = pl.DataFrame({"origin": range(30), "time": range(1, 31), "chance": random.random(30)})
    for model, power in ("a", 1), ("b", 3):
        chance = pl.col("chance") ** power
        own = days.select("origin", "time", model=pl.lit(model), probability=chance)
        monitor.ingest_forecasts(own, target="rain")
        other = own.with_columns(category=pl.lit("down"), probability=1 - pl.col("probability"))
        both = pl.concat([own.with_columns(category=pl.lit("up")), other])
        monitor.ingest_forecasts(both, target="trend")
    happened = days.select("time", value=(pl.col("chance") > random.random(30)).cast(int))
    monitor.ingest_outcomes(happened, target="rain")
    named = pl.col("value").replace_strict({0: "down", 1: "up"})
    monitor.ingest_outcomes(happened.with_columns(named), target="trend")
    monitor.recalibrate()


@pytest.fixture(scope="session")
def sample():
    return Sample


@pytest.fixture(scope="session")
def filled_store(tmp_path_factory):
    return tmp_path_factory.mktemp("reporting") / "prequent.db"


@pytest.fixture(scope="session")
def filled(filled_store):
    """A store that tests only read."""
    with Monitor(filled_store) as monitor:
        add_others(Sample().into(monitor))
        yield monitor


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := next(filter(None, found), None)):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page and waits for its charts. Any console message or outside request fails."""
    faults, contexts = [], []

    def open_page(url, **options):
        home = url.partition("?")[0].partition("#")[0]
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith((home, "blob:")) or faults.append(r.url))
        page.goto(url)
        page.wait_for_selector("body[aria-busy=false]")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
