"""Registers commands: spreads shared groups of options, and turns errors into exit statuses."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from prequent.errors import PrequentError, UsageError
from prequent_cli.terminal import say


class _SparingConversion:
    """Typer loads pydantic to convert any value, which takes a tenth of a short command's time.
    Options that are unset, and plain text, need no converting."""

    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        for each in ctx.command.get_params(ctx):
            each.process_value = partial(_converted, each)
        return super().parse_args(ctx, args)  # type: ignore[misc]


def _converted(parameter: TyperArgument | TyperOption, context: Any, value: Any) -> Any:
    kind = parameter.type_descriptor
    if value is None and not parameter.required:
        return None
    several = kind.annotation == list[str] and isinstance(value, list | tuple)
    texts = value if several else [value]
    plain = texts and all(isinstance(text, str) and text.isprintable() for text in texts)
    if plain and not kind.parameter_info.parser:
        if several:
            return list(value)
        if kind.annotation is str or value in (kind.choices or ()):
            return value
    return type(parameter).process_value(parameter, context, value)


class Listing(_SparingConversion, TyperGroup):
    """Lists commands under their headings, each with the whole of its first sentence."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, each in self.commands.items():
            heading = getattr(each, "rich_help_panel", None) or "Commands"
            sections.setdefault(heading, []).append((name, each.get_short_help_str(200)))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


class _Command(_SparingConversion, TyperCommand):
    """Shows `--model MODEL` in its help, where Typer would show a Python type."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for each in self.params:
            if isinstance(each, TyperOption) and not (each.is_flag or each.type_descriptor.choices):
                each.metavar = each.metavar or each.opts[0].lstrip("-").upper()
        super().format_options(ctx, formatter)


def group(summary: str = "") -> typer.Typer:
    return typer.Typer(
        cls=Listing,
        help=summary or None,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def add_section(app: typer.Typer, heading: str, *parts: typer.Typer, **named: typer.Typer) -> None:
    """Adds the commands of `parts`, and `named` as groups, under one heading of the help."""
    for part in parts:
        for each in part.registered_commands:
            each.rich_help_panel = heading
        app.add_typer(part)
    for name, part in named.items():
        app.add_typer(part, name=name, rich_help_panel=heading)


def command[F: Callable[..., None]](app: typer.Typer, name: str | None = None) -> Callable[[F], F]:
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
        app.command(name or function.__name__.replace("_", "-"), cls=_Command)(run)
        return function

    return register
