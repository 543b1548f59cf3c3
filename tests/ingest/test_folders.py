"""No table below a folder is passed over in silence."""

import os
import sys

import pytest

from prequent import InputError


def table(path, model):
    path.parent.mkdir(parents=True)
    path.write_text(f"target,model,origin,time,point\nt,{model},1,2,3\n")


def test_a_linked_folder_is_read_once(monitor, tmp_path):
    table(tmp_path / "in" / "a" / "x.csv", "a")
    table(tmp_path / "elsewhere" / "y.csv", "b")
    for name, place in {"b": "../elsewhere", "c": "../elsewhere", "d": "a", "e": ".."}.items():
        (tmp_path / "in" / name).symlink_to(place)
    receipt = monitor.ingest_forecasts(tmp_path / "in")
    assert (len(receipt.batches), receipt.targets[0].forecasts.total) == (2, 2)


def test_a_folder_that_cannot_be_listed_is_refused(monitor, tmp_path, monkeypatch):
    def scandir(path, usual=os.scandir):
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied", path)
        return usual(path)

    table(tmp_path / "in" / "open" / "x.csv", "a")
    table(tmp_path / "in" / "closed" / "y.csv", "b")
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(InputError, match="closed: ") as caught:
        monitor.ingest_forecasts(tmp_path / "in")
    assert len(caught.value.receipt.batches) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf_8_is_stored_with_escapes(monitor, tmp_path):
    table(tmp_path / "in" / "caf\udce9.csv", "a")
    monitor.ingest_forecasts(tmp_path / "in")
    assert monitor.batches()["source"].item().endswith(r"caf\udce9.csv")
    assert monitor.ingest_forecasts(tmp_path / "in").already_stored == 1
