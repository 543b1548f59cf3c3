"""Runs every example in the README and the manual."""

import logging
import shutil

import pytest
from filelock import FileLock

from docs.pages import TOP, Block, sessions, sessions_of
from docs.reader import Reader
from prequent import Monitor

DEMAND = TOP / "sample_data" / "demand"


@pytest.fixture(scope="session")
def demo_store(run_folder):
    """The demand sample, recalibrated once for all the workers."""
    copy = run_folder / "manual.db"
    with FileLock(run_folder / "manual.lock"):
        if not copy.exists():
            with Monitor(run_folder / "manual-source.db") as monitor:
                monitor.ingest_forecasts(DEMAND / "forecasts.csv")
                monitor.ingest_outcomes(DEMAND / "outcomes.csv")
                monitor.set_models("naive", role="benchmark")
                monitor.recalibrate()
                monitor.backup(copy)
    return copy


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(TOP / "sample_data", tmp_path / "work" / "sample_data")
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def reader(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # `prequent run` replaces them
    with Reader(tmp_path / "desk", monkeypatch) as opened:
        yield opened


def link_public_data(session, folder, request):
    typed = "".join(block.text for block in session.blocks)
    for path in (request.getfixturevalue("shared") / "data").iterdir():
        name = path.name.removesuffix(".tar.zst")
        if name in typed:
            source = path if name == path.name else request.getfixturevalue("unpacked")(name)
            (folder / name).symlink_to(source)


def case(session):
    marks = pytest.mark.slow if session.given == "public data" else ()
    return pytest.param(session, marks=marks, id=session.name)


@pytest.mark.parametrize("session", [case(session) for session in sessions()])
def test_examples(session, folder, reader, request):
    assert session.given in ("demo", "files", "nothing", "public data")
    if session.given == "public data":
        link_public_data(session, folder, request)
    if session.given in ("demo", "files"):
        shutil.copytree(DEMAND, folder, dirs_exist_ok=True)
    if session.given == "demo":
        shutil.copy(request.getfixturevalue("demo_store"), folder / "prequent.db")
    for block in session.blocks:
        reader.follow(block)
    if session.given == "public data":
        assert session.blocks[0].text.count("prequent ") <= 4
        with Monitor(folder / "prequent.db") as monitor:
            scored = set(monitor.scores().query("n > 0")["model"])
        assert "composite" in scored
        assert len(scored) > 2


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("sh", "prequent scores\necho done\n", "status 1"),
        ("sh", "prequent scores | cat\n", "status 1"),
        ("sh", "prequent scorez  # exit status 1\n", "ended with status"),
        ("sh", "no-such-program\n", "not found"),
        ("console", "$ echo 1.5\n1.6\n", "now gives this"),
        ("console", "$ echo Error: none\nError: none\n", "gave 0"),
        ("pycon", ">>> 1 + 1\n3\n", "Expected"),
        ("r", "1 + 1\n", "no way to run"),
    ],
)
def test_a_wrong_example_fails(reader, monkeypatch, language, text, complaint):
    monkeypatch.setattr("docs.reader.REWRITING", False)
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(Block(TOP / "README.md", 1, language, text))


def test_only_a_reason_excuses_a_block_and_only_one(tmp_path):
    page = tmp_path / "page.md"
    marks = ["<!-- not run: it needs root -->", "", "<!-- not run: -->"]
    page.write_text("".join(f"{mark}\n```sh\necho {n}\n```\n" for n, mark in enumerate(marks)))
    (session,) = sessions_of(page)
    assert [block.text for block in session.blocks] == ["echo 1\n", "echo 2\n"]
