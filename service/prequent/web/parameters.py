"""The query parameters that may reach an operation. Whatever is not listed here never does."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, create_model

from prequent.errors import UsageError

Text = Annotated[str, StringConstraints(max_length=1000, pattern=r"^[^\x00]*$")]
Texts = Annotated[list[Text], Field(max_length=1000)]
Whole = Annotated[int, Field(ge=-(10**9), le=10**9)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Numbers = Annotated[list[Number], Field(max_length=200)]
Pairs = Annotated[list[Annotated[Text, StringConstraints(pattern=r"^[^\x00]*=[^\x00]*$")]], Field()]

# By the name of the Python argument: its type, and what it means. "operation.name" comes first.
Vocabulary = Mapping[str, tuple[Any, str]]

SELECTING: Vocabulary = {
    "target": (Texts, "Only this target. Repeatable."),
    "model": (Texts, "Only this model, or glob pattern. Repeatable."),
    "start": (Text, "The first origin."),
    "end": (Text, "The last origin."),
    "horizon": (list[Whole], "Only this horizon. Repeatable."),
    "where": (Pairs, "KEY=VALUE: only this value of a key. Repeatable."),
    "by": (Texts, "Split by horizon, origin, time, series or a key column. Repeatable."),
    "as_of": (Text, "Use the outcomes as they stood then."),
    "outcomes": (Text, "The release to judge on: first, latest or a number."),
    "scale": (Literal["natural", "log"], "With log, score log(1 + y)."),
    "origin": (Text, "The round, or `all`."),
    "quantiles": (Numbers, "A level between 0 and 1. Repeatable."),
    "nominal": (Numbers, "An interval's stated coverage. Repeatable."),
    "run": (Whole, "Show what that run published."),
    "baseline": (Text, "Also give skill relative to this model."),
    "bins": (Whole, "The number of bins."),
    "versions": (bool, "List every revision."),
    "credible": (bool, "Leave out the members that the record has discredited."),
    "history": (bool, "A row for each round."),
    "curve": (bool, "The curve itself, rather than its summary."),
    "kind": (Texts, "Only this kind of alarm. Repeatable."),
    "state": (Texts, "open, acknowledged or cleared. Repeatable."),
    "first": (Text, "One model."),
    "second": (Text, "The model to set it against."),
    "above": (Number, "Give the probability of an outcome above this."),
    "below": (Number, "Give the probability of an outcome below this."),
    "quantile": (Number, "Give the quantile at this level."),
    "priors": (Pairs, "NAME=P or NAME=LOW,HIGH: suppose this prior. Repeatable."),
    "suppose.outcomes": (Texts, "An outcome to suppose. Repeatable."),
    "over": (Texts, "Add up over series, horizon or a key column. Repeatable."),
    "without": (Pairs, "KEY=VALUE: leave this out of the sum. Repeatable."),
    "methods": (Annotated[list[Text], Field(max_length=10)], "A method to try. Repeatable."),
    "contributions": (bool, "Also replay without each member."),
}

READING: Vocabulary = {
    "dry_run": (bool, "Check everything, and store nothing."),
    "restate": (bool, "Let replacements count as if they had been on time. This is recorded."),
    "reason": (Text, "Why, for the record."),
    "layout": (Text, "Insist on a layout."),
    **{
        name: (Text, f"Stands in for a column `{name}`.")
        for name in (
            "model",
            "target",
            "scenario",
            "series",
            "origin",
            "time",
            "issued_at",
            "as_of",
        )
    },
    "rename": (Pairs, "OURS=THEIRS: the table's name for a column. Repeatable."),
    "keys": (Texts, "A column that tells series apart. Repeatable."),
    "missing": (Texts, "A code that means no value. Repeatable."),
    "models": (Texts, "A column of a wide table that is a model. Repeatable."),
    "form": (Literal["point", "event", "samples"], "What those columns hold."),
    "lead": (Text, "The origin, as a span before `time`."),
    "step": (Text, "The length of one horizon."),
    "interval_width": (Number, "The probability between Prophet's bounds."),
    "sort_quantiles": (bool, "Put crossed quantiles in order."),
    "timezone": (Text, "For a new target."),
    "date_order": (Literal["dmy", "mdy"], "How to read 01/02/2025."),
    "decimal": (Literal[".", ","], "The decimal mark."),
}

# The names that the command line has for them.
_ALIASES = {"start": "from", "end": "to", "rename": "map", "keys": "key", "priors": "prior"}


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


def model_for(
    operation: Callable[..., object], vocabulary: Vocabulary, base: type[Strict] = Strict
) -> type[Any]:
    """The operation's arguments that the vocabulary has, as a model of a query."""
    required: dict[str, bool] = {}
    for parameter in list(inspect.signature(operation).parameters.values())[1:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            (options,) = get_args(parameter.annotation)
            required |= dict.fromkeys(options.__annotations__, False)
        else:
            required[parameter.name] = parameter.default is parameter.empty
    fields: dict[str, Any] = {}
    for name, needed in required.items():
        if entry := vocabulary.get(f"{operation.__name__}.{name}", vocabulary.get(name)):
            about = Field(... if needed else None, alias=_ALIASES.get(name), description=entry[1])
            fields[name] = entry[0], about
    return create_model(operation.__name__, __base__=base, **fields)


def arguments(query: BaseModel) -> dict[str, Any]:
    """Those that were given, in the form that operations take."""
    given = query.model_dump(exclude_none=True)
    for name in given.keys() & {"where", "without", "rename", "priors"}:
        values: dict[str, list[str]] = {}
        # A model's name may hold an equals sign, and so may a key's value.
        split = str.rpartition if name == "priors" else str.partition
        for key, _, value in (split(text, "=") for text in given[name]):
            values.setdefault(key, []).append(value)
        given[name] = (
            values
            if name in ("where", "without")
            else {key: own[-1] for key, own in values.items()}
        )
    if "priors" in given:
        given["priors"] = {name: _prior(text) for name, text in given["priors"].items()}
    return given


def _prior(text: str) -> float | tuple[float, float]:
    low, comma, high = text.partition(",")
    try:
        return (float(low), float(high)) if comma else float(low)
    except ValueError:
        raise UsageError(f"{text!r} is not a prior. Write 0.3, or a range: 0.2,0.5.") from None
