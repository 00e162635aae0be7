"""Chooses a variable's transform by the backend's score."""

import numpy as np

from ivcore.emulation.blocks import Scaling, scores, standardised, varies
from ivcore.emulation.transforms import Transform, candidates
from ivcore.plugin.backend import Backend, Training
from ivcore.schema.space import Array

_MOST_PROBES = 3
_MOST_SCORED_RUNS = 250
# A transform must beat the simplest candidate by this much log density, so that chance does not pick it.
_EVIDENCE = 3.0


def best_transform(asked: str, values: Array, keep: list[int], inputs: Array, backend: Backend, seed: int) -> Transform:
    """The transform under which the backend finds a few probe elements most likely."""
    transforms = candidates(asked, values)
    if len(transforms) == 1:
        return transforms[0]
    among = np.array(keep) if keep else np.arange(values.shape[1])
    probes = np.unique(among[((np.arange(_MOST_PROBES) + 0.5) / _MOST_PROBES * len(among)).astype(int)])
    rows = np.sort(np.random.default_rng(seed).permutation(len(values))[:_MOST_SCORED_RUNS])
    sample, inputs = values[np.ix_(rows, probes)], inputs[rows]
    sample = sample[:, np.all([varies(transform.forward(sample)) for transform in transforms], axis=0)]
    if not sample.size or not varies(inputs).any():
        return transforms[0]
    x = Scaling.of(inputs)(inputs)
    trainings, jacobians = [], []
    for transform in transforms:
        y, _, sd = standardised(transform.forward(sample))
        trainings.append(Training(x, y, seed=seed))
        jacobians.append(transform.log_slope(sample).sum() - len(y) * np.log(sd).sum())
    totals = scores(backend, trainings) + jacobians
    totals[0] += _EVIDENCE
    return transforms[int(np.nanargmax(totals))]
