"""The interface of a simulator that is a separate program."""

import subprocess
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ivcore.plugin.simulator import Simulator
from ivcore.schema.specification import Declaration


class RunFailed(Exception):
    """Fails one run, with this message alone as the reason."""


class Program(Simulator):
    """A simulator that works in a folder of its own for each run.

    ivcore makes the folder, starts the command there, enforces the time limit and keeps `stdout.txt` and
    `stderr.txt`. A program that has finished is never started again unasked: its folder is read instead.
    """

    @abstractmethod
    def prepare(self, point: Mapping[str, float], seed: int, folder: Path) -> Sequence[str]:
        """Write the program's input into the empty `folder`, and give the command with its arguments."""

    @abstractmethod
    def read(self, folder: Path, names: Sequence[str]) -> Mapping[str, Any]:
        """The variables of a finished run, as `run` gives them. `names` are those that the study wants."""

    def check(self, study: Declaration) -> None:
        """Raise `UserError` if the study's inputs and variables do not suit the program. It is asked before runs."""

    def reading(self) -> str:
        """Text that changes with the way that `read` works. The folders are then read again, and nothing is run.

        Give `Field(exclude=True)` to the options that it covers.
        """
        return ""

    def run(self, point: Mapping[str, float], seed: int) -> Mapping[str, Any]:
        """One run outside any study, in a temporary folder. It gives the declared variables."""
        with TemporaryDirectory() as temporary:
            folder = Path(temporary)
            with (folder / "stdout.txt").open("wb") as out, (folder / "stderr.txt").open("wb") as err:
                command = self.prepare(point, seed, folder)
                subprocess.run(command, cwd=folder, stdout=out, stderr=err, timeout=self.time_limit, check=False)
            return self.read(folder, list(self.declare().variables))
