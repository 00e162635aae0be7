"""A plugin's options, described in the terms of `study.toml`."""

import inspect
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, get_args, get_origin

from pydantic_core import to_jsonable_python

from ivcore.plugin.base import Plugin


@dataclass(frozen=True)
class Option:
    name: str
    default: str
    """As TOML; empty if the option is required, or unset by default."""
    need: Literal["required", "optional"]
    help: str


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_value(value: object) -> str:
    """JSON-like data as an inline TOML value."""
    if isinstance(value, Mapping):
        pairs = ", ".join(f"{toml_key(key)} = {toml_value(item)}" for key, item in value.items() if item is not None)
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def headline(plugin: type[Plugin]) -> str:
    """The first paragraph of the plugin's own docstring."""
    return " ".join(inspect.cleandoc(plugin.__doc__ or "").partition("\n\n")[0].split())


def describe_options(plugin: type[Plugin]) -> list[Option]:
    options = []
    for name, field in plugin.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        help = " ".join((field.description or "").split())
        if get_origin(field.annotation) is Literal:
            help += f" One of {', '.join(map(toml_value, get_args(field.annotation)))}."
        text = "" if default is None else toml_value(to_jsonable_python(default, fallback=str))
        options.append(Option(name, text, "required" if field.is_required() else "optional", help.strip()))
    return options
