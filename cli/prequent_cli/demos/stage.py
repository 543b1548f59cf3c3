"""What a demo runs on: the ordinary commands, shown as they would be typed."""

import shlex
from collections.abc import Mapping
from pathlib import Path

import polars as pl
import typer

from prequent.errors import PrequentError
from prequent.monitor import listings
from prequent.monitor.workspace import Workspace
from prequent.resources import shipped
from prequent_cli.terminal import print_table


class Stage(Workspace):
    """A demo's own store. Pass it to the functions of `prequent.monitor` to read its figures."""

    def __init__(self, folder: Path, context: typer.Context, target: str) -> None:
        self.folder, self.store = folder, str(folder / "prequent.db")
        self._program = context.find_root().command
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PrequentError(f"{folder} cannot be made: {error.strerror}.") from error
        super().__init__(self.store)
        if self.database.exists() and set(listings.targets(self).frame["target"]) - {target}:
            raise PrequentError(f"{self.store} holds other data. Give the demo a new --dir.")

    def sample(self, name: str) -> Path:
        return shipped("sample_data") / name

    def run(self, *words: str | Path) -> None:
        """Runs one command. Sample files are shown by their short paths."""
        top = shipped("sample_data").parent
        shown = [
            w.relative_to(top) if isinstance(w, Path) and top in w.parents else w for w in words
        ]
        self.tell(f"\n$ prequent {shlex.join(map(str, shown))}")
        arguments = ["--db", self.store, *map(str, words)]
        if status := self._program.main(arguments, "prequent", standalone_mode=False):
            raise typer.Exit(status)

    def tell(self, text: str) -> None:
        print(text, flush=True)

    def beside(self, figures: Mapping[str, tuple[float, str]], digits: int = 2) -> None:
        """Prints each figure as computed here, and as its source published it."""
        rows = [(name, f"{ours:.{digits}f}", theirs) for name, (ours, theirs) in figures.items()]
        self.tell("")
        print_table(pl.DataFrame(rows, ["figure", "computed", "published"], orient="row"))

    def report(self) -> None:
        self.run("report", "--output", str(self.folder / "report.html"))

    def suggest(self, *commands: str) -> None:
        self.tell(f"\nOpen {self.folder / 'report.html'} in a browser, or try:")
        for each in commands:
            self.tell(f"  prequent {each} --db {shlex.quote(self.store)}")
