"""Chooses a variable's transform by how well the backend predicts held-out runs under it."""

import numpy as np

from ivcore.emulation.blocks import Scaling, rehearsals, standardised, varies
from ivcore.emulation.transforms import Transform, candidates
from ivcore.plugin.backend import Backend, StudentT, Training
from ivcore.schema.space import Array

_MOST_PROBES = 3
_MOST_SCORED_RUNS = 250
# A transform must beat the simplest candidate by this much log density, so that chance does not pick it.
_EVIDENCE = 3.0
_ROUNDING = 1e-12
# No gain among the small values makes up for an error this many times the least, once it is this share of the sd.
_WORSE, _NOTICED = 2.0, 0.2


def best_transform(asked: str, values: Array, keep: list[int], inputs: Array, backend: Backend, seed: int) -> Transform:
    """The transform under which the backend best predicts a few probe elements."""
    if asked == "auto" and not backend.seeks_transforms:
        return Transform()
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
    scaled = [standardised(transform.forward(sample)) for transform in transforms]
    predictions = rehearsals(backend, [Training(x, y, seed=seed) for y, _, _ in scaled])
    cases = zip(transforms, scaled, predictions, strict=True)
    totals, errors = np.transpose([_merit_and_error(sample, *case) for case in cases])
    totals[0] += _EVIDENCE
    totals[errors > max(_WORSE * np.nanmin(errors), _NOTICED)] = -np.inf
    return transforms[int(np.nanargmax(totals))]


def _merit_and_error(
    values: Array, transform: Transform, scaled: tuple[Array, Array, Array], predicted: StudentT
) -> tuple[float, float]:
    """The merit is the mean of two log densities of held-out values: as predicted, and with one variance in own units.

    The first alone would favour a log that gets the small values right and the large ones badly wrong.
    The error is in own units, over the sd.
    """
    y, centre, spread = scaled
    sd = np.maximum(predicted.sd, _ROUNDING)
    density = np.sum(transform.log_slope(values) - np.log(sd) - np.log(spread) - 0.5 * ((y - predicted.mean) / sd) ** 2)
    sizes = abs(values).max(axis=0)
    with np.errstate(over="ignore"):
        low, middle, high = (transform.inverse(centre + spread * (predicted.mean + side * sd)) for side in (-1, 0, 1))
        # Few runs can miss the large errors that the predictions themselves expect.
        squares = np.mean(((middle - values) / sizes) ** 2 + ((high - low) / (2 * sizes)) ** 2, axis=0) / 2
    even_density = -len(y) * np.sum(np.log(sizes) + 0.5 * np.log(squares + _ROUNDING**2) + 0.5)
    return float(density + even_density) / 2, float(np.sqrt(np.mean(squares / (values / sizes).var(axis=0))))
