import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from typer.testing import CliRunner
from validation_problems import COMPLETE, OMITTED, drawn_diagnostics, leaking_inputs, runs_of

import ivcore
from ivcore import UserError
from ivcore.analysis.validation import methods, validate, verdict
from ivcore.analysis.validation.diagnostics import Diagnostic
from ivcore.analysis.validation.scores import LEVELS, Scores
from ivcore.cli import app

UNIT = {name: {"range": [0, 1]} for name in "ab"}


def runs(count, seed=0):
    random = np.random.default_rng(seed)
    data = xr.Dataset({name: ("run", random.random(count)) for name in "ab"}, coords={"t": np.arange(6)})
    data["flux"] = np.sin(3 * data.a) + data.b + 0.02 * random.normal(size=count)
    data["y"] = np.exp(data.flux * data.t / 4 + data.b * (data.t / 5) ** 2)
    data["noise"] = "run", random.normal(size=count)
    return data


@pytest.fixture(scope="module")
def emulator():
    return ivcore.fit(runs(40), UNIT, ["flux"], {"y": {"transform": "log"}})


@pytest.mark.parametrize("route", ["stacked", "chained"])
def test_scores_on_other_runs_match_a_calculation_by_hand(emulator, route):
    other = runs(50, seed=1)
    result = validate(emulator, other, ["y[2]"])
    predicted, truth = emulator.predict(other, route=route), other.y.values[:, 1:]
    errors = np.sqrt(np.mean(np.log(predicted.median[:, 1:] / truth) ** 2, axis=0)) / np.log(truth).std(axis=0)
    inside = (predicted.lower[:, 1:] <= truth) & (truth <= predicted.upper[:, 1:])
    row = result.table.set_index(["variable", "at", "route"]).loc["y", "2", route]
    assert (row.nrmse, row.coverage, row.scale) == (pytest.approx(errors[1]), inside[:, 1].mean(), "log")
    whole = result.summary.set_index(["variable", "route"]).loc["y", route]
    assert (whole.nrmse, whole.coverage) == pytest.approx((np.sqrt(np.mean(errors**2)), inside.mean()))


def test_a_constant_element_is_called_so_unless_it_is_missed(emulator):
    other = runs(20, seed=1)
    assert validate(emulator, other, "y[0]").table.query("at == '0'").verdict.tolist() == ["constant"] * 5
    other["y"] = 2 * other.y
    assert validate(emulator, other, "y[0]").table.query("at == '0'").verdict.tolist()[1:] == ["overconfident"] * 4


def test_other_runs_may_lack_intermediates_and_have_gaps(emulator):
    other = runs(20, seed=1).drop_vars("flux")
    other["y"][3] = np.nan
    table = validate(emulator, other).table
    assert set(table.variable) == {"y"}
    assert set(table.runs) == {19}


@pytest.mark.parametrize(
    ("other", "message"), [(runs(20).isel(t=slice(1, None)), "other elements"), (runs(1), "at least 2 runs")]
)
def test_unfit_other_runs_are_refused(emulator, other, message):
    with pytest.raises(UserError, match=message):
        validate(emulator, other)


def test_duplicated_noise_does_not_leak_across_folds():
    data = runs(25).isel(run=np.tile(np.arange(25), 2))
    (row,) = validate(ivcore.fit(data, UNIT, outputs="noise"), data).table.itertuples()
    assert (row.runs, row.scale, row.verdict) == (50, "own units", "poor")
    assert row.nrmse > 0.9


def test_a_large_study_holds_out_only_enough_runs(monkeypatch):
    monkeypatch.setattr(methods, "_ENOUGH_HELD_OUT", 40)
    data = runs(120)
    (row,) = validate(ivcore.fit(data, UNIT, outputs="flux"), data).table.itertuples()
    assert row.runs == 48
    assert row.nrmse == pytest.approx(0.02 / float(data.flux.std()), rel=0.4)


def test_replicates_count_as_one_point_and_a_stray_one_is_not_wild(monkeypatch):
    monkeypatch.setattr(methods, "_ENOUGH_HELD_OUT", 40)
    data = runs(35).isel(run=np.repeat(np.arange(35), 2))
    data["flux"] = data.flux + 0.01 * np.random.default_rng(1).normal(size=70) + 5 * (np.arange(70) == 3)
    tested = validate(ivcore.fit(data, UNIT, outputs="flux"), data).variables["flux"]
    assert (tested.runs, tested.points, tested.wild_runs) == (70, 35, [])


def test_too_few_runs_to_hold_any_out_is_explained():
    with pytest.raises(UserError, match="1 of 3 runs held out"):
        validate(ivcore.fit(runs(3), UNIT, outputs="flux"), runs(3))


@pytest.mark.parametrize(
    ("nrmse", "coverage", "count", "expected"),
    [
        (0.1, 0.95, 300, "good"),
        (0.3, 0.95, 300, "fair"),
        (0.9, 1.0, 300, "poor"),
        (0.1, 0.85, 300, "overconfident"),
        (0.1, 0.85, 20, "good"),
        (0.1, 0.92, 100_000, "good"),
        (1e-6, 0.4, 300, "good"),
    ],
)
def test_verdicts_go_by_effect_size(nrmse, coverage, count, expected):
    assert verdict(nrmse, coverage, count) == expected


def test_the_crps_is_that_of_a_normal_distribution():
    z = np.random.default_rng(0).normal(size=(200, 1))
    exact = np.mean(z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    scores = Scores.of(z, stats.norm.ppf(LEVELS)[:, None, None] + 0 * z)
    assert scores.crps[0] == pytest.approx(exact / z.std(), rel=0.01)


def test_the_direct_route_is_a_direct_emulator(emulator):
    direct = ivcore.fit(runs(40), UNIT, outputs={"y": {"transform": "log"}})
    alone, beside = (
        validate(each, runs(50, 1)).summary.set_index("route").loc["direct"] for each in (direct, emulator)
    )
    assert beside.nrmse == pytest.approx(alone.nrmse, rel=0.01)
    assert alone.sufficient is None


def test_runs_that_the_fit_has_seen_are_left_out_even_if_rounded(emulator):
    result = validate(emulator, xr.concat([runs(40).isel(run=slice(10)).round(5), runs(20, 1)], "run"))
    assert set(result.table.runs) == {20}
    assert result.notes[0].startswith("10 of the 30 runs")
    with pytest.raises(UserError, match="the fit has seen"):
        validate(emulator, runs(40).isel(run=slice(10)))


def test_leave_one_out_refits_nothing_and_says_that_it_is_conditional(emulator):
    result = validate(emulator, runs(40), loo=True)
    assert result.summary.nrmse[0] == pytest.approx(emulator.errors["flux"], rel=0.2)
    assert "conditional" in result.findings["Trust"][1]
    assert result.diagnostics.mahalanobis.isna().all()
    with pytest.raises(UserError, match="the very runs"):
        validate(emulator, runs(40, 1), loo=True)


def test_pivoted_errors_add_up_to_the_mahalanobis_distance():
    random = np.random.default_rng(0)
    correlation, errors, sd = np.corrcoef(random.normal(size=(6, 12))), random.normal(size=6), 1 + random.random(6)
    found = Diagnostic.of(None, "", errors, np.zeros(6), sd, correlation, np.inf)
    distance = errors @ np.linalg.solve(correlation * np.outer(sd, sd), errors)
    assert found.mahalanobis == pytest.approx(distance)
    assert found.pivoted[0] == pytest.approx((errors / sd)[sd.argmax()])
    assert found.expected == pytest.approx(stats.chi2.interval(0.95, 6), rel=1e-3)


@pytest.mark.parametrize(("sd_factor", "least", "most"), [(1, 0.02, 0.09), (0.3, 0.9, 1), (3, 0.9, 1)])
def test_the_mahalanobis_test_rejects_as_it_should(sd_factor, least, most):
    assert least <= np.mean([each.p_value < 0.05 for each in drawn_diagnostics(300, sd_factor=sd_factor)]) <= most


@pytest.mark.parametrize("name", OMITTED | COMPLETE)
def test_only_an_omitted_process_is_reported(name):
    assert ("e" in leaking_inputs((OMITTED | COMPLETE)[name], seed=0)) == (name in OMITTED)


def test_the_cures_name_the_element_to_keep_and_the_wild_run():
    def made(seed):
        data = runs(60, seed)
        data["series"] = data.a + 0 * data.t + (data.t == 4) * 2 * data.b
        return data

    data = made(0)
    data["flux"][7] = 40
    outputs = {"series": {"reduce": {"plugin": "principal-variables", "variance": 0.6}}, "flux": {"transform": "none"}}
    summary = validate(ivcore.fit(data, UNIT, outputs=outputs), made(1)).summary.query("route == 'direct'")
    assert summary.cure.tolist()[0] == "keep t 4"
    assert "exclude = [7]" in summary.cure.tolist()[1]


def test_a_stochastic_simulators_noise_is_not_held_against_the_emulator():
    data = runs(30).isel(run=np.tile(np.arange(30), 8))
    data["y"] = data.a + 0.25 * np.random.default_rng(1).normal(size=240)
    (row,) = validate(ivcore.fit(data, UNIT, outputs="y"), data).table.itertuples()
    assert row.nrmse > 0.5
    assert row.verdict in ("good", "fair")


def test_the_command_tests_on_a_file_and_remembers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    own, other = (pd.DataFrame(runs_of(OMITTED["added process"], seed, 60)) for seed in (0, 1))
    study = ivcore.Study.from_runs("study", own, inputs=list("abcde"), intermediates=["u", "v"], outputs=["y"])
    study.fit()
    other.drop(columns="v").to_csv("other.csv", index=False)
    own.to_csv("own.csv", index=False, float_format="%.5g")
    result = CliRunner().invoke(app, "validate study --runs other.csv --out table.csv", catch_exceptions=False)
    assert "set through = true for e" in " ".join(result.stdout.split())
    table = pd.read_csv("table.csv").query("variable == 'y'")
    assert (table.route.tolist(), table.sufficient.tolist()) == (["chained", "stacked", "direct"], [False] * 3)
    for options in ("--runs own.csv", "--runs other.csv --loo", "--runs other.csv --out other.csv", "--runs no.csv"):
        assert CliRunner().invoke(app, f"validate study {options}").exit_code == 2
    first = study.validate()
    monkeypatch.setattr("ivcore.emulation.blocks.Fit.of", None)
    pd.testing.assert_frame_equal(study.validate(elements="u").table, first.table)
