"""The `Study` class. zarr, xarray and the emulator's modules are imported only by the methods that need them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from ivcore.plugin.discovery import create
from ivcore.plugin.simulator import Simulator
from ivcore.readable import Glance, Readable, outline
from ivcore.runs.provenance import Provenance
from ivcore.schema.errors import UserError, blamed_on
from ivcore.schema.specification import Declaration, Specification, specify
from ivcore.schema.study_file import StudyFile
from ivcore.study.checks import check_names
from ivcore.study.from_function import Variables, write_for_function
from ivcore.study.known_stage import NamedStage
from ivcore.study.questions import Questions
from ivcore.study.summaries import RunSummary, Status, command
from ivcore.study.template import STUDY_FILE, write_study_file

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from distributed import Client

    from ivcore.analysis.history import History
    from ivcore.analysis.matching import Region
    from ivcore.emulation.emulator import Emulator
    from ivcore.runs.batches import Source
    from ivcore.runs.store import RunStore
    from ivcore.schema.beliefs import Beliefs
    from ivcore.study.cache import Cache
    from ivcore.study.changes import Changes
    from ivcore.study.importing import ImportSummary
    from ivcore.study.matching import StudyMatch
    from ivcore.study.running import OnChange
    from ivcore.study.waves import Waves, WavesRead

Result = TypeVar("Result")


@dataclass(frozen=True, repr=False)
class Study(Questions, Readable):
    """A folder that holds `study.toml` and what has been computed from it. After editing the file, open it again."""

    folder: Path
    """As the user named it, for messages."""
    root: Path
    """The folder's absolute path, which holds even if a simulator changes the working directory."""
    file: StudyFile
    specification: Specification
    simulator: Simulator | None
    stage_2: NamedStage | None = None

    @classmethod
    def open(cls, folder: str | PathLike[str]) -> Self:
        folder = Path(folder)
        if folder.name == STUDY_FILE and folder.is_file():
            folder = folder.parent
        path = folder / STUDY_FILE
        if not path.is_file():
            cure = command("init", folder, "--simulator", "NAME")
            raise UserError(f"There is no {path}. Check the folder's name, or start a study with `{cure}`.")
        root = folder.absolute()
        with blamed_on(path):
            try:
                file = StudyFile.read(path)
            except OSError as error:
                raise UserError(f"cannot be read ({error.strerror}). Check its permissions.") from None
            context = {"folder": root, "names": {*file.inputs, *file.intermediates, *file.outputs}}
            simulator = create(Simulator, file.simulator, "simulator", context) if file.simulator else None
            specification = specify(file, simulator.declare() if simulator else Declaration())
            check_names(specification)
            if stage_2 := NamedStage.find(file.stage_2, root) if file.stage_2 else None:
                specification = specification.model_copy(update={"stage_2_digest": stage_2.caller.fingerprint()})
        return cls(folder, root, file, specification, simulator, stage_2)

    @classmethod
    def create(cls, folder: str | PathLike[str], *, simulator: str, model: str | PathLike[str] | None = None) -> Self:
        """Write a commented `study.toml` and open it. If the file needs filling in first, the error says where."""
        write_study_file(Path(folder), simulator, None if model is None else Path(model))
        return cls.open(folder)

    @classmethod
    def from_function(
        cls,
        folder: str | PathLike[str],
        function: Callable[..., Any],
        *,
        inputs: Mapping[str, Any],
        intermediates: Variables = (),
        outputs: Variables,
        vectorised: bool = False,
        files: Sequence[str] = (),
        **settings: Any,
    ) -> Self:
        """A study of a function that takes the inputs as keywords. Calling again takes up the same study.

        An input is a `(low, high)` pair, a fixed number, or its keys in `study.toml`. Variables are names, or map
        names to their keys. `settings` are the file's other keys, such as `seed`.
        """
        folder = Path(folder)
        settings |= {"inputs": inputs, "intermediates": intermediates, "outputs": outputs}
        options = {"vectorised": vectorised, "files": files}
        return cls(folder, folder.absolute(), *write_for_function(folder, function, options, settings))

    @classmethod
    def from_runs(
        cls,
        folder: str | PathLike[str],
        *sources: "Source",
        inputs: Sequence[str],
        intermediates: Sequence[str] = (),
        outputs: Sequence[str],
    ) -> Self:
        """A new study of runs that already exist, in files, DataFrames or Datasets. Ranges are those of the data."""
        from ivcore.study.importing import create_from_runs

        create_from_runs(Path(folder), sources, inputs, intermediates, outputs)
        return cls.open(folder)

    def _glance(self) -> Glance:
        try:
            standing = str(self.status())
        except UserError as error:
            standing = str(error)
        return Glance(f"Study in {self.folder}, of {outline(self.specification)}", standing.splitlines())

    def run(
        self,
        n: int,
        *,
        workers: int | None = None,
        scheduler: "str | Client | None" = None,
        retry_failed: bool = False,
        take_back: bool = False,
        on_change: "OnChange" = "stop",
    ) -> RunSummary:
        """Bring the current wave to `n` attempted runs. The design is stored first, and calling again resumes.

        There is a worker process for each core unless `workers` says otherwise; 0 runs in this process.
        `scheduler` is a Dask `Client`, or a scheduler's address. Points that `design` handed out count towards `n`,
        and are run here only with `take_back`.

        If the simulator or the inputs have changed since earlier runs, `on_change` says what to do: `"stop"`,
        `"keep"` those runs because they still hold true, or set them aside and `"restart"`.
        """
        from ivcore.study.running import bring_to

        return bring_to(self, n, retry_failed, take_back, on_change, workers, scheduler)

    def design(self, n: int, *, on_change: Literal["stop", "keep"] = "stop") -> "pd.DataFrame":
        """`n` points to run yourself, as `run` and the inputs: the pending ones, and as many new ones as it takes."""
        from ivcore.study.importing import hand_out

        return hand_out(self, n, on_change)

    def import_runs(
        self, *sources: "Source", replace: bool = False, on_change: Literal["stop", "keep"] = "stop"
    ) -> "ImportSummary":
        """Add the runs in files, DataFrames or Datasets that the study does not have yet: all, or on a fault none.

        With `replace`, a row with other results for a finished run corrects that run.
        """
        from ivcore.study.importing import import_runs

        return import_runs(self, sources, replace, on_change)

    @property
    def runs(self) -> "xr.Dataset":
        """The successful runs, along `run`, with every input and variable."""
        from ivcore.runs.dataset import successful_runs

        return successful_runs(self.usable_store(), self.specification)

    def status(self) -> Status:
        from ivcore.study.progression import status

        return status(self)

    def fit(self) -> "Emulator":
        """Fit to the successful runs inside the region and save the emulator. If that is done already, give it."""
        from ivcore.study.emulators import fit

        return fit(self)

    @property
    def emulator(self) -> "Emulator":
        """The saved emulator, if it is current. After waves it holds only in the region that it was fitted in."""
        from ivcore.study.emulators import load_saved, required

        required(self)
        return load_saved(self, self._emulator_read)

    @property
    def fitted_runs(self) -> "xr.Dataset":
        """The runs that `emulator` was fitted to."""
        from ivcore.runs.dataset import successful_runs
        from ivcore.study.emulators import required

        return successful_runs(self.usable_store(), self.specification, required(self).ids)

    @property
    def box_emulator(self) -> "Emulator":
        """The emulator of the whole box: the first wave's, or before any wave `emulator`."""
        from ivcore.study.emulators import of_wave

        if not self.waves.saved:
            return self.emulator
        self.usable_store()
        return of_wave(self, 1)

    @property
    def box_runs(self) -> "xr.Dataset":
        """The runs that `box_emulator` was fitted to."""
        from ivcore.runs.dataset import successful_runs

        saved = self.waves.saved
        return successful_runs(self.usable_store(), self.specification, saved[0].runs) if saved else self.fitted_runs

    @property
    def beliefs(self) -> "Beliefs":
        """The constraints and observations, with those in the table that `match.table` names."""
        from ivcore.study.beliefs import read_beliefs

        return read_beliefs(self)[0]

    def match(self) -> "StudyMatch":
        """Make and save one wave. With the last wave's emulator, edited beliefs replace that wave."""
        from ivcore.study.matching import make_wave

        return make_wave(self)

    def match_waves(
        self, waves: int, n: int, *, workers: int | None = None, scheduler: "str | Client | None" = None
    ) -> "StudyMatch":
        """Run `n`, fit and match until there are `waves` waves or another would gain nothing; gives the last."""
        from ivcore.study.matching import make_waves

        return make_waves(self, waves, n, workers=workers, scheduler=scheduler)

    def history(self) -> "History":
        """What the waves ruled out, in tables and sentences. The figures of `ivcore.report.wave_figures` draw it."""
        from ivcore.study.matching import history

        return history(self)

    def undo_wave(self) -> int:
        """Take back the last wave, and give its number. Its runs are kept."""
        from ivcore.study.matching import undo_wave

        return undo_wave(self)

    @property
    def region(self) -> "Region":
        """The input space that no wave has ruled out."""
        waves = self.waves
        return waves.region_after(len(waves.saved))

    @property
    def waves(self) -> "Waves":
        from ivcore.study.waves import Waves

        return Waves(self, self._waves_read)

    @cached_property
    def _emulator_read(self) -> "dict[object, Emulator]":
        return {}

    @cached_property
    def _waves_read(self) -> "WavesRead":
        return {}

    def analyse(self, analysis: Callable[..., Result], *arguments: Any) -> Result:
        """`analysis(emulator, *arguments)`, computed once for each emulator and then read from the study's cache."""
        emulator = self.emulator
        cache = replace(self.cache, shared=(emulator, emulator.space.from_unit))
        return cache.get(analysis.__name__, arguments, lambda: analysis(emulator, *arguments))

    @property
    def cache(self) -> "Cache":
        """Results that came from the saved emulator."""
        from ivcore.study.cache import Cache

        return Cache.of(self.root / "cache", self.emulator_path)

    @property
    def file_path(self) -> Path:
        return self.folder / STUDY_FILE

    @property
    def runs_path(self) -> Path:
        return self.root / "runs.zarr"

    @property
    def emulator_path(self) -> Path:
        return self.root / "emulator.zarr"

    @property
    def provenance(self) -> Provenance:
        """What a run made now would be made with."""
        return Provenance.of(self.simulator, self.specification)

    def store(self) -> "RunStore | None":
        """The store as it is now, if there is one."""
        from ivcore.runs.store import RunStore

        return RunStore.open(self.runs_path, self.specification) if self.runs_path.exists() else None

    def changes(self, store: "RunStore") -> "Changes":
        from ivcore.study.changes import Changes

        return Changes.since(store, self.specification, self.provenance)

    def usable_store(self) -> "RunStore":
        """The store, if it has successful runs that still describe the study."""
        from ivcore.runs.store import DONE

        store = self.store()
        if store is None or not len(store.ids(DONE)):
            status = self.status()
            cause = f" Run {status.failures[0][0]} failed: {status.failures[0][1]}." if status.failures else ""
            raise UserError(f"The study {self.folder} has no successful runs.{cause} Next: {status.next_step}")
        if (changes := self.changes(store)).spoil_runs:
            raise changes.error(self.file_path)
        store.check()
        return store
