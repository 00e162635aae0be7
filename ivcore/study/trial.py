"""Tries one run of a study, and stores nothing."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np

from ivcore.plugin.simulator import Simulator
from ivcore.runs.executors import try_point
from ivcore.runs.results import Failure, Results
from ivcore.schema.errors import UserError, blamed_on
from ivcore.schema.space import InputSpace
from ivcore.schema.specification import Specification
from ivcore.study.checks import check_layouts
from ivcore.study.distributions import declared_elements
from ivcore.study.running import check_can_run

if TYPE_CHECKING:
    import pandas as pd

    from ivcore.study.folder import Study


@dataclass(frozen=True)
class TrialRun:
    point: dict[str, float]
    seconds: float
    """With the start of a worker."""
    table: "pd.DataFrame"
    """What came back: variable, role, layout, min, max."""


def point_at(specification: Specification, share: float) -> dict[str, float]:
    """Every input, with each varied one this share of the way along its range."""
    space = InputSpace(specification.varied)
    varied = dict(zip(space.names, space.from_unit(np.full(len(space.names), share)).tolist(), strict=True))
    values = {name: varied.get(name, entry.value or 0.0) for name, entry in specification.inputs.items()}
    return {name: int(value) if specification.inputs[name].integer else value for name, value in values.items()}


def try_study(study: "Study", simulator: Simulator) -> TrialRun:
    """Run the middle of the inputs' ranges. A program's folder is temporary, and is left only if the run fails."""
    specification = study.specification
    point = point_at(specification, 0.5)
    check_can_run(study)
    in_events = declared_elements(study)
    scratch, started = Path(tempfile.mkdtemp(prefix="ivcore-check-")), monotonic()
    outcome = None
    try:
        outcome = try_point(simulator, specification, point, specification.seed % 2**31, scratch)
    finally:
        if not (isinstance(outcome, Failure) and any(scratch.iterdir())):
            shutil.rmtree(scratch, ignore_errors=True)
    seconds = monotonic() - started
    if isinstance(outcome, Failure):
        raise UserError(
            f"The run at {described(point)} failed: {outcome.reason.removesuffix('.')}. "
            f"Mend the simulator, or {study.file_path}."
        )
    beliefs = study.beliefs
    believed = [each.element for each in beliefs.constraints] + [each.element for each in beliefs.observations]
    with blamed_on(study.file_path):
        check_layouts(specification, outcome.coords, believed + in_events)
    return TrialRun(point, seconds, _table(specification, outcome))


def described(point: dict[str, float]) -> str:
    return ", ".join(f"{name} = {value:g}" for name, value in point.items())


def _table(specification: Specification, results: Results) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for name, values in results.values.items():
        layout = "; ".join(
            f"{dimension}: {len(labels)} from {labels[0]} to {labels[-1]}"
            for dimension, labels in results.coords[name].items()
        )
        role = "output" if name in specification.outputs else "intermediate"
        rows.append((name, role, layout or "scalar", np.nanmin(values), np.nanmax(values)))
    return pd.DataFrame(rows, columns=["variable", "role", "layout", "min", "max"])
