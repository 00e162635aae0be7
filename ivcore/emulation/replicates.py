"""Stochastic simulators: blocks are fitted to the means at distinct points, with a noise that depends on the inputs."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ivcore.emulation.blocks import Fit, ScaledBlock, Scatter, standardised
from ivcore.emulation.screening import least_points
from ivcore.plugin.backend import Backend, StudentT
from ivcore.schema.space import Array

# Components have sd 1, so a smaller variance among replicates is rounding.
_NO_NOISE = 1e-20
# Replicates that happen to agree say that the noise is small, not that it is nothing.
_LEAST_VARIANCE_SHARE = 1e-3
_RUNS_KEPT_A_SITE = 2


@dataclass(frozen=True)
class Sites:
    """The distinct points. If too few are replicated to learn the noise from, each run is a site of its own."""

    inputs: Array
    """(sites, d) on the unit cube."""
    of_run: NDArray[np.intp]
    counts: NDArray[np.intp]
    sample: NDArray[np.intp]
    """The runs that stand for single runs, in stage 2 and in held-out errors: at most two a site."""

    @classmethod
    def of(cls, inputs: Array, seed: int) -> Self:
        distinct, of_run, counts = np.unique(inputs, axis=0, return_inverse=True, return_counts=True)
        every = np.arange(len(inputs))
        if np.sum(counts > 1) < least_points(inputs.shape[1]):
            return cls(inputs, every, np.ones_like(every), every)
        shuffled = np.lexsort([np.random.default_rng(seed).random(len(inputs)), of_run])
        rank = every - np.repeat(counts.cumsum() - counts, counts)
        return cls(distinct, of_run, counts, np.sort(shuffled[rank < _RUNS_KEPT_A_SITE]))

    def means(self, values: Array) -> Array:
        """(sites, q) from (runs, q)."""
        return np.column_stack([np.bincount(self.of_run, column) / self.counts for column in values.T])


@dataclass(frozen=True)
class SiteFit:
    """A block, and its predictions of each site without that site's runs."""

    block: ScaledBlock
    at_sites: Array
    """(sites, q) means."""
    of_sample: StudentT
    """For the runs in `Sites.sample`."""


def fit_to_sites(backend: Backend, sites: Sites, others: Array, components: Array, seed: int) -> SiteFit:
    """Fit (runs, q) `components` to the inputs and the (sites, k) `others`."""
    means = sites.means(components)
    deviations = components - means[sites.of_run]
    sample = sites.of_run[sites.sample]
    if np.mean(deviations**2) < _NO_NOISE:
        fit = Fit.of(backend, sites.inputs, others, means, seed)
        held = fit.held_out()
        return SiteFit(fit.scaled, held.mean, replace(held, mean=held.mean[sample], sd=held.sd[sample], noise=0.0))

    scatter = _scatter(backend, sites, deviations, seed)
    of_run = scatter.variance(sites.inputs)
    of_mean = of_run / sites.counts[:, None]
    fit = Fit.of(backend, sites.inputs, others, means, seed, np.mean(of_mean / of_mean.mean(axis=0), axis=1))
    held = fit.held_out()
    errors = standardised((components - held.mean[sites.of_run]) / np.sqrt(of_run[sites.of_run]))[0]
    scatter = replace(scatter, of_means=of_mean.mean(axis=0), correlation=errors.T @ errors / len(errors))
    sd = np.sqrt(np.maximum(held.sd**2 - of_mean, 0) + of_run)
    of_sample = StudentT(held.mean[sample], sd[sample], scatter.correlation, held.dof)
    return SiteFit(replace(fit.scaled, scatter=scatter), held.mean, of_sample)


def _scatter(backend: Backend, sites: Sites, deviations: Array, seed: int) -> Scatter:
    """A block for the logs of the variances among replicates."""
    from scipy.special import digamma

    repeated = sites.counts > 1
    dof = sites.counts[repeated, None] - 1
    variances = sites.means(deviations**2)[repeated] * (dof + 1) / dof
    floor = _LEAST_VARIANCE_SHARE * variances.mean(axis=0) + _NO_NOISE
    logs = np.log(variances + floor) - digamma(dof / 2) + np.log(dof / 2)
    fit = Fit.of(backend, sites.inputs[repeated], logs[:, :0], logs, seed)
    # The mean of a log is not the log of a mean, least of all for skewed noise.
    gain = np.sum(dof * (variances + floor) / np.exp(fit.held_out().mean), axis=0) / dof.sum()
    return Scatter(fit.scaled, gain, np.zeros_like(gain), np.eye(len(gain)))
