"""Builds an emulator from a specification and runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ivcore import progress
from ivcore.emulation.blocks import Fit, ScaledBlock, varies
from ivcore.emulation.chaining import coupled_draws
from ivcore.emulation.emulator import Emulator, Stage
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.preparing import Prepared, prepare
from ivcore.emulation.routes import passed_through
from ivcore.emulation.screening import check_enough, usable_runs
from ivcore.parallel import thread_map
from ivcore.plugin.backend import Backend, StudentT
from ivcore.plugin.discovery import create
from ivcore.plugin.reducer import Reducer
from ivcore.schema.errors import blamed_on, listing
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification

if TYPE_CHECKING:
    import xarray as xr

_POOR_ERROR = 0.7
_POOR_REDUCTION = 0.9


@dataclass
class _Work:
    """One variable on its way through the fit."""

    name: str
    backend: Backend
    reducer: Reducer
    prepared: Prepared = field(init=False)
    components: Array = field(init=False)
    floored: int = 0
    blocks: dict[Stage, ScaledBlock] = field(default_factory=dict)
    held_out: dict[Stage, StudentT] = field(default_factory=dict)

    @property
    def error(self) -> float:
        guess = self.held_out.get("stacked") or self.held_out.get("stage 1")
        return float(np.sqrt(np.mean((guess.mean - self.components) ** 2))) if guess else 0.0


def backend_of(specification: Specification, variable: str) -> Backend:
    if own := specification.variables[variable].backend:
        return create(Backend, own, f"{specification.key_of(variable)}.backend")
    return create(Backend, specification.backend, "backend")


def fit_emulator(specification: Specification, runs: "Mapping[Any, xr.DataArray]") -> Emulator:
    """Fit to a dataset that has the inputs and variables along one dimension of runs."""
    return fit_ensemble(specification, Ensemble.of(specification, runs))


def fit_ensemble(specification: Specification, runs: Ensemble) -> Emulator:
    works = [
        _Work(
            name,
            backend_of(specification, name),
            create(Reducer, variable.reduce, f"{specification.key_of(name)}.reduce"),
        )
        for name, variable in specification.variables.items()
    ]
    runs, notes = usable_runs(specification, runs)
    works = [work for work in works if work.name in runs.grids]
    inputs = InputSpace(specification.varied).to_unit(runs.points)
    outputs = [work for work in works if work.name in specification.outputs]

    with progress.task("Fitting", len(works) + 2 * len(outputs)) as advance:

        def fit_block(work: _Work, stage: Stage, inputs: Array, others: Array) -> None:
            if work.prepared.size:
                fit = Fit.of(work.backend, inputs, others, work.components, specification.seed)
                work.blocks[stage], work.held_out[stage] = fit.scaled, fit.held_out()

        def first_step(work: _Work) -> None:
            _prepare(work, specification, runs, inputs)
            if work.name in specification.intermediates:
                fit_block(work, "stage 1", inputs, inputs[:, :0])
            advance(1)

        thread_map(first_step, works)
        stage_1 = [work for work in works if "stage 1" in work.blocks]
        guesses, truths = [work.held_out["stage 1"] for work in stage_1], [work.components for work in stage_1]
        arguments: dict[Stage, tuple[Array, Array]] = {
            "stacked": (inputs, np.hstack([inputs[:, :0], *(guess.mean for guess in guesses)]))
        }
        if stage_1:
            arguments["stage 2"] = inputs[:, passed_through(specification)], np.hstack(truths)

        def second_step(job: tuple[_Work, Stage]) -> None:
            fit_block(*job, *arguments[job[1]])
            advance(2 // len(arguments))

        thread_map(second_step, [(work, stage) for stage in arguments for work in outputs])

    stages: tuple[Stage, ...] = ("stage 1", "stage 2", "stacked")
    blocks = {stage: {work.name: work.blocks[stage] for work in works if stage in work.blocks} for stage in stages}
    return Emulator(
        specification,
        variables={work.name: work.prepared for work in works},
        blocks=blocks,
        draws=coupled_draws(guesses, truths, specification.seed) if stage_1 else np.empty((1, 0)),
        runs=len(runs),
        errors={work.name: work.error for work in works},
        notes=(*notes, *_partly_constant(works), *(note for work in works for note in _notes(work))),
    )


def _prepare(work: _Work, specification: Specification, runs: Ensemble, inputs: Array) -> None:
    values = runs.read(work.name)
    if varies(values).any():
        check_enough(inputs)
    with blamed_on(specification.key_of(work.name)):
        variable, grid = specification.variables[work.name], runs.grids[work.name]
        work.prepared, work.floored = prepare(
            variable, grid, values, inputs, work.backend, work.reducer, specification.seed
        )
    work.components = work.prepared.encode(values)


def _partly_constant(works: list[_Work]) -> list[str]:
    """One note for them all, since every series of a model may start from a fixed value."""
    counts = {
        work.name: int(np.sum((work.prepared.spread == 0) & ~np.isnan(work.prepared.constant)))
        for work in works
        if work.prepared.size
    }
    names = listing(f"{name} ({count})" for name, count in counts.items() if count)
    return [f"Some elements are constant over the runs, and are predicted as such: {names}."] if names else []


def _notes(work: _Work) -> list[str]:
    name, prepared, notes = work.name, work.prepared, []
    if not prepared.size:
        notes.append(f"{name} is constant over the runs, and is predicted as that constant.")
    if work.floored:
        floor = prepared.transform.floor * prepared.transform.unit
        notes.append(
            f"{name}: {work.floored} values lie on the edge of what the {prepared.transform} transform takes, "
            f"as zeros do, and were moved in by {floor:.3g}."
        )
    if prepared.explained < _POOR_REDUCTION:
        notes.append(
            f"{name}: its components explain only {max(prepared.explained, 0):.0%} of its variance. "
            "Name the elements that matter in keep, or aggregate it."
        )
    if work.error > _POOR_ERROR:
        notes.append(
            f"{name}: the leave-one-out error is {work.error:.2f} of its sd, little better than a flat guess. "
            "Add runs, narrow the ranges, or try another transform."
        )
    return notes
