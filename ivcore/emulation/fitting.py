"""Builds an emulator from a specification and runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ivcore import progress
from ivcore.emulation import joining
from ivcore.emulation.blocks import Fit, ScaledBlock, Stage, some_components, varies
from ivcore.emulation.chaining import Chain
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.preparing import Prepared, prepare
from ivcore.emulation.record import FitRecord
from ivcore.emulation.remarks import remarks
from ivcore.emulation.replicates import SiteFit, Sites, fit_to_sites
from ivcore.emulation.sampling import coupling
from ivcore.emulation.screening import check_enough, usable_runs
from ivcore.emulation.second_stage import KnownFunction, KnownStage, passed_through
from ivcore.parallel import counted_map, thread_map
from ivcore.plugin.backend import Backend, StudentT
from ivcore.plugin.discovery import create
from ivcore.plugin.reducer import Reducer
from ivcore.schema.errors import UserError, blamed_on
from ivcore.schema.space import Array, InputSpace
from ivcore.schema.specification import Specification

if TYPE_CHECKING:
    import xarray as xr


@dataclass
class _Work:
    """One variable on its way through the fit."""

    name: str
    backend: Backend
    reducer: Reducer
    prepared: Prepared = field(init=False)
    components: Array = field(init=False)
    """(runs, q)"""
    floored: int = 0
    last: SiteFit = field(init=False)
    """Its stage-1 or stacked block, unless it is constant."""
    stage_2: tuple[ScaledBlock, StudentT] | None = None


def backend_of(specification: Specification, variable: str) -> Backend:
    if own := specification.variables[variable].backend:
        return create(Backend, own, f"{specification.key_of(variable)}.backend")
    return create(Backend, specification.backend, "backend")


def fit_emulator(
    specification: Specification, runs: "Mapping[Any, xr.DataArray]", stage_2: KnownFunction | None = None
) -> Emulator:
    """Fit to a dataset that has the inputs and variables along one dimension of runs."""
    return fit_ensemble(specification, Ensemble.of(specification, runs), stage_2)


def fit_ensemble(specification: Specification, runs: Ensemble, stage_2: KnownFunction | None = None) -> Emulator:
    works = [
        _Work(
            name,
            backend_of(specification, name),
            create(Reducer, variable.reduce, f"{specification.key_of(name)}.reduce"),
        )
        for name, variable in specification.variables.items()
    ]
    runs, notes = usable_runs(specification, runs)
    fitter = _Fitter(specification, runs, [work for work in works if work.name in runs.grids], stage_2)
    emulator = fitter.fit()
    return replace(emulator, notes=(*notes, *remarks(emulator, {work.name: work.floored for work in works})))


class _Fitter:
    def __init__(
        self, specification: Specification, runs: Ensemble, works: list[_Work], function: KnownFunction | None
    ) -> None:
        self.specification, self.runs, self.works, self.function = specification, runs, works, function
        self.seed = specification.seed
        self.inputs = InputSpace(specification.varied).to_unit(runs.points)
        self.sites = Sites.of(self.inputs, self.seed)

    def _varying(self, names: Mapping[str, object]) -> list[_Work]:
        return [work for work in self.works if work.name in names and work.prepared.size]

    def fit(self) -> Emulator:
        specification = self.specification
        with progress.task("Preparing the variables", len(self.works)) as advance:
            counted_map(self._prepare, self.works, advance)
        stage_1, outputs = self._varying(specification.intermediates), self._varying(specification.outputs)
        if self.function and not stage_1:
            raise UserError("stage_2: no intermediate varies, so the function has nothing to take. Remove it.")
        steps = [self._fit_last, self._fit_stage_2] if stage_1 and not self.function else [self._fit_last]
        with progress.task("Fitting", len(stage_1) + len(steps) * len(outputs)) as advance:
            self._straighten(stage_1)
            counted_map(lambda work: self._fit_last(work, []), stage_1, advance)
            if len(stage_1) > 1 and len(self.sites.inputs) == len(self.inputs):
                guesses = {work.name: work.last.at_sites for work in stage_1}
                thread_map(self._join, joining.candidates({work.name: work.components for work in stage_1}, guesses))
            counted_map(lambda job: job[0](job[1], stage_1), list(product(steps, outputs)), advance)
        return self._assemble(stage_1, outputs)

    def _prepare(self, work: _Work, **changes: str) -> None:
        values, variable = self.runs.read(work.name), self.specification.variables[work.name].model_copy(update=changes)
        if varies(values).any():
            check_enough(self.sites.inputs)
        with blamed_on(self.specification.key_of(work.name)):
            work.prepared, work.floored = prepare(
                variable, self.runs.grids[work.name], values, self.inputs, work.backend, work.reducer, self.seed
            )
        work.components = work.prepared.encode(values)

    def _straighten(self, stage_1: list[_Work]) -> None:
        free = {work.name: work for work in stage_1 if self.specification.variables[work.name].transform == "auto"}
        prepared = {name: work.prepared for name, work in free.items()}
        for name in joining.collinear_in_own_units(prepared, {name: work.components for name, work in free.items()}):
            self._prepare(free[name], transform="none")

    def _fit_last(self, work: _Work, stage_1: list[_Work]) -> None:
        others = np.hstack([self.sites.inputs[:, :0], *map(self._veiled, stage_1)])
        work.last = fit_to_sites(work.backend, self.sites, others, work.components, self.seed)

    def _veiled(self, work: _Work) -> Array:
        """Stage 1's leave-one-out means, as arguments of the stacked blocks.

        Where a block smooths noisy runs, each such mean is its smooth fit less a share of that run's own residual.
        A stacked block would learn to read the residual back, and believe itself far better than it is at new
        points. Other runs' errors, shuffled in, hide it; they vanish for a block that passes through its runs.
        """
        held_out = work.last.at_sites
        errors, pull = self.sites.means(work.components) - held_out, work.last.block.mean(self.sites.inputs) - held_out
        leverage = np.clip(np.sum(pull * errors, axis=0) / (np.sum(errors**2, axis=0) + 1e-300), 0, 1)
        shuffled = np.random.default_rng(self.seed).permutation(errors)
        return np.asarray(held_out + np.sqrt(leverage) * (1 - leverage) * shuffled)

    def _truths(self, works: list[_Work]) -> list[Array]:
        return [work.components[self.sites.sample] for work in works]

    def _fit_stage_2(self, work: _Work, stage_1: list[_Work]) -> None:
        through = self.inputs[self.sites.sample][:, passed_through(self.specification)]
        fit = Fit.of(work.backend, through, np.hstack(self._truths(stage_1)), self._truths([work])[0], self.seed)
        work.stage_2 = fit.scaled, fit.held_out()

    def _join(self, names: list[str]) -> None:
        works = [work for work in self.works if work.name in names]
        if any(work.backend != works[0].backend for work in works):
            return
        truths = [work.components for work in works]
        joint = fit_to_sites(works[0].backend, self.sites, self.inputs[:, :0], np.hstack(truths), self.seed)
        if joining.is_better(truths, [work.last.at_sites for work in works], joint.at_sites):
            edges = np.cumsum([work.prepared.size for work in works])
            for work, columns in zip(works, np.split(np.arange(edges[-1]), edges), strict=False):
                block = replace(joint.block, columns=columns)
                work.last = SiteFit(block, joint.at_sites[:, columns], some_components(joint.of_sample, columns))

    def _assemble(self, stage_1: list[_Work], outputs: list[_Work]) -> Emulator:
        last, sample = [*stage_1, *outputs], self.sites.sample
        variables = {work.name: work.prepared for work in self.works}
        second = {work.name: work.stage_2 for work in outputs if work.stage_2}
        blocks: dict[Stage, dict[str, ScaledBlock]] = {
            "stage 1": {work.name: work.last.block for work in stage_1},
            "stage 2": {name: block for name, (block, _) in second.items()},
            "stacked": {work.name: work.last.block for work in outputs},
        }
        held_out: dict[Stage, dict[str, StudentT]] = {
            "stage 1": {work.name: work.last.of_sample for work in stage_1},
            "stage 2": {name: guess for name, (_, guess) in second.items()},
            "stacked": {work.name: work.last.of_sample for work in outputs},
        }
        truths = {work.name: work.components[sample] for work in self.works}
        known_sd = {}
        for work in outputs if self.function else []:
            assert self.function is not None
            known = KnownStage(self.function, self.specification, variables, work.name, np.empty(0))
            misses = known.mean(self.inputs[sample], np.hstack(self._truths(stage_1))) - truths[work.name]
            known_sd[work.name] = np.sqrt(np.mean(misses**2, axis=0))
        errors = dict.fromkeys(variables, 0.0)
        for work in last:
            means = self.sites.means(work.components)
            errors[work.name] = float(np.sqrt(np.mean((work.last.at_sites - means) ** 2) / means.var(axis=0).mean()))
        return Emulator(
            self.specification,
            variables,
            blocks,
            chain=Chain.of(list(held_out["stage 1"].values()), self._truths(stage_1), self.seed) if stage_1 else None,
            coupling=coupling([work.last.of_sample for work in last], self._truths(last)),
            record=FitRecord(self.runs.ids[sample], self.inputs[sample], truths, held_out),
            runs=len(self.runs),
            errors=errors,
            known_sd=known_sd,
            function=self.function,
        )
