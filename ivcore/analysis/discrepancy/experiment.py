"""The perturbation experiment: one process at a time, around runs of the simulator."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ivcore import progress
from ivcore.analysis.cautions import cautions
from ivcore.analysis.discrepancy.cloud import Cloud
from ivcore.analysis.discrepancy.perturbations import Perturbation, declared_perturbations
from ivcore.analysis.discrepancy.response import Response
from ivcore.analysis.featured import declared_scale, elements_at, featured, scale_name
from ivcore.emulation.emulator import Elements, Emulator
from ivcore.emulation.selection import Part, Selection
from ivcore.schema.discrepancy import CORRELATION
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, listing
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import pandas as pd

    from ivcore.analysis.validation import Validation

SHARE = 0.1
QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)

_DRAWS, _DRAWS_FOR_VARIANCE = 128, 4
# A process takes a lower rank than the one above it only if their variances differ by this factor.
_GAP, _COLLINEAR_GAP = 1.1, 2.0
_OFTEN_OUTSIDE = 0.2
_UNSURE = 0.25


@dataclass(frozen=True, repr=False)
class Effect:
    """Of perturbing one process. Arrays are on each output's declared scale."""

    variance: Array
    """(runs, elements) of stage 2's mean over the perturbations."""
    emulator_variance: Array
    """(elements,) stage 2's own, averaged over perturbed points."""
    quantiles: Array
    """(runs, elements, 5) of stage 2's mean, at `QUANTILES`."""
    outside: float
    """The share of perturbed points that lie outside the cloud of runs."""
    inseparable_from: tuple[str, ...]
    element: Element
    """One element of the process, against which to plot."""
    values: Array
    """(runs,) of that element, on its declared scale."""


@dataclass(frozen=True, repr=False)
class Discrepancies:
    """How much the outputs vary when each process is perturbed."""

    elements: list[Element]
    scales: dict[str, str]
    """For each variable, the name of its declared scale."""
    effects: dict[str, Effect]
    method: str
    """What the perturbations were, as a phrase."""
    is_exact: bool
    """Whether stage 2 is a known function."""
    cautions: tuple[str, ...]

    @cached_property
    def groups(self) -> list[list[str]]:
        """Processes, and inputs marked `through`, that are linked by being too collinear to tell apart."""
        groups: list[set[str]] = []
        for name, effect in self.effects.items():
            if effect.inseparable_from:
                mine = {name, *effect.inseparable_from}
                groups = [g for g in groups if not g & mine] + [mine.union(*(g for g in groups if g & mine))]
        return sorted(sorted(group) for group in groups)

    @cached_property
    def table(self) -> "pd.DataFrame":
        """A row for each element of an output and each process, the most influential first."""
        import pandas as pd

        rows = []
        for column, element in enumerate(self.elements):
            means = {name: float(effect.variance[:, column].mean()) for name, effect in self.effects.items()}
            total = sum(means.values())
            for name, rank in self._ranks(means).items():
                effect = self.effects[name]
                low, high = np.quantile(effect.variance[:, column], [0.05, 0.95])
                rows.append(
                    {"variable": element.variable, "at": element.at, "process": name, "rank": rank}
                    | {"variance": means[name], "share": means[name] / total if total else np.nan}
                    | {"low": low, "high": high, "emulator_variance": effect.emulator_variance[column]}
                    | {"outside": effect.outside, "scale": self.scales[element.variable]}
                    | {"inseparable_from": " ".join(effect.inseparable_from)}
                )
        return pd.DataFrame(rows)

    def _ranks(self, variances: dict[str, float]) -> dict[str, int]:
        """In falling order. Of collinear processes only a clear leader stands out: the penalty orders the rest."""
        order = sorted(variances, key=lambda name: -variances[name])
        group_of = {name: group for group in self.groups for name in group}
        ranks = {order[0]: 1}
        for place, (above, name) in enumerate(pairwise(order), 2):
            gap = _COLLINEAR_GAP if above in group_of or name in group_of else _GAP
            is_led = above in group_of.get(name, ()) and len(ranks.keys() & group_of[name]) > 1
            ranks[name] = place if variances[above] > gap * variances[name] and not is_led else ranks[above]
        return ranks

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What limits the result, in sentences."""
        notes = [
            f"Too collinear in the runs to tell apart: {listing(group)}. A regularised stage 2 shares out what they "
            "do together, and cannot show what one does against another. Give stage_2 if you know it."
            for group in self.groups
        ]
        often = [name for name, effect in self.effects.items() if effect.outside > _OFTEN_OUTSIDE]
        if often and not self.is_exact:
            notes.append(
                f"Over {_OFTEN_OUTSIDE:.0%} of the perturbed points leave the cloud of runs for {listing(often)}. "
                "An effect across the cloud may be understated."
            )
        unsure = [
            name
            for name, effect in self.effects.items()
            if (effect.emulator_variance > _UNSURE * effect.variance.mean(axis=0)).any()
            and not (self.is_exact or effect.inseparable_from)
        ]
        if unsure:
            notes.append(f"Stage 2's own variance is over {_UNSURE:.0%} of that induced by {listing(unsure)}.")
        return (*notes, *self.cautions)

    def __repr__(self) -> str:
        return f"<Discrepancies of {len(self.effects)} processes in {len(self.elements)} elements; see .table>"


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
    if runs < 1:
        raise UserError(f"runs is {runs}. Give at least 1.")
    selection = _outputs(emulator, elements)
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
    is_exact, outputs = bool(emulator.known_sd), [part.variable for part in selection.parts]
    remarks = () if is_exact else cautions(emulator, dict.fromkeys(outputs), validation, "chained")
    if unseen := [name for name in perturbations if name not in cloud.columns and not is_exact]:
        remarks += (f"The runs cannot show the effect of {listing(unseen)}, which never varies. It is given as 0.",)
    return Discrepancies(selection.elements, scales, effects, f"{method}, around {len(rows):,} runs", is_exact, remarks)


def _outputs(emulator: Emulator, elements: Elements) -> Selection:
    if not (outputs := emulator.chained_outputs):
        raise UserError(
            "Internal discrepancy needs an intermediate and an output that vary between runs. "
            "Name the simulator's processes under [intermediates]."
        )
    if elements is None:
        elements = elements_at(emulator, {name: at for name, at in featured(emulator).items() if name in outputs})
    selection = emulator.select(elements)
    if others := [part.variable for part in selection.parts if part.variable not in outputs]:
        raise UserError(f"{others[0]} is not an output that varies. Choose elements of {listing(outputs)}.")
    return selection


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
            quantiles[where] = np.moveaxis(np.quantile(values, QUANTILES, axis=1), 0, -1)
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
