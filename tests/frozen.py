"""Reads the stores that earlier releases made, through the documented tables.

Run it after ALGORITHM rises, to renew the results that are expected of them.
"""

import gzip
import json
import math
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import sqlalchemy as sa

from prequent import Monitor
from prequent.engine.results import ALGORITHM
from prequent.store import publications, schema, targets, views

FOLDERS = sorted(Path(__file__).parent.glob("store/format_*"))
STORE, KEPT, RESULTS = "store.db.gz", "kept.json.gz", "results.json.gz"

_SERVICE = (
    "jobs",
    "watched_files",
    "copies",
    "acknowledgements",
    "choices",
    "model_rules",
    "scenario_rules",
)
_OF_RESULTS = ("v_weights", "v_scores", "v_targets")


def now():
    return datetime(2024, 6, 2, tzinfo=UTC)


def unpacked(folder, into):
    (into / "frozen.db").write_bytes(gzip.decompress((folder / STORE).read_bytes()))
    return into / "frozen.db"


@contextmanager
def opened(folder, store, scratch):
    """The folder's store, upgraded. On PostgreSQL it is restored from the file."""
    file = unpacked(folder, scratch)
    with Monitor(store if "://" in str(store) else file, now=now) as monitor:
        if not monitor.database.sqlite:
            monitor.restore(file)
        monitor.upgrade(scratch / "backups")
        yield monitor


def assert_same(found, expected, what, *, rounding=False):
    """In any order, and in the expected columns only: a later release may add others."""
    names = sorted({name for row in expected for name in row})

    def ordered(rows):
        def place(row):
            texts = [str(cell) for cell in row if not isinstance(cell, float)]
            return texts, [cell for cell in row if isinstance(cell, float)]

        rows = sorted(([row.get(name) for name in names] for row in rows), key=place)
        return [dict(zip(names, row, strict=True)) for row in rows]

    assert len(found) == len(expected), f"{what}: {len(found)} rows, not {len(expected)}"
    for one, other in zip(ordered(found), ordered(expected), strict=True):
        for name, cell in other.items():
            close = rounding and isinstance(cell, float) and one[name] is not None
            same = math.isclose(one[name], cell, rel_tol=1e-6, abs_tol=1e-9) if close else False
            assert same or one[name] == cell, f"{what}: {name} is {one[name]!r} in {other}"


def save(path, value):
    path.write_bytes(gzip.compress(json.dumps(value, indent=0).encode(), mtime=0))


def load(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def records(rows):
    """Plain values, whatever the library or database, and no nulls."""
    if isinstance(rows, pd.DataFrame):
        rows = rows.to_dict("records")
    plain = [{name: _plain(value) for name, value in row.items()} for row in rows]
    return [{name: value for name, value in row.items() if value is not None} for row in plain]


def _plain(value):
    if value is None or value is pd.NaT or value is pd.NA:
        return None
    if isinstance(value, int | float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return str(value)


def view(monitor, name):
    with monitor.database.read() as connection:
        rows = records(connection.exec_driver_sql(f"SELECT * FROM {name}").mappings())
    for row in rows:
        for name in row.keys() & {"ingested_at", "undone_at", "started_at", "finished_at"}:
            row[name] = datetime.fromisoformat(row[name]).isoformat()
    return rows


def kept(monitor):
    """The inputs, the ledger, the publications and the service's records: all but the cache."""
    tables = {name: view(monitor, name) for name in views.NAMES if name not in _OF_RESULTS}
    for name in ("batches", "runs", "tokens", "notifications"):
        tables[name] = records(getattr(monitor, name)())
    with monitor.database.read() as connection:
        for name in _SERVICE:
            tables[name] = records(connection.execute(sa.select(getattr(schema, name))).mappings())
        tables["publications"] = records(_publications(connection, tables["runs"]))
    return tables | _exported(monitor)


def _publications(connection, done):
    stored = targets.listing(connection)
    for run, target in ((int(row["run"]), row["target"]) for row in done):
        for piece in publications.published(connection, run, stored[target].id):
            about = {"run": run, "target": target, "origin": str(piece.heading.origin)}
            for scenario, model, weight in piece.weights:
                yield about | {"scenario": scenario, "model": model, "weight": weight}
            for form in piece.composite.parts:
                numbers = form.numbers.tolist()
                yield about | {"form": form.name, "labels": form.labels, "numbers": numbers}


def _exported(monitor):
    """Here each number has its meaning: its form, and its parameter, level or category."""
    with tempfile.TemporaryDirectory() as scratch:
        monitor.export_store(scratch)
        files = Path(scratch).rglob("*.parquet")
        manifest = json.loads(Path(scratch, "targets.json").read_bytes())
        return {
            "export": [row for file in files for row in records(pl.read_parquet(file).to_dicts())],
            "manifest": records(
                {name: json.dumps(value, sort_keys=True) for name, value in target.items()}
                for target in manifest
            ),
        }


def published(monitor):
    """What two runs' numbers mean, between the levels that they kept and beyond them."""
    numbers = monitor.runs()["run"].tolist()
    return [
        row | {"run": float(run)}
        for run in (min(numbers), max(numbers))
        for row in records(monitor.forecast(run=run, quantiles=[1e-5, 0.123, 0.5, 0.9]))
    ]


def results(monitor):
    return {
        "scores": records(monitor.scores()),
        "weights": records(monitor.weights(origin="all")),
        "forecast": records(monitor.forecast(quantiles=[0.1, 0.5])),
        "alarms": records(monitor.alarms()[["target", "model", "kind", "raised_at", "state"]]),
    }


def renew_results(folder):
    with tempfile.TemporaryDirectory() as scratch, opened(folder, "", Path(scratch)) as monitor:
        monitor.recalibrate(full=True)
        save(folder / RESULTS, {"algorithm": ALGORITHM, "tables": results(monitor)})


if __name__ == "__main__":
    for each in FOLDERS:
        renew_results(each)
