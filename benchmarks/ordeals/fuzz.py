"""Schemathesis against every operation of the API, in this process."""

import logging
from collections import Counter

import schemathesis
from fastapi.testclient import TestClient
from httpx2 import InvalidURL
from hypothesis import HealthCheck, Phase, given, reject, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from ordeals import world
from prequent.monitor import upkeep
from prequent.monitor.access import Http
from prequent.monitor.recalibration import recalibrate
from prequent.monitor.workspace import Workspace
from prequent.web.app import create_app

# Random names are refused at the door. With these in their place, the odd values get further in.
_SOUND = {
    **{"target": ["load"], "model": ["sound"], "first": "sound", "second": "brash"},
    **{"where": ["series=north"], "origin": "all", "from": "2025-01-02", "to": "2025-01-05"},
    **{"by": ["series"], "as_of": "2025-01-04", "baseline": "timid", "run": 1, "offset": 0},
    **{"quantiles": [0.5], "outcomes": "1", "methods": ["equal"], "over": ["series"]},
}
_TABLES = {"/api/forecasts": world.forecast_table(6), "/api/outcomes": world.outcome_table(6)}


def _plausible(case, chance):
    """Keeps one or two of the generated parameters, and makes the rest sound or absent."""
    query = dict(case.query or {})
    odd = chance.sample(sorted(query), min(len(query), chance.randint(1, 2)))
    usual = {name: _SOUND[name] for name in query.keys() & _SOUND.keys()}
    case.query = usual | {name: query[name] for name in odd}
    if case.path in _TABLES:
        case.body, case.media_type = _TABLES[case.path], "text/csv"


def _exercise(operation, client, examples, statuses):
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

    @settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.randoms(use_true_random=False), st.booleans())
    def attempt(case, chance, tamed):
        if tamed and isinstance(case.query, dict):
            _plausible(case, chance)
        sent = case.as_transport_kwargs(base_url="http://localhost")
        sent["headers"].pop("Authorization", None)
        body = {"content": sent["data"]} if "data" in sent else {"json": sent.get("json")}
        try:
            answer = client.request(
                sent["method"], sent["url"], params=sent["params"], headers=sent["headers"], **body
            )
        except InvalidURL:
            reject()  # The client sends no query of over 64 kB.
        assert answer.status_code < 500, (case.path, case.query, case.body, answer.text)
        statuses[answer.status_code] += 1

    attempt()


def fuzz(store, folder, examples=60):
    """Counts the answers by their status."""
    schemathesis.serializer.alias(
        ["text/csv", "application/x-ndjson", "application/vnd.apache.parquet"], "text/plain"
    )
    statuses, failures = Counter(), []
    with Workspace(store) as workspace:
        world.take(workspace, folder, range(6))
        recalibrate(workspace)
        app = create_app(workspace, Http())
        with TestClient(app, "http://localhost") as client:
            for operation in schemathesis.openapi.from_dict(app.openapi()).get_all_operations():
                try:
                    _exercise(operation.ok(), client, examples, statuses)
                except Exception as error:
                    logging.exception("%s", operation.ok().label)
                    failures.append(error)
        assert not failures
        assert upkeep.check(workspace) == []
    return dict(sorted(statuses.items()))
