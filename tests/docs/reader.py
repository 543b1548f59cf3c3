"""Someone who types the manual's examples into one folder.

Shell examples run in a real bash. Its `prequent` is a function that hands the words to this
process, which saves a start-up for each command. Few other programs are on its path, so an example
cannot install anything, and `curl` reaches only the server that the reader started.
"""

import doctest
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from docs.pages import REWRITING
from prequent.scheduler import config
from prequent_cli.application import app

_TOOLS = "cat cp cut env grep head ls mkdir mv printf rm sed sort tail touch wc"
_PRELUDE = r"""
set -eo pipefail
_ask() { { printf '%s\0' "$PWD" "$PREQUENT_DB" "$@"; echo; } >&$_ASK; read -r _told <&$_ANSWER; }
prequent() {
    case " $* " in *" - "*) cat ;; esac >"$_DESK/in"
    _ask prequent "$@"; cat "$_DESK/out"; cat "$_DESK/err" >&2; return "$_told"
}
curl() {
    _ask curl
    "$_CURL" -q -sS --fail-with-body --noproxy '*' --connect-to "::127.0.0.1:$_told" "$@"
}
trap 'env -0 PWD="$PWD" >"$_DESK/environment"' EXIT
"""
_LENIENCE = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


class Reader(ExitStack):
    def __init__(self, desk, monkeypatch):
        super().__init__()
        self._desk, self._patch = desk, monkeypatch
        self._names, self._port = {"__name__": "__main__"}, None
        (desk / "bin").mkdir(parents=True)
        for tool in _TOOLS.split():
            (desk / "bin" / tool).symlink_to(shutil.which(tool))
        self._environment = {"PATH": str(desk / "bin"), "_DESK": str(desk)}
        self._environment["_CURL"] = shutil.which("curl") or ""
        monkeypatch.setenv("COLUMNS", "100")
        monkeypatch.delenv("PREQUENT_DB", raising=False)

    def follow(self, block):
        way = getattr(self, f"_run_{block.language}", None)
        assert way, f"{block}: no way to run {block.language!r}. Mark it <!-- not run: REASON -->."
        way(block)

    def _run_sh(self, block):
        status, said = self._bash(block.text)
        assert status == 0, f"{block} ended with status {status}:\n{said}"

    def _run_console(self, block):
        before, *steps = re.split(r"^\$ ((?:.*\\\n)*.*\n)", block.text, flags=re.MULTILINE)
        assert not before, f"{block}: a console block starts with '$ '."
        current = ""
        for typed, shown in zip(steps[::2], steps[1::2], strict=True):
            status, said = self._bash(typed)
            assert bool(status) == ("Error:" in shown), f"{block}: {typed}gave {status}:\n{said}"
            if shown.strip() and not _agrees(shown, said):
                assert REWRITING, (
                    f"{block}: {typed}now gives this. REWRITE_DOCS=1 copies it.\n{said}"
                )
                shown = _tidy(said) + "\n"
            current += f"$ {typed}{shown}"
        if current != block.text:
            page = block.page.read_text(encoding="utf-8")
            block.page.write_text(page.replace(block.text, current), encoding="utf-8")

    def _run_python(self, block):
        exec(compile("\n" * block.line + block.text, block.page, "exec"), self._names)

    def _run_pycon(self, block):
        parser, failures = doctest.DocTestParser(), []
        test = parser.get_doctest(block.text, self._names, str(block), str(block.page), block.line)
        runner = doctest.DocTestRunner(verbose=False, optionflags=_LENIENCE)
        assert runner.run(test, out=failures.append, clear_globs=False).attempted
        assert not failures, "".join(failures)
        self._names = test.globs

    def _run_sql(self, block):
        with closing(sqlite3.connect("file:prequent.db?mode=ro", uri=True)) as connection:
            for statement in filter(str.strip, block.text.split(";")):
                assert connection.execute(statement).fetchall(), f"{block} gives no rows."

    def _run_toml(self, block):
        (self._desk / "prequent.toml").write_text(block.text, encoding="utf-8")
        config.load(self._desk / "prequent.toml")

    def _run_json(self, block):
        json.loads(block.text)

    def _bash(self, script):
        """The exit status, and all that was printed. Variables and the folder carry over."""
        if re.search(r"\bcurl\b", script) and not self._environment["_CURL"]:
            pytest.skip("curl is not installed")
        script = re.sub(r"(?m)\s+#.*[Ee]xit status (\d).*", r" || [ $? = \1 ]", script)
        script = re.sub(r"(?m)(prequent serve.*) &(?!&)", r"\1", script)
        (asked, ask), (answer, answered) = os.pipe(), os.pipe()
        with (self._desk / "said").open("w+", encoding="utf-8") as said:
            shell = subprocess.Popen(
                [shutil.which("bash"), "--norc", "-c", _PRELUDE + script],
                env=self._environment | {"_ASK": str(ask), "_ANSWER": str(answer)},
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                pass_fds=(ask, answer),
            )
            os.close(ask)
            os.close(answer)
            with shell, os.fdopen(asked) as requests, os.fdopen(answered, "w") as answers:
                for request in requests:
                    print(self._answer(*request.split("\0")[:-1]), file=answers, flush=True)
            pairs = (self._desk / "environment").read_text().split("\0")[:-1]
            self._environment = dict(pair.split("=", 1) for pair in pairs)
            self._enter(self._environment["PWD"], self._environment.get("PREQUENT_DB", ""))
            said.seek(0)
            return shell.returncode, said.read()

    def _enter(self, folder, store):
        assert "://" not in store, f"{store} is not this test's. Mark the example as not run."
        self._patch.chdir(folder)
        self._patch.setenv("PREQUENT_DB", store)

    def _answer(self, folder, store, program, *words):
        self._enter(folder, store)
        if program == "curl":
            return self._serving()
        assert not any("://" in word for word in words), f"Mark {words} as not run."
        status, printed = 0, (b"", b"")
        if words[:1] == ("serve",) and "--help" not in words:
            assert "--host" not in words, f"Mark {words} as not run."
            self._serving(*words[1:])
        else:
            given = (self._desk / "in").read_bytes()
            result = CliRunner().invoke(app, words, given, None, False, prog_name="prequent")
            status, printed = result.exit_code, (result.stdout_bytes, result.stderr_bytes)
        for name, content in zip(("out", "err"), printed, strict=True):
            (self._desk / name).write_bytes(content)
        return status

    def _serving(self, *options):
        """The port of a service on this folder's store. It runs until the session ends."""
        if self._port is None:
            program = [sys.executable, "-c", "from prequent_cli.main import main; main()"]
            words = [*program, "serve", *options, "--port", "0"]
            server = self.enter_context(subprocess.Popen(words, stderr=subprocess.PIPE, text=True))
            self.callback(server.kill)
            log = ""
            while not (found := re.search(r"http://127\.0\.0\.1:(\d+)", log)):
                line = server.stderr.readline()
                assert line, f"The service did not start:\n{log}"
                log += line
            self._port = int(found[1])
        return self._port


def _tidy(said):
    """Without a table's rule, or this test's folder in paths."""
    return re.sub(r"(?m)^─+\n", "", said).replace(f"{Path.cwd()}/", "").strip("\n")


def _agrees(shown, said):
    return doctest.OutputChecker().check_output(_tidy(shown), _tidy(said), _LENIENCE)
