import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import ivcore
from ivcore import UserError


def composed(outer, transform):
    """The paper's u = x^2, here with noise, so that u stays uncertain."""
    x = np.linspace(1, 2, 12)
    u = x**2 + 0.15 * np.random.default_rng(0).normal(size=12)
    runs = {"x": x, "u": u, "s": outer(u)}
    return runs, ["x"], {"u": {"transform": transform}}, {"s": {"transform": "none"}}


@pytest.mark.parametrize("known", [None, lambda u: u**2], ids=["fitted", "known"])
def test_the_square_of_an_uncertain_intermediate_has_its_closed_form_moments(known):
    emulator = ivcore.fit(*composed(np.square, "none"), stage_2=known)
    points = {"x": [1.33, 1.62]}
    u, s = emulator.predict(points, "u"), emulator.predict(points, route="chained")
    assert (u.sd > 0.02).all()
    assert np.allclose(s.mean - u.mean**2, u.sd**2, rtol=0.05)
    assert np.allclose(s.sd**2, 4 * u.mean**2 * u.sd**2 + 2 * u.sd**4, rtol=0.03)
    assert np.allclose([s.lower, s.upper], np.square([u.lower, u.upper]), atol=0.25 * s.sd)


@pytest.mark.parametrize("known", [None, lambda u: {"s": np.log(u)}], ids=["fitted", "known"])
def test_the_log_of_a_log_emulated_intermediate_has_that_emulators_moments(known):
    emulator = ivcore.fit(*composed(np.log, "log"), stage_2=known)
    u, s = emulator.predict({"x": 1.4}, "u"), emulator.predict({"x": 1.4}, route="chained")
    assert np.allclose(s.mean, np.log(u.median), atol=1e-4)
    assert np.allclose(s.sd**2, np.log1p((u.sd / u.mean) ** 2), rtol=1e-3)


def twins(count, seed):
    """Two large, rough fluxes that nearly cancel, as growth and respiration do."""
    x = np.random.default_rng(seed).random((count, 4))
    gain = 3 + x[:, 0] + np.sin(3 * x[:, 1]) + 0.25 * np.sin(40 * x.sum(axis=1))
    loss = gain - 0.03 * (x[:, 2] + x[:, 3] ** 2)
    return pd.DataFrame(x, columns=list("abcd")).assign(gain=gain, loss=loss, net=gain - loss, both=gain + loss)


def test_the_chained_route_covers_both_a_sum_and_a_difference():
    emulator, fresh = ivcore.fit(twins(120, 0), list("abcd"), ["gain", "loss"], ["net", "both"]), twins(400, 1)
    predicted, truth = emulator.predict(fresh, route="chained"), fresh[["net", "both"]].to_numpy()
    assert (np.mean((predicted.lower <= truth) & (truth <= predicted.upper), axis=0) > 0.88).all()
    # Independent draws would make the difference about twenty times as uncertain as it ever varies.
    assert predicted.sd[:, 0].mean() < 1.3 * truth[:, 0].std()
    assert np.std(predicted.mean[:, 0] - truth[:, 0]) < 1.05 * truth[:, 0].std()


def test_stage_two_stays_bounded_across_the_cloud():
    emulator = ivcore.fit(twins(60, 0), list("abcd"), ["gain", "loss"], ["net"])
    assert abs(emulator.second_stage("net").mean(np.zeros((1, 4)), np.array([[1.0, -1.0]]))) < 5


def test_a_known_stage_two_takes_series_and_inputs_and_is_given_again_on_loading(runs, fresh, tmp_path):
    def total(inflow, outflow, idle):
        return {"y": (inflow - outflow).sum(axis=1) * idle}

    runs, fresh = (each.assign(y=(each.inflow - each.outflow).sum("day") * each.idle) for each in (runs, fresh))
    inputs = {"a": {}, "b": {}, "idle": {"through": True}}
    emulator = ivcore.fit(runs, inputs, ["inflow", "outflow"], {"y": {"transform": "none"}}, stage_2=total)
    expected = emulator.predict(fresh.isel(run=slice(9)), route="chained").mean
    assert np.allclose(expected[:, 0], fresh.y[:9], rtol=0.02)
    emulator.save(tmp_path / "e")
    assert np.array_equal(
        ivcore.load(tmp_path / "e", total).predict(fresh.isel(run=slice(9)), route="chained").mean, expected
    )
    with pytest.raises(UserError, match="stage_2=function"):
        ivcore.load(tmp_path / "e").predict(fresh, route="chained")


def test_a_wrong_known_stage_two_is_named():
    assert "misses the runs" in " ".join(ivcore.fit(*composed(np.square, "none"), stage_2=lambda u: u).notes)
    for function, message in [(lambda v: v, "must take u"), (lambda u: u * np.nan, "NaN")]:
        with pytest.raises(UserError, match=message):
            ivcore.fit(*composed(np.square, "none"), stage_2=function)


def test_samples_have_the_predicted_marginals(emulator, fresh):
    points, elements = fresh.isel(run=slice(5)), ["outflow[3]", "level[20]", "level[9]", "level[0]", "peak"]
    drawn, predicted = emulator.sample(points, 4000, 1, elements), emulator.predict(points, elements)
    assert drawn.element.values.tolist() == elements
    assert np.allclose(drawn.std("sample"), predicted.sd, rtol=0.06)
    assert (abs(drawn.mean("sample") - predicted.mean) <= 0.08 * predicted.sd).all()
    assert drawn.equals(emulator.sample(points, 4000, 1, elements))


@pytest.mark.parametrize("count", [200, 4000], ids=["exact", "from anchors"])
def test_a_sample_is_a_smooth_function_with_the_blocks_own_correlation(count):
    x = np.linspace(0, 1, 7)
    emulator = ivcore.fit({"x": x, "y": np.sin(7 * x)}, "x", outputs="y", options={"nugget": False})
    line = np.linspace(0.01, 0.99, count)
    drawn = emulator.sample({"x": line}, 1000).to_numpy()[:, :, 0]
    assert np.diff(drawn - drawn.mean(axis=0)).std() < 0.15 * drawn.std(axis=0).mean()
    few = np.array([0.05, 0.1, 0.25, 0.6]) * count
    unit = line[few.astype(int), None]
    assert np.allclose(
        np.corrcoef(drawn[:, few.astype(int)].T), emulator.last_blocks["y"].between(unit, unit), atol=0.1
    )


def test_samples_go_together_across_variables_and_dropped_elements(emulator, fresh):
    twin = ivcore.fit(twins(80, 0), list("abcd"), ["gain"], ["loss"]).sample(np.full(4, 0.5), 500, 0, ["gain", "loss"])
    assert stats.pearsonr(*twin[:, 0].T).statistic > 0.8
    series = emulator.sample(fresh.isel(run=[0, 0]), 500, elements=["level[8]", "level[9]"])
    assert np.array_equal(series[:, 0], series[:, 1])
    assert stats.pearsonr(*series[:, 0].T).statistic > 0.8


def test_a_stacked_block_cannot_read_a_runs_noise_from_its_leave_one_out_argument():
    emulator, fresh = ivcore.fit(twins(80, 0), list("abcd"), ["gain"], ["loss"]), twins(400, 1)
    predicted = emulator.predict(fresh)
    assert np.mean((predicted.lower[:, 0] <= fresh.loss) & (fresh.loss <= predicted.upper[:, 0])) > 0.88


def test_a_study_names_its_known_stage_two_and_is_stale_when_it_changes(tmp_path):
    runs = composed(np.square, "none")[0]
    folder = ivcore.Study.from_runs(
        tmp_path / "s", pd.DataFrame(runs), inputs=["x"], intermediates=["u"], outputs=["s"]
    ).folder
    (folder / "study.toml").write_text('stage_2 = "known.py:square"\n' + (folder / "study.toml").read_text())
    (folder / "known.py").write_text("def square(u):\n    return {'s': u**2}\n")
    assert not ivcore.Study.open(folder).fit().blocks["stage 2"]
    emulator = ivcore.Study.open(folder).emulator
    assert np.allclose(
        emulator.predict({"x": 1.5}, route="chained").median, emulator.median({"x": 1.5}, "u") ** 2, rtol=1e-2
    )
    (folder / "known.py").write_text("def square(u):\n    return {'s': u**3}\n")
    assert ivcore.Study.open(folder).status().emulator == "stale"


def test_samples_of_a_few_elements_covary_as_among_all():
    random = np.random.default_rng(0)
    x = random.random(60)
    # Scatter that one component cannot hold, so that the left-out modes are most of the spread.
    series = np.outer(x, np.full(20, 30.0)) + random.standard_normal((60, 6)) @ random.standard_normal((6, 20))
    data = xr.Dataset({"x": ("run", x), "y": (("run", "day"), series)})
    emulator = ivcore.fit(data, "x", outputs={"y": {"transform": "none", "reduce": {"plugin": "pca", "variance": 0.5}}})
    few = np.cov(emulator.sample({"x": 0.5}, 20_000, elements=["y[2]", "y[7]", "y[11]"])[:, 0].T)
    among_all = np.cov(emulator.sample({"x": 0.5}, 20_000)[:, 0, [2, 7, 11]].T)
    assert np.allclose(few, among_all, atol=0.05 * among_all.max())
