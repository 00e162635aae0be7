import os
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

from ivcore import Simulator, UserError
from ivcore.plugin.discovery import find
from ivcore.schema.specification import specify
from ivcore.schema.study_file import StudyFile
from ivcore_npzd import Npzd, forcing
from ivcore_npzd.declaration import INPUTS

reference = runpy.run_path(str(Path(__file__).with_name("npzd_reference.py")))["simulate"]

STANDARD = dict(
    zip(INPUTS, [0.6, 1, 0.025, 0.03, 0.2, 0.75, 2, 1, 0.03, 0.43, 0.8, 3.15, 0.5, 0.05, 5, 0.05], strict=True)
)
ON_DAYS_1_30_120_365 = {
    "np": [7.3763e-03, 2.6923e-03, 2.0143e-03, 1.2573e-03],
    "pn": [4.5245e-03, 3.2967e-03, 1.9728e-03, 1.2255e-03],
    "pz": [2.6840e-04, 1.2485e-04, 2.3973e-05, 9.6997e-08],
    "pd": [6.5854e-04, 4.1604e-04, 2.2696e-04, 9.6284e-05],
    "zn": [4.7705e-04, 2.8614e-04, 5.5654e-05, 3.9545e-07],
    "zd": [5.0574e-05, 1.9045e-05, 1.1962e-06, 1.0122e-10],
    "dn": [1.1041e-04, 3.5645e-04, 1.9952e-04, 8.1399e-05],
    "ds": [4.8707e-05, 1.0037e-04, 4.8893e-05, 2.0225e-05],
    "PON": [1.7022e-01, 1.2572e-01, 7.1443e-02, 4.2447e-02],
}
# Each of these takes more from one pool in a step than the pool holds.
OVERDRAWING = [{"w_s": 40}, {"mu_P": 5}, {"gamma_2": 6}, {"a": 20, "K_1": 0.01}]


def random_points(count):
    generator = np.random.default_rng(0)
    return {name: generator.uniform(*entry.range, count) for name, entry in INPUTS.items()}


def overdrawing_points():
    return {name: np.array([(STANDARD | change)[name] for change in OVERDRAWING], dtype=float) for name in INPUTS}


def run(points, **options):
    return Npzd(**options).run_batch(points, np.zeros(len(points["a"]), dtype=np.int64))


def test_the_standard_run_has_its_known_values():
    series = Npzd().run(STANDARD, seed=0)
    assert set(series) == set(ON_DAYS_1_30_120_365)
    for name, expected in ON_DAYS_1_30_120_365.items():
        np.testing.assert_allclose(series[name][[0, 29, 119, 364]], expected, rtol=1e-4)


@pytest.mark.parametrize("latitude", [None, 47, -85])
def test_the_kernel_agrees_with_plain_numpy(latitude):
    points = random_points(5)
    expected = reference(points) if latitude is None else reference(points, *forcing.seasonal(latitude))
    for name, values in run(points, latitude=latitude).items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-9, err_msg=name)


def test_the_second_grazing_formula_agrees_with_plain_numpy():
    declared, generator = Npzd(grazing="holling-2").declare(), np.random.default_rng(0)
    assert set(declared.inputs) ^ set(INPUTS) == {"attack", "epsilon"}
    assert "attack" in declared.intermediates["pz"].driven_by
    points = {name: generator.uniform(*entry.range, 5) for name, entry in declared.inputs.items()}
    expected = reference(points)
    for name, values in run(points, grazing="holling-2").items():
        np.testing.assert_allclose(values, expected[name], rtol=1e-9, err_msg=name)


def test_overdrawn_pools_are_scaled_back_as_in_plain_numpy():
    expected = reference(overdrawing_points())
    for name, values in run(overdrawing_points()).items():
        assert values.min() >= 0
        np.testing.assert_allclose(values, expected[name], rtol=1e-7, atol=1e-15, err_msg=name)


@pytest.mark.parametrize("points", [random_points(20), overdrawing_points()], ids=["in range", "overdrawing"])
def test_nitrogen_is_conserved(points):
    series = run(points)
    nutrient = 0.05 + np.cumsum(series["pn"] + series["zn"] + series["dn"] - series["np"], axis=1)
    np.testing.assert_allclose(nutrient + series["PON"] + np.cumsum(series["ds"], axis=1), 0.218, rtol=0, atol=1e-12)
    assert nutrient.min() > -1e-12


def test_levels_average_to_the_series_and_match_the_declaration():
    series, fields = run(random_points(2)), run(random_points(2), depth=True)
    for name, variable in Npzd(depth=True).declare().variables.items():
        assert fields[name].shape[1:] == tuple(len(labels) for labels in variable.coords.values())
        np.testing.assert_allclose(fields[name].reshape(2, 365, -1).mean(axis=2), series[name], rtol=1e-12)
    assert (np.diff(fields["np"][:, 0, 20:]) < 0).all(), "light fades with depth"


def test_the_kernel_writes_to_no_freed_memory():
    # glibc then fills freed memory with a pattern, which would reach the results.
    environment = os.environ | {"MALLOC_PERTURB_": "191"}
    code = f"from ivcore_npzd import Npzd; print(Npzd().run({STANDARD}, 0)['np'][0])"
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, timeout=120)
    assert float(printed) == pytest.approx(ON_DAYS_1_30_120_365["np"][0], rel=1e-4)


def test_seasons_follow_the_hemisphere():
    north, south, pole = forcing.seasonal(50), forcing.seasonal(-50), forcing.seasonal(90)
    assert 24 * north.lit_share.max() == pytest.approx(16.15, abs=0.05)
    np.testing.assert_allclose(north.lit_share + south.lit_share, 1)
    assert north.noon_light.argmax() == south.noon_light.argmin() == 170
    assert north.temperature.argmax() == south.temperature.argmin()
    assert pole.lit_share[0] == pole.noon_light[0] == 0


def test_an_impossible_latitude_is_refused():
    with pytest.raises(UserError, match=r"simulator\.latitude"):
        Npzd.parse({"latitude": 100}, "simulator")


def test_the_example_is_a_study_of_the_installed_plugin():
    file = StudyFile.parse(tomllib.loads(Npzd.example()))
    specification = specify(file, find(Simulator, file.simulator.plugin, "simulator")().declare())
    logged = [name for name, variable in specification.variables.items() if variable.transform == "log"]
    assert logged == ["pz", "zn", "zd", "PON"]
    assert len(specification.varied) == 16


def test_the_kernel_loads_where_no_cache_can_be_written():
    # With only this locator, numba finds no cache folder for an ordinary file.
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}
    code = "from ivcore_npzd.kernel import simulate; assert simulate.stats.cache_path is None"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True, timeout=120)
