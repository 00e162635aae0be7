"""The `Study` class."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ivcore.schema.specification import Specification
from ivcore.schema.study_file import StudyFile

if TYPE_CHECKING:
    import xarray as xr

    from ivcore.emulation.emulator import Emulator


@dataclass(frozen=True)
class Study:
    folder: Path
    file: StudyFile
    specification: Specification

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        raise NotImplementedError

    @classmethod
    def create(cls, folder: str | Path, *, simulator: str) -> Self:
        raise NotImplementedError

    def run(self, n: int) -> Any:
        """Bring the study to `n` attempted runs. `str()` of the summary is what `ivcore run` prints."""
        raise NotImplementedError

    @property
    def runs(self) -> "xr.Dataset":
        raise NotImplementedError

    def status(self) -> Any:
        """Has `.done`, `.failed`, `.pending`, `.emulator` ("missing", "stale" or "current") and `.next_step`."""
        raise NotImplementedError

    def fit(self) -> "Emulator":
        raise NotImplementedError

    @property
    def emulator(self) -> "Emulator":
        raise NotImplementedError
