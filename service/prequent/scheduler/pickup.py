"""Takes the files that have landed in a watched folder. It never changes or moves one."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from prequent.errors import InputError, PrequentError, StoreError
from prequent.ingest.inputs import Input, find_inputs
from prequent.monitor import intake
from prequent.monitor.workspace import Workspace
from prequent.scheduler.config import Watch
from prequent.scheduler.faults import FAULTS, in_words
from prequent.scheduler.notifier import Notifier, message
from prequent.store import jobs
from prequent.store.jobs import Sighting

log = logging.getLogger(__name__)

_SHOWN = 3  # problems of a file, or files of a message


@dataclass(frozen=True)
class File:
    """`key` stands for the path, which may hold a name that is later purged."""

    input: Input
    key: str
    signature: str
    changed: float
    written: int


class Pickup:
    def __init__(self, workspace: Workspace, watch: Watch, base: Path, notifier: Notifier) -> None:
        self._workspace, self._watch, self._notifier = workspace, watch, notifier
        self._folder = (base / watch.folder).resolve()
        self._seen: dict[str, Sighting] = {}

    def __call__(self) -> str | None:
        if not self._folder.is_dir():
            raise PrequentError(f"There is no folder {self._folder}. Make it, or mend the watch.")
        with self._workspace.database.read() as connection:
            self._seen = jobs.sightings(connection, self._watch.name)
        files = self._files()
        if gone := self._seen.keys() - {file.key for file in files}:
            with self._workspace.database.write() as connection:
                jobs.note(connection, self._watch.name, dict.fromkeys(gone))
        new = [file for file in files if self._is_new(file)]
        ready = self._settled(new)
        if not ready:
            return None
        if self._watch.kind != "hub":
            stored, problems = self._take(ready)
        elif len(ready) == len(new):
            stored, problems = self._take_hub(files)
        else:
            return None  # A checkout is read as a whole, so all of it must be at rest.
        return f"{stored:,} stored, {problems:,} refused."

    def unsettled_seconds(self) -> float:
        """How long until the files that are there now have all been at rest for long enough."""
        wait, now = self._watch.settle_seconds, time.time()
        changes = [file.changed for file in self._files()] if self._folder.is_dir() else []
        return min(max(max(changes, default=0) + wait - now, 0), wait)

    def _is_new(self, file: File) -> bool:
        seen = self._seen.get(file.key)
        return seen is None or seen != self._sighting(file, seen.problem)

    def _sighting(self, file: File, problem: str | None) -> Sighting:
        """New options give a refused file another try, but do not bring a stored one in twice."""
        return Sighting(file.signature + (_digest(self._watch.options) if problem else ""), problem)

    def _files(self) -> list[File]:
        """In the order in which they were written."""
        inputs = find_inputs([self._folder])
        if self._watch.kind == "hub":
            inputs += [Input(str(path)) for path in self._folder.glob("model-metadata/*.y*ml")]
        files = []
        for each in inputs:
            with suppress(FileNotFoundError):
                if each.name != str(self._folder):
                    about, key = Path(each.name).stat(), _digest(each.name)
                    signature = _digest(about.st_size, about.st_mtime_ns)
                    # A copy can keep an old mtime, but not an old ctime.
                    files.append(File(each, key, signature, about.st_ctime, about.st_mtime_ns))
        return sorted(files, key=lambda file: (file.written, file.input.name))

    def _settled(self, files: Sequence[File]) -> list[File]:
        wait = self._watch.settle_seconds
        quiet = [file for file in files if not wait or time.time() - file.changed >= wait]
        busy = _open_for_writing() if quiet else set()
        return [file for file in quiet if file.input.name not in busy]

    def _take(self, files: Sequence[File]) -> tuple[int, int]:
        """Many at once where they agree. Otherwise by halves, so that later files revise earlier
        ones, and a bad one stops no other."""
        ingest = getattr(intake, f"ingest_{self._watch.kind}")
        inputs, options = [file.input for file in files], self._watch.options
        try:
            if len(files) > 1:
                ingest(self._workspace, inputs, dry_run=True, **options)
            receipt = ingest(self._workspace, inputs, **options)
        except StoreError, OSError, MemoryError:
            raise  # No fault of the file's, so it is tried again.
        except FAULTS as error:
            if len(files) > 1:
                half = len(files) // 2
                first, second = self._take(files[:half]), self._take(files[half:])
                return first[0] + second[0], first[1] + second[1]
            name, lines = files[0].input.name, in_words(error).splitlines()
            problem = "\n".join(lines[:_SHOWN])
            self._note(files, {name: problem if name in problem else f"{name}: {problem}"})
            return 0, 1
        self._note(files, {})
        return len(receipt.batches), 0

    def _take_hub(self, files: Sequence[File]) -> tuple[int, int]:
        options: Any = self._watch.options
        try:
            receipt = intake.ingest_hub(self._workspace, self._folder, **options)
        except intake.Refused as refusal:
            receipt = refusal.receipt
        lines = defaultdict(list)
        for problem in receipt.problems:
            lines[problem.source].append(str(problem))
        if lines.keys() - {file.input.name for file in files}:
            raise InputError(receipt.problems[:_SHOWN])  # The hub itself is at fault.
        self._note(files, {name: "\n".join(own[:_SHOWN]) for name, own in lines.items()})
        return len(receipt.batches), len(lines)

    def _note(self, files: Sequence[File], problems: Mapping[str, str]) -> None:
        sightings = {f.key: self._sighting(f, problems.get(f.input.name)) for f in files}
        news = {key: seen for key, seen in sightings.items() if self._seen.get(key) != seen}
        refused = {key: seen for key, seen in news.items() if seen.problem}
        with self._workspace.database.write() as connection:
            if news:
                jobs.note(connection, self._watch.name, news)
            if refused:
                texts = [str(seen.problem) for seen in refused.values()]
                title = f"Refused: {len(texts):,} in {self._watch.folder}"
                body = "\n".join([*texts[:_SHOWN], "`prequent status` lists all refused files."])
                self._notifier.queue(connection, message("failure", [refused], title, body))
        for seen in refused.values():
            log.warning("Refused: %s", seen.problem)


def _digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(parts).encode())


def _open_for_writing() -> set[str]:
    """Catches a writer that has stalled, where the system shows other processes' files."""
    paths = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError), os.scandir(process / "fd") as links:
            for link in links:
                with suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & 0o200:
                        paths.add(str(Path(link).readlink()))
    return paths
