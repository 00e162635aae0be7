"""Random changes to the elements of one variable: those that a study declares, or those of the paper's experiment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ivcore.analysis.featured import declared_scale
from ivcore.emulation.chaining import sorted_quantiles
from ivcore.emulation.emulator import Emulator
from ivcore.emulation.preparing import Positions
from ivcore.emulation.selection import Part
from ivcore.emulation.transforms import Transform
from ivcore.schema.discrepancy import Discrepancy
from ivcore.schema.space import Array


@dataclass(frozen=True)
class Perturbation:
    sd: Array
    """(e,) on `scale`, or as a share of the value."""
    correlation: float
    is_relative: bool = False
    scale: Transform = field(default_factory=Transform)

    @classmethod
    def declared(cls, discrepancy: Discrepancy, elements: int) -> Self:
        sd = np.full(elements, discrepancy.sd or discrepancy.relative_sd)
        return cls(sd, discrepancy.correlation, discrepancy.sd is None)

    @classmethod
    def of_range(cls, emulator: Emulator, variable: str, share: float, correlation: float) -> Self:
        """An sd that is a share of each element's range over the runs, on the scale that the study declares."""
        part, scale = Part(emulator.variables[variable]), declared_scale(emulator, variable)
        values = scale.forward(part.own(part.decode(emulator.record.components[variable])))
        return cls(share * np.nan_to_num(np.ptp(values, axis=0)), correlation, scale=scale)

    def correlated(self, normals: Array) -> Array:
        """(draws, k) correlated standard normals, from a column that the elements share and one for each."""
        return np.asarray(np.sqrt(self.correlation) * normals[:, :1] + np.sqrt(1 - self.correlation) * normals[:, 1:])

    def applied(self, values: Array, positions: Positions, normals: Array) -> Array:
        """(..., k) values in own units, moved by correlated `normals` that broadcast with them."""
        sd = self.sd[positions]
        if not self.is_relative:
            return self.scale.inverse(self.scale.forward(values) + sd * normals)
        # A lognormal factor of mean 1 keeps a flux's sign.
        variance = np.log1p(sd**2)
        return np.asarray(values * np.exp(np.sqrt(variance) * normals - variance / 2))


def declared_perturbations(
    emulator: Emulator, discrepancies: Mapping[str, Discrepancy], *, internal: bool
) -> dict[str, Perturbation]:
    """Those of the intermediates, or of the outputs."""
    return {
        name: Perturbation.declared(discrepancies[name], prepared.grid.size)
        for name, prepared in emulator.variables.items()
        if name in discrepancies and (name in emulator.specification.intermediates) == internal
    }


def base_normals(draws: int, columns: int, seed: int) -> Array:
    """(draws, columns) stratified normals, mirrored. The leading columns are exactly uncorrelated, with variance 1."""
    from scipy.special import ndtri

    random, half = np.random.default_rng(seed), draws // 2
    sizes = ndtri(0.5 + (np.arange(half) + 0.5) / draws)
    normals = random.permuted(np.tile(sizes, (columns, 1)), axis=1).T * random.choice([-1.0, 1.0], (half, columns))
    normals /= np.sqrt(np.mean(normals**2, axis=0))
    left, _, right = np.linalg.svd(normals[:, : half // 2], full_matrices=False)
    normals[:, : half // 2] = np.sqrt(half) * left @ right
    return np.stack([normals, -normals], axis=1).reshape(draws, columns)


def quantiles_of(values: Array, levels: Sequence[float]) -> Array:
    """(levels, m, k) from (m, draws, k). One sort along contiguous draws is many times quicker than `np.quantile`."""
    ordered = np.moveaxis(values, 1, -1).copy()
    ordered.sort()
    return sorted_quantiles(ordered, levels)
