"""More runs than an exact fit can afford: a regression on anchor runs, then Vecchia's nearest-neighbour conditioning.

Neighbours alone would throw away the long reach of a smooth response, and the error would jump at the switch.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivcore import Block, StudentT, Training, UserError
from ivcore_gp import fitting
from ivcore_gp.algebra import Array
from ivcore_gp.anchored import Anchored
from ivcore_gp.block import ProcessBlock
from ivcore_gp.least_squares import correlation_of
from ivcore_gp.neighbours import NEIGHBOURS, Neighbours
from ivcore_gp.options import Options
from ivcore_gp.regression import LEAST_VARIANCE

ANCHORS = 3000
"""Up to this many distinct runs the fit is exact."""
MOST_RUNS = 1_000_000
_SAMPLE = 1500
_LEVEL, _NORMAL_QUANTILE = 0.95, 1.959964


@dataclass(frozen=True, eq=False)
class VecchiaBlock(Block):
    broad: Anchored
    local: Neighbours | None
    scale: Array
    """(q,) from relative sds to the components' own."""
    held_mean: Array
    """(runs, q) each training run predicted without it."""
    held_sd: Array
    """(runs, q)"""
    correlation: Array
    """(q, q) of the leave-one-out errors."""

    @classmethod
    def restore(cls, state: Mapping[str, NDArray[Any]]) -> "VecchiaBlock":
        def read(name: str, *shape: int) -> Array:
            # Reshaping checks the sizes, which the compiled loops do not.
            return np.array(state[f"vecchia_{name}"], np.float64, order="C").reshape(shape)

        anchors = ProcessBlock.restore(state)
        (k, d), q, p = anchors.x.shape, anchors.y.shape[1], len(anchors.terms)
        posterior = np.zeros((k + p, k + p))
        posterior[np.tri(k + p, dtype=bool)] = read("posterior", (k + p) * (k + p + 1) // 2)
        local, held_sd = None, read("held_sd", -1, q)
        if n := int(read("local_runs")):
            if n <= NEIGHBOURS:
                raise ValueError("too few runs to be neighbours")
            arrays = read("x", n, d), read("residuals", n, q), read("noise", n)
            local = Neighbours(anchors.correlation, *arrays, float(read("shrink")), float(read("nugget")))
        broad = Anchored(anchors, posterior, float(read("misfit")))
        return cls(
            broad, local, read("scale", q), read("held_mean", len(held_sd), q), held_sd, read("correlation", q, q)
        )

    def state(self) -> dict[str, NDArray[Any]]:
        broad, local = self.broad, self.local
        own = {name: getattr(self, name) for name in ("scale", "held_mean", "held_sd", "correlation")}
        own |= {"posterior": broad.posterior[np.tri(len(broad.posterior), dtype=bool)], "misfit": broad.misfit}
        own["local_runs"] = len(local.x) if local else 0
        if local:
            own |= {name: getattr(local, name) for name in ("x", "residuals", "noise", "shrink", "nugget")}
        return broad.anchors.state() | {f"vecchia_{name}": np.asarray(value) for name, value in own.items()}

    def _expect(self, x: Array) -> tuple[Array, Array | float]:
        """The means, and the share of the broad part's variance that the neighbours leave."""
        means = self.broad.anchors.mean(x)
        if not self.local:
            return means, 1.0
        residuals, shares = self.local.predict(np.ascontiguousarray(x, np.float64))
        return means + residuals, shares

    def mean(self, x: Array) -> Array:
        return self._expect(x)[0]

    def predict(self, x: Array) -> StudentT:
        means, shares = self._expect(x)
        sd = np.sqrt(self.broad.variances(np.ascontiguousarray(x, np.float64)) * shares)
        nugget = self.broad.anchors.correlation.nugget
        if self.local:
            nugget *= self.local.nugget / (1 + self.local.nugget)
        return StudentT(means, sd[:, None] * self.scale, self.correlation, np.inf, nugget**0.5 * self.scale)

    def between(self, x: Array, other: Array) -> Array:
        """As in the broad part."""
        return self.broad.between(x, other)

    def leave_one_out(self) -> StudentT:
        return StudentT(self.held_mean, self.held_sd, self.correlation, np.inf)

    def describe(self) -> str:
        anchors = self.broad.anchors
        local = f"{NEIGHBOURS} neighbours" if self.local else "no need of neighbours"
        return (
            f"Vecchia approximation for {len(self.held_sd):,} runs, with {len(anchors.x):,} anchors and {local}; "
            f"{anchors.describe()}"
        )

    def notes(self) -> list[str]:
        return [f"with more than {len(self.broad.anchors.x):,} distinct runs, the fit is a Vecchia approximation."]


def fit(options: Options, training: Training) -> Block:
    """Exact if the distinct runs are few enough."""
    if len(training.x) > MOST_RUNS:
        raise UserError(
            f"The gp backend takes at most {MOST_RUNS:,} runs, not {len(training.x):,}. "
            'Fit to a subset of them, or use the backend "linear".'
        )
    runs = fitting.Runs.of(training, options.nugget)
    x, y, noise, rows = runs.x, runs.y, runs.noise, runs.rows
    if len(x) <= ANCHORS:
        return fitting.fit(options, runs)
    anchors = fitting.fit(options, runs.head(ANCHORS))
    broad, residuals, errors, variances = Anchored.fit(anchors, x, y, noise)
    # The broad part bent toward each run, which marks its neighbours' residuals. Undoing that is dear, so only a
    # sample has it done; that sample tunes the neighbours and sets the intervals.
    plain, sample = Neighbours(anchors.correlation, x, residuals, noise), np.arange(len(x))[-_SAMPLE:]
    nearest = plain.others(sample)
    unbent = (
        residuals[nearest] + broad.influence(x[sample], noise[sample], x[nearest])[..., None] * errors[sample, None]
    )
    local = plain.tuned(x[sample], nearest, unbent, errors[sample], interpolate=not options.nugget)
    scale = _scale(errors, variances)
    if local:
        mended, shares = local.given(x[sample], nearest, unbent)
        scale = _scale(errors[sample] - mended, variances[sample] * shares)
        mended, shares = local.leave_one_out()
        errors, variances = errors - mended, variances * shares
    sd = np.sqrt(variances)[:, None] * _scale(errors, variances)
    return VecchiaBlock(broad, local, scale, (y - errors)[rows], sd[rows], correlation_of(errors / sd))


def _scale(errors: Array, variances: Array) -> Array:
    """(q,) what makes 95% intervals cover 95% of the errors. Their tails are heavy, so a mean square would not."""
    reach = np.quantile(np.abs(errors) / np.sqrt(variances)[:, None], _LEVEL, axis=0)
    return np.asarray(reach / _NORMAL_QUANTILE + LEAST_VARIANCE**0.5)
