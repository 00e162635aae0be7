"""What a fit finds, and how it stands up to awkward runs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numba
import numpy as np
import pytest
from scipy.special import stdtrit

from ivcore import Backend, EmulatorRegressor, Training, UserError
from ivcore.emulation.choosing import best_transform
from ivcore.parallel import one_blas_thread
from ivcore.plugin.discovery import create
from ivcore.schema.base import Choice
from ivcore_gp import GaussianProcess, loops, trend
from ivcore_gp.correlation import Correlation


@pytest.fixture(autouse=True)
def _serial_algebra():
    with one_blas_thread():
        yield


def standard(y, like=None):
    like = y if like is None else like
    return ((y - like.mean(axis=0)) / like.std(axis=0)).reshape(len(y), -1)


def fit(x, y, inputs=None, **options):
    return GaussianProcess(**options).fit(Training(x, standard(y), inputs))


def cube(n, d, seed=0):
    return np.random.default_rng(seed).random((n, d))


def trial(function, n, d, seed=0, **options):
    """The block, its held-out error over the sd, and the coverage of its 95% intervals."""
    x, new = cube(n, d, seed), cube(500, d, seed + 1000)
    y = function(x)
    block = fit(x, y, **options)
    predicted = block.predict(new)
    errors = predicted.mean - standard(function(new), y)
    reach = predicted.sd * stdtrit(predicted.dof, 0.975) * np.sqrt(1 - 2 / predicted.dof)
    return block, np.sqrt(np.mean(errors**2)), np.mean(np.abs(errors) < reach)


def ishigami(x):
    a, b, c = (2 * np.pi * (x - 0.5)).T
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def smooth(x):
    return np.sin(3 * x[:, 0] * x[:, 1]) + np.exp(x[:, 2] * x[:, 0])


@pytest.mark.parametrize("seed", range(6))
def test_ishigami_optimum_is_not_missed(seed):
    assert trial(ishigami, 150, 3, seed)[1] < 0.06
    assert trial(ishigami, 150, 3, seed, search=False)[1] < 0.35


def test_waves_too_fine_for_a_subset_are_found():
    assert trial(lambda x: np.sin(30 * x[:, 0]) * np.cos(27 * x[:, 1]), 500, 2)[1] < 0.1


def test_intervals_are_honest_with_ten_runs_an_input():
    def function(x):
        return np.sqrt(1 + x[:, 0] + 2 * x[:, 1] * x[:, 2]) / (0.5 + x[:, 3] + 0.3 * x[:, 4] * x[:, 5])

    assert 0.9 <= np.mean([trial(function, 60, 6, seed)[2] for seed in range(12)]) <= 0.99


def test_noise_is_estimated_and_included():
    rng = np.random.default_rng(1)
    x = cube(400, 3)
    y = smooth(x) + 0.1 * rng.normal(size=400)
    assert np.median(fit(x, y).predict(x).sd) * y.std() == pytest.approx(0.1, rel=0.15)


def test_runs_count_by_their_noise():
    x, new, noise = cube(240, 3), cube(300, 3, 1), np.tile([0.02, 1.98], 120)
    y = smooth(x) + 0.2 * np.sqrt(noise) * np.random.default_rng(1).normal(size=240)
    blocks = [GaussianProcess().fit(Training(x, standard(y), noise=given)) for given in (noise, None)]
    heeded, ignored = (np.std(block.mean(new) - standard(smooth(new), y)) for block in blocks)
    assert heeded < 0.6 * ignored
    assert blocks[0].predict(new).noise * y.std() == pytest.approx(0.2, rel=0.2)


def test_pure_noise_is_seldom_threaded():
    rng = np.random.default_rng(2)
    assert max(trial(lambda x: rng.normal(size=len(x)), 80, 8, seed)[1] for seed in range(12)) < 1.3


def test_a_warp_straightens_a_steep_edge():
    def function(x):
        return np.sin(np.log(x[:, 0] + 0.03) + x[:, 1])

    assert trial(function, 50, 2)[1] < 0.2 * trial(function, 50, 2, warp=False)[1]


def test_inactive_inputs_leave_the_kernel():
    block, error, _ = trial(smooth, 220, 9)
    assert block.correlation.columns.tolist() == [0, 1, 2]
    assert error < 1e-3
    assert "3 of 9 arguments" in block.describe()


def test_the_papers_configuration():
    def function(x):
        return 2 * x[:, 0] + x[:, 1] + 3 * x[:, 0] * x[:, 1] + 2 * x[:, 1] ** 2 + 0.02 * np.sin(9 * x[:, 0])

    block, error, _ = trial(function, 100, 3, trend="quadratic", lengths="one", search=False)
    assert {(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)} <= {tuple(sorted(term)) for term in block.terms.tolist()}
    assert np.ptp(block.correlation.scales) == 0
    assert not block.correlation.warps.any()
    assert error < 0.01


def test_stepwise_selection_follows_brute_force():
    x = cube(60, 6)
    y = standard(x @ [3, 0, 1, 0, 0.5, 0] + 0.1 * np.random.default_rng(1).normal(size=60))

    def bic(columns):
        squares = np.linalg.lstsq(np.column_stack([np.ones(60), x[:, columns]]), y)[1][0]
        return 60 * np.log(squares) + len(columns) * np.log(60)

    chosen = []
    while bic(best := min(([*chosen, k] for k in range(6) if k not in chosen), key=bic)) < bic(chosen):
        chosen = best
    assert trend.select(x, y, 12, second_order=False)[1:, 0].tolist() == chosen


def test_the_trend_uses_inputs_alone_and_passes_over_collinear_columns():
    x = cube(80, 3)
    x = np.column_stack([x, smooth(x) / 4, smooth(x) / 4 + 1e-9 * x[:, 0], 1 - x[:, 1]])
    y = x[:, 3] ** 2 + x[:, 1]
    assert fit(x, y, inputs=3, trend="linear").terms.max() < 3
    block = fit(x, y, inputs=0, trend="linear")
    assert block.terms.max() >= 3
    assert np.linalg.cond(trend.basis(x, block.terms)) < 1e4
    assert len(fit(x, y, trend="constant").terms) == 1


def test_a_switch_that_a_subset_never_sees():
    x = cube(420, 4)
    x[:, 3] = np.arange(420) == 7
    y = smooth(x) + 20 * x[:, 3]
    for seed in range(3):
        block = GaussianProcess(search=False).fit(Training(x, standard(y), seed=seed))
        np.testing.assert_allclose(block.mean(x), standard(y), atol=1e-3)
        assert np.isfinite(block.leave_one_out().sd).all()


def test_copied_components_change_nothing():
    x, new = cube(40, 3), cube(20, 3, 1)
    y = ishigami(x)
    alone, copies = fit(x, y).predict(new), fit(x, np.column_stack([y, -y, y])).predict(new)
    np.testing.assert_allclose(copies.mean, alone.mean * [1, -1, 1], atol=1e-6)
    np.testing.assert_allclose(copies.correlation, np.outer([1, -1, 1], [1, -1, 1]), atol=1e-9)
    assert copies.dof == alone.dof


def test_an_exact_component_does_not_spoil_a_hard_one():
    both = trial(lambda x: np.column_stack([x[:, 0], ishigami(x)]), 150, 3)[1]
    assert both < 0.06


@pytest.mark.parametrize("n", [2, 3, 4, 6])
@pytest.mark.parametrize(("d", "q"), [(1, 1), (12, 10)])
def test_very_few_runs_give_finite_answers(n, d, q):
    block = fit(cube(n, d), cube(n, q, 1))
    for predicted in block.predict(cube(5, d, 2)), block.leave_one_out():
        assert np.isfinite(predicted.mean).all()
        assert np.isfinite(predicted.sd).all()
        assert (predicted.sd > 0).all()
        assert predicted.dof > 2


def test_repeats():
    x = np.array([[0], [0.5], [0.5], [0.5 + 1e-12], [1]])
    y = np.sin(x[:, 0])
    block = fit(x, y, nugget=False)
    np.testing.assert_allclose(block.mean(x), standard(y), atol=1e-6)
    assert "1 of 5 runs were repeats" in block.describe()
    assert "jitter" in block.describe()
    y[1] += 0.2
    assert fit(x, y).predict(x).sd[1, 0] * y.std() > 0.05
    with pytest.raises(UserError, match="nugget = true"):
        fit(x, y, nugget=False)


def test_identical_runs_are_left_out_together_and_order_is_ignored():
    x = cube(30, 3)
    training = Training(x, standard(ishigami(x)))
    rows = np.random.default_rng(0).permutation(np.arange(45) % 30)
    once = GaussianProcess().fit(training).leave_one_out()
    repeated = GaussianProcess().fit(Training(x[rows], training.y[rows])).leave_one_out()
    np.testing.assert_array_equal(repeated.mean, once.mean[rows])
    np.testing.assert_array_equal(repeated.sd, once.sd[rows])


@pytest.mark.parametrize("kernel", ["squared-exponential", "matern", "rational"])
def test_a_plane_on_a_dense_grid(kernel):
    x = np.stack(np.meshgrid(*[np.linspace(0, 1, 29)] * 2), axis=-1).reshape(-1, 2)
    block = fit(x, x.sum(axis=1), kernel=kernel, trend="constant", nugget=False, search=False)
    new = cube(50, 2)
    np.testing.assert_allclose(block.mean(new), standard(new.sum(axis=1), x.sum(axis=1)), atol=1e-4)


def test_a_restored_block_is_small_and_predicts_the_same():
    block, new = trial(smooth, 120, 4)[0], cube(30, 4, 1)
    state = {name: np.array(array) for name, array in block.state().items()}
    assert all(array.dtype.kind in "if" and array.size <= 120 * 4 for array in state.values())
    restored = GaussianProcess().restore(state)
    np.testing.assert_array_equal(restored.mean(new), block.mean(new))
    assert "_regression" not in vars(restored)
    np.testing.assert_array_equal(restored.predict(new).sd, block.predict(new).sd)


@pytest.mark.parametrize("name", ["columns", "terms", "weights", "scales", "coefficients", "kernel", "rows"])
def test_a_state_whose_arrays_disagree_is_refused(name):
    state = trial(smooth, 20, 3)[0].state()
    state[name] = state[name] + 99 if state[name].dtype.kind == "i" else state[name][..., :-1]
    with pytest.raises(UserError, match="damaged"):
        GaussianProcess().restore(state)


def test_a_points_answer_ignores_its_batch_and_its_thread():
    block, new = trial(smooth, 101, 3)[0], cube(300, 3, 1)
    together = block.predict(new)
    with ThreadPoolExecutor(2) as pool:
        singly = list(pool.map(block.predict, new[:, None]))
    np.testing.assert_array_equal(np.vstack([one.mean for one in singly]), together.mean)
    np.testing.assert_allclose(np.vstack([one.sd for one in singly]), together.sd, rtol=1e-6)
    np.testing.assert_allclose(block.predict(new[::-1]).sd[::-1], together.sd, rtol=1e-6)
    assert block.predict(new[:0]).sd.shape == (0, 1)
    with pytest.raises(ValueError, match="shape"):
        block.mean(new[:, :2])


@pytest.mark.parametrize("logged", [False, True])
def test_rehearsal_finds_the_scale_on_which_a_response_is_simple(logged):
    x = cube(100, 4)
    simple = 1 + smooth(x) + 0.02 * np.random.default_rng(1).normal(size=100)
    y = np.exp(2 * simple) if logged else simple
    assert best_transform("auto", y[:, None], [], x, GaussianProcess(), 0).name == ("log" if logged else "none")
    assert best_transform("auto", y[:, None], [], x, GaussianProcess(search=False), 0).name == "none"


def test_a_log_that_spoils_the_large_values_is_passed_over():
    def cliff(x):
        return np.tanh(9 * (x[:, 1] - x[:, 0])) + 1

    def error(seed):
        x, new = cube(30, 2, seed), cube(500, 2, 99)
        return np.std(EmulatorRegressor().fit(x, cliff(x)).predict(new) - cliff(new)) / cliff(new).std()

    assert max(map(error, range(6))) < 0.5


def test_few_runs_of_a_wave_get_no_warp():
    x = np.linspace(0, 1, 10)[:, None]
    assert not fit(x, np.sin(5 * x)).correlation.warps.any()


def test_a_cone_gets_a_radial_kernel():
    def cone(x):
        return np.linalg.norm(x - 0.4, axis=1)

    block, error, _ = trial(cone, 300, 3)
    assert block.correlation.kernel in (loops.RADIAL, loops.ROUGH)
    assert error < 0.8 * trial(cone, 300, 3, kernel="squared-exponential")[1]


def test_leave_one_out_errors_allow_for_the_hyperparameters():
    def function(x):
        return np.sqrt(1 + x[:, :4].sum(axis=1) * x[:, 4]) / (0.5 + x[:, 5] + x[:, 6] * x[:, 7])

    ratios = []
    for seed in range(10):
        block, error, _ = trial(function, 50, 8, seed)
        held = replace(block, optimism=np.ones_like(block.optimism))
        ratios.append([np.std(one.leave_one_out().mean - block.y[block.rows]) / error for one in (block, held)])
    allowed, plain = np.abs(np.log(np.median(ratios, axis=0)))
    assert allowed < 0.6 * plain


@pytest.mark.parametrize("warp", [-7, -0.3, 1e-12, 1e-4, 2, 7])
def test_the_warp_is_exact_to_rounding(warp):
    x = cube(300, 1)
    placed = Correlation(0, np.arange(1), np.ones(1), np.full(1, float(warp)), np.ones(1), 0.0).place(x)
    np.testing.assert_allclose(placed, np.log1p(np.expm1(warp) * x) / warp, rtol=1e-13)


def test_loops_compile_where_no_cache_can_be_written():
    # numba finds no cache folder for a function that has no file, as for a read-only install.
    function = eval("lambda x: x + 1")
    with pytest.raises(RuntimeError):
        numba.njit(cache=True)(function)
    assert loops.compiled(function)(1) == 2


def test_the_hook_offers_the_backend():
    assert isinstance(create(Backend, Choice(plugin="gp"), "backend"), GaussianProcess)


def test_listing_the_backend_loads_no_compiler():
    code = "import sys, ivcore_gp; ivcore_gp.GaussianProcess(); assert not {'numba', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("seed", range(3))
def test_intervals_hold_even_where_the_error_is_rounding(seed):
    x, new = cube(300, 2, seed), cube(1000, 2, 99)
    mean, sd = EmulatorRegressor().fit(x, np.sin(2 * x[:, 0]) + x[:, 1]).predict(new, return_std=True)
    assert np.median(sd) < 1e-6
    assert np.mean(abs(mean - np.sin(2 * new[:, 0]) - new[:, 1]) < 2 * sd) > 0.9
