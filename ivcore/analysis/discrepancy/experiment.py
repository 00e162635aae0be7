"""The perturbation experiment: one process at a time, around runs of the simulator."""

from itertools import compress
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from ivcore import progress
from ivcore.analysis.cautions import cautions
from ivcore.analysis.discrepancy.cloud import Cloud
from ivcore.analysis.discrepancy.perturbations import Perturbation, declared_perturbations, quantiles_of
from ivcore.analysis.discrepancy.response import Response
from ivcore.analysis.discrepancy.result import QUANTILES, Discrepancies, Effect
from ivcore.analysis.featured import declared_scale, elements_at, featured, scale_name
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.selection import Part, Selection
from ivcore.schema.discrepancy import CORRELATION
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array

if TYPE_CHECKING:
    from ivcore.analysis.validation import Validation

SHARE = 0.1

_DRAWS, _DRAWS_FOR_VARIANCE = 128, 4
_MOST_VALUES = 500_000


def discrepancy(
    emulator: Emulator,
    elements: Elements = None,
    *,
    runs: int = 100,
    share: float | None = None,
    correlation: float | None = None,
    validation: "Validation | None" = None,
) -> Discrepancies:
    """Rank the processes by the variance that their discrepancies induce in the outputs' components, or `elements`.

    The discrepancies are those that the intermediates declare. If none does, or `share` or `correlation` is given,
    every process gets an sd of `share` (0.1) of each element's range, with that `correlation` (0.9) between elements.
    """
    if not isinstance(runs, Integral) or runs < 1:
        raise UserError(f"runs is {runs!r}. Give a whole number, at least 1.")
    selection, runs = _outputs(emulator, elements), min(runs, len(emulator.record.inputs))
    if runs * selection.size > _MOST_VALUES:
        raise UserError(
            f"{selection.size:,} elements around {runs:,} runs are too many. Keep their product to {_MOST_VALUES:,}."
        )
    perturbations, method = _perturbations(emulator, share, correlation)
    cloud, seed = Cloud(emulator), emulator.specification.seed
    rows = np.random.default_rng(seed).permutation(len(cloud.runs))[:runs]
    effects = {}
    with progress.task("Perturbing", len(perturbations)) as advance:
        for name, perturbation in perturbations.items():
            response = Response(emulator, cloud, {name: perturbation}, _DRAWS, seed)
            effects[name] = _effect(response, name, selection, emulator.record.inputs[rows], cloud.components[rows])
            advance(1)
    scales = {name: scale_name(declared_scale(emulator, name)) for name in emulator.variables}
    is_exact, outputs = bool(emulator.known_sd), selection.variables
    remarks = () if is_exact else cautions(emulator, outputs, validation, "chained")
    unseen = tuple(name for name in perturbations if name not in cloud.columns and not is_exact)
    method += f", around {len(rows):,} runs"
    return Discrepancies(selection.elements, scales, effects, method, is_exact, unseen, remarks)


def _outputs(emulator: Emulator, elements: Elements) -> Selection:
    if not (outputs := emulator.chained_outputs):
        raise UserError(
            "Internal discrepancy needs an intermediate and an output that vary between runs. "
            "Name the simulator's processes under [intermediates]."
        )
    if elements is None:
        elements = elements_at(emulator, {name: at for name, at in featured(emulator).items() if name in outputs})
    selection = emulator.select(elements)
    if others := [name for name in selection.variables if name not in outputs]:
        raise UserError(f"{others[0]} is not an output that varies. Choose elements of {listing(outputs)}.")
    is_masked = np.concatenate([np.isnan(part.prepared.constant[part.positions]) for part in selection.parts])
    if is_masked.all():
        raise UserError(f"No run has a value of {listing(selection.elements)}. Choose other elements.")
    return emulator.select(list(compress(selection.elements, ~is_masked))) if is_masked.any() else selection


def _perturbations(
    emulator: Emulator, share: float | None, correlation: float | None
) -> tuple[dict[str, Perturbation], str]:
    declared = declared_perturbations(emulator, emulator.specification.discrepancies, internal=True)
    if declared and share is None and correlation is None:
        return declared, "the discrepancies that the study declares"
    share, correlation = SHARE if share is None else share, CORRELATION if correlation is None else correlation
    if not 0 < share <= 1:
        raise UserError(f"share is {share:g}. Give a number above 0 and at most 1: 0.1 is 10% of the range.")
    if not 0 <= correlation <= 1:
        raise UserError(f"correlation is {correlation:g}. Give a number from 0 to 1.")
    found = {name: Perturbation.of_range(emulator, name, share, correlation) for name in emulator.blocks["stage 1"]}
    return found, f"an sd of {100 * share:g}% of each element's range, with correlation {correlation:g}"


def _effect(response: Response, name: str, selection: Selection, unit: Array, components: Array) -> Effect:
    emulator, cloud, count = response.emulator, response.cloud, len(unit)
    variance, own = np.empty((2, count, selection.size))
    quantiles, outside = np.empty((count, selection.size, len(QUANTILES))), np.empty(count)
    for rows in response.chunks(count, selection.size):
        arguments = cloud.arguments(unit[rows], components[rows])
        moved = arguments[:, None] + response.moves(arguments, [name])
        outside[rows] = cloud.is_outside(moved).mean(axis=1)
        few = moved[:, :_DRAWS_FOR_VARIANCE, -components.shape[1] :].reshape(-1, components.shape[1])
        for part in selection.parts:
            scale, where = declared_scale(emulator, part.variable), (rows, part.columns)
            values = scale.forward(response(part, unit[rows], components[rows])[1])
            variance[where] = (values - values[:, :1]).var(axis=1)
            quantiles[where] = np.moveaxis(quantiles_of(values, QUANTILES), 0, -1)
            own[where] = _own_variance(emulator, part, unit[rows].repeat(_DRAWS_FOR_VARIANCE, axis=0), few)
    prepared, shown = emulator.variables[name], featured(emulator)[name]
    part = Part(prepared, shown[[len(shown) // 2]])
    mine = cloud.arguments(unit, components)[:, cloud.columns.get(name, slice(0))]
    values = declared_scale(emulator, name).forward(part.own(part.decode(mine)))[:, 0]
    linked = () if emulator.known_sd else tuple(cloud.collinear.get(name, ()))
    (element,) = elements_at(emulator, {name: part.positions})
    return Effect(variance, own.mean(axis=0), quantiles, float(outside.mean()), linked, element, values)


def _own_variance(emulator: Emulator, part: Part, unit: Array, components: Array) -> Array:
    """(runs, k) stage 2's variance on the declared scale, averaged over a few draws around each run."""
    if emulator.known_sd:
        return np.zeros((len(unit) // _DRAWS_FOR_VARIANCE, len(part.positions)))
    predicted = emulator.second_stage(part.variable).predict(unit, components)
    sd = part.decode_sd(predicted)
    if declared_scale(emulator, part.variable).name == "none":
        sd = part.transform.moments(part.decode(predicted.mean), sd)[1]
    return np.asarray((sd**2).reshape(-1, _DRAWS_FOR_VARIANCE, sd.shape[1]).mean(axis=1))
