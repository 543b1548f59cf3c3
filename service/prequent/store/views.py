"""The views that docs/sql.md describes. Prequent itself never reads them.

They are made afresh after every migration, from the layouts of the records. So a change to a
layout or to a view needs a migration, even an empty one, or old stores would keep the old view.
One that changes SCORE_ROW must also empty the cache of results, which the new view would misread.
"""

from collections.abc import Callable

import sqlalchemy as sa

from prequent.core.forms import FORMS
from prequent.engine.records import RETRACTED
from prequent.engine.results import COMPOSITE_NUMBER, SCORE_MEASURES, SCORE_ROW
from prequent.engine.settings import COMPOSITE
from prequent.store.blocks import FORECAST_ROW, OUTCOME, OUTCOME_ROW
from prequent.store.dialects import DIALECTS, Dialect

# The forms whose numbers come in equal groups, other than those that name their `parameters`.
_GROUPS = {"samples": ("value", "sample"), "histogram": ("lower", "upper", "probability")}


def create(connection: sa.Connection) -> None:
    for name, query in queries(connection.dialect.name).items():
        # PostgreSQL will not drop a view on which people have built their own.
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
            connection.exec_driver_sql(f"CREATE VIEW {name} AS {query}")
        else:
            statement = f"CREATE OR REPLACE VIEW {name} AS {query}"
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


def queries(database: str) -> dict[str, str]:
    sql = DIALECTS[database]
    return {name: " ".join(view(sql).split()) for name, view in _VIEWS.items()}


def _select(**columns: str) -> str:
    return "SELECT " + ", ".join(f'{value} AS "{name}"' for name, value in columns.items())


def _described(sql: Dialect) -> str:
    """The targets that have data, as `t`, each with the clock of its newest batch."""
    return f"""(
        SELECT targets.*, {sql.json("description", "keys")} AS keys,
            {sql.json("description", "clock", "kind")} AS clock,
            {sql.json("description", "clock", "timezone")} AS zone,
            CAST({sql.json("description", "clock", "utc_offset")} AS INTEGER) AS utc_offset
        FROM targets JOIN batch_targets ON target_id = targets.id AND batch_id = (
            SELECT batch_id FROM batch_targets JOIN batches ON batches.id = batch_id
            WHERE target_id = targets.id AND kind NOT IN ('exclusion', 'retraction')
                AND batch_id NOT IN (SELECT batch_id FROM undoings)
            ORDER BY batch_id DESC LIMIT 1)
        LIMIT {2**31} OFFSET 0) AS t"""


def _moment(sql: Dialect, tick: str) -> str:
    return sql.moment(tick, "t.clock", "t.utc_offset")


def _name(id_: str) -> str:
    return f"(SELECT nullif(text, '') FROM names WHERE id = {id_})"


def _targets(sql: Dialect) -> str:
    columns = _select(
        target="t.name",
        clock="t.clock",
        timezone="t.zone",
        key_columns="t.keys",
        settings="CAST(t.settings AS TEXT)",
        run="results.run_id",
        up_to_date="coalesce(results.revision = t.revision, FALSE)",
    )
    return f"{columns} FROM {_described(sql)} LEFT JOIN results ON results.target_id = t.id"


def _models(_: Dialect) -> str:
    return "SELECT name AS model, submitted_as FROM models"


def _batches(_: Dialect) -> str:
    return """SELECT id AS batch, kind, source, ingested_at, restated, batches.reason, forecasts,
        outcomes, undone_at, undoings.reason AS undo_reason
        FROM batches LEFT JOIN undoings ON batch_id = id"""


def _runs(_: Dialect) -> str:
    return """SELECT run_id AS run, name AS target, started_at, finished_at, rebuilt, rounds,
        replayed, newest_origin, newest_batch, CAST(run_targets.settings AS TEXT) AS settings
        FROM run_targets JOIN runs ON runs.id = run_id JOIN targets ON targets.id = target_id"""


def _weights(sql: Dialect) -> str:
    columns = _select(
        target="t.name",
        origin=_moment(sql, "w.origin"),
        scenario="nullif(w.scenario, '')",
        model="w.model",
        weight="w.weight",
    )
    return f"{columns} FROM {_described(sql)} CROSS JOIN weights AS w WHERE w.target_id = t.id"


def _blocks(sql: Dialect, row_size: int, *, numbers: bool) -> str:
    """A row `r` for each version in a block `b`. CROSS JOIN fixes SQLite's order of loops."""
    columns = {"b.keys": str(row_size)} | ({"b.numbers": "8 * b.width"} if numbers else {})
    records = sql.records("r", f"length(b.keys) / {row_size}", columns)
    return f"FROM {_described(sql)} CROSS JOIN blocks AS b {records}"


_LIVE = "WHERE b.target_id = t.id AND b.batch_id NOT IN (SELECT batch_id FROM undoings)"


def _outcomes(sql: Dialect) -> str:
    def field(name: str) -> str:
        return sql.field("r.value", OUTCOME_ROW, name)

    def end(start: int) -> str:
        return f"CASE WHEN b.width > 0 THEN {sql.double('r.value', start)} END"

    size = OUTCOME_ROW.itemsize
    columns = _select(
        target="t.name",
        series=sql.series(_name(field("series"))),
        time=_moment(sql, field("time")),
        origin=_moment(sql, field("origin")),
        horizon=field("horizon"),
        as_of=_moment(sql, field("as_of")),
        value=f"CASE WHEN {field('category')} = 0 THEN {field('value')} END",
        category=_name(field("category")),
        lower=end(size),
        upper=end(size + 8),
        batch="b.batch_id",
    )
    return f"{columns} {_blocks(sql, size, numbers=True)} {_LIVE} AND b.form = '{OUTCOME}'"


def _forecast_keys(sql: Dialect) -> dict[str, str]:
    def field(name: str) -> str:
        return sql.field("r.value", FORECAST_ROW, name)

    return {
        "target": "t.name",
        "model": f"(SELECT name FROM models WHERE id = {field('model')})",
        "scenario": _name(field("scenario")),
        "series": sql.series(_name(field("series"))),
        "origin": _moment(sql, "b.origin"),
        "time": _moment(sql, field("time")),
        "issued_at": _moment(sql, field("issued_at")),
        "form": "b.form",
        "batch": "b.batch_id",
    }


def _forecasts(sql: Dialect) -> str:
    rows = _blocks(sql, FORECAST_ROW.itemsize, numbers=False)
    return f"{_select(**_forecast_keys(sql))} {rows} {_LIVE} AND b.form <> '{OUTCOME}'"


def _forecast_values(sql: Dialect) -> str:
    groups = {name: form.parameters for name, form in FORMS.items() if form.parameters} | _GROUPS
    cell = "CAST(c.key AS INTEGER)"
    names, places = [], []
    for form, own in sorted(groups.items()):
        each = " ".join(f"WHEN {number} THEN '{name}'" for number, name in enumerate(own))
        names.append(f"WHEN '{form}' THEN CASE {cell} * {len(own)} / b.width {each} END")
        places.append(f"WHEN '{form}' THEN {len(own)}")
    columns = _select(
        **_forecast_keys(sql),
        label=f"CASE b.form {' '.join(names)} ELSE {sql.element('b.labels', cell)} END",
        position=f"1 + {cell} % (b.width / CASE b.form {' '.join(places)} ELSE 1 END)",
        value=sql.double("c.value", 0),
    )
    size = FORECAST_ROW.itemsize
    rows = f"{_blocks(sql, size, numbers=True)} {sql.cells('c', 'r.value', size, 'b.width')}"
    return f"{columns} {rows} {_LIVE} AND b.form NOT IN ('{OUTCOME}', '{RETRACTED}')"


def _scores(sql: Dialect) -> str:
    def field(name: str) -> str:
        return sql.field("r.value", SCORE_ROW, name)

    def named(kind: str, number: str) -> str:
        return f"""(SELECT nullif(name, '') FROM rosters
            WHERE target_id = t.id AND kind = '{kind}' AND number = {number})"""

    model = f"CASE who WHEN {COMPOSITE_NUMBER} THEN '{COMPOSITE}' ELSE {named('model', 'who')} END"
    columns = _select(
        target="t.name",
        model=sql.let("who", field("model"), model),
        series=sql.series(named("series", field("series"))),
        origin=_moment(sql, "s.origin"),
        time=_moment(sql, field("time")),
        horizon=f"CASE WHEN {field('time')} IS NOT NULL THEN {field('horizon')} END",
        known=f"{field('known')} <> 0",
        **{name: field(name) for name in SCORE_MEASURES if name != "loss"},
    )
    size = SCORE_ROW.itemsize
    records = sql.records("r", f'length(s."rows") / {size}', {'s."rows"': str(size)})
    rows = f"{_described(sql)} CROSS JOIN scores AS s {records}"
    return f"{columns} FROM {rows} WHERE s.target_id = t.id"


_VIEWS: dict[str, Callable[[Dialect], str]] = {
    "v_targets": _targets,
    "v_models": _models,
    "v_batches": _batches,
    "v_runs": _runs,
    "v_weights": _weights,
    "v_outcomes": _outcomes,
    "v_forecasts": _forecasts,
    "v_forecast_values": _forecast_values,
    "v_scores": _scores,
}
NAMES = tuple(_VIEWS)
