"""Writes docs/commands.md, below its introduction, from the commands: python tests/helpers/command_reference.py"""

from enum import EnumType
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer

from ivcore.cli import app

PAGE = Path(__file__).parents[2] / "docs/commands.md"
MARK = "<!-- tests/helpers/command_reference.py writes the rest. -->\n"

GUIDES = {
    "npzd": "demo",
    "runs": "init check run status",
    "existing-runs": "design import",
    "emulator": "fit",
    "prediction": "predict",
    "validation": "validate",
    "matching": "match",
}


def commands(group=None, prefix="ivcore"):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        yield f"{prefix} {name}", command
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix} {name}")


def _choices(annotation):
    if isinstance(annotation, EnumType):
        return "|".join(each.value for each in annotation)
    return "|".join(get_args(annotation)) if get_origin(annotation) is Literal else "TEXT" * (annotation is not bool)


def _row(parameter, annotations):
    metavar = parameter.metavar or _choices(annotations[parameter.name])
    names = parameter.opts + parameter.secondary_opts if parameter.param_type_name == "option" else []
    default = getattr(parameter.default, "value", parameter.default)
    note = " Required." if parameter.required and names else f" Default: `{default}`." if default and metavar else ""
    written = f"{', '.join(names)} {metavar}".strip().replace("|", "\\|")
    return f"| `{written}` | {parameter.help}{note} |"


def _section(name, command):
    word = name.split()[1]
    guide = next((page for page, words in GUIDES.items() if word in words.split()), word)
    title = PAGE.with_name(f"{guide}.md").read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
    rows = [_row(parameter, get_type_hints(command.callback)) for parameter in command.params]
    table = "\n".join(["", "| give | meaning |", "| --- | --- |", *rows, ""]) if rows else ""
    return f"\n## {name}\n\n{command.help} See [{title}]({guide}.md).\n{table}"


def reference():
    introduction = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return introduction + MARK + "".join(_section(name, command) for name, command in commands())


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
