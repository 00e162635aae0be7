"""`waves/K/`: each wave's emulator, beliefs and region. A folder appears whole or not at all, and never changes.

Whoever adds or removes one holds the store's `write_lock`.
"""

import io
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np

from ivcore.runs.design import Ids
from ivcore.runs.group import sync_folder, write_durably
from ivcore.runs.names import array_name
from ivcore.runs.refining import Within
from ivcore.runs.store import RunStore
from ivcore.schema.beliefs import Beliefs
from ivcore.schema.errors import NewerFormat, UserError, check_version
from ivcore.schema.space import InputSpace
from ivcore.study.summaries import command

if TYPE_CHECKING:
    from ivcore.analysis.matching import Region, Wave
    from ivcore.analysis.sampler import Estimate
    from ivcore.study.folder import Study

FORMAT, VERSION = "ivcore-wave", 1
_CONTENTS, _ARRAYS, _EMULATOR = "wave.json", "arrays.npz", "emulator.zarr"


def wave_folders(root: Path) -> list[Path]:
    return list(takewhile(Path.is_dir, (root / "waves" / str(number) for number in count(1))))


def _box(study: "Study") -> list[Any]:
    varied = study.specification.varied.items()
    return [[name, *(entry.range or ()), entry.scale, entry.integer] for name, entry in varied]


class SavedWave:
    def __init__(self, path: Path, study: "Study") -> None:
        self.path, self.number, self._study = path, int(path.name), study
        with self._damage_reported():
            contents = json.loads((path / _CONTENTS).read_bytes())
            if contents["format"] != FORMAT:
                raise ValueError("it holds something else")
            check_version(path, contents["version"], VERSION)
            self.fingerprint: str = contents["fingerprint"]
            self.beliefs = Beliefs.parse(contents["beliefs"])
            self.volume, self.error = float(contents["volume"]), float(contents["error"])
            self.box, self._adjustments = contents["inputs"], contents["adjustments"]
            self._allowances = dict(contents["allowances"])
            with (path / _ARRAYS).open("rb") as file:
                self._arrays = dict(np.load(file))
            self.runs: Ids = self._arrays["runs"]
            """The ids of the runs that its emulator was fitted to."""

    @cached_property
    def wave(self) -> "Wave":
        from ivcore.analysis.matching import Adjustment, Wave
        from ivcore.emulation.saving import load

        with self._damage_reported():
            emulator = load(self.path / _EMULATOR, self._study.stage_2)
            return Wave(emulator, self.beliefs, tuple(map(Adjustment.parse, self._adjustments)), self._allowances)

    @property
    def estimate(self) -> "Estimate":
        from ivcore.analysis.sampler import Estimate

        return Estimate(self.volume, self.error, self._arrays["points"], self._arrays.get("nearest"))

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except NewerFormat:
            raise
        except (OSError, ValueError, LookupError, TypeError, EOFError, BadZipFile) as error:
            cause, undo = str(error).partition(". ")[0], command("match", self._study.folder, "--undo")
            raise UserError(
                f"{self.path} cannot be read ({cause}). Restore it, or give `{undo}` until it is gone."
            ) from None


WavesRead = dict[tuple[Path, int, int], SavedWave]


class Waves:
    """A study's waves as they were when this was made. Those in `read` need not be read again."""

    def __init__(self, study: "Study", read: WavesRead) -> None:
        self._study = study
        # Waves describe runs, so they lapse when the user has moved those away.
        folders = wave_folders(study.root) if study.runs_path.exists() else []
        keys = [(path, path.stat().st_ino, path.stat().st_mtime_ns) for path in folders]
        self.saved = [read.get(key) or SavedWave(key[0], study) for key in keys]
        read.clear()
        read.update(zip(keys, self.saved, strict=True))

    @property
    def current(self) -> int:
        """The number of the wave that new runs belong to."""
        return len(self.saved) + 1

    @property
    def is_empty(self) -> bool:
        return bool(self.saved) and not self.saved[-1].volume

    @property
    def conflict(self) -> str:
        """What to do if the box is no longer the one that the waves divided; otherwise empty."""
        if all(saved.box == _box(self._study) for saved in self.saved):
            return ""
        undo = command("match", self._study.folder, "--undo")
        return f"The inputs have changed since the waves were made. Undo the change, or each wave with `{undo}`."

    def check_box(self) -> None:
        if self.conflict:
            raise UserError(f"{self._study.file_path}: {self.conflict}")

    def check_not_empty(self) -> None:
        if self.is_empty:
            again = command("match", self._study.folder)
            raise UserError(
                f"Wave {len(self.saved)} left an empty region. Revise the beliefs and give `{again}`, "
                f"or take the wave back with `{again} --undo`."
            )

    def region_after(self, waves: int) -> "Region":
        from ivcore.analysis.matching import Region

        self.check_box()
        saved, space = self.saved[:waves], InputSpace(self._study.specification.varied)
        return Region(space, [each.wave for each in saved], saved[-1].estimate if saved else None)

    @property
    def within(self) -> Within | None:
        """The region as designs see it; None while it is the whole box."""
        if not self.saved:
            return None
        region = self.region_after(len(self.saved))
        return Within(self.current, region.contains, lambda n, seed: region.sample(n, seed).to_numpy())


def save_last(study: "Study", region: "Region", runs: Ids, fingerprint: str) -> None:
    """Save the region's last wave, in place of any with its number."""
    from ivcore.emulation.saving import save

    wave, estimate, path = region.waves[-1], region.estimate, study.root / "waves" / str(len(region.waves))
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "fingerprint": fingerprint,
        "inputs": _box(study),
        "beliefs": wave.beliefs.model_dump(mode="json"),
        "adjustments": [each.model_dump(mode="json") for each in wave.adjustments],
        "allowances": list(wave.allowances.items()),
        "volume": estimate.volume,
        "error": estimate.error,
    }
    arrays: dict[str, Any] = {"runs": runs, "points": estimate.points, "nearest": estimate.nearest}
    np.savez(buffer := io.BytesIO(), **{name: array for name, array in arrays.items() if array is not None})
    path.parent.mkdir(exist_ok=True)
    with _scratch(path) as scratch:
        new = scratch / "new"
        save(wave.emulator, new / _EMULATOR, fingerprint)
        write_durably(new / _ARRAYS, buffer.getbuffer())
        write_durably(new / _CONTENTS, json.dumps(contents, indent=1).encode())
        if path.exists():
            path.rename(scratch / "old")
        new.rename(path)


def remove(path: Path) -> None:
    with _scratch(path) as scratch:
        path.rename(scratch / "old")


def new_store(study: "Study") -> RunStore:
    """An empty store. Any waves move to a free name, since the runs that they describe are gone."""
    if wave_folders(root := study.root):
        (root / "waves").rename(root / array_name("waves_old", (entry.name for entry in root.iterdir())))
    return RunStore.create(study.runs_path, study.specification, study.provenance)


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as folder:
        yield Path(folder)
        sync_folder(path.parent)
