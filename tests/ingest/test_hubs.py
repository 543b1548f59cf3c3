import json
import math

import pytest

from prequent.ingest.delivery import Context

HEADER = "reference_date,target,horizon,location,output_type,output_type_id,value\n"


def task(name, kind, output, *, keys=None, ids=("location",)):
    about = {"target_id": name, "target_type": kind, "time_unit": "week"}
    return {
        "task_ids": {key: {"required": None, "optional": ["x"]} for key in ("horizon", *ids)},
        "output_type": output,
        "target_metadata": [about | {"target_keys": keys or {"target": name}}],
    }


GRADES = {"output_type_id": {"required": ["low", "mid", "high"]}}
TASKS = [
    task("cases", "discrete", {"quantile": {"value": {"minimum": 0}}}),
    task("trend", "ordinal", {"pmf": GRADES}),
    task("outbreak", "binary", {"pmf": {}}),
]


@pytest.fixture
def make(write, tmp_path):
    def make(rows, *, tasks=TASKS, header=HEADER, name="2024-01-06-a-b.csv", **round_):
        config = {"round_id_from_variable": True, "round_id": "reference_date"} | round_
        write(
            json.dumps({"rounds": [config | {"model_tasks": tasks}]}), "hub/hub-config/tasks.json"
        )
        prefix = "2024-01-06," if header == HEADER else ""
        write(header + "".join(f"{prefix}{row}\n" for row in rows), f"hub/model-output/a-b/{name}")
        return tmp_path / "hub"

    return make


def test_a_hub_declares_its_targets(hub, make):
    folder = make(
        ["cases,2,01,quantile,0.5,7", "trend,1,NA,pmf,low,1"], name="2024-01-06- a-b .csv"
    )
    result = hub(folder)
    assert result.pick("model", "series", "time") == [
        ("a-b", "01", "2024-01-20"),
        ("a-b", "NA", "2024-01-13"),
    ]
    cases, trend = (result.delivery.targets[name] for name in ("cases", "trend"))
    assert cases.declared == {"step": "1w", "grace": "0", "lower": 0}
    assert trend.categorical
    assert (trend.settings.ordered, trend.settings.categories) == (True, ("low", "mid", "high"))


@pytest.mark.parametrize(
    ("rows", "form", "numbers"),
    [
        (["cases,1,01,mean,NA,1", "cases,1,01,median,,2"], "point", [2]),
        (["cases,1,01,mean,NA,1"], "point", [1]),
        (["cases,1,01,Sample ,4,9"], "samples", [9, 4]),
        (["cases,1,01,cdf,3,0.25"], "histogram", [-math.inf, 3, 3, math.inf, 0.25, 0.75]),
        (
            ["cases,1,01,pmf,10,.75", 'cases,1,01,pmf,"[0,5)",.25'],
            "histogram",
            [0, 10, 5, 10, 0.25, 0.75],
        ),
        (
            ["trend,1,01,cdf,high,1", "trend,1,01,cdf,low,.25", "trend,1,01,cdf,mid,.875"],
            "categories",
            [0.125, 0.25, 0.625],
        ),
        (["outbreak,1,01,pmf,false,.75", "outbreak,1,01,pmf,true,.25"], "event", [0.25]),
    ],
)
def test_output_types(hub, make, rows, form, numbers):
    assert hub(make(rows)).pick("form", "numbers") == [(form, numbers)]


@pytest.mark.parametrize(
    ("row", "column"),
    [("cases,1,01,quantil,.5,1", "output_type"), ("trend,1,01,pmf,hihg,1", "output_type_id")],
)
def test_an_unknown_type_or_category_is_refused(hub, make, row, column):
    assert hub(make([row])).problem.column == column


def test_custom_task_ids_and_rounds_that_are_not_dates(hub, make):
    keys = {"variable": "hosp", "measure": "inc"}
    folder = make(
        ["hosp,inc,B.1,1,mean,,5"],
        tasks=[task("inc hosp", "continuous", {}, keys=keys, ids=("variant", *keys))],
        header="variable,measure,variant,horizon,output_type,output_type_id,value\n",
        name="round_1-a-b.csv",
        round_id_from_variable=False,
        round_id="round_1",
        submissions_due={"start": "2024-01-01", "end": "2024-01-06"},
    )
    assert hub(folder).pick("target", "series", "origin", "time") == [
        ("inc hosp", "B.1", "2024-01-06", "2024-01-13")
    ]


def test_the_time_series_comes_before_the_oracle(hub, make, write):
    folder = make(["cases,1,01,mean,,5"])
    series = "date,target,location,observation\n2024-01-13,cases,01,6"
    write(series, "hub/target-data/time-series/as_of=2024-01-17/part.csv")
    oracle = """
        target_end_date,target,location,horizon,as_of,output_type,output_type_id,oracle_value
        2024-01-13,cases,01,1,2024-06-01,mean,,7
        2024-01-13,trend,01,1,2024-06-01,pmf,low,0
        2024-01-13,trend,01,1,2024-06-01,pmf,mid,1
    """
    write(oracle, "hub/target-data/oracle-output.csv")
    fields = ("target", "as_of", "horizon", "value", "category")
    assert [tuple(row[field] for field in fields) for row in hub(folder).outcomes] == [
        ("cases", "2024-01-17", None, 6, None),
        ("trend", None, 1, None, "mid"),
    ]


def test_an_ensemble_of_the_hub_is_a_benchmark(hub, make, write):
    write("methods: not: valid: yaml\nensemble_of_hub_models: true", "hub/model-metadata/a-b.yml")
    write("ensemble_of_models: true\nensemble_of_hub_models: false", "hub/model-metadata/c-d.yaml")
    assert hub(make(["cases,1,01,mean,,5"])).delivery.benchmarks == ["a-b"]


def test_a_file_reads_alike_by_itself_and_with_its_hub(hub, forecasts, make):
    folder = make(["cases,1,01,mean,,5"])
    whole, alone = hub(folder), forecasts(folder / "model-output/a-b/2024-01-06-a-b.csv")
    assert whole.forecast == alone.forecast
    assert whole.delivery.sources == alone.delivery.sources


def test_only_a_change_of_meaning_in_the_config_makes_files_new(hub, make):
    rows = ["cases,1,01,mean,,5"]
    known = hub(make(rows)).delivery.sources[0].digest
    context = Context(is_stored=lambda _, digest: digest == known)
    assert not hub(make(rows, tasks=TASKS * 2), context).forecasts
    assert hub(make(rows, tasks=[task("cases", "discrete", {})]), context).forecasts


def test_a_broken_hub_is_a_problem(hub, make, write, tmp_path):
    assert "no such folder" in hub(tmp_path / "nowhere").problem.rule
    assert "no model-output" in hub(tmp_path).problem.rule
    assert "schema" in hub(make([], tasks=[{}])).problem.rule
    write("{", "hub/hub-config/tasks.json")
    assert "cannot be read" in hub(tmp_path / "hub").problem.rule


def test_the_example_hubs_are_read_whole(hub, unpacked):
    configs = sorted(unpacked("hubverse").glob("testhubs/**/hub-config"))
    results = [hub(config.parent) for config in configs if config.parent.name != "empty"]
    assert len(results) == 10
    assert all(result.delivery.forecasts and not result.problems for result in results)
