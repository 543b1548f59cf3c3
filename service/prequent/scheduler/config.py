"""prequent.toml: what the service does, and when."""

import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Meta, Struct

from prequent.errors import InputError, PrequentError, Problem
from prequent.ingest.delivery import check_options
from prequent.ingest.layouts import FORECAST_LAYOUTS, OUTCOME_LAYOUTS
from prequent.ingest.options import ReadOptions
from prequent.monitor.access import Http
from prequent.scheduler.cron import Schedule

DEFAULT_FILE = Path("prequent.toml")

type Event = Literal["alarm", "failure", "report"]
type Count = Annotated[int, Meta(ge=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Recalibrate(Section, frozen=True):
    schedule: str = "*/5 * * * *"
    cluster: Annotated[str, Meta(min_length=1)] | None = None


class Reports(Section, frozen=True):
    schedule: str = "0 6 * * *"
    folder: str = "reports"
    keep: Count = 90


class Backups(Section, frozen=True):
    schedule: str = "0 3 * * *"
    folder: str = "backups"
    keep: Count = 7


class Watch(Section, frozen=True):
    folder: str
    kind: Literal["forecasts", "outcomes", "hub"]
    schedule: str = "* * * * *"
    settle_seconds: Annotated[float, Meta(ge=0)] = 30
    options: dict[str, Any] = {}

    @property
    def name(self) -> str:
        return f"watch {self.kind} in {self.folder}"


class Channel(Section, frozen=True):
    """The URL holds a secret, so the file names only the variable that has it."""

    url_env: str
    events: tuple[Event, ...] = ("alarm", "failure")


class Config(Section, frozen=True):
    timezone: str = "UTC"
    log_format: Literal["text", "json"] = "text"
    recalibrate: Recalibrate = Recalibrate()
    report: Reports = Reports()
    backup: Backups = Backups()
    watch: tuple[Watch, ...] = ()
    notify: tuple[Channel, ...] = ()
    http: Http = Http()

    def schedule(self, text: str) -> Schedule | None:
        return None if text == "off" else Schedule(text, ZoneInfo(self.timezone))


def load(path: Path | None) -> Config:
    """Reads that file, or else ./prequent.toml, or else gives the defaults."""
    file = path or DEFAULT_FILE
    try:
        values = tomllib.loads(file.read_text("utf-8-sig")) if path or file.exists() else {}
    except OSError as error:
        rule = f"it cannot be read: {error.strerror}"
        raise InputError([Problem(str(file), rule, "`prequent init` writes one")]) from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError([Problem(str(file), f"this is not TOML: {error}", "Correct it")]) from None
    try:
        config = msgspec.convert(values, Config)
    except msgspec.ValidationError as error:
        raise PrequentError(f"{file}: {_in_words(str(error), values)}") from None
    if faults := [f"{file}: {fault}" for fault in _faults(config)]:
        raise PrequentError("\n".join(faults))
    return config


def _in_words(message: str, values: dict[str, Any]) -> str:
    """Puts msgspec's complaint in the file's own terms, with the choices that there are."""
    rule, _, place = message.partition(" - at `$")
    key, expected = place.strip("`."), msgspec.inspect.type_info(Config)
    for step in re.findall(r"\w+", key):
        fields = {field.name: field.type for field in getattr(expected, "fields", ())}
        expected = fields.get(step) or getattr(expected, "item_type", expected)
        values = values[int(step) if step.isdigit() else step]  # type: ignore[index]
    if named := re.fullmatch(r"Object (contains unknown|missing required) field `(.*)`", rule):
        whole = f"{key}.{named[2]}".lstrip(".")
        if named[1] == "missing required":
            return f"{whole} is missing. Add it."
        known = [field.name for field in getattr(expected, "fields", ())]
        return f"there is no key {whole}. {_offer(named[2], known)}"
    if choices := getattr(expected, "values", None):
        return f"{key} is {values!r}. Choose from: {', '.join(choices)}."
    wanted = rule.partition(", got")[0].replace("`", "").replace("object", "a table")
    return f"{key} is {values!r}. {wanted}."


def _offer(name: str, known: list[str]) -> str:
    near = get_close_matches(name, known, 1)
    return f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(known)}."


def _faults(config: Config) -> Iterator[str]:
    if config.timezone not in available_timezones():
        yield f"timezone is {config.timezone!r}. Use a name such as Europe/Oslo."
        return
    timed: dict[str, Recalibrate | Reports | Backups | Watch] = {
        **{name: getattr(config, name) for name in ("recalibrate", "report", "backup")},
        **{f"watch[{place}]": watch for place, watch in enumerate(config.watch)},
    }
    for key, section in timed.items():
        try:
            config.schedule(section.schedule)
        except ValueError as error:
            yield f"{key}.schedule: {error}."
    for place, watch in enumerate(config.watch):
        if any(watch.name == earlier.name for earlier in config.watch[:place]):
            yield f"watch[{place}] repeats an earlier folder and kind. Remove one."
        try:
            msgspec.convert(watch.options, ReadOptions)
            layouts = OUTCOME_LAYOUTS if watch.kind == "outcomes" else FORECAST_LAYOUTS
            check_options(watch.options, layouts)  # type: ignore[arg-type]
        except (msgspec.ValidationError, PrequentError) as error:
            yield f"watch[{place}].options: {error}"
    for place, channel in enumerate(config.notify):
        # The value is not shown, since it may be the secret itself.
        if not re.fullmatch(r"[A-Za-z_]\w*", channel.url_env):
            yield f"notify[{place}].url_env must be the name of an environment variable, not a URL."
        elif any(channel.url_env == earlier.url_env for earlier in config.notify[:place]):
            yield f"notify[{place}] repeats {channel.url_env}. List all its events in one place."


def write_starter(path: Path) -> None:
    starter = Path(__file__).with_name("starter.toml").read_text("utf-8")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(starter)
    except FileExistsError:
        raise PrequentError(f"{path} exists already. Edit it, or remove it first.") from None
    except OSError as error:
        raise PrequentError(f"{path} cannot be written: {error.strerror}.") from None
