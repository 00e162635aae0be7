"""Problems whose right diagnosis is known, shared by the tests and the benchmark of the validation."""

from dataclasses import replace

import numpy as np

import ivcore
from ivcore.analysis.validation.diagnostics import Diagnostic
from ivcore.analysis.validation.sufficiency import sufficiency
from ivcore.schema.elements import Element
from ivcore_gp.backend import GaussianProcess
from ivcore_gp.correlation import jitter

# The output, from two intermediates, an input `e` that neither of them sees, and noise.
OMITTED = {
    "added process": lambda u, v, e, noise: u * v + np.sin(3 * e) / 2,
    "small added process": lambda u, v, e, noise: u + v + 0.25 * e,
    "interacting process": lambda u, v, e, noise: u + 2 * v * (e - 0.5),
    "process under noise": lambda u, v, e, noise: u + v + e + 0.15 * noise,
}
COMPLETE = {
    "exact and smooth": lambda u, v, e, noise: u * np.exp(v),
    "exact and wiggly": lambda u, v, e, noise: np.sin(5 * u) * np.cos(4 * v),
    "exact with a kink": lambda u, v, e, noise: np.minimum(u, 2 * v),
    "noisy": lambda u, v, e, noise: u * v + 0.2 * noise,
    "tiny predictable leftover": lambda u, v, e, noise: u + v + 0.01 * e,
}


def runs_of(output, seed, count=80):
    random = np.random.default_rng(seed)
    a, b, c, d, e = random.random((5, count))
    u, v = np.sin(2 * a) + b, c * (1 + d) / 2
    return {"a": a, "b": b, "c": c, "d": d, "e": e, "u": u, "v": v, "y": output(u, v, e, random.normal(size=count))}


def leaking_inputs(output, seed):
    # Stage 1 plays no part in the test, so it gets the quickest backend.
    quick = {"backend": {"plugin": "linear"}, "transform": "none"}
    emulator = ivcore.fit(runs_of(output, seed), list("abcde"), {"u": quick, "v": quick}, "y", seed=seed)
    return sufficiency(emulator, "y").inputs


def drawn_diagnostics(count, runs=14, points=25, sd_factor=1.0):
    """Of functions drawn from a gp block's own model, each predicted with the lengths that it was drawn with."""
    random = np.random.default_rng(0)
    x, new = random.random((runs, 3)), random.random((points, 3))
    y = np.sin(4 * x).sum(axis=1, keepdims=True)
    model = GaussianProcess(search=False, trend="constant").fit(ivcore.Training(x, (y - y.mean()) / y.std()))
    both = np.vstack([model.x, new])
    noise = (model.correlation.nugget + jitter(runs)) * np.eye(len(both))
    root = np.linalg.cholesky(model.correlation.between(both, both) + noise)
    for _ in range(count):
        values = 3 + 2 * root @ random.normal(size=len(both))
        block = replace(model, y=values[:runs, None], widening=np.ones(1))
        block = replace(block, coefficients=block._regression.coefficients, weights=block._regression.weights)
        guess = block.predict(new)
        arrays = values[runs:], guess.mean[:, 0], sd_factor * guess.sd[:, 0], block.between(new, new)
        yield Diagnostic.of(Element(variable="y"), "direct", *arrays, guess.dof)
