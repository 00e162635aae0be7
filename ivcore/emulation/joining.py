"""Intermediates that are nearly collinear, modelled in one block.

Separate blocks can each be good and still predict the small difference between two such intermediates worse than a
flat guess. One block smooths both alike, so that their errors cancel as their values do.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from ivcore.schema.space import Array

_COLLINEAR = 0.98
# The error in a difference, over that difference's own sd, from which a joint block is worth trying.
_LOST = 1.0
_MOST_LOSS_ALONE = 1.15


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
