"""Requests a second and latency of `prequent serve`, idle and during a recalibration.

python benchmarks/serving.py STORE [--seconds 8] [--clients 4]

It works on a copy of STORE, a SQLite file with results, and on a server of its own on loopback.
Reads are of the target with most rounds. Posts are of nine forecasts each.
"""

import argparse
import http.client
import itertools
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import quote

import numpy as np

from ordeals import world
from prequent import Monitor
from prequent.store.backups import back_up

_MOST_REQUESTS = 50_000  # from one client in one measurement
_MOST_RUNS = 1000
_QUIET = "".join(f"[{job}]\nschedule = 'off'\n" for job in ("recalibrate", "report", "backup"))


@contextmanager
def served(folder):
    (folder / "prequent.toml").write_text(_QUIET)
    words = ["serve", "--port", "0", "--db", "copy.db"]
    command = [sys.executable, "-c", "from prequent_cli.main import main; main()", *words]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in process.stderr)
            yield int(next(filter(None, found))[1])
        finally:
            process.terminate()


def call(connection, method, path, body=None):
    headers = {"Content-Type": "application/json" if path == "/api/runs" else "text/csv"}
    connection.request(method, path, body, headers)
    answer = connection.getresponse()
    text = answer.read()
    assert answer.status == 200, text


def client(port, request, seconds):
    waits, deadline = [], time.perf_counter() + seconds
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        while (began := time.perf_counter()) < deadline and len(waits) < _MOST_REQUESTS:
            call(connection, *request())
            waits.append(time.perf_counter() - began)
    return waits


@contextmanager
def recalibrating(port, target):
    done, body = threading.Event(), json.dumps({"full": True, "target": [target]})

    def again_and_again():
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=1800)) as connection:
            for _ in itertools.takewhile(lambda _: not done.is_set(), range(_MOST_RUNS)):
                call(connection, "POST", "/api/runs", body)

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(again_and_again)
        try:
            yield
        finally:
            done.set()
            running.result()


def measure(port, state, requests, options):
    for name, request in requests.items():
        began = time.perf_counter()
        with ThreadPoolExecutor(options.clients) as pool:
            one = partial(client, port, request)
            waits = np.concatenate(list(pool.map(one, [options.seconds] * options.clients)))
        rate = len(waits) / (time.perf_counter() - began)
        median, worst = 1000 * np.percentile(waits, [50, 99])
        print(f"| {state} | {name} | {len(waits):,} | {rate:,.1f} | {median:,.0f} | {worst:,.0f} |")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("store")
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--clients", type=int, default=4)
    options, count = parser.parse_args(), itertools.count()
    with tempfile.TemporaryDirectory() as folder, Monitor(options.store) as monitor:
        largest = monitor.targets().sort_values(["rounds", "models"]).iloc[-1]
        target = largest["target"]
        keys = "".join(f"&key={quote(key)}" for key in largest["keys"].split(", ") if key)
        composite = monitor.forecast(target=target, quantiles=[0.25, 0.5, 0.75])
        sample = composite.head(27).drop(columns="model").to_csv(index=False)
        back_up(monitor.database, Path(folder, "copy.db"), monitor.now())
        only = f"target={quote(target)}&limit=100"
        requests = {
            "forecast page": lambda: ("GET", f"/api/forecast?{only}"),
            # No two ask alike, so none is answered from memory.
            "forecast, computed": lambda: (
                "GET",
                f"/api/forecast?{only}&quantiles=0.5{next(count)}1",
            ),
            "scores page": lambda: ("GET", f"/api/scores?{only}"),
            "post to a small target": lambda: (
                "POST",
                "/api/forecasts",
                world.forecast_table(next(count)),
            ),
            "post to that target": lambda: (
                "POST",
                f"/api/forecasts?model=m{next(count)}{keys}",
                sample,
            ),
        }
        print("| State | Request | Count | A second | Median, ms | 99th percentile, ms |")
        print("|---|---|---|---|---|---|")
        with served(Path(folder)) as port:
            measure(port, "idle", requests, options)
            with recalibrating(port, target):
                measure(port, "recalibrating", requests, options)


if __name__ == "__main__":
    main()
