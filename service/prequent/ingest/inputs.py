"""Finds the files and frames that a command names, and fingerprints each."""

import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
lazy from urllib.parse import unquote

import polars as pl
import xxhash

from prequent.ingest import frames, limits
from prequent.ingest.findings import Refusal
from prequent.ingest.hub import Hub, hub_above

SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".gz", ".jsonl", ".ndjson", ".json"),
    *(".parquet", ".pq", ".arrow", ".feather", ".ipc", ".xlsx", ".xlsm", ".xls", ".ods"),
)
STANDARD_INPUT = "<standard input>"

_SUBMISSION = re.compile(r"(\d{4}-\d\d-\d\d) *-(.+?)(?: *\.[A-Za-z][A-Za-z0-9]*)+ *")


@dataclass(frozen=True)
class Input:
    """A file, standard input or a Python object, with what its place says about it.

    `model` and `origin` are for the hub layouts, which keep them in the path. `partitions` are
    columns that a folder's name holds, as in `as_of=2024-01-06/`.
    """

    name: str
    value: object = None
    hub: Hub | None = None
    model: str | None = None
    origin: str | None = None
    partitions: Mapping[str, str] = field(default_factory=dict)

    def load(self) -> bytes | pl.DataFrame:
        if isinstance(self.value, bytes):
            return self.value
        if self.value is not None:
            return frames.to_frame(self.value)
        try:
            if self.name == STANDARD_INPUT:
                return sys.stdin.buffer.read()
            with Path(self.name).open("rb", buffering=0) as file:
                if os.fstat(file.fileno()).st_size > limits.FILE_BYTES:
                    limit = f"{limits.FILE_BYTES >> 30} GiB"
                    raise Refusal(f"the file is over the limit of {limit}", "Split it")
                return file.readall()
        except IsADirectoryError:
            remedy = f"Name a folder with files that end in {', '.join(SUFFIXES)}"
            raise Refusal("the folder holds no tables", remedy) from None
        except FileNotFoundError:
            raise Refusal("the file does not exist", "Check the path") from None
        except OSError as error:
            raise Refusal(f"it cannot be read: {error.strerror}", "Check the path") from None

    def _status(self) -> os.stat_result | None:
        """That of a regular file."""
        if self.value is not None or self.name == STANDARD_INPUT:
            return None
        try:
            about = os.stat(self.name)  # noqa: PTH116
        except OSError, ValueError:
            return None
        return about if stat.S_ISREG(about.st_mode) else None

    def size(self) -> int:
        """The bytes of a file, and 0 for anything else."""
        return about.st_size if (about := self._status()) else 0

    def signature(self, options: str) -> str:
        """Changes whenever the file does, and takes no reading. It is "" where it cannot tell."""
        if not (about := self._status()):
            return ""
        # A file system's clock moves in ticks, and a file can change twice within one.
        changed = max(about.st_mtime_ns, about.st_ctime_ns)
        tick = 100_000_000 if changed % 1_000_000_000 else 2_000_000_000
        if time.time_ns() - changed < tick:
            return ""
        facts = (self.name, about.st_size, about.st_mtime_ns, about.st_ctime_ns, about.st_ino)
        return self.digest(b"", f"{options} {facts!a}")

    def digest(self, content: bytes | Iterator[bytes] | pl.DataFrame, options: str) -> str:
        hub = self.hub and self.hub.digest
        hasher = xxhash.xxh3_128(
            repr((options, hub, self.model, self.origin, dict(self.partitions))).encode()
        )
        if not isinstance(content, pl.DataFrame):
            for piece in [content] if isinstance(content, bytes) else content:
                hasher.update(piece)
        elif content.width:
            hasher.update(repr(content.schema).encode())
            hasher.update(content.hash_rows(seed=0).to_numpy().tobytes())
        return hasher.hexdigest()


def find_inputs(named: Iterable[object], hub: Hub | None = None) -> list[Input]:
    """Folders are searched at any depth. A file that is named twice is read once."""
    found: dict[str, Input] = {}
    hubs: dict[str, Hub | None] = {}
    objects = []
    for item in named:
        if isinstance(item, Input):
            found[item.name] = item
        elif isinstance(item, str) and item == "-":
            found[STANDARD_INPUT] = Input(STANDARD_INPUT)
        elif isinstance(item, str | os.PathLike):
            found |= {file.name: file for file in _files(Path(item).resolve(), hub, hubs)}
        else:
            objects.append(item)
    values = frames.bundle(objects)
    names = [f"<table {n + 1}>" if len(values) > 1 else "<table>" for n in range(len(values))]
    return [*found.values(), *map(Input, names, values, strict=True)]


def _files(path: Path, hub: Hub | None, hubs: dict[str, Hub | None]) -> Iterator[Input]:
    listed = [(folder, names) for folder, names in _walk(path) if names]
    for folder, names in listed or [(path.parent, [path.name])]:
        if str(folder) not in hubs:
            hubs[str(folder)] = hub or hub_above(folder)
        own = hubs[str(folder)]
        parts = folder.relative_to(path).parts if listed else ()
        partitions = dict(map(_partition, filter(lambda part: "=" in part, parts)))
        model_folder = folder.name if own and own.is_model_folder(folder) else None
        for name in names:
            dated = _SUBMISSION.fullmatch(name)
            model = model_folder or (dated[2].strip() if dated else None)
            origin = own.origin_of(name) if own else None
            yield Input(f"{folder}{os.sep}{name}", None, own, model, origin, partitions)


def _walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    # Leading dots, underscores and "~$" mark the files that editors and Spark keep for themselves.
    private = (".", "_", "~$")
    faults: list[OSError] = []
    entered = [top]
    for folder, children, names in os.walk(top, onerror=faults.append, followlinks=True):
        public = sorted(child for child in children if not child.startswith(private))
        children[:] = [child for child in public if _leads_further(Path(folder, child), entered)]
        tables = (name for name in names if name.strip().lower().endswith(SUFFIXES))
        yield Path(folder), sorted(name for name in tables if not name.startswith(private))
    # A folder that cannot be listed is taken for a file, so that it is refused and not passed over.
    for closed in (Path(fault.filename) for fault in faults):
        if closed != top:
            yield closed.parent, [closed.name]


def _leads_further(folder: Path, entered: list[Path]) -> bool:
    """A link is followed, and noted, unless it would bring the same files twice."""
    if not folder.is_symlink():
        return True
    real = folder.resolve()
    if any(real.is_relative_to(each) or each.is_relative_to(real) for each in entered):
        return False
    entered.append(real)
    return True


def _partition(folder: str) -> tuple[str, str]:
    name, _, value = folder.partition("=")
    return name, "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
