"""`run-folders`: where a program works, one folder for each run. Each says for itself how far its run has come."""

import json
import math
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ivcore.plugin.program import Program, RunFailed
from ivcore.runs import supervisor
from ivcore.runs.names import unused
from ivcore.runs.supervisor import ENDING, NOTES, STDERR, STDOUT, STOP

_REQUEST, _LOCK, _RECIPE = f"{NOTES}/request.json", f"{NOTES}/lock", ".recipe"
_LOG_BYTES = 2**14
_LONGEST_QUOTE = 300
_SECONDS_TO_STOP = 5.0


@dataclass(frozen=True)
class RunFolders:
    root: Path

    def of(self, run: int) -> Path:
        return self.root / str(run)

    def has_finished(self, run: int) -> bool:
        return (self.of(run) / ENDING).exists()

    def holds(self, run: int, point: Mapping[str, float], seed: int) -> bool:
        """Whether this very run has finished, and not one of an earlier design with its id."""
        return self.has_finished(run) and (self.of(run) / _REQUEST).read_text() == _request(point, seed)

    def claim(self, recipe: str, *, keep: bool = False) -> None:
        """Unless told to `keep` them, set aside folders that were made by another program or for other inputs."""
        from ivcore.runs.group import write_durably

        path = self.root / _RECIPE
        if path.exists() and path.read_text(encoding="utf-8") == recipe:
            return
        if not keep:
            self.set_aside()
        write_durably(path, recipe.encode())

    def set_aside(self) -> None:
        if self.root.exists():
            self.stop(int(entry.name) for entry in self.root.iterdir() if entry.name.isdecimal())
            _set_aside(self.root)

    def forget(self, runs: Iterable[int]) -> None:
        """Have these runs made again."""
        for run in runs:
            (self.of(run) / ENDING).unlink(missing_ok=True)

    def stop(self, runs: Iterable[int]) -> None:
        """End these runs' programs, whichever process or machine started them, and wait until they have gone."""
        busy = [self.of(run) for run in runs if _is_busy(self.of(run))]
        for folder in busy:
            (folder / STOP).touch()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        while any(map(_is_busy, busy)) and time.monotonic() < deadline:
            time.sleep(0.02)

    def finish(self, program: Program, run: int, point: Mapping[str, float], seed: int) -> None:
        """Return once the run's program has ended. It is started only if it has neither finished nor is running."""
        folder, request = self.of(run), _request(point, seed)
        if (folder / _REQUEST).exists() and (folder / _REQUEST).read_text() not in ("", request):
            self.stop([run])
            _set_aside(folder)
        (folder / NOTES).mkdir(parents=True, exist_ok=True)
        # A helper that escaped from a finished program may hold the lock for ever.
        if self.has_finished(run):
            return
        with _locked(folder, wait=True) as lock:
            if self.has_finished(run):
                return
            _clear(folder)
            (folder / _REQUEST).write_text(request)
            command = program.prepare(point, seed, folder)
            watch = [sys.executable, "-I", "-S", supervisor.__file__, str(lock), str(program.time_limit or math.inf)]
            subprocess.run(
                [*watch, *command],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lock],
                start_new_session=True,
                check=False,
            )

    def read(self, program: Program, run: int, names: Sequence[str]) -> Mapping[str, Any]:
        if not self.has_finished(run):
            raise RunFailed("the program was stopped before it had finished")
        if not (ending := self._ending(run)).startswith("exit "):
            raise RunFailed(ending)
        return program.read(self.of(run), names)

    def evidence(self, run: int) -> str:
        """What to add to the reason for a failure: the exit code, the program's own complaint, and where to look."""
        folder, parts = self.of(run), []
        if self.has_finished(run) and re.fullmatch(r"exit [1-9]\d*", ending := self._ending(run)):
            parts.append(f"Exit code {ending.removeprefix('exit ')}.")
        logs = {name: _last_lines(folder / name) for name in (STDERR, STDOUT)}
        errors = [(name, line) for name in logs for line in logs[name] if re.search(r"(?i)error\b", line)]
        for name, line in errors[-1:] or [(STDERR, line) for line in logs[STDERR][-1:]]:
            parts.append(f'{name} says "{line[:_LONGEST_QUOTE]}".')
        return " ".join([*parts, f"See {self.root.name}/{run}."])

    def _ending(self, run: int) -> str:
        return (self.of(run) / ENDING).read_text(encoding="utf-8")


def _request(point: Mapping[str, float], seed: int) -> str:
    return json.dumps({"seed": seed, "inputs": point}, sort_keys=True)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[int]:
    """The lock lasts until every process that inherited its descriptor has ended, which `filelock` does not allow."""
    import fcntl

    with (folder / _LOCK).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield file.fileno()


def _is_busy(folder: Path) -> bool:
    if (folder / ENDING).exists() or not (folder / _LOCK).exists():
        return False
    with suppress(BlockingIOError), _locked(folder, wait=False):
        return False
    return True


def _clear(folder: Path) -> None:
    (folder / STOP).unlink(missing_ok=True)
    for entry in folder.iterdir():
        if entry.is_symlink() or not entry.is_dir():
            entry.unlink()
        elif entry.name != NOTES:
            shutil.rmtree(entry)


def _set_aside(folder: Path) -> None:
    folder.rename(folder.with_name(unused(f"{folder.name}_old", (entry.name for entry in folder.parent.iterdir()))))


def _last_lines(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _LOG_BYTES))
        return [line.strip() for line in file.read().decode(errors="replace").splitlines() if line.strip()]
