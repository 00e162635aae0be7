"""The check of a backend."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from ivcore.plugin.backend import (
    Backend,
    Block,
    HasMeanFormula,
    HasSdFormula,
    LeavesOneOut,
    Rehearses,
    StudentT,
    Training,
)
from ivcore.plugin.expression import Expression, evaluate
from ivcore.schema.space import Array
from ivcore.testing.promises import agree, check_plugin, require

_RUNS = 60
_NEW = 200


def check_backend(backend: Backend) -> None:
    """Fit small problems, easy and awkward, and check shapes, accuracy, intervals, repeatability and saving."""
    check_plugin(backend, Backend)
    random = np.random.default_rng(0)
    for arguments, components in [(1, 1), (3, 2), (2, 2)]:
        x = random.random((_RUNS + _NEW, arguments))
        y = x @ random.uniform(0.5, 1, (arguments, components)) + 0.1 * np.sin(4 * x[:, :1])
        y = y / y.std(axis=0) + 0.1 * random.standard_normal(y.shape)
        y = (y - y[:_RUNS].mean(axis=0)) / y[:_RUNS].std(axis=0)
        training = Training(x[:_RUNS].copy(), y[:_RUNS].copy())
        block = backend.fit(training)
        require(agree(training.x, x[:_RUNS], 0) and agree(training.y, y[:_RUNS], 0), "fit must not alter its data")
        predicted = _check_block(backend, block, x[_RUNS:], components)
        _check_accuracy(predicted, y[_RUNS:], "predict")
        again = backend.fit(training).predict(x[_RUNS:])
        require(_same(predicted, again), "the same data and seed must give the same block")
        if isinstance(block, LeavesOneOut):
            _check_distribution(left_out := block.leave_one_out(), _RUNS, components, "leave_one_out")
            _check_accuracy(left_out, training.y, "leave_one_out")
            # The noise has an sd of 0.1, which nothing can predict without having seen the run.
            require(np.std(left_out.mean - training.y) > 0.05, "leave_one_out must not use the run that it predicts")
    if isinstance(backend, Rehearses):
        shuffled = replace(training, y=random.permutation(training.y))
        rehearsed = backend.rehearse([training, shuffled])
        require(len(rehearsed) == 2, "rehearse must give one prediction for each candidate")
        _check_distribution(rehearsed[0], _RUNS, components, "rehearse")
        _check_accuracy(rehearsed[0], training.y, "rehearse")
        require(np.std(rehearsed[1].mean - shuffled.y) > 0.5, "rehearse must not use the run that it predicts")
    # Runs that repeat, an argument that copies another, and components that do too.
    awkward = Training(np.tile(training.x[:, [0, 1, 1]], (2, 1)), np.tile(training.y[:, [0, 0]], (2, 1)), inputs=2)
    _check_block(backend, backend.fit(awkward), random.random((20, 3)), 2)


def _check_block(backend: Backend, block: Block, x: Array, components: int) -> StudentT:
    require(isinstance(block, Block), "fit must give an ivcore.Block")
    _check_distribution(predicted := block.predict(x), len(x), components, "predict")
    _check_distribution(block.predict(3 * x - 1), len(x), components, "predict, outside the runs,")
    _check_distribution(single := block.predict(x[:1]), 1, components, "predict, at one point,")
    first = replace(predicted, mean=predicted.mean[:1], sd=predicted.sd[:1])
    require(_same(first, single), "a point's prediction must not depend on the other points")
    require(agree(predicted.mean, block.mean(x)), "mean must equal the mean of predict")
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(block.predict, [x] * 4))
    require(all(_same(predicted, one) for one in together), "predict must give the same again, on any thread")
    _check_formulas(block, np.vstack([x, 3 * x - 1]))
    state = {name: np.array(array) for name, array in block.state().items()}
    is_storable = all(name.isidentifier() and array.dtype.kind in "biuf" for name, array in state.items())
    require(is_storable, "state must hold numeric arrays named by identifiers")
    fresh = type(backend).model_validate(backend.model_dump())
    require(_same(predicted, fresh.restore(state).predict(x)), "a restored block must predict as the fitted one did")
    return predicted


def _check_formulas(block: Block, x: Array) -> None:
    point, predicted = Expression.point(x.shape[1]), block.predict(x)
    if isinstance(block, HasMeanFormula):
        (mean,) = evaluate([Expression.of(block.mean_formula(point))], x)
        require(agree(predicted.mean, mean), "mean_formula must give the mean of predict")
    if isinstance(block, HasSdFormula):
        (sd,) = evaluate([Expression.of(block.sd_formula(point))], x)
        require(agree(predicted.sd, sd), "sd_formula must give the sd of predict")


def _check_distribution(given: StudentT, points: int, components: int, method: str) -> None:
    require(isinstance(given, StudentT), f"{method} must give an ivcore.StudentT")
    shape = (points, components)
    require(np.shape(given.mean) == np.shape(given.sd) == shape, f"{method} must give a mean and sd of shape {shape}")
    require(np.isfinite([given.mean, given.sd]).all(), f"{method} must give finite numbers")
    require((given.sd >= 0).all(), f"{method} must not give a negative sd")
    require(given.dof > 2, f"{method} must give more than 2 degrees of freedom")
    matrix = given.correlation
    require(
        np.shape(matrix) == (components, components)
        and agree(matrix, matrix.T)
        and agree(np.ones(components), matrix.diagonal())
        and np.linalg.eigvalsh(matrix)[0] > -1e-8,
        f"{method} must give a correlation matrix among the {components} components",
    )


def _check_accuracy(predicted: StudentT, truth: Array, method: str) -> None:
    error = np.sqrt(np.mean((predicted.mean - truth) ** 2))
    require(error < 0.5, f"{method} must learn a nearly linear response, but its error is {error:.2g} of the spread")
    ratio = error / max(np.sqrt(np.mean(predicted.sd**2)), 1e-300)
    require(1 / 3 < ratio < 3, f"{method} must give an sd like its errors, but they are {ratio:.2g} times as large")


def _same(one: StudentT, other: StudentT) -> bool:
    pairs = [(one.mean, other.mean), (one.sd, other.sd), (one.correlation, other.correlation)]
    return all(agree(*pair) for pair in pairs) and one.dof == other.dof
