"""Made `store.db.gz`, a small store of format 1 with every kind of record, and `kept.json.gz`.

Neither is ever made again: they stand for the stores that users have. A later format gets a
folder of its own. After ALGORITHM rises, `python tests/frozen.py` renews the expected results.
"""

import contextlib
import gzip
import itertools
import json
import sys
import tempfile
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).parents[2]))

import frozen
from prequent import Monitor
from prequent.store import copies, jobs, outbox

FAMILIES = {
    "normal": {"mean": 0.5, "sd": 0.25},
    "t": {"location": 0.4, "scale": 0.2, "df": 5},
    "laplace": {"location": 0.6, "scale": 0.1},
    "logistic": {"location": -0.1, "scale": 0.3},
    "lognormal": {"meanlog": -1, "sdlog": 0.5},
    "gamma": {"shape": 2, "rate": 5},
    "beta": {"shape1": 2, "shape2": 3},
    "uniform": {"min": 5e-324, "max": 1.5},
    "triangular": {"min": 0, "mode": 0.3, "max": 1},
    "mixnorm": {"means": "0.1 0.7", "sds": "0.2 0.3", "weights": "0.25 0.75"},
}
COUNTS = {"poisson": {"lambda": 4}, "negbinom": {"size": 3, "mu": 6}}
SHOPS = [{"shop": "Tāmaki", "item": "01"}, {"shop": "O'Neill's", "item": "NA"}]


def rows(records, **constants):
    return pl.DataFrame([constants | record for record in records], infer_schema_length=None)


def file(name, *lines):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def week(number):
    return date(2024, 2, 17) + timedelta(weeks=number)


def families(monitor):
    """Every named family, on an integer clock that passes zero."""
    tasks = [{"origin": year, "time": year + 1} for year in (-2, -1, 0)]
    for target, named, values in (("yield", FAMILIES, [0.3, 0.8]), ("visits", COUNTS, [3, 7])):
        for family, parameters in named.items():
            table = rows(tasks, family=family, **parameters)
            monitor.ingest_forecasts(table, target=target, model=family)
        monitor.ingest_outcomes(pl.DataFrame({"time": [-1, 0], "value": values}), target=target)
    monitor.set_target("visits", kind="count", absent="zero", method="equal")


def sales(monitor):
    """The other numeric forms, with two keys, far east of UTC and across a change of clocks."""
    monitor.set_target("sales", timezone="Pacific/Auckland", memory=30, sharpness=10)
    monitor.set_target("sales", false_alarms="1 in 10", kind="nonnegative", lower=0, upper=1e6)
    tasks = [shop | {"origin": week(n), "time": week(n + 1)} for n in range(14) for shop in SHOPS]
    bins = ((-np.inf, 90, 0.2), (90, 110, 0.6), (110, np.inf, 0.2))
    forms = {
        "steady": [{"q0.1": 87, "q0.5": 100, "q0.9": 113.5}],
        "cocksure": [{"q0.1": 59.9, "q0.5": 60, "q0.9": 60.1}],
        "drawn": [{"sample": n, "value": value} for n, value in enumerate((104, 88, 97, 115))],
        "binned": [dict(zip(("lower", "upper", "probability"), b, strict=True)) for b in bins],
        "naive": [{"point": 99}],
        "vague": [{"lower": 50, "upper": 150}],
    }
    for model, cells in forms.items():
        table = rows(
            task | cell for task in tasks[: 28 if "q0.5" in cells[0] else 4] for cell in cells
        )
        monitor.ingest_forecasts(table, target="sales", model=model, keys=["shop", "item"])
    sold = np.random.default_rng(1).normal(100, 10, 26).round(1)
    seen = [
        shop | {"time": week(n + 1), "as_of": week(n + 1), "value": value}
        for (n, shop), value in zip(itertools.product(range(13), SHOPS), sold, strict=True)
    ]
    monitor.ingest_outcomes(rows(seen), target="sales")
    revised = [seen[0] | {"as_of": week(4), "value": 80.0}, seen[0] | {"as_of": week(6)}]
    monitor.ingest_outcomes(rows(revised), target="sales", reason="stocktake")
    ends = {"time": week(14), "value": None, "lower": 95.0, "upper": np.inf}
    monitor.ingest_outcomes(rows([SHOPS[0] | ends]), target="sales")


def other_clocks(monitor):
    hours = [datetime(2024, 3, 10, hour, tzinfo=UTC) for hour in range(5, 10)]
    tasks = [{"origin": origin, "time": time} for origin, time in itertools.pairwise(hours)]
    monitor.set_target("load", timezone="America/New_York", method="bma", forgetting=0.9)
    monitor.set_target("load", step="1h", grace="30min", delay="0", release="first")
    for model, mean in (("high", 12), ("low", -9.5)):
        sent = [task | {"issued_at": task["origin"] - timedelta(seconds=1.5)} for task in tasks]
        monitor.ingest_forecasts(rows(sent, mean=mean, sd=8), target="load", model=model)
    monitor.ingest_outcomes(pl.DataFrame({"time": hours[1:4], "value": [1, -2, 0]}), target="load")

    # Before 1970, far west of UTC, and with an origin within a month.
    months = [("1968-12", "1969-01"), ("1969-01", "1969-02")]
    monitor.set_target("frost", timezone="Pacific/Pago_Pago", corrections=False)
    for model, chance in (("high", 0.7), ("low", 0.2)):
        table = rows(({"origin": o, "time": t} for o, t in months), probability=chance)
        monitor.ingest_forecasts(table, target="frost", model=model)
    within = rows([{"origin": "1969-02-14", "time": "1969-03", "probability": 0.5}])
    monitor.ingest_forecasts(within, target="frost", model="low")
    monitor.ingest_outcomes(rows([{"time": "1969-01", "value": "yes"}]), target="frost")

    tasks = [{"origin": "2023Q4", "time": "2024Q1"}, {"origin": "2024Q1", "time": "2024Q2"}]
    monitor.set_target("growth", scenario_group="economy", spread="0.5", method="equal")
    for model, shift in (("high", 0.5), ("low", 0)):
        for scenario, point in (("boom", 3), ("bust", -1)):
            table = rows(tasks, point=point + shift, scenario=scenario)
            monitor.ingest_forecasts(table, target="growth", model=model)
    monitor.ingest_outcomes(rows([{"time": "2024Q1", "value": 2.5}]), target="growth")
    monitor.set_scenario("boom", prior=0.4)
    monitor.set_scenario("bust", prior=0.6, target="growth")


def categories(monitor):
    """A one-off quantity, and outcomes that hold for one horizon or one round."""
    for model, odds in (("high", (0.7, 0.3)), ("low", (0.4, 0.6))):
        table = pl.DataFrame({"category": ["Ana", "Bo"], "probability": odds})
        monitor.ingest_forecasts(table, target="winner", model=model, origin=week(0))
    monitor.ingest_outcomes(rows([{"value": "Bo"}]), target="winner")
    names = ["down", "flat", "up"]
    monitor.set_target("trend", categories=names, ordered=True, release=1)
    for number in (0, 1):
        table = pl.DataFrame({"category": names, "probability": [0.2, 0.5, 0.3]})
        task = {"origin": week(number), "time": week(number + 1)}
        monitor.ingest_forecasts(table, target="trend", model="high", **task)
    for own in ({"time": week(1), "horizon": 1}, {"time": week(2), "origin": week(1)}):
        monitor.ingest_outcomes(rows([own], value="up"), target="trend")


def hub(monitor):
    def listed(*values):
        return {"required": None, "optional": list(values)}

    ids = {"reference_date": ["2024-02-17"], "target": ["cases"], "horizon": [0, 1]}
    about = {"target_id": "cases", "target_keys": {"target": "cases"}, "time_unit": "week"}
    task = {
        "task_ids": {name: listed(*own) for name, own in (ids | {"location": ["01"]}).items()},
        "output_type": {
            "quantile": {"output_type_id": listed(0.25, 0.75), "value": {"minimum": 0}}
        },
        "target_metadata": [about | {"target_type": "continuous"}],
    }
    round_ = {"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": [task]}
    file("hub/hub-config/tasks.json", json.dumps({"rounds": [round_]}))
    file("hub/model-metadata/Hub-ensemble.yml", "ensemble_of_hub_models: true")
    for model, low in (("Team-one", 10), ("Team-two", 14), ("Hub-ensemble", 12)):
        file(
            f"hub/model-output/{model}/2024-02-17-{model}.csv",
            "reference_date,target,horizon,location,target_end_date,output_type,output_type_id,value",
            *(
                f"2024-02-17,cases,{horizon},01,{week(horizon)},quantile,{level},{value}"
                for horizon in (0, 1)
                for level, value in ((0.25, low), (0.75, low + 5))
            ),
        )
    header = "as_of,target,location,target_end_date,observation"
    seen = ("2024-02-17,cases,01,2024-02-17,11", "2024-02-28,cases,01,2024-02-24,16")
    file("hub/target-data/time-series.csv", header, *seen)
    monitor.ingest_hub("hub")


def layouts(monitor):
    """Each adds a model to one target, but for the older hub, whose files name their own."""
    tables = {
        "wide": ("time,left,right", "2024-02-24,5,6"),
        "statsforecast": ("ds,ETS,ETS-lo-80,ETS-hi-80", "2024-02-24,5,3,7"),
        "prophet": ("ds,yhat,yhat_lower,yhat_upper", "2024-02-24,5.5,4,8"),
        "autogluon": ("timestamp,mean,0.1,0.9", "2024-02-24,5,2,9"),
        "chronos": ("timestamp,predictions,0.1,0.9", "2024-02-24,6,3,9"),
        "darts": ("time,orders_s0,orders_s1", "2024-02-24,4,7"),
    }
    for layout, lines in tables.items():
        path = file(f"{layout}.csv", *lines)
        monitor.ingest_forecasts(path, layout=layout, target="orders", origin=week(0))
    header = "target,target_end_date,output_type,output_type_id,oracle_value"
    monitor.ingest_outcomes(file("oracle.csv", header, "orders,2024-02-24,quantile,NA,6"))
    header = "forecast_date,target,target_end_date,location,type,quantile,value"
    line = "2020-06-07,1 wk ahead inc death,2020-06-13,US,point,NA,900"
    monitor.ingest_forecasts(file("2020-06-07-Team-old.csv", header, line))


def expansions(monitor):
    noise = np.random.default_rng(2).normal(size=12)
    table = pl.DataFrame({"year": np.arange(2001, 2013), "x": np.arange(12.0) % 5})
    table = table.with_columns(y=(10 + pl.col("x") + noise).round(2))
    monitor.expand(table.drop("year"), "y ~ x", at={"x": 6}, target="fitted")
    monitor.expand(table, "y ~ 1", time="year", target="rolled")


def mendings(monitor):
    """Rules, late and restated versions, retractions, an exclusion, undoings and a rename."""
    monitor.set_models("naive", role="benchmark")
    monitor.set_models("st*", prior=2.5, target="sales")
    task = SHOPS[0] | {"origin": week(0), "time": week(1)}
    monitor.ingest_forecasts(rows([task], point=98), target="sales", model="naive")
    monitor.ingest_forecasts(
        rows([task | SHOPS[1]], point=97), target="sales", model="naive", restate=True
    )
    monitor.retract_forecasts(week(1), model="binned", target="sales", reason="wrong bins")
    monitor.retract_outcomes(week(3), target="sales", where={"item": "01"}, reason="miscounted")
    monitor.exclude("drawn", week(0), target="sales", reason="seen the answer")
    monitor.undo(monitor.exclude("steady", week(2), target="sales", reason="in doubt"))
    monitor.rename_model("drawn", "sampled")

    # Each file repeats the one before. The first is undone, so the second is handed its row.
    lines = ["model,origin,time,mean,sd", *(f"mid,{year},{year + 1},0.5,1" for year in (-2, -1, 0))]
    for count in (2, 3, 4):
        monitor.ingest_forecasts(file("growing.csv", *lines[:count]), target="yield")
    monitor.undo(int(monitor.batches().id.iloc[-3]), reason="sent too soon")
    stray = rows([{"origin": 1, "time": 2, "point": 9}], model="stray", target="yield")
    monitor.ingest_forecasts(stray, settings={"method": "median"})
    monitor.undo(int(monitor.batches().id.iloc[-1]))


def service(monitor):
    """Returns the secret of each token."""
    secrets = {
        "reader": monitor.create_token("reader"),
        "writer": monitor.create_token("writer", access="write"),
        "team": monitor.create_token("team", model="Team-one"),
    }
    monitor.revoke_token("writer")
    now = monitor.now()
    with monitor.database.write() as connection:
        jobs.save(connection, jobs.Job("recalibrate", "0 6 * * *", now, now))
        jobs.save(connection, jobs.Job("inbox", "*/5 * * * *", now, None, now, 2, "no such folder"))
        seen = {"a.csv": jobs.Sighting("120:1"), "b.csv": jobs.Sighting("9:2", "b.csv: no header")}
        jobs.note(connection, "inbox", seen)
        message = outbox.Message("sales-1", "alarm", "sales", "cocksure is too low")
        outbox.add(connection, message, ["chat", "mail"], now)
        sent, unsent = outbox.waiting(connection)
        outbox.mark_sent(connection, sent.row, now)
        outbox.put_off(connection, unsent.row, "no answer", now + timedelta(hours=1))
        copies.add(connection, Path("/backups/first.db"), "backup", now)
        copies.add(connection, Path("/reports/first.html"), "report", now)
    return secrets


def fill(monitor):
    monitor.set_target("planned", method="median")
    for add in (families, sales, other_clocks, categories, hub, layouts, expansions):
        add(monitor)
    monitor.recalibrate()
    monitor.purge(model="right", confirm=True)
    mendings(monitor)
    monitor.recalibrate()
    monitor.acknowledge("told the team", target="sales", model="cocksure")
    monitor.recalibrate(target="load", full=True)
    return service(monitor)


def main(folder):
    minutes = (datetime(2024, 6, 1, tzinfo=UTC) + timedelta(minutes=n) for n in itertools.count())
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        with Monitor("store.db", now=lambda: next(minutes)) as monitor:
            secrets = fill(monitor)
            with monitor.database.write() as connection:
                moved = "UPDATE batches SET source = replace(source, ?, '/data')"
                connection.exec_driver_sql(moved, (str(Path.cwd()),))
            monitor.compact()
            frozen.save(
                folder / frozen.KEPT,
                {
                    "secrets": secrets,
                    "tables": frozen.kept(monitor),
                    "published": frozen.published(monitor),
                },
            )
        data = Path("store.db").read_bytes()
    assert scratch.encode() not in data
    (folder / frozen.STORE).write_bytes(gzip.compress(data, mtime=0))
    frozen.renew_results(folder)


if __name__ == "__main__":
    main(Path(__file__).resolve().parent)
