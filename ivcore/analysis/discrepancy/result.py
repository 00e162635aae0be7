"""What the perturbation experiment found, as a table and in words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ivcore.analysis.featured import percent
from ivcore.readable import Glance, Readable
from ivcore.schema.elements import Element
from ivcore.schema.errors import listing
from ivcore.schema.space import Array

if TYPE_CHECKING:
    import pandas as pd

QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)

# A process takes a lower rank than the one above it only if their variances differ by this factor.
_GAP, _COLLINEAR_GAP = 1.25, 2.0
_OFTEN_OUTSIDE = 0.2
_UNSURE = 0.25
_MOST_FINDINGS, _MOST_LEADERS = 6, 4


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
class Discrepancies(Readable):
    """How much the outputs vary when each process is perturbed."""

    elements: list[Element]
    scales: dict[str, str]
    """For each variable, the name of its declared scale."""
    effects: dict[str, Effect]
    method: str
    """What the perturbations were, as a phrase."""
    is_exact: bool
    """Whether stage 2 is a known function."""
    unseen: tuple[str, ...]
    """The perturbed processes that never vary, so that stage 2 knows nothing of them."""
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
                is_slight = means[name] <= effect.emulator_variance[column]
                note = "within the emulator's error" * bool(is_slight) if total else "unmoved, so it has no shares"
                low, high = np.quantile(effect.variance[:, column], [0.05, 0.95])
                rows.append(
                    {"variable": element.variable, "at": element.at, "process": name, "rank": rank}
                    | {"variance": means[name], "share": means[name] / total if total else np.nan}
                    | {"low": low, "high": high, "emulator_variance": effect.emulator_variance[column]}
                    | {"outside": effect.outside, "scale": self.scales[element.variable]}
                    | {"inseparable_from": " ".join(effect.inseparable_from), "note": note}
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
    def findings(self) -> tuple[str, ...]:
        """Which process is most worth improving: a sentence for each set of elements with the same answer."""
        led: dict[tuple[str, ...], dict[str, float]] = {}
        for (variable, at), rows in self.table[self.table["rank"] == 1].groupby(["variable", "at"], sort=False):
            leaders = tuple(sorted(rows["process"])) if rows["variance"].any() else ()
            led.setdefault(leaders, {})[str(Element(variable=str(variable), at=str(at)))] = rows["share"].sum()
        return tuple(self._finding(leaders, shares) for leaders, shares in list(led.items())[-_MOST_FINDINGS:])

    def _finding(self, leaders: tuple[str, ...], shares: dict[str, float]) -> str:
        where = listing(shares)
        if not leaders:
            return f"No perturbation moves {where}."
        if len(self.effects) == 1:
            return f"Only {leaders[0]} is perturbed, so there is no ranking for {where}."
        if len(leaders) == len(self.effects) or len(leaders) > _MOST_LEADERS:
            return f"For {where}, no process stands out as the one to improve."
        span = " to ".join(dict.fromkeys(map(percent, (min(shares.values()), max(shares.values())))))
        who, its = f"the process most worth improving is {leaders[0]}", "its"
        if len(leaders) > 1:
            who, its = f"the processes most worth improving are {listing(leaders)}", "their"
        is_shared = any(self.effects[name].inseparable_from for name in leaders)
        doubt = " The runs cannot wholly tell that from the effect of other processes." * is_shared
        return f"For {where}, {who}: {its} errors make {span} of the induced variance.{doubt}"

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
            and not (self.is_exact or effect.inseparable_from or name in self.unseen)
        ]
        if unsure:
            notes.append(f"Stage 2's own variance is over {_UNSURE:.0%} of that induced by {listing(unsure)}.")
        if self.unseen:
            notes.append(
                f"The runs cannot show the effect of {listing(self.unseen)}, which never varies. It is given as 0."
            )
        return (*notes, *self.cautions)

    def _glance(self) -> Glance:
        columns = ["variable", "at", "process", "rank", "variance", "share", "note"]
        return Glance("Discrepancy that each process induces", [*self.findings, *self.notes], self.table[columns])
