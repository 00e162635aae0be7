"""The stacked route from one point, in own units, to chosen elements, as expressions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ivcore.emulation.blocks import ScaledBlock
from ivcore.emulation.selection import Part, Selection
from ivcore.emulation.transforms import NODES, WEIGHTS, Transform
from ivcore.plugin.backend import HasMeanFormula, HasSdFormula
from ivcore.plugin.expression import Expression, in_order
from ivcore.schema.errors import UserError

if TYPE_CHECKING:
    from ivcore.emulation.emulator import Emulator

# gfortran takes about 1.5 kB of memory for each.
MOST_NUMBERS = 2_500_000
# Bounds the stack, however long a series is.
_ELEMENTS_AT_ONCE = 500


@dataclass(frozen=True)
class Piece:
    """Neighbouring elements of the results, in own units."""

    first: int
    results: dict[str, Expression]
    """`median`, and if asked for, `mean` and `sd`."""


def trace(emulator: "Emulator", selection: Selection, with_sd: bool) -> list[Piece]:
    """The pieces, with the intermediates first, so that what a block needs is done with before the next starts."""
    route, order = _Route(emulator), list(emulator.last_blocks)
    pieces = []
    tables: dict[str, int] = {}
    for whole in sorted(selection.parts, key=lambda part: order.index(part.variable) if part.prepared.size else -1):
        for start in range(0, len(whole.positions), _ELEMENTS_AT_ONCE):
            part = Part(whole.prepared, whole.positions[start : start + _ELEMENTS_AT_ONCE])
            pieces.append(Piece(whole.columns.start + start, results := route.elements(part, with_sd)))
            steps = in_order(list(results.values()))
            tables |= {step.key: int(np.count_nonzero(step.data)) for step in steps if step.key not in tables}
            if sum(tables.values()) > MOST_NUMBERS:
                cure = ", or leave out the sd (--no-sd), which takes half the square of the runs for each variable"
                raise UserError(
                    f"The source would hold more than {MOST_NUMBERS:,} numbers, which is too many to compile. "
                    f"Export fewer variables or elements{cure * with_sd}."
                )
    return pieces


class _Route:
    def __init__(self, emulator: "Emulator") -> None:
        self._emulator, space = emulator, emulator.space
        point = Expression.point(len(space.names))
        scaled = [np.log(point[k]) if is_log else point[k] for k, is_log in enumerate(space.is_log)]
        self._unit = (np.concatenate(scaled) - space.origin) / space.width
        self._means: dict[str, Any] = {}
        self._sds: dict[str, tuple[Any, Any]] = {}

    def elements(self, part: Part, with_sd: bool) -> dict[str, Expression]:
        results: dict[str, Any] = dict.fromkeys(["median", "mean", "sd"], np.zeros(len(part.positions)))
        if (is_moving := part.prepared.spread[part.positions] > 0).any():
            mean = part.offset + part.weights.T @ self._mean(part.variable)
            results["median"] = part.transform.inverse(mean)
            if with_sd:
                results["mean"], results["sd"] = _moments(part.transform, mean, self._element_sd(part))
        if not is_moving.all():
            constant = part.prepared.constant[part.positions]
            # Fortran has no way to write NaN in a table.
            known, is_masked = Expression.of(np.nan_to_num(constant)), np.isnan(constant)
            exact = np.where(is_masked, np.nan, known) if is_masked.any() else known
            results |= {name: np.where(is_moving, results[name], exact) for name in ("median", "mean")}
        return {name: Expression.of(value) for name, value in results.items() if with_sd or name == "median"}

    def _arguments(self, variable: str) -> Any:
        stage_1 = self._emulator.blocks["stage 1"]
        return self._unit if variable in stage_1 else np.concatenate([self._unit, *map(self._mean, stage_1)])

    def _mean(self, variable: str) -> Any:
        if variable not in self._means:
            self._means[variable] = _mean(self._emulator.last_blocks[variable], self._arguments(variable), variable)
        return self._means[variable]

    def _element_sd(self, part: Part) -> Any:
        if (variable := part.variable) not in self._sds:
            self._sds[variable] = _sd(self._emulator.last_blocks[variable], self._arguments(variable), variable)
        (sd, correlation), reduction = self._sds[variable], part.prepared.reduction
        decode = reduction.decode[:, part.positions]
        one, other = np.triu_indices(len(decode))
        pairs = decode[one].T * decode[other].T * (correlation[one, other] * np.where(one == other, 1, 2))
        variance = np.maximum(pairs @ (sd[one] * sd[other]), 0) + reduction.left_out[part.positions]
        return np.sqrt(variance) * part.prepared.spread[part.positions]


def _scaled(block: ScaledBlock, arguments: Any) -> Any:
    return (arguments[block.scaling.columns] - block.scaling.low) / block.scaling.width


def _mean(block: ScaledBlock, arguments: Any, variable: str) -> Any:
    if not isinstance(block.block, HasMeanFormula):
        raise UserError(
            f"The model of {variable} cannot be exported, as its backend gives no formula for it "
            f"({block.describe() or type(block.block).__name__}). Fit it with the backend linear, or with gp on at "
            "most 3,000 distinct runs."
        )
    mean: Any = Expression.of(block.block.mean_formula(_scaled(block, arguments)))
    if len(block.spread):
        mean = block.centre + block.spread * mean
    return mean if block.columns is None else mean[block.columns]


def _sd(block: ScaledBlock, arguments: Any, variable: str) -> tuple[Any, Any]:
    """The components' sds, and their correlation."""
    if not isinstance(block.block, HasSdFormula):
        raise UserError(f"The backend of {variable} gives no formula for its sd. Export without it (--no-sd).")
    sd: Any = Expression.of(block.block.sd_formula(_scaled(block, arguments)))
    if len(block.spread):
        sd = block.spread * sd
    if block.columns is not None:
        sd = sd[block.columns]
    anywhere = block.unscaled(block.block.predict(np.full((1, len(block.scaling.columns)), 0.5)))
    if (scatter := block.scatter) is None:
        return sd, anywhere.correlation
    noise = scatter.gain * np.exp(np.minimum(_mean(scatter.logs, arguments, variable), 100))
    return scatter.sd_of_run(sd, np.ravel(anywhere.noise), noise), scatter.correlation


def _moments(transform: Transform, mean: Any, sd: Any) -> tuple[Any, Any]:
    if closed := transform.closed_moments(mean, sd):
        return closed
    values = [transform.inverse(mean + node * sd) for node in NODES]
    own_mean = sum(weight * value for weight, value in zip(WEIGHTS, values, strict=True))
    variance = sum(weight * (value - own_mean) ** 2 for weight, value in zip(WEIGHTS, values, strict=True))
    return own_mean, np.sqrt(variance)
