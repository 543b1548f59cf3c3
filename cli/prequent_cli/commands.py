"""Registers commands: spreads shared groups of options, and turns errors into exit statuses."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import typer

from prequent.errors import PrequentError, UsageError
from prequent_cli.terminal import say

F = TypeVar("F", bound=Callable[..., None])


def group(summary: str = "") -> typer.Typer:
    return typer.Typer(help=summary or None, no_args_is_help=True, rich_markup_mode=None)


def command(app: typer.Typer, name: str | None = None) -> Callable[[F], F]:
    """Like `app.command`, but a parameter that is a dataclass stands for its fields."""

    def register(function: F) -> F:
        own = inspect.signature(function).parameters.values()
        groups: dict[str, Any] = {
            p.name: p.annotation for p in own if dataclasses.is_dataclass(p.annotation)
        }
        fields = {key: inspect.signature(kind).parameters for key, kind in groups.items()}
        spread = [
            each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for parameter in own
            for each in (
                fields[parameter.name].values() if parameter.name in groups else [parameter]
            )
        ]

        @wraps(function)
        def run(**values: Any) -> None:
            for key, kind in groups.items():
                values[key] = kind(**{field: values.pop(field) for field in fields[key]})
            try:
                function(**values)
            except PrequentError as error:
                say(f"Error: {error}")
                raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None

        run.__signature__ = inspect.Signature(spread)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
        app.command(name)(run)
        return function

    return register
