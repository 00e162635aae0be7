"""Reads a module and the local modules that it imports, without running any of them."""

import ast
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from ivcore import UserError


@dataclass(frozen=True)
class Source:
    path: Path
    content: bytes
    digest: str
    """Blind to comments, docstrings and layout."""


def read_modules(root: Path, module: str, within: str = "") -> dict[str, Source]:
    """`module` and those under `root` that its import statements reach. `within` confines them to one package."""
    found: dict[str, Source] = {}
    waiting, seen = [module], set()
    while waiting:
        name = waiting.pop()
        if not name or name in seen or (within and name.partition(".")[0] != within):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if (path := locate(root, name)) is None:
            continue
        content = code = read(path)
        if path.suffix == ".py":
            tree = _parse(path, content)
            waiting += _imports(tree, name if path.stem == "__init__" else name.rpartition(".")[0])
            code = repr(_essence(tree)).encode()
        found[name] = Source(path, content, hashlib.sha256(code).hexdigest())
    return found


def locate(root: Path, module: str) -> Path | None:
    """The file that Python would import from this folder."""
    stem = root.joinpath(*module.split("."))
    candidates = [stem / "__init__.py", *(Path(f"{stem}{suffix}") for suffix in [*EXTENSION_SUFFIXES, ".py"])]
    return next((path for path in candidates if path.is_file()), None)


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}). Check its name and permissions.") from None


def _parse(path: Path, content: bytes) -> ast.Module:
    try:
        return ast.parse(content, str(path))
    except (SyntaxError, ValueError) as error:
        raise UserError(f"{path} is not valid Python: {error}. Mend it.") from None


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            # Each imported name may be a submodule. If it is not, its parent is still read.
            yield from (".".join(filter(None, [base, node.module, alias.name])) for alias in node.names)


def _essence(tree: ast.Module) -> list[object]:
    """The tree without docstrings. Unlike `ast.dump`, it skips the empty fields that newer Pythons add."""
    parts: list[object] = []
    waiting: list[object] = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.AST):
            fields = {key: value for key, value in ast.iter_fields(node) if value not in (None, [])}
            parts.append([type(node).__name__, *fields])
            waiting += fields.values()
        elif isinstance(node, list):
            kept = [item for item in node if not (isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant))]
            parts.append(len(kept))
            waiting += kept
        else:
            parts.append(node)
    return parts
