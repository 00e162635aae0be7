"""One emulator put to runs that it has not seen, by every route."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ivcore.analysis.validation.diagnostics import Diagnostic
from ivcore.analysis.validation.scores import LEVELS
from ivcore.emulation.blocks import ScaledBlock
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.fitting import backend_of
from ivcore.emulation.preparing import Positions
from ivcore.emulation.replicates import Sites, fit_to_sites
from ivcore.emulation.routes import PointBatch, student_marginal
from ivcore.emulation.second_stage import FittedStage
from ivcore.emulation.selection import Part
from ivcore.parallel import cores, thread_map
from ivcore.plugin.backend import StudentT
from ivcore.schema.space import Array

_CHAINED_AT_ONCE = 5000
_MOST_DIAGNOSED = 100


def default_route(emulator: Emulator, name: str) -> str:
    if name in emulator.specification.intermediates:
        return "stage 1"
    return "stacked" if emulator.chain else "direct"


@dataclass(frozen=True)
class _Guess:
    """A variable's components by one route, with the block and arguments that gave them where there are any."""

    predicted: StudentT
    block: ScaledBlock | None = None
    arguments: Array | None = None


@dataclass(frozen=True)
class Trial:
    emulator: Emulator
    runs: Ensemble
    truths: dict[str, Array]
    """The runs' components."""
    guesses: dict[str, dict[str, _Guess]]
    """By variable and route."""
    chains: bool

    @classmethod
    def of(cls, emulator: Emulator, runs: Ensemble) -> Self:
        batch, truths = PointBatch(emulator, emulator.space.to_unit(runs.points)), _components(emulator, runs)
        stage_1, guesses = emulator.blocks["stage 1"], {}
        for name in truths:
            last = _Guess(batch.components(name), emulator.last_blocks.get(name), batch.arguments(name))
            guesses[name] = {default_route(emulator, name): last}
            if name not in emulator.chained_outputs:
                continue
            direct = _direct_block(emulator, name)
            guesses[name]["direct"] = _Guess(direct.predict(batch.unit), direct, batch.unit)
            if stage_1.keys() <= truths.keys():
                stage, given = emulator.second_stage(name), np.hstack([truths[each] for each in stage_1])
                fitted = (stage.block, stage.arguments(batch.unit, given)) if isinstance(stage, FittedStage) else ()
                guesses[name]["stage 2"] = _Guess(stage.predict(batch.unit, given), *fitted)
        return cls(emulator, runs, truths, guesses, chains=True)

    @classmethod
    def from_record(cls, emulator: Emulator, runs: Ensemble) -> Self:
        """The leave-one-out predictions that the fit made of its own `runs`."""
        runs = runs.subset(Sites.of(emulator.space.to_unit(runs.points), emulator.specification.seed).sample)
        truths, guesses = _components(emulator, runs), {}
        for name, truth in truths.items():
            last = emulator.record.last(name) if truth.size else _exactly(truth)
            guesses[name] = {default_route(emulator, name): _Guess(last)}
            if second := emulator.record.held_out["stage 2"].get(name):
                guesses[name]["stage 2"] = _Guess(second)
        return cls(emulator, runs, truths, guesses, chains=False)

    def quantiles(self, name: str, positions: Positions, route: str) -> Array:
        """(LEVELS, runs, elements) in own units. In a fold where the variable is constant, all routes are one."""
        emulator, guesses = self.emulator, self.guesses[name]
        part = Part(emulator.variables[name], positions)
        if route == "chained" and name in emulator.chained_outputs:
            unit = emulator.space.to_unit(self.runs.points)
            count = max(cores(), 1 + len(unit) * max(len(positions), 40) // _CHAINED_AT_ONCE)
            chunks = np.array_split(unit, min(len(unit), count))
            found = thread_map(
                lambda rows: PointBatch(emulator, rows, LEVELS).marginal(part, "chained").quantiles, chunks
            )
            return part.own(np.concatenate(found, axis=1))
        guess = guesses.get(route, guesses[default_route(emulator, name)])
        predicted = _exactly(self.truths[name]) if route == "reduction" else guess.predicted
        return part.own(np.array(student_marginal(part, predicted, LEVELS).quantiles))

    def diagnostics(self) -> Iterator[Diagnostic]:
        """Of every component of the emulator's own blocks."""
        rows = np.random.default_rng(0).permutation(len(self.runs))[:_MOST_DIAGNOSED]
        for name, guesses in self.guesses.items():
            for route in (route for route in ("stage 2", default_route(self.emulator, name)) if route in guesses):
                guess, between = guesses[route], None
                if guess.block and guess.block.covaries and guess.arguments is not None:
                    between = guess.block.between(guess.arguments[rows], guess.arguments[rows])
                arrays = self.truths[name], guess.predicted.mean, guess.predicted.sd
                for k, component in enumerate(self.emulator.variables[name].components):
                    truth, mean, sd = (array[rows, k] for array in arrays)
                    yield Diagnostic.of(component, route, truth, mean, sd, between, guess.predicted.dof)


def _components(emulator: Emulator, runs: Ensemble) -> dict[str, Array]:
    return {name: each.encode(runs.read(name)) for name, each in emulator.variables.items() if name in runs.grids}


def _exactly(components: Array) -> StudentT:
    return StudentT(components, np.zeros_like(components), np.eye(components.shape[1]), np.inf)


def _direct_block(emulator: Emulator, output: str) -> ScaledBlock:
    """From the inputs alone to the same components, so that no transform or reduction is chosen again."""
    record, seed = emulator.record, emulator.specification.seed
    backend, sites = backend_of(emulator.specification, output), Sites.of(record.inputs, seed)
    return fit_to_sites(backend, sites, sites.inputs[:, :0], record.components[output], seed).block
