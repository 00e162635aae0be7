"""Writes a new plugin package, which works as it stands."""

import re
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path
from string import Template

from ivcore.plugin.hooks import PROJECT
from ivcore.schema.errors import UserError


def write_package(folder: Path, kind: str) -> None:
    """A package with one plugin of this kind, named after the folder."""
    name = folder.name
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise UserError(f"{name!r} cannot name a plugin. Use small letters, digits and hyphens, as in soil-carbon.")
    package = f"ivcore_{name.replace('-', '_')}"
    if any(entry.name == name or entry.module == package for entry in entry_points(group=PROJECT)):
        raise UserError(f"An installed plugin already uses the name {name!r}. Choose another.")
    # The suffix keeps the class from taking the name of a keyword or of something that the module imports.
    title = re.sub("[-_]", "", name.title()) + kind.title()
    words = {"name": name, "package": package, "title": title, "kind": kind}
    templates = {"pyproject.toml": "pyproject", f"src/{package}/__init__.py": kind, f"tests/test_{kind}.py": "test"}
    try:
        folder.mkdir(parents=True)
        for path, template in templates.items():
            text = files("ivcore.plugin").joinpath(f"scaffolds/{template}.txt").read_text(encoding="utf-8")
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(Template(text).substitute(words), encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot create {folder} ({error.strerror}). Choose another name or place.") from None
