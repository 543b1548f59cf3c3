"""The commands that set up and run the service."""

from pathlib import Path
from typing import Annotated, Literal
lazy import signal

import typer
from typer import Argument, Option
lazy from msgspec.structs import replace

from prequent_cli.commands import command, group
from prequent_cli.options import Store
from prequent_cli.terminal import say
lazy from prequent.scheduler.agenda import Agenda
lazy from prequent.scheduler.config import Config, load, write_starter
lazy from prequent.scheduler.timer import ticking
lazy from prequent.web.app import create_app
lazy from prequent.web.server import Server
lazy from prequent_cli import logs

app = group()

ConfigFile = Annotated[
    Path | None,
    Option("--config", metavar="FILE", help="Default: ./prequent.toml, if there is one."),
]
LogFormat = Annotated[Literal["text", "json"] | None, Option(help="Default: text.")]


@command(app)
def init(file: Annotated[Path, Argument(help="Where.")] = Path("prequent.toml")) -> None:
    """Write a commented prequent.toml for the service.

    Example: prequent init
    """
    write_starter(file)
    say(f"Wrote {file}. Edit it, then start `prequent serve`.")


@command(app)
def serve(
    store: Store,
    port: Annotated[int | None, Option(min=0, max=65535, help="Default: 8000.")] = None,
    host: Annotated[
        str | None, Option(help="Default: 127.0.0.1. Any other address needs tokens.")
    ] = None,
    config: ConfigFile = None,
    log_format: LogFormat = None,
) -> None:
    """Serve the dashboard and the HTTP API, and recalibrate, report and back up on schedule.

    Example: prequent serve --port 8000
    """
    settings, base = _configured(config, log_format)
    http = settings.http
    http = replace(http, host=host or http.host, port=http.port if port is None else port)
    with store.open() as workspace:
        agenda = Agenda(workspace, settings, base)
        site = create_app(
            agenda.workspace,
            http,
            failing=lambda: agenda.failing_unrecorded,
            cluster=settings.recalibrate.cluster,
        )
        with Server(site, http, agenda.stop) as server:
            agenda.begin()
            agenda.describe()
            with ticking(agenda):
                server.serve()


@command(app)
def run(store: Store, config: ConfigFile = None, log_format: LogFormat = None) -> None:
    """Do one pass of the service: take files, recalibrate, report, back up if due, and notify.

    Example: prequent run --config prequent.toml
    """
    settings, base = _configured(config, log_format)
    with store.open() as workspace:
        if not settings.watch:
            workspace.database.require()
        agenda = Agenda(workspace, settings, base, serving=False)
        usual = signal.signal(signal.SIGTERM, lambda *_: agenda.stop.set())
        try:
            agenda.begin()
            agenda.let_files_settle()
            failed, delivered = agenda.run_due(), agenda.notify()
        finally:
            signal.signal(signal.SIGTERM, usual)
    if failed or not delivered or agenda.stop.is_set():
        raise typer.Exit(1)


def _configured(file: Path | None, log_format: str | None) -> tuple[Config, Path]:
    settings = load(file)
    logs.start(log_format or settings.log_format)
    return settings, file.absolute().parent if file else Path.cwd()
