"""The demonstration: the paper's NPZD study, tested on runs from a second design."""

import re
import tempfile
from pathlib import Path

import xarray as xr

from ivcore.schema.errors import UserError
from ivcore.study import Study
from ivcore.study.template import STUDY_FILE

RUNS, FRESH_RUNS = 1000, 300

_SIMULATOR = "npzd"


def demo_study(folder: Path) -> Study:
    """The example study in `folder`, created unless it is there already."""
    if not (folder / STUDY_FILE).exists():
        return Study.create(folder, simulator=_SIMULATOR)
    study = Study.open(folder)
    if study.file.simulator is None or study.file.simulator.plugin != _SIMULATOR:
        raise UserError(f"{folder} holds a study that is not the demo's. Name another folder.")
    return study


def fresh_runs(study: Study) -> xr.Dataset:
    """Runs of the same study under another seed. They are made elsewhere, so that no fit can ever see them."""
    unseeded = re.sub(r"(?m)^\s*seed\s*=.*$", "", study.file_path.read_text(encoding="utf-8-sig"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, STUDY_FILE).write_text(f"seed = {study.file.seed + 1}\n{unseeded}", encoding="utf-8")
        twin = Study.open(folder)
        twin.run(FRESH_RUNS)
        return twin.runs.load()
