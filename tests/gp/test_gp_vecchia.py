from dataclasses import replace

import numpy as np
import pytest

import ivcore
from ivcore import Training, UserError
from ivcore.testing import check_backend
from ivcore_gp import GaussianProcess, trend, vecchia
from ivcore_gp.anchored import Anchored
from ivcore_gp.correlation import jitter
from ivcore_gp.neighbours import NEIGHBOURS, Neighbours

ANCHORS = 150


@pytest.fixture(autouse=True)
def _few_anchors(monkeypatch):
    monkeypatch.setattr(vecchia, "ANCHORS", ANCHORS)


def smooth(x):
    return np.sin(4 * x[:, :1] * x[:, 1:2]) * np.exp(x[:, 2:3])


def rough(x):
    return sum(0.5**k * np.cos(2**k * 3 * (x[:, :2] @ [[np.cos(2.4 * k)], [np.sin(2.4 * k)]])) for k in range(7))


def cube(n, seed=0):
    return np.random.default_rng(seed).random((n, 3))


def fit(function, n, **options):
    return GaussianProcess(**options).fit(Training(cube(n), function(cube(n))))


def error(block, function):
    return np.sqrt(np.mean((block.mean(cube(2000, 1)) - function(cube(2000, 1))) ** 2))


def test_conforms(monkeypatch):
    monkeypatch.setattr(vecchia, "ANCHORS", 40)
    check_backend(GaussianProcess())


@pytest.mark.parametrize("function", [smooth, rough])
def test_the_switch_is_announced_and_has_no_cliff(function):
    before, after, far = (fit(function, n) for n in (ANCHORS, ANCHORS + 1, 3000))
    assert "Vecchia" not in before.describe()
    assert "Vecchia" in after.describe()
    assert error(after, function) < 1.5 * error(before, function)
    assert error(far, function) < 0.4 * error(before, function)


@pytest.mark.parametrize(("runs", "count"), [(ANCHORS, 0), (ANCHORS + 1, 1)])
def test_the_emulators_notes_tell_of_the_approximation(runs, count):
    notes = ivcore.EmulatorRegressor().fit(cube(runs), smooth(cube(runs))[:, 0]).emulator_.notes
    assert sum("Vecchia" in note for note in notes) == count


@pytest.mark.parametrize(("function", "noise"), [(smooth, 0), (rough, 0), (smooth, 0.1)])
def test_intervals_and_leave_one_out_match_new_runs(function, noise):
    random = np.random.default_rng(2)
    x, new = cube(3000), cube(3000, 1)
    y, truth = (function(points) + noise * random.normal(size=(3000, 1)) for points in (x, new))
    block = GaussianProcess().fit(Training(x, y))
    predicted = block.predict(new)
    errors = np.abs(predicted.mean - truth)
    assert 0.92 < np.mean(errors < 1.96 * predicted.sd) < 0.98
    held = block.leave_one_out()
    # With neighbours it errs on the large side, as the manual says.
    assert 0.8 < np.median(np.abs(held.mean - y)) / np.median(errors) < (2 if block.local else 1.2)
    assert (predicted.noise <= predicted.sd).all()
    if noise:
        assert predicted.noise == pytest.approx(noise, rel=0.15)


def test_the_broad_part_equals_its_dense_formula():
    random = np.random.default_rng(3)
    x, noise, new = cube(120), random.uniform(0.5, 1.5, 120), cube(5, 1)
    y = rough(x) + 0.1 * random.normal(size=(120, 1))
    anchors = GaussianProcess(kernel="matern").fit(Training(x[:30], y[:30]))
    anchors = replace(anchors, correlation=replace(anchors.correlation, nugget=0.05))
    broad, _, errors, _ = Anchored.fit(anchors, x, y, noise)
    kernel, terms = anchors.correlation.between, lambda points: trend.basis(points, anchors.terms).T

    def seen(one, other):
        among = kernel(anchors.x, anchors.x) + jitter(30) * np.eye(30)
        return kernel(one, anchors.x) @ np.linalg.solve(among, kernel(anchors.x, other))

    def prior(one, other):
        return seen(one, other) + terms(one) @ terms(other).T

    precision = np.linalg.inv(prior(x, x) + np.diag(0.05 * noise + broad.misfit))
    weights = precision @ (y - terms(x) @ anchors.coefficients)
    covariance = prior(new, new) - prior(new, x) @ precision @ prior(x, new) + kernel(new, new) - seen(new, new)
    variances = covariance.diagonal() + 0.05 + broad.misfit
    mean = terms(new) @ anchors.coefficients + prior(new, x) @ weights
    np.testing.assert_allclose(broad.anchors.mean(new), mean, atol=1e-5)
    np.testing.assert_allclose(errors, weights / precision.diagonal()[:, None], atol=1e-5)
    moved = prior(new, x) @ precision[:, 0]
    np.testing.assert_allclose(broad.influence(x[:1], noise[:1], new[None])[0], moved, atol=1e-5)
    np.testing.assert_allclose(broad.variances(new), variances, rtol=1e-4)
    np.testing.assert_allclose(broad.between(new, new), covariance / np.sqrt(np.outer(variances, variances)), atol=1e-4)


def test_with_every_run_a_neighbour_the_local_part_is_kriging():
    correlation, new = fit(smooth, 60).correlation, cube(5, 1)
    x, noise = cube(NEIGHBOURS + 1), np.linspace(0.5, 1.5, NEIGHBOURS + 1)
    y, short = np.hstack([rough(x), smooth(x)]), replace(correlation, scales=3 * correlation.scales)
    matrix = short.between(x, x) + np.diag(0.01 * noise)
    means, shares = Neighbours(correlation, x[1:], y[1:], noise[1:], 3.0, 0.01).predict(new)
    weights = np.linalg.solve(matrix[1:, 1:], short.between(x[1:], new))
    np.testing.assert_allclose(means, weights.T @ y[1:], atol=1e-7)
    np.testing.assert_allclose(1.01 * shares, 1.01 - (weights * short.between(x[1:], new)).sum(axis=0), atol=1e-7)
    precision = np.linalg.inv(matrix)
    held = Neighbours(correlation, x, y, noise, 3.0, 0.01).leave_one_out()[0]
    np.testing.assert_allclose(y - held, precision @ y / precision.diagonal()[:, None], atol=1e-7)


def test_without_a_nugget_it_passes_through_the_runs():
    np.testing.assert_allclose(fit(rough, 600, nugget=False).mean(cube(600)), rough(cube(600)), atol=1e-5)
    x = np.vstack([cube(600), cube(1)])
    with pytest.raises(UserError, match="nugget = true"):
        GaussianProcess(nugget=False).fit(Training(x, np.linspace(-1, 1, 601)[:, None]))


def test_order_and_repeats_change_nothing():
    x = cube(600)
    y, again = rough(x), np.tile(np.arange(600)[::-1], 2)
    one, other = (GaussianProcess().fit(Training(x[rows], y[rows])) for rows in (slice(None), again))
    np.testing.assert_allclose(one.leave_one_out().mean[again], other.leave_one_out().mean)


def test_too_many_runs_are_refused(monkeypatch):
    monkeypatch.setattr(vecchia, "MOST_RUNS", 200)
    with pytest.raises(UserError, match="at most 200 runs"):
        fit(smooth, 201)


@pytest.mark.parametrize("runs", [50, 1500])
def test_a_missing_array_is_damage(runs):
    state = fit(rough, runs).state()
    for name in state:
        with pytest.raises(UserError, match="damaged"):
            GaussianProcess().restore({key: array for key, array in state.items() if key != name})


def test_neighbours_that_do_not_match_are_damage():
    state = fit(rough, 1500).state()
    with pytest.raises(UserError, match="damaged"):
        GaussianProcess().restore(state | {"vecchia_residuals": state["vecchia_residuals"][1:]})


def test_a_saved_emulator_predicts_the_same(tmp_path):
    emulator = ivcore.EmulatorRegressor().fit(cube(1500), rough(cube(1500))).emulator_
    emulator.save(tmp_path / "emulator")
    before, after = (one.predict(cube(9, 1)) for one in (emulator, ivcore.load(tmp_path / "emulator")))
    np.testing.assert_allclose([before.mean, before.sd], [after.mean, after.sd])
