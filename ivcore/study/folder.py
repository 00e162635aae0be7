"""The `Study` class. zarr, xarray and the emulator's modules are imported only by the methods that need them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from ivcore.plugin.discovery import create
from ivcore.plugin.simulator import Simulator
from ivcore.runs.provenance import Provenance
from ivcore.schema.errors import UserError, blamed_on
from ivcore.schema.specification import Declaration, Specification, specify
from ivcore.schema.study_file import StudyFile
from ivcore.study.checks import check_fit_settings, check_names
from ivcore.study.from_function import Variables, write_for_function
from ivcore.study.known_stage import NamedStage
from ivcore.study.summaries import EmulatorState, RunSummary, Status, Tally, command, suggested_runs
from ivcore.study.template import STUDY_FILE, write_study_file

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from distributed import Client

    from ivcore.emulation.emulator import Emulator
    from ivcore.runs.batches import Source
    from ivcore.runs.store import RunStore
    from ivcore.study.changes import Changes
    from ivcore.study.importing import ImportSummary
    from ivcore.study.running import OnChange


@dataclass(frozen=True, repr=False)
class Study:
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

    def __repr__(self) -> str:
        return f"Study.open({str(self.folder)!r})"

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
        """Bring the study to `n` attempted runs. The design is stored first, and calling again resumes.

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

        return successful_runs(self._usable_store(), self.specification)

    def status(self) -> Status:
        from ivcore.study.running import tally

        counts, changes = Tally(), None
        if (store := self.store()) is not None:
            store.check()
            counts, changes = tally(store), self.changes(store)
        emulator = self._emulator_state()
        designed = counts.done + counts.failed + counts.pending
        suggested = suggested_runs(len(self.specification.varied)) * self.file.design.replicates
        if changes and changes.spoil_runs:
            next_step = changes.cure
        elif counts.handed_out and counts.handed_out == counts.pending:
            next_step = command("import", self.folder, "FILE")
        elif self.simulator is None and (counts.pending or not counts.done):
            wanted = command("design", self.folder, "-n", suggested)
            next_step = command("import", self.folder, "FILE") if designed else wanted
        elif (counts.pending and (counts.done or not counts.failed)) or not designed:
            next_step = command("run", self.folder, "-n", designed or suggested)
        elif not counts.done:
            next_step = f"mend the simulator, then {command('run', self.folder, '-n', designed, '--retry-failed')}"
        else:
            next_step = command("validate" if emulator == "current" else "fit", self.folder)
        return Status(**vars(counts), emulator=emulator, changes=str(changes or ""), next_step=next_step)

    def fit(self) -> "Emulator":
        """Fit to the successful runs and save the emulator. If the saved one is current, give that."""
        from ivcore.emulation.fitting import fit_emulator
        from ivcore.emulation.saving import save
        from ivcore.runs.dataset import successful_runs
        from ivcore.study.changes import fit_fingerprint

        with blamed_on(self.file_path):
            check_fit_settings(self.specification)
        store = self._usable_store()
        fingerprint = fit_fingerprint(store, self.specification)
        if self._saved_fingerprint() == fingerprint:
            with suppress(UserError):  # a damaged emulator is fitted again
                return self._load()
        runs = successful_runs(store, self.specification)
        with blamed_on(self.file_path):
            emulator = fit_emulator(self.specification, runs, self.stage_2)
        if changes := self.changes(store):
            emulator = replace(emulator, notes=(f"{changes} They may not cover the new ranges.", *emulator.notes))
        try:
            save(emulator, self.emulator_path, fingerprint)
        except OSError as error:
            raise UserError(f"Cannot write {self.emulator_path} ({error}). Check space and permissions.") from None
        return emulator

    @property
    def emulator(self) -> "Emulator":
        """The saved emulator, if it is current."""
        state = self._emulator_state()
        if state == "current":
            return self._load()
        self._usable_store()
        why = (
            "has no emulator yet" if state == "missing" else "has changed since its emulator was fitted, which is stale"
        )
        raise UserError(f"The study {self.folder} {why}. Run `{command('fit', self.folder)}`.")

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

    def _usable_store(self) -> "RunStore":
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

    def _saved_fingerprint(self) -> str | None:
        if not self.emulator_path.exists():
            return None
        from ivcore.emulation.saving import stored_fingerprint

        return stored_fingerprint(self.emulator_path)

    def _emulator_state(self) -> EmulatorState:
        from ivcore.runs.store import DONE
        from ivcore.study.changes import fit_fingerprint

        if (saved := self._saved_fingerprint()) is None:
            return "missing"
        store = self.store()
        if store is None or not len(store.ids(DONE)) or self.changes(store).spoil_runs:
            return "stale"
        return "current" if saved == fit_fingerprint(store, self.specification) else "stale"

    def _load(self) -> "Emulator":
        from ivcore.emulation.saving import load

        # Units and descriptions may have been edited since the fit.
        return replace(load(self.emulator_path, self.stage_2), specification=self.specification)
