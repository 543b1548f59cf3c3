"""What can be said about an expansion. This module imports nothing heavy."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict, get_args

from prequent.errors import UsageError, check_keywords

type Family = Literal["normal", "binomial", "poisson"]
type Predict = Literal["next", "mean"]
type Evidence = Literal["bic", "laplace"]
type Errors = Literal["normal", "power"]

EVIDENCE: tuple[Evidence, ...] = get_args(Evidence.__value__)
READING = ("where", "missing", "decimal", "encoding", "sheet", "date_order", "clock", "timezone")

_CHOICES = {"family": Family, "predict": Predict, "evidence": Evidence, "errors": Errors}
_MOST = {"ahead": 500, "rounds": 10_000, "window": 1_000_000}
_ONLY_ROLLED = ("ahead", "rounds", "window", "keys", "known_ahead", "settings")


class ExpandOptions(TypedDict, total=False):
    """Every option may be left out. Those in READING are as for `ingest_forecasts`."""

    at: Mapping[str, object]
    """Where to predict: a value, or a list of them, for each column. Default: the rows whose
    outcome is blank."""

    predict: Predict
    """The next observation, or its mean: a probability, for the binomial family."""

    family: Family
    links: Sequence[str]
    order: int
    keep: Sequence[str]
    """Terms that every structure has."""

    structures: Sequence[str]
    """Fit just these, such as "probit: heat + load^2", rather than expand the formula."""

    evidence: Evidence
    """Weigh by Draper's equation 11 (bic) or 10 (laplace)."""

    errors: Errors
    """With "power", expand over the shape of the errors."""

    se: str
    """The column of known standard errors. Expands from fixed to random effects."""

    time: str
    """The column of times. Rolls the expansion over past origins."""

    ahead: int
    rounds: int
    window: int
    """How many of the newest rows each fit uses."""

    keys: Sequence[str]
    known_ahead: Sequence[str]
    """Columns whose values are known before their time, such as holidays."""

    settings: Mapping[str, object]
    """For a rolled target, as `set_target` takes them: its `step`, `delay` and so on."""

    target: str
    origin: str
    replace: bool
    dry_run: bool

    where: Mapping[str, Sequence[str]]
    missing: Sequence[str]
    decimal: str
    encoding: str
    sheet: str
    date_order: str
    clock: str
    timezone: str


def check_options(options: ExpandOptions) -> None:
    given = dict(options.items())
    check_keywords(given, ExpandOptions.__optional_keys__)
    for name, choices in _CHOICES.items():
        if name in given and given[name] not in get_args(choices.__value__):
            allowed = ", ".join(get_args(choices.__value__))
            raise UsageError(f"There is no {name} {given[name]!r}. Choose from {allowed}.")
    for name in ("links", "keep", "structures", "keys", "known_ahead"):
        if isinstance(given.get(name), str):
            raise UsageError(f"{name} is a list of text: write [{given[name]!r}].")
    for name, most in _MOST.items():
        if given.get(name, 1) not in range(1, most + 1):
            raise UsageError(f"--{name} is {given[name]}, but it must be from 1 to {most:,}.")
    _check_together(options)


def _check_together(options: ExpandOptions) -> None:
    power, measured = options.get("errors") == "power", "se" in options
    if (power or measured) and (options.get("family", "normal") != "normal" or power == measured):
        raise UsageError("--errors power and --se each expand the normal family. Give just one.")
    if options.get("structures") and (options.get("keep") or "order" in options):
        raise UsageError("--structure names all that is fitted, so leave out --keep and --order.")
    if "time" not in options:
        if any(options.get(name) for name in _ONLY_ROLLED):
            raise UsageError(
                "--ahead, --rounds, --window, --key, --known-ahead, --step and --delay are for a "
                "time series. Name its column of times with --time."
            )
    elif power or measured or options.get("predict") == "mean":
        raise UsageError(
            "A rolled expansion predicts the next observations, which can be scored. Leave out "
            "--predict mean, --errors power and --se, or leave out --time."
        )
    elif options.get("at") or "origin" in options:
        raise UsageError(
            "With --time, the table gives the origins and the values to predict at. Leave out "
            "--at and --origin, and put planned values in rows whose outcome is blank."
        )
