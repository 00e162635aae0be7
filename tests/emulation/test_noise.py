import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ivcore


def noise_sd(x):
    return 0.05 + 0.5 * x**2


def replicated(points, counts, seed):
    random = np.random.default_rng(seed)
    x = np.repeat(np.linspace(0, 1, points), counts)
    u = np.sin(4 * x) + noise_sd(x) * random.normal(size=len(x))
    return pd.DataFrame({"x": x, "u": u, "y": 3 * u + 1})


@pytest.fixture(scope="module", params=[30, np.tile([1, 59], 20)], ids=["even", "uneven"])
def stochastic(request):
    plain = {"transform": "none"}
    return ivcore.fit(replicated(40, request.param, 0), "x", {"u": plain}, {"y": plain})


def test_a_new_run_has_the_noise_of_its_inputs_and_the_mean_far_less(stochastic):
    x = np.array([0.1, 0.5, 0.9])
    predicted = stochastic.predict({"x": x}, "u")
    assert np.allclose(predicted.sd[:, 0], noise_sd(x), rtol=0.25)
    assert (predicted.sd_of_mean < 0.35 * predicted.sd).all()
    assert (abs(predicted.mean[:, 0] - np.sin(4 * x)) < 4 * predicted.sd_of_mean[:, 0]).all()
    assert stochastic.runs == 1200
    assert "Replicates differ in u, y" in " ".join(stochastic.notes)


@pytest.mark.parametrize("route", ["stacked", "chained"])
def test_both_routes_cover_new_replicates_where_quiet_and_where_noisy(stochastic, route, tmp_path):
    stochastic.save(tmp_path / "e")
    fresh = replicated(20, 50, 1)
    predicted = ivcore.load(tmp_path / "e").predict(fresh, route=route)
    inside = (predicted.lower[:, 0] <= fresh.y) & (fresh.y <= predicted.upper[:, 0])
    assert all(0.89 < share < 0.995 for share in inside.groupby(fresh.x > 0.5).mean())


def test_samples_of_a_stochastic_simulator_have_a_runs_spread(stochastic):
    assert np.allclose(
        stochastic.sample({"x": [0.2, 0.8]}, 3000).std("sample"), stochastic.predict({"x": [0.2, 0.8]}).sd, rtol=0.06
    )


def test_noise_without_replicates_is_told_from_the_uncertainty_of_the_mean():
    x = np.linspace(0, 1, 200)
    runs = {"x": x, "y": np.sin(4 * x) + 0.2 * np.random.default_rng(0).normal(size=200)}
    predicted = ivcore.fit(runs, "x", outputs="y").predict({"x": x[100]})
    assert predicted.sd[0, 0] == pytest.approx(0.2, rel=0.15)
    assert predicted.sd_of_mean[0, 0] < 0.05


@pytest.mark.skipif(not os.environ.get("IVCORE_REAL_DATA"), reason="IVCORE_REAL_DATA does not name the real data")
def test_intervals_cover_the_stochastic_epidemics_replicates():
    folder = Path(os.environ["IVCORE_REAL_DATA"], "sir")
    runs, fresh = (pd.read_csv(folder / f"stochastic_{part}.csv") for part in ("training", "validation"))
    predicted, truth = ivcore.fit(runs, runs.columns[:3], outputs=runs.columns[3:]).predict(fresh), fresh.iloc[:, 3:]
    assert 0.88 <= np.mean((predicted.lower <= truth) & (truth <= predicted.upper)) <= 0.98


@pytest.mark.parametrize("size", [8, 1e6])
def test_wild_runs_are_named_and_can_be_excluded(size):
    x = np.random.default_rng(0).random((80, 3))
    runs = pd.DataFrame(x, columns=list("abc")).assign(y=np.sin(x @ [3, 2, 1]))
    assert not ivcore.fit(runs, list("abc"), outputs="y").notes
    runs.loc[[17, 60], "y"] += size
    assert "may spoil the fit: 17, 60." in " ".join(ivcore.fit(runs, list("abc"), outputs="y").notes)
    assert ivcore.fit(runs, list("abc"), outputs="y", exclude=[17, 60]).errors["y"] < 0.01


def test_a_large_field_with_masked_and_constant_cells_needs_no_square_matrix():
    a, b = np.random.default_rng(0).random((2, 40, 1, 1))
    north, east = np.ogrid[0:1:150j, 0:1:200j]
    field = np.sin(2 * a + north) * (1 + b * east)
    field[:, :10], field[:, -1] = np.nan, 4.0
    runs = xr.Dataset({"a": ("run", a.ravel()), "b": ("run", b.ravel()), "t": (("run", "north", "east"), field)})
    tracemalloc.start()
    emulator = ivcore.fit(runs, ["a", "b"], outputs="t")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * field.nbytes
    guess = emulator.median({"a": a[0].item(), "b": b[0].item()}).reshape(150, 200)
    assert np.allclose(guess, field[0], atol=0.1, equal_nan=True)
    assert emulator.runs == 40
