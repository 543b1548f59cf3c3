"""Every feature through the CLI, Python and HTTP, on a small store and on a large one.

python benchmarks/interfaces.py [FEATURE...]

Each interface fills a store of its own, and each figure is one call, in seconds. The CLI starts a
process for every call. Python and HTTP keep theirs, so only a first use pays for imports.
"""

import http.client
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from math import prod
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import polars as pl

from harness import prequent
from prequent import Monitor
from serving import served
from shapes import BASE, write

SIZES = {"small": BASE | {"series": 3}, "large": BASE | {"series": 500}}
FLIGHTS = Path(__file__).parents[1] / "sample_data/challenger/flights.csv"
FORMULA = "eroded/joints ~ temperature_f"


class Feature(NamedTuple):
    """`route` is None where HTTP does not offer it. One that is `posted` is a file, or empty."""

    words: list
    call: object
    route: str | None
    posted: Path | bytes | None = None


def table(name, *words, **options):
    method = name.replace("-", "_")
    return Feature(
        [name, *words, "--format", "csv"],
        lambda monitor: getattr(monitor, method)(**options),
        f"/api/{name}?{urlencode(options, doseq=True)}",
    )


def ingest(what, file):
    def call(monitor):
        getattr(monitor, f"ingest_{what}")(file)

    return Feature(["ingest", what, file], call, f"/api/{what}", file)


def features(data, out):
    plain = "scores calibration pit coverage errors weights forecast alarms worst-series audit"
    plain += " bounds bounds-record outcomes status"
    one = ["--where", "series=0", "--horizon", "1"]
    return {
        "ingest forecasts": ingest("forecasts", data / "forecasts.parquet"),
        "ingest outcomes": ingest("outcomes", data / "outcomes.parquet"),
        "recalibrate": Feature(["recalibrate"], Monitor.recalibrate, "/api/runs", b""),
        **{name: table(name) for name in plain.split()},
        "scores by series": table("scores", "--by", "series", by="series"),
        "scores as of": table("scores", "--as-of", "1970-01-20", as_of="1970-01-20"),
        "total": table("total", "--horizon", "1", horizon=1),
        "reliability": table("reliability", "--model", "m0", model="m0"),
        "compare": Feature(
            ["compare", "m0", "m1"],
            lambda monitor: monitor.compare("m0", "m1"),
            "/api/compare?first=m0&second=m1",
        ),
        "ask": table("ask", "--above", "100", above=100),
        "suppose": Feature(
            ["suppose", "--outcome", "100", *one],
            lambda monitor: monitor.suppose([100], where={"series": "0"}, horizon=1),
            "/api/suppose?outcomes=100&where=series%3D0&horizon=1",
        ),
        "backtest": table(
            *("backtest", "--method", "equal", "--no-contributions"),
            methods="equal",
            contributions=False,
        ),
        "report": Feature(
            ["report", "-o", out / "cli.html"], lambda monitor: monitor.report(out / "py.html"), "/"
        ),
        "export store": Feature(
            ["export", "store", out / "cli"], lambda monitor: monitor.export_store(out / "py"), None
        ),
        "expand": Feature(
            ["expand", FLIGHTS, FORMULA, "--at", "temperature_f=31"],
            lambda monitor: monitor.expand(FLIGHTS, FORMULA, at={"temperature_f": 31}),
            None,
        ),
    }


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def request(port, feature):
    body = feature.posted.read_bytes() if isinstance(feature.posted, Path) else feature.posted
    kind = "application/vnd.apache.parquet" if body else "application/json"
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        connection.request(
            "GET" if body is None else "POST", feature.route, body, {"Content-Type": kind}
        )
        answer = connection.getresponse()
        text = answer.read()
    if answer.status != 200:
        sys.exit(f"{feature.route} failed: {text[:2000]}")


@contextmanager
def interfaces(shape):
    """A function that gives a feature's three times, and the features."""
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work)
        write(folder, **shape)
        pl.read_parquet(folder / "forecasts").write_parquet(folder / "forecasts.parquet")
        with served(folder) as port, Monitor(folder / "python.db") as monitor:

            def measure(feature):
                return (
                    prequent(folder / "cli.db", *feature.words).seconds,
                    timed(feature.call, monitor),
                    feature.route and timed(request, port, feature),
                )

            yield measure, features(folder, folder)


def main(chosen=()):
    rows = {}
    for shape in SIZES.values():
        with interfaces(shape) as (measure, named):
            for name, feature in named.items():
                if not chosen or name in chosen or feature.posted is not None:
                    rows.setdefault(name, []).extend(measure(feature))
    sizes = (f"{name}: {prod(shape.values()):,} forecasts" for name, shape in SIZES.items())
    print(f"{'':<18}" + "".join(f"{size:>27}" for size in sizes))
    print(f"{'seconds':<18}" + f"{'CLI':>11}{'Python':>8}{'HTTP':>8}" * len(SIZES))
    for name, times in rows.items():
        cells = ("" if each is None else f"{each:.2f}" for each in times)
        print(f"{name:<18}" + ("{:>11}{:>8}{:>8}" * len(SIZES)).format(*cells))


if __name__ == "__main__":
    main(sys.argv[1:])
