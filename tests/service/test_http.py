import gzip
import io
import os
import re
import socket
import sys
from itertools import product

import polars as pl
import pytest
from fastapi.testclient import TestClient

from ordeals import world
from prequent import Monitor
from prequent.monitor import forecasts, listings, mending
from prequent.monitor.access import Http, create_token, revoke_token
from prequent.scheduler.agenda import Agenda
from prequent.scheduler.config import Config
from prequent.web import peers
from prequent.web.app import create_app
from prequent.web.tables import TABLES

ASKED = {
    "compare": "first=sound&second=brash",
    "ask": "above=50&prior=sound=0.2,0.8",
    "suppose": "outcomes=50&where=series=north",
    "backtest": "methods=equal&contributions=false",
}


def client_of(workspace, **http):
    return TestClient(create_app(workspace, Http(**http)), "http://localhost:8000")


def bearer(workspace, name, **rights):
    return {"Authorization": f"Bearer {create_token(workspace, name, **rights)}"}


@pytest.fixture
def client(filled):
    with client_of(filled) as opened:
        yield opened


def table(number, model="sound"):
    return world.forecast_table(number, {model: 2.0})


@pytest.mark.both_databases
def test_post_run_read_and_acknowledge(client):
    assert client.get("/api/forecast").json()["rows"][0]["origin"] == "2025-01-12"
    sent = client.post("/api/forecasts", content=world.forecast_table(12)).json()
    assert sent["targets"][0]["forecasts"]["new"] == world.PER_ROUND
    assert client.post("/api/forecasts", content=world.forecast_table(12)).json()["already_stored"]
    records = [{"series": "north", "day": "2025-01-13", "value": 51}]
    assert client.post("/api/outcomes?target=load&map=time=day", json=records).json()["batches"]
    assert client.get("/api/forecast").json()["stale"] == ["load"]
    assert client.post("/api/runs").json() == {"run": 2, "replayed": {"load": 1}}
    assert client.get("/api/forecast").json()["rows"][0]["origin"] == "2025-01-13"

    query = "/api/alarms?model=brash&kind=too_narrow"
    assert client.get(query).json()["rows"][0]["state"] == "open"
    note = {"note": "known", "model": ["brash"], "kind": ["too_narrow"]}
    assert client.post("/api/alarms/acknowledge", json=note).json() == {"alarms": 1}
    assert client.get(query).json()["rows"][0]["state"] == "acknowledged"


def test_every_table_is_served(client):
    in_python = {n for n, method in vars(Monitor).items() if hasattr(method, "__wrapped__")}
    assert in_python - {name.replace("-", "_") for name in TABLES} <= {"expand", "tokens"}
    for name in TABLES:
        answer = client.get(f"/api/{name}?{ASKED.get(name, '')}")
        assert answer.status_code == 200, answer.text


def test_the_pages_add_up_to_the_table(client, filled):
    rows, following = [], "/api/forecast?origin=all&quantiles=0.1&quantiles=0.9&limit=25"
    for _ in range(3):
        page = client.get(following).json()
        rows, following = rows + page["rows"], page["next"]
    whole = forecasts.forecast(filled, origin="all", quantiles=[0.1, 0.9]).frame
    assert (following, page["total"]) == (None, 72)
    assert rows == whole.cast({pl.Date: pl.String}).to_dicts()
    csv = client.get("/api/scores?format=csv&limit=2")
    assert len(csv.text.splitlines()) == 3
    assert "offset=2" in csv.links["next"]["url"]


def test_a_bad_table_is_refused_whole_with_its_line(client, filled):
    answer = client.post("/api/forecasts", content=table(12).replace(",2.0\n", ",-2\n", 1))
    (problem,) = answer.json()["problems"]
    assert (answer.status_code, problem["line"], problem["column"]) == (422, 2, "sd")
    assert world.stored_rounds(filled) == set(range(12))
    assert client.get("/api/scores?modle=a").status_code == 422
    assert client.get("/api/scores?model=nobody").status_code == 400


def test_no_request_can_name_a_file(client, filled, tmp_path):
    file, _ = world.land(tmp_path, 12)
    for body in (str(file), f'["{file}"]', "-", ""):
        assert client.post("/api/forecasts", content=body).status_code == 422
    assert world.stored_rounds(filled) == set(range(12))
    assert client.get("/api/backtest", params={"chart": str(tmp_path / "x.svg")}).status_code == 422
    assert not (tmp_path / "x.svg").exists()


def test_bodies_and_rates_are_limited(filled):
    client = client_of(filled, body_megabytes=1, requests_per_minute=2)
    small, swollen = io.BytesIO(), io.BytesIO()
    pl.read_csv(table(12).encode()).write_parquet(small)
    pl.select(value=pl.zeros(2_000_000)).write_parquet(swollen)
    for body, status in (
        (bytes(2**20 + 1), 413),
        (iter([bytes(2**19)] * 3), 413),
        (swollen.getvalue(), 413),
        (gzip.compress(table(12).encode()), 415),
        (small.getvalue(), 200),
    ):
        assert client.post("/api/forecasts", content=body).status_code == status
    eager, other = bearer(filled, "eager"), bearer(filled, "other")
    answers = [client.get("/api/runs", headers=who) for who in (eager, eager, eager, other)]
    assert [answer.status_code for answer in answers] == [200, 200, 429, 200]
    assert 0 < int(answers[2].headers["Retry-After"]) <= 60


def test_other_sites_pages_are_refused_on_loopback(client):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in (
        {"Host": "rebound.example:8000"},
        {"Host": "localhost.example"},
        {"Host": "["},
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"X-Forwarded-For": "127.0.0.2"},
    ):
        for method in ("GET", "POST"):
            assert client.request(method, "/api/runs", headers=headers).status_code == 403, headers
    assert client.post("/api/runs", headers=link).status_code == 403
    for headers in (link, {"Origin": "http://localhost:8000"}, {"Host": "[::1]:8000"}):
        assert client.get("/api/runs", headers=headers).status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells whose a socket is")
def test_another_account_needs_a_token_on_loopback(workspace, monkeypatch):
    reader = bearer(workspace, "reader")
    with socket.create_server(("127.0.0.1", 0)) as server:
        ours = server.getsockname()
        with socket.create_connection(ours) as caller, server.accept()[0]:
            theirs, url = caller.getsockname(), f"http://127.0.0.1:{ours[1]}"
            found = peers._find(theirs, ours)
            assert (found.uid, found.inode) == (os.geteuid(), os.fstat(caller.fileno()).st_ino)
            client = TestClient(create_app(workspace), url, client=theirs)
            assert client.get("/api/runs").status_code == 200
            with monkeypatch.context() as patch:
                patch.setattr(peers, "_find", lambda *_: found._replace(uid=found.uid + 1))
                asked = [("/api/runs", {}), ("/api/runs", reader), ("/healthz", {})]
                answers = [client.get(path, headers=who).status_code for path, who in asked]
                assert answers == [401, 200, 200]
        assert peers.is_another_account(theirs, ours)  # It has hung up, so nobody vouches for it.


@pytest.mark.both_databases
def test_every_route_without_a_token_and_with_the_wrong_kind(filled, tmp_path):
    client = client_of(filled, host="0.0.0.0")  # It is only a setting: this client opens no socket.
    reader, team = bearer(filled, "reader"), bearer(filled, "team", model="sound")
    revoked = bearer(filled, "gone", access="write")
    revoke_token(filled, "gone")
    paths = client.get("/openapi.json", headers=reader).json()["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path]]
    routes += [("GET", path) for path in ("/", "/docs", "/openapi.json")] + [("PUT", "/nowhere")]
    routes.remove(("GET", "/healthz"))
    assert len(routes) > len(TABLES) + 5
    before = filled.database.generation()
    for method, path in routes:
        for nobody in ({}, revoked, {"Authorization": "Basic ?"}):
            assert client.request(method, path, headers=nobody).status_code == 401, path
        if method != "GET":
            assert client.request(method, path, headers=reader).status_code == 403, path
        if not path.startswith("/api/forecasts"):
            assert client.request(method, path, headers=team).status_code == 403, path
    assert filled.database.generation() == before
    assert client.get("/healthz").json() == {"status": "ok"}
    secret = reader["Authorization"].split()[1]
    assert client.get("/api/runs", auth=("", secret)).status_code == 200
    assert client.post("/api/runs", headers=bearer(filled, "w", access="write")).status_code == 200
    assert not any(secret.encode() in f.read_bytes() for f in tmp_path.glob("*") if f.is_file())


def test_a_models_token_cannot_backdate_or_speak_for_others(client, filled):
    team = bearer(filled, "team", model="fresh")

    def post(body, query=""):
        return client.post(f"/api/forecasts?{query}", content=body, headers=team)

    dated = table(3, "fresh").replace("sd\n", "sd,issued_at\n").replace("2.0\n", "2.0,2025-01-04\n")
    for body in (table(2, "fresh"), dated):
        assert post(body).json()["targets"][0]["late"] == 3
    assert set(listings.late(filled).frame["issued_at"].cast(pl.String).str.head(10)) == {
        "2025-01-12"
    }
    nameless = re.sub(r"(?m)^\w+,", "", table(11))
    assert post(nameless).json()["targets"][0]["late"] == 0
    for body, query in (
        (table(12, "sound"), ""),
        (nameless, "model=sound"),
        (table(4, "fresh"), "restate=true"),
        (table(4, "fresh"), "issued_at=2025-01-05"),
        (table(12, "fresh").replace("load", "new"), ""),
    ):
        assert post(body, query).status_code == 422
    sent = listings.models(filled, model="fresh").frame
    assert sent.select("forecasts", "late").row(0) == (3, 6)


def test_a_models_token_retracts_only_its_own_and_only_in_time(client, filled, clock):
    team = bearer(filled, "team", model="sound")
    mending.rename_model(filled, "sound", "so*")

    def retract(origin, who=team, **more):
        what = {"origin": origin, "reason": "a slip", **more}
        return client.post("/api/forecasts/retract", json=what, headers=who)

    assert retract("2025-01-12", model="timid").status_code == 403
    assert "deadline has passed" in retract("all").json()["detail"]
    assert retract("2025-01-12", where={"series": ["north"]}).json()["forecasts"] == 1
    clock.pass_(days=2)
    assert "deadline has passed" in retract("2025-01-12").json()["detail"]
    assert retract("2025-01-12", who={}, model="so*").json()["forecasts"] == 2


def test_a_model_may_correct_itself_on_an_integer_clock(workspace):
    client, team = client_of(workspace), bearer(workspace, "team", model="m")

    def late(model, origin, mean, headers):
        body = f"model,target,origin,time,mean,sd\n{model},t,{origin},{origin + 1},{mean},1"
        return client.post("/api/forecasts", content=body, headers=headers).json()["targets"][0][
            "late"
        ]

    assert [late("other", year, 0, {}) for year in (2000, 2003)] == [0, 0]
    assert [late("m", 2003, mean, team) for mean in (1, 2, 3)] == [0, 0, 0]
    assert late("m", 2000, 1, team) == 1


def test_a_models_token_cannot_use_an_outcome_on_an_integer_clock(workspace):
    client, team = client_of(workspace), bearer(workspace, "team", model="m")

    def post(origin, headers, mean=0):
        body = f"model,target,origin,time,mean,sd\nm,t,{origin},{origin + 1},{mean},1"
        return client.post("/api/forecasts", content=body, headers=headers)

    post(2003, {})
    client.post("/api/outcomes", content="target,time,value\nt,2004,7")
    assert post(2003, team, mean=7).json()["targets"][0]["late"] == 1
    what = {"origin": "2003", "reason": "it missed"}
    assert "has passed" in client.post("/api/forecasts/retract", json=what, headers=team).text
    assert post(2004, team).json()["targets"][0]["late"] == 0
    assert "too far ahead" in post(2005, team).text  # It would close 2004 for the others.


@pytest.mark.parametrize(
    ("origin", "later"), [("2025-01-11", "2025-01-18"), (2003, 2004)], ids=["dates", "integers"]
)
def test_a_models_token_cannot_forecast_an_outcome_that_has_arrived(workspace, origin, later):
    client, team = client_of(workspace), bearer(workspace, "team", model="m")

    def post(*tasks, mean=0, headers=team):
        rows = "".join(f"m,t,{series},{origin},{time},{mean},1\n" for series, time in tasks)
        body = f"model,target,series,origin,time,mean,sd\n{rows}"
        return client.post("/api/forecasts", content=body, headers=headers)

    def retract(series):
        what = {"origin": str(origin), "reason": "it missed", "where": {"series": [series]}}
        return client.post("/api/forecasts/retract", json=what, headers=team)

    post(*product("abc", (origin, later)), headers={})
    outcomes = f"target,series,time,value,as_of\nt,a,{origin},7,\nt,c,{origin},7,{origin}"
    assert client.post("/api/outcomes", content=outcomes).status_code == 200
    (problem,) = post(("a", later), ("a", origin), mean=7).json()["problems"]
    assert (problem["line"], problem["rule"]) == (3, "its outcome has arrived")
    assert "outcome has arrived for 1 " in retract("a").text
    # The outcome of b is still to come, and that of c was known at the origin.
    sent = post(("a", later), ("b", origin), ("c", origin), mean=7).json()
    assert sent["targets"][0]["late"] == 0
    assert retract("b").json()["forecasts"] == 2


def test_a_models_token_cannot_open_a_distant_round_or_change_the_step(workspace):
    client, team = client_of(workspace), bearer(workspace, "team", model="m")

    def post(origin, time, headers=team):
        body = f"model,target,origin,time,mean,sd\nm,t,{origin},{time},0,1"
        return client.post("/api/forecasts", content=body, headers=headers)

    post("2025-01-04", "2025-01-11", {})
    assert "too far ahead" in post("2026-01-10", "2026-01-17").text
    assert "step from 1w to" in post("2025-01-11", "2025-01-19").text
    assert post("2025-01-18", "2025-01-25").status_code == 200
    post("2026-01-10", "2026-01-17", {})
    assert post("2026-01-10", "2026-01-24").status_code == 200


def test_json_that_is_sent_as_a_form_is_told_its_header(workspace):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    answer = client_of(workspace).post("/api/runs", content='{"full": true}', headers=form)
    assert "Content-Type: application/json" in answer.json()["detail"]


def test_health_and_metrics_follow_the_jobs(client, filled, clock, tmp_path):
    Agenda(filled, Config(), tmp_path).begin()
    assert client.get("/healthz").status_code == 200
    clock.pass_(hours=2)
    answer = client.get("/healthz")
    assert (answer.status_code, answer.json()) == (503, {"status": "overdue"})
    client.get("/api/runs")
    text = client.get("/metrics").text
    assert 'prequent_job_overdue{job_name="recalibrate"} 1.0' in text
    assert re.search(r'prequent_alarms_open{target="load"} [1-9]', text)
    assert re.search(r'seconds_count{method="GET",route="\S*/runs",status="200"} 1.0', text)


def test_the_docs_load_nothing_from_elsewhere(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert links
    assert all(link.startswith("http://localhost:8000/") for link in links)
    assert {client.get(link).status_code for link in links} == {200}
