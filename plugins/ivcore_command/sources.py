"""The user's own files that go into each run's folder."""

import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from ivcore import RunFailed, UserError

MOST_TEMPLATE_BYTES = 64 * 2**20
Stamps = dict[str, tuple[int, int]]


def place(name: str) -> str:
    """Where a file goes in the run's folder: where it is in the study's or, if it is outside, at the top."""
    path = Path(name)
    return path.name if path.is_absolute() or ".." in path.parts else str(path)


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8, as in an old comment, pass through unchanged."""
    try:
        if path.stat().st_size > MOST_TEMPLATE_BYTES:
            raise UserError(f"{path} is over the limit of {MOST_TEMPLATE_BYTES // 2**20} MB. Move its data to `files`.")
        return path.read_bytes().decode("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}). Give its path from the study's folder.") from None


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # A copy of a folder may have put a file of this name here, read-only.
    path.unlink(missing_ok=True)
    path.write_bytes(text.encode("utf-8", "surrogateescape"))


def stamps(root: Path, names: Iterable[str]) -> Stamps:
    """The size and time of change of every file under these names."""
    found = {}
    for name in names:
        for path in sorted((root / name).rglob("*")) if (root / name).is_dir() else [root / name]:
            if path.is_file() and "__pycache__" not in path.parts:
                status = path.stat()
                found[str(name / path.relative_to(root / name))] = status.st_size, status.st_mtime_ns
    return found


def check_unchanged(before: Stamps, now: Stamps) -> None:
    for name in sorted(before.keys() | now.keys()):
        if before.get(name) != now.get(name):
            raise RunFailed(f"{name} has changed since the study was opened, so the program was not started")


def digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UserError(f"cannot read {path} ({error.strerror}). Check its permissions.") from None


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)
