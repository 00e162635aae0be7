"""All the waves together: what they ruled out, and how the runs came to meet the beliefs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ivcore.analysis.featured import elements_at, featured
from ivcore.analysis.matching import Match, Region
from ivcore.analysis.matching.projection import Projection, project, ranked_inputs
from ivcore.analysis.meeting import allowed, meet, run_values
from ivcore.emulation.ensemble import Ensemble
from ivcore.readable import Glance, Readable
from ivcore.schema.elements import Element, Grid
from ivcore.schema.errors import joined
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import xarray as xr

Mask = NDArray[np.bool_]

_MOST_SERIES, _RUNS_IN_SERIES = 6, 100
_MOST_NAMED = 4
# An input is worth a sentence if it keeps less than this of its range, or one end keeps less than this of the other.
_NARROWED, _TILTED = 0.85, 0.7


@dataclass(frozen=True)
class JudgedRuns:
    """The simulator's own values, beside the last wave's beliefs."""

    points: dict[str, Array]
    """(runs,) for each input."""
    elements: tuple[str, ...]
    values: Array
    """(runs, elements) in own units."""
    allowed: Array
    """(elements, 2)"""
    stages: Mask
    """(waves + 1, runs) those that each wave was fitted to, and lastly those in the region."""
    meets: Mask
    meets_processes: Mask | None
    """The same for the beliefs about intermediates alone, if there are any."""
    series: list[tuple[Grid, Array]]
    """Outputs along one dimension, in the first hundred runs of the first wave."""


@dataclass(frozen=True, repr=False)
class History(Readable):
    table: pd.DataFrame
    """For each wave: its `runs`, the share of them `meeting` every belief, the `volume` left and its `error`."""
    findings: tuple[str, ...]
    """What is left, and where: the few sentences that open a report."""
    sentences: tuple[str, ...]
    """The details: earlier waves, adjustments to the last, the runs and the intermediates."""
    beliefs: pd.DataFrame
    """Each wave's table, under a column `wave`."""
    inputs: pd.DataFrame
    """Most affected first: the range (`low`, `high`), what the region spans of it (`lower`, `upper`, `share`), and the
    share of the space that is left in its lowest and highest quarter."""
    ranges: pd.DataFrame | None
    """Of the intermediates' components, as `Match.compatible` gives them. None if no belief is about an output."""
    projection: Projection
    runs: JudgedRuns
    sample: dict[str, Array]
    """Uniform points in the region."""
    units: dict[str, str]
    """Of each input, variable and element of a belief."""

    def _glance(self) -> Glance:
        return Glance("History of the waves", [*self.findings, *self.sentences], self.table)


def history(matches: Sequence[Match], runs: "Mapping[Any, xr.DataArray]") -> History:
    """From each wave in order, and every run that there is."""
    last, region = matches[-1], matches[-1].region
    judged, inputs, ranges = _judged(region, runs), _inputs(region), _ranges(last)
    table = pd.DataFrame(
        {
            "wave": np.arange(1, len(matches) + 1),
            "runs": judged.stages[:-1].sum(axis=1),
            "meeting": [judged.meets[rows].sum() / max(rows.sum(), 1) for rows in judged.stages[:-1]],
            "volume": [each.region.volume for each in matches],
            "error": [each.region.volume_error for each in matches],
        }
    )
    beliefs = pd.concat([each.table.assign(wave=k) for k, each in enumerate(matches, start=1)], ignore_index=True)
    said = [sentence for each in matches[:-1] for sentence in each.sentences[len(each.wave.adjustments) :]]
    said += [*map(str, last.wave.adjustments), *_of_runs(judged), *_of_ranges(ranges, len(matches))]
    sample = dict(zip(region.space.names, region.space.from_unit(region.estimate.points).T, strict=True))
    projection = project(region, list(inputs["input"][:_MOST_NAMED]))
    findings = (*last.sentences[len(last.wave.adjustments) :], *_of_inputs(inputs, region.volume))
    specification = last.wave.emulator.specification
    units = {name: entry.unit for name, entry in specification.inputs.items()}
    units |= {name: entry.unit for name, entry in specification.variables.items()}
    units |= {target.element: units[target.scale.part.variable] for target in last.wave.targets}
    return History(table, findings, tuple(said), beliefs, inputs, ranges, projection, judged, sample, units)


def _judged(region: Region, runs: "Mapping[Any, xr.DataArray]") -> JudgedRuns:
    wave, specification = region.waves[-1], region.waves[-1].emulator.specification
    ensemble, values = Ensemble.of(specification, runs), run_values(wave, runs)
    stages = [np.isin(ensemble.ids, each.emulator.record.ids) for each in region.waves]
    inside = np.asarray(region.space.usable(ensemble.points).all(axis=1) & (not region.is_empty))
    inside[inside] = region.contains(ensemble.points[inside])
    limits = np.array([allowed(target) for target in wave.targets])
    is_process = np.array([target.scale.part.variable in specification.intermediates for target in wave.targets])
    grids = [ensemble.grids[name] for name in specification.outputs]
    grids = [grid for grid in grids if len(grid.shape) == 1 and grid.size > 1][:_MOST_SERIES]
    return JudgedRuns(
        dict(zip(region.space.names, ensemble.points.T, strict=True)),
        tuple(target.element for target in wave.targets),
        values,
        limits,
        np.array([*stages, inside]),
        meet(wave, values),
        meet(wave, values, is_process) if is_process.any() else None,
        [(grid, ensemble.read(grid.variable)[stages[0]][:_RUNS_IN_SERIES]) for grid in grids],
    )


def _inputs(region: Region) -> pd.DataFrame:
    space, unit = region.space, region.estimate.points
    if region.is_empty:
        unit = np.full((1, len(space.names)), np.nan)
    ends = np.array([unit.min(axis=0), unit.max(axis=0)])
    # The outermost of a few thousand points falls just short of an end that is not ruled out.
    lower, upper = space.from_unit(np.where(abs(ends - 0.5) > 0.495, ends.round(), ends))
    columns = {"low": space.low, "high": space.high, "lower": lower, "upper": upper, "share": ends[1] - ends[0]}
    columns["share"] = np.where((lower == space.low) & (upper == space.high), 1, columns["share"])
    for name, is_in in (("lowest_quarter", unit < 0.25), ("highest_quarter", unit > 0.75)):
        columns[name] = np.minimum(4 * region.volume * is_in.mean(axis=0), 1)
    return pd.DataFrame(columns, index=pd.Index(space.names, name="input")).loc[ranked_inputs(region)].reset_index()


def _ranges(last: Match) -> pd.DataFrame | None:
    emulator = last.wave.emulator
    names = emulator.specification.intermediates
    shown = elements_at(emulator, {name: at for name, at in featured(emulator).items() if name in names})
    if not shown or not last.wave.on_outputs().groups or last.outputs_alone.is_empty:
        return None
    return last.compatible(shown)


def _of_runs(runs: JudgedRuns) -> list[str]:
    first, inside, meets = runs.stages[0], runs.stages[-1], runs.meets
    said = f"Of the first wave's {first.sum():,} runs, {meets[first].sum():,} meet every belief."
    if inside.any():
        said += f" Of the {inside.sum():,} runs in the region, {meets[inside].sum():,} do."
    if lost := np.sum(meets & ~inside):
        said += f" The waves rule out {lost:,} of the {meets.sum():,} runs that meet them."
    return [said]


def _of_inputs(inputs: pd.DataFrame, volume: float) -> list[str]:
    narrowed, tilted = [], []
    for row in inputs.head(_MOST_NAMED).to_dict("records"):
        name, low, high = row["input"], row["lowest_quarter"], row["highest_quarter"]
        if row["share"] < _NARROWED:
            kept, whole = span(row["lower"], row["upper"]), span(row["low"], row["high"])
            narrowed.append(f"{name} from {kept} (its range was {whole})")
        elif min(low, high) < min(_TILTED * max(low, high), 0.9 * volume):
            tilted.append(f"{'low' if low < high else 'high'} {name}")
    kinds = {"What is left spans": narrowed, "Most is ruled out at": tilted}
    return [f"{opening} {joined(parts)}." for opening, parts in kinds.items() if parts]


def _of_ranges(ranges: pd.DataFrame | None, waves: int) -> list[str]:
    if ranges is None:
        return []
    evidence = "the outputs" if waves == 1 else "the outputs and the earlier waves"
    narrowest = ranges[ranges["share"] < _NARROWED].sort_values("share").drop_duplicates("variable").head(_MOST_NAMED)
    spans = [
        f"{Element(variable=row['variable'], at=row['at'])} from {span(row['lower'], row['upper'])} "
        f"({span(row['lower_before'], row['upper_before'])} over the box)"
        for row in narrowest.to_dict("records")
    ]
    if not spans:
        return ["The outputs hardly narrow the range of any intermediate."]
    return [f"Agreeing with {evidence} needs {joined(spans)}."]


def span(low: float, high: float) -> str:
    """With enough digits to tell the ends apart."""
    digits = 3 if high <= low else int(np.clip(2 + np.ceil(np.log10(max(-low, high) / (high - low))), 3, 12))
    return f"{low:.{digits}g} to {high:.{digits}g}"
