"""The parts of the manual that are written from the program's own help and docstrings."""

import inspect
from collections import Counter
from typing import get_args, is_typeddict

import typer

from prequent import Monitor
from prequent_cli.application import app

MARK = "<!-- The rest is generated: REWRITE_DOCS=1 pytest tests/docs -->\n"
_SHARED_BY = 3


def _commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def _parameters(command):
    """Each as `--help` shows it: its name for short, how it is written, and what it does."""
    context = typer.Context(command)
    command.get_help(context)  # which names the options' values
    for each in command.params:
        if record := each.get_help_record(context):
            written, meaning = record
            if each.param_type_name == "argument":
                written = each.display_name_raw.upper()
            yield each.opts[0], written, " ".join(meaning.split())


def _table(parameters):
    rows = [(f"`{written}`", meaning) for _, written, meaning in parameters]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join(["| Give | Meaning |", "|---|---|", *lines]) if lines else ""


def command_reference():
    commands = dict(_commands(typer.main.get_command(app)))
    taken = {name: list(_parameters(command)) for name, command in commands.items()}
    uses = Counter(each for parameters in taken.values() for each in parameters)
    # Where one name has several meanings, only the commonest is shared.
    commonest = {each[0]: each for each, n in reversed(uses.most_common()) if n >= _SHARED_BY}
    shared = sorted(each for name, each in commonest.items() if name.startswith("--"))
    parts = ["## Shared options", _table(shared), "## Every command"]
    for name, command in commands.items():
        parts.append(f"### `{name}`")
        for paragraph in inspect.cleandoc(command.help).split("\n\n"):
            lead, found, example = " ".join(paragraph.split()).partition(": prequent ")
            parts.append(f"{lead}: `prequent {example}`" if found else lead)
        parts.append(_table(each for each in taken[name] if each not in shared))
        also = [f"`{each[0]}`" for each in taken[name] if each in shared and each[0] != "--db"]
        parts.append(f"Shared: {', '.join(also)}." if also else "")
    return parts


def _call(function, groups):
    """The parameters without their types. A group of keywords is named, and added to `groups`."""
    shown = []
    for each in list(inspect.signature(function).parameters.values())[1:]:
        group = next(filter(is_typeddict, get_args(each.annotation)), None)
        if group and each.kind is each.VAR_KEYWORD:
            groups[group.__name__] = list(group.__annotations__)
            each = each.replace(name=group.__name__)
        shown.append(each.replace(annotation=each.empty))
    return str(inspect.Signature(shown))


def python_reference():
    groups, parts = {}, ["## Every method"]
    for name, function in vars(Monitor).items():
        if not name.startswith("_"):
            assert function.__doc__, f"Monitor.{name} has no docstring."
            summary = " ".join(inspect.getdoc(function).split("\n\n")[0].split())
            parts.append(f"- `{name}{_call(function, groups)}`\\\n  {summary}")
    rows = [f"| `{name}` | `{'`, `'.join(keywords)}` |" for name, keywords in groups.items()]
    listing = "\n".join(parts[1:])
    table = "\n".join(["| Group | Keywords |", "|---|---|", *rows])
    return [parts[0], listing, "## Groups of keywords", table]
