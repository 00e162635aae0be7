"""The manual's pages, and a reader who does what their code blocks say. See "Examples" in docs/architecture.md."""

import glob
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest import mock

from markdown_it import MarkdownIt
from typer.testing import CliRunner

from ivcore.cli import app

ROOT = Path(__file__).parents[2]
_FILE_COMMENT = re.compile(r"(?:#|//|!) (Save as|Add to|In|From) (\S+\.\w+)\n")
_SHOWN_ONLY = {"text"}


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.relative_to(ROOT).as_posix()

    @cached_property
    def text(self):
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.text)

    def _inline(self, *kinds):
        return [child for token in self._tokens for child in token.children or [] if child.type in kinds]

    @property
    def blocks(self):
        return [token for token in self._tokens if token.type in ("fence", "code_block")]

    @property
    def links(self):
        return [each.attrs.get("href") or each.attrs["src"] for each in self._inline("link_open", "image")]

    @property
    def code_spans(self):
        return [each.content for each in self._inline("code_inline")]

    @property
    def anchors(self):
        """As GitHub makes them."""
        titles = [self._tokens[at + 1].content for at, each in enumerate(self._tokens) if each.type == "heading_open"]
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


PAGES = [Page(path) for path in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]]


def broken_links(page):
    for link in page.links:
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = page.path.parent / name if name else page.path
            if not target.exists() or (anchor and anchor not in Page(target).anchors):
                yield link


def ivcore(*words):
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    print(result.output)


class Reader:
    """Follows blocks in the working folder, with one Python session. Leaves out what starts with one of `skipped`."""

    def __init__(self, skipped=()):
        self._skipped = tuple(skipped)
        self._names = {"__name__": "__main__"}

    def follow(self, page):
        for block in page.blocks:
            try:
                self._follow_block(block.info, block.content)
            except Exception as error:
                error.add_note(f"In the block at {page.path}:{block.map[0] + 1}")
                raise

    def _follow_block(self, language, code):
        if language in _SHOWN_ONLY or (language == "python" and code.startswith(self._skipped)):
            return
        if comment := _FILE_COMMENT.match(code):
            action = {"Save as": _save, "Add to": _add, "In": _try_keys, "From": _find}[comment[1]]
            action(Path(comment[2]), code[comment.end() :])
        elif language == "python":
            exec(code, self._names)
        else:
            assert language == "sh", "Give the block a language that runs, or a first line that names its file."
            for line in code.replace("\\\n", "").splitlines():
                if not line.startswith(self._skipped):
                    _shell(line)


def _shell(line):
    """`ivcore` and `python` run in this process, since starting one costs more than most examples."""
    words = shlex.split(line, comments=True)
    match [found for word in words for found in sorted(glob.glob(word) if "/*" in word else [word])]:  # noqa: PTH207
        case ["cd", folder]:
            os.chdir(folder)
        case ["ivcore", *arguments]:
            ivcore(*arguments)
        case ["python", script, *arguments] if script.endswith(".py"):
            with mock.patch.object(sys, "argv", [script, *arguments]):
                runpy.run_path(script, run_name="__main__")
        case _:
            path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
            subprocess.run(line, shell=True, check=True, env=os.environ | {"PATH": path})


def _save(path, code):
    path.write_text(code, encoding="utf-8")


def _add(path, code):
    _save(path, f"{path.read_text(encoding='utf-8')}\n{code}")


def _find(path, code):
    lines = {line.strip() for line in path.read_text(encoding="utf-8").splitlines()} | {"", "..."}
    assert not {line.strip() for line in code.splitlines()} - lines, f"{path} does not have these lines."


def _try_keys(path, code):
    """Set the keys in a copy of a study, and check it."""
    settings = _merged(tomllib.loads(path.read_text(encoding="utf-8")), tomllib.loads(code))
    copy = shutil.copytree(path.parent, "edited", ignore=shutil.ignore_patterns("*.zarr", "waves", "cache"))
    _save(Path(copy, path.name), "\n".join(f"{key} = {_toml(value)}" for key, value in settings.items()))
    ivcore("check", copy)
    shutil.rmtree(copy)


def _merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)
