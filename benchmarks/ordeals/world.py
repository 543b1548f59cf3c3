"""A seeded world of daily rounds, and what must hold of a store that has taken them."""

import multiprocessing
import pkgutil
import random
import sys
from datetime import date, timedelta
from importlib.util import find_spec
from pathlib import Path

import xxhash
from polars.testing import assert_frame_equal

from prequent.monitor import alarms, forecasts, intake, listings, scores, upkeep
from prequent.monitor.recalibration import recalibrate
from prequent.store import schema

FIRST_DAY = date(2025, 1, 1)
SERIES = ("north", "south", "east")
# The standard deviation that each model states. The true one is 2.
MODELS = {"sound": 2.0, "timid": 4.0, "brash": 0.3}
PER_ROUND = len(SERIES) * len(MODELS)
RESULT_TABLES = [each for each in schema.metadata.sorted_tables if "number" in each.primary_key.c]

_PLUGINS = Path(find_spec("apprise").origin).with_name("plugins")

# Children start in a few milliseconds, so a kill lands in their work and not in their imports.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        *("prequent.monitor.api", "alembic.command", "alembic.config", "filelock", "psycopg"),
        *(each.name for each in pkgutil.iter_modules([str(_PLUGINS)], "apprise.plugins.")),
        *sys.modules.keys() & {"pytest"},  # A child imports the script that started its parent.
    ]
)


def day(number):
    return FIRST_DAY + timedelta(days=number)


def _truth(series, number):
    return round(random.Random(f"{series} {number}").gauss(50, 5), 3)


def forecast_table(number, models=MODELS, target="load"):
    rows = []
    for model, sd in models.items():
        for series in SERIES:
            mean = random.Random(f"{model} {series} {number}").gauss(_truth(series, number + 1), 2)
            rows.append(f"{model},{target},{series},{day(number)},{day(number + 1)},{mean},{sd}\n")
    return "model,target,series,origin,time,mean,sd\n" + "".join(rows)


def outcome_table(number, target="load"):
    rows = (f"{target},{s},{day(number)},{_truth(s, number)},{day(number)}\n" for s in SERIES)
    return "target,series,time,value,as_of\n" + "".join(rows)


def land(folder, number):
    """Writes that day's forecasts and outcomes, and gives the two files."""
    files = [folder / kind / f"{day(number)}.csv" for kind in ("forecasts", "outcomes")]
    for file, table in zip(files, (forecast_table, outcome_table), strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(table(number))
    return files


def take(workspace, folder, numbers):
    sent, seen = zip(*(land(folder, number) for number in numbers), strict=True)
    intake.ingest_forecasts(workspace, sent)
    intake.ingest_outcomes(workspace, seen)


def stored_rounds(workspace):
    """The origins of the stored forecast files, each of which must be whole."""
    assert upkeep.check(workspace) == []
    batches = listings.batches(workspace).frame.filter(kind="forecasts")
    assert set(batches["forecasts"]) == {PER_ROUND}
    assert listings.models(workspace).frame["forecasts"].sum() == PER_ROUND * len(batches)
    return {(date.fromisoformat(name[-14:-4]) - FIRST_DAY).days for name in batches["source"]}


def results(workspace):
    return [
        forecasts.forecast(workspace, origin="all", quantiles=[0.05, 0.5]).frame,
        forecasts.weights(workspace, origin="all").frame,
        scores.scores(workspace, by=["origin", "series"]).frame,
        alarms.alarms(workspace).frame.select("model", "kind", "raised_at", "evidence"),
    ]


def stored_bits(workspace):
    """A digest of each table of results, exactly as it is stored."""
    digests = {table.name: xxhash.xxh3_128() for table in RESULT_TABLES}
    with workspace.database.read() as connection:
        for table in RESULT_TABLES:
            for row in connection.execute(table.select().order_by(*table.primary_key)):
                for value in row:
                    digests[table.name].update(
                        value if type(value) is bytes else repr(value).encode()
                    )
    return {name: digest.hexdigest() for name, digest in digests.items()}


def assert_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert_frame_equal(one, other, check_exact=True)


def assert_next_run_equals_full(workspace):
    recalibrate(workspace)
    incremental = results(workspace)
    recalibrate(workspace, full=True)
    assert_same(incremental, results(workspace))
