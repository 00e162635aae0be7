"""Intermediates that are nearly collinear, modelled in one block.

Separate blocks can each be good and still predict the small difference between two such intermediates worse than a
flat guess. One block smooths both alike, so that their errors cancel as their values do.
"""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from ivcore.emulation.blocks import standardised
from ivcore.emulation.preparing import Prepared
from ivcore.emulation.selection import Part
from ivcore.schema.space import Array

_COLLINEAR, _STRAIGHT = 0.98, 0.99
# The error in a difference, over that difference's own sd, from which a joint block is worth trying.
_LOST = 1.0
_MOST_LOSS_ALONE = 1.15


def collinear_in_own_units(prepared: Mapping[str, Prepared], components: Mapping[str, Array]) -> set[str]:
    """Variables that follow another along a straight line, which their different transforms would bend."""
    values, ranks = {}, {}
    for name, variable in prepared.items():
        part = Part(variable, abs(variable.reduction.decode).argmax(axis=1))
        values[name] = standardised(part.own(part.decode(components[name])))[0]
        ranks[name] = standardised(values[name].argsort(axis=0).argsort(axis=0).astype(float))[0]

    def follows(one: str, other: str) -> bool:
        # Ranks guard against a correlation that a few large runs make alone.
        both = np.minimum(*(abs(table[one].T @ table[other]) for table in (values, ranks))) / len(values[one])
        return bool((both.max(axis=1) > _STRAIGHT).all())

    pairs = [pair for pair in permutations(prepared, 2) if len({str(prepared[name].transform) for name in pair}) > 1]
    return {name for pair in pairs if follows(*pair) for name in pair}


def candidates(truths: Mapping[str, Array], guesses: Mapping[str, Array]) -> list[list[str]]:
    """Groups of variables linked by a collinear pair of components whose difference the held-out guesses lose."""
    from scipy.sparse.csgraph import connected_components

    names = list(truths)
    owner = np.repeat(np.arange(len(names)), [truth.shape[1] for truth in truths.values()])
    values = np.hstack(list(truths.values()))
    errors = values - np.hstack([guesses[name] for name in names])
    correlation, moments = np.atleast_2d(np.corrcoef(values.T)), errors.T @ errors / len(errors)
    own = moments.diagonal()
    in_difference = own[:, None] - 2 * correlation * moments + correlation**2 * own
    is_lost = (abs(correlation) > _COLLINEAR) & (in_difference > _LOST**2 * (1 - correlation**2) + 1e-12)
    linked = np.zeros((len(names), len(names)), dtype=bool)
    first, second = is_lost.nonzero()
    linked[owner[first], owner[second]] = True
    count, group = connected_components(linked, directed=False)
    groups = [[name for name, own in zip(names, group, strict=True) if own == number] for number in range(count)]
    return [members for members in groups if len(members) > 1]


def is_better(truths: Sequence[Array], apart: Sequence[Array], together: Array) -> bool:
    """Whether the joint block's held-out errors fill a smaller volume, at little cost to any one variable."""
    values = np.hstack(truths)
    old, new = values - np.hstack(apart), values - together
    edges = np.cumsum([truth.shape[1] for truth in truths])[:-1]
    pairs = zip(np.hsplit(old, edges), np.hsplit(new, edges), strict=True)
    if any(np.linalg.norm(after) > _MOST_LOSS_ALONE * np.linalg.norm(before) for before, after in pairs):
        return False
    volumes = [np.log(np.linalg.svd(errors, compute_uv=False) + 1e-12).sum() for errors in (old, new)]
    return bool(volumes[1] < volumes[0])
