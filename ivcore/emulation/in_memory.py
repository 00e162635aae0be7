"""`ivcore.fit`: an emulator from data in memory, with no study and no files."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ivcore.emulation.emulator import Emulator
from ivcore.emulation.ensemble import column, numbers
from ivcore.emulation.fitting import fit_emulator
from ivcore.emulation.second_stage import KnownFunction
from ivcore.schema.columns import gather
from ivcore.schema.space import Array, range_of
from ivcore.schema.specification import Declaration, specify
from ivcore.schema.study_file import StudyFile

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

Names = str | Iterable[str] | Mapping[str, Any]


def fit(
    data: "pd.DataFrame | xr.Dataset | Mapping[str, Any]",
    inputs: Names,
    intermediates: Names = (),
    outputs: Names = (),
    *,
    backend: str = "gp",
    options: Mapping[str, Any] | None = None,
    stage_2: KnownFunction | None = None,
    exclude: Iterable[int] = (),
    seed: int = 0,
) -> Emulator:
    """Fit an emulator to runs: a Dataset along a dimension of runs, or a DataFrame with a row for each.

    `inputs`, `intermediates` and `outputs` list names, or map each name to its settings as in `study.toml`.
    Ranges default to those of the data. Columns such as `flux[10]` and `flux[20]` form the series `flux`.
    `stage_2` is a known function from the intermediates to the outputs; `exclude` lists rows to leave out, from 0.
    """
    import pandas as pd
    import xarray as xr

    sections = {"inputs": inputs, "intermediates": intermediates, "outputs": outputs}
    file = StudyFile.parse(
        {key: _settings(names) for key, names in sections.items()}
        | {"backend": {**(options or {}), "plugin": backend}, "seed": seed, "exclude": list(exclude)}
        | {"stage_2": getattr(stage_2, "__name__", "function") if stage_2 else ""}
    )
    names = [*file.inputs, *file.intermediates, *file.outputs]
    runs: Mapping[Any, xr.DataArray]
    if isinstance(data, xr.Dataset):
        runs = data
    else:
        frame = pd.DataFrame(data)
        runs = {name: _from_columns(frame, name) for name in names}
    ranged = {
        name: entry.model_dump(exclude_unset=True)
        | ({} if entry.range or entry.value is not None else {"range": range_of(numbers(name, column(runs, name)))})
        for name, entry in file.inputs.items()
    }
    file = StudyFile.parse(dict(file) | {"inputs": ranged})
    return fit_emulator(specify(file, Declaration()), runs, stage_2)


def _settings(names: Names) -> dict[str, Any]:
    if isinstance(names, Mapping):
        return dict(names)
    return {name: {} for name in ([names] if isinstance(names, str) else names)}


def _from_columns(frame: "pd.DataFrame", name: str) -> "xr.DataArray":
    import xarray as xr

    grid, columns = gather(name, frame.columns)
    values: Array = np.where(columns.ravel() < 0, np.nan, numbers(name, frame.iloc[:, columns.ravel()]))
    coords = {dimension: list(labels) for dimension, labels in grid.coords.items()}
    return xr.DataArray(values.reshape(len(frame), *grid.shape), dims=("run", *coords), coords=coords)
