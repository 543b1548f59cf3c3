import json
import os
import sys

import pytest

from ordeals import world
from prequent.monitor import listings, mending, status
from prequent.scheduler.config import Channel, Watch
from prequent.scheduler.notifier import Notifier
from prequent.scheduler.pickup import Pickup


@pytest.fixture
def look(workspace, tmp_path, hook):
    """One look at a watched folder, and the sending of what it has to report."""
    workspace.database.create()
    notifier = Notifier(workspace, [Channel("HOOK")])

    def once(kind="forecasts", settle=0, **options):
        watch = Watch(kind, kind, settle_seconds=settle, options=options)
        said = Pickup(workspace, watch, tmp_path, notifier)()
        notifier.deliver(lambda: False)
        return said

    return once


def refusals(workspace):
    return status.status(workspace).frame.filter(state="refused")["detail"].to_list()


@pytest.mark.both_databases
def test_a_bad_file_is_told_once_left_alone_and_blocks_nothing(look, workspace, hook, tmp_path):
    bad = [world.land(tmp_path, number)[0] for number in range(3)][1]
    bad.write_text(text := bad.read_text().replace(",0.3\n", ",-0.3\n"))
    assert [look(), look()] == ["2 stored, 1 refused.", None]
    assert world.stored_rounds(workspace) == {0, 2}
    assert bad.read_text() == text
    (told,) = hook.received
    assert f"{bad}, line 8" in told["message"]
    assert f"{bad}, line 8" in refusals(workspace)[0]

    world.land(tmp_path, 1)
    assert look() == "1 stored, 0 refused."
    assert refusals(workspace) == []


def test_a_file_that_is_fresh_or_still_open_waits(look, tmp_path):
    file, _ = world.land(tmp_path, 0)
    os.utime(file, (0, 0))  # as `cp -p` leaves it
    assert look(settle=3600) is None
    if sys.platform == "linux":
        with file.open("a"):
            assert look() is None
    assert look() == "1 stored, 0 refused."


def test_files_that_wait_together_are_taken_in_the_order_written(look, workspace, tmp_path, clock):
    (folder := tmp_path / "outcomes").mkdir()
    for name, value, written in (("b.csv", 1, 100), ("a.csv", 2, 200)):
        (folder / name).write_text(f"target,time,value\nt,2025-01-01,{value}\n")
        os.utime(folder / name, (written, written))
    assert look("outcomes") == "2 stored, 0 refused."
    assert listings.outcomes(workspace).frame["value"].to_list() == [2]


def test_new_options_retry_a_refused_file_and_an_undone_one_stays_undone(look, workspace, tmp_path):
    file, _ = world.land(tmp_path, 0)
    file.write_text(file.read_text().replace("origin", "whenever"))
    assert look() == "0 stored, 1 refused."
    assert look(rename={"origin": "whenever"}) == "1 stored, 0 refused."
    mending.undo(workspace, 1)
    assert look(rename={"origin": "whenever"}) is None


def test_a_hub_checkout_is_read_when_it_changes(look, hook, tmp_path):
    ids = {"origin_date": ["2025-01-04"], "target": ["cases"], "horizon": [1]}
    task = {
        "task_ids": {name: {"required": values, "optional": None} for name, values in ids.items()},
        "output_type": {
            "mean": {"output_type_id": {"required": None}, "value": {"type": "double"}}
        },
        "target_metadata": [
            {
                "target_keys": {"target": "cases"},
                "target_type": "continuous",
                "is_step_ahead": True,
                "time_unit": "week",
            }
        ],
    }
    rounds = [{"round_id_from_variable": True, "round_id": "origin_date", "model_tasks": [task]}]

    def put(name, text):
        (file := tmp_path / "hub" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def submit(model, value):
        header = "origin_date,target,horizon,output_type,output_type_id,value"
        put(
            f"model-output/{model}/2025-01-04-{model}.csv",
            f"{header}\n2025-01-04,cases,1,mean,,{value}",
        )

    put("hub-config/tasks.json", json.dumps({"rounds": rounds}))
    submit("a-x", 5)
    submit("b-x", "five")
    assert [look("hub"), look("hub")] == ["1 stored, 1 refused.", None]
    submit("c-x", 6)
    assert look("hub") == "1 stored, 1 refused."
    assert len(hook.received) == 1
