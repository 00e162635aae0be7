import shutil
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from ivcore import UserError
from ivcore.analysis.matching import wave
from ivcore.cli import app
from ivcore.runs.store import write_lock
from ivcore.study import waves

# flux[10] is 10 a + b, so this leaves a above 0.5 - b / 10.
FLUX = '[[constraints]]\nelement = "flux[10]"\nmin = 5\n'
OBSERVED = '[[observations]]\nelement = "y"\nvalue = {}\nsd = 0.0003\n'
TRUE_SHARE = np.mean(np.clip(0.5 + np.geomspace(0.1, 10, 100_001) / 10, 0, 1))


def ivcore(*arguments, code=0):
    result = CliRunner().invoke(app, [*map(str, arguments)])
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def fitted(toy_study):
    study = toy_study(FLUX)
    study.run(30)
    study.fit()
    return study


@pytest.fixture
def matched(fitted):
    fitted.match()
    return fitted


def test_a_wave_is_saved_once_and_read_back(fitted, toy_study, on_disk):
    assert fitted.region.volume == 1
    assert fitted.status().next_step.startswith("ivcore match")
    result = fitted.match()
    assert result.region.volume == pytest.approx(TRUE_SHARE, abs=0.02)
    before, again = on_disk(), toy_study(FLUX)
    assert "no new wave" in str(again.match())
    assert on_disk() == before
    points = pd.DataFrame({"a": np.linspace(0, 1, 50), "b": 1.0})
    assert (again.region.contains(points) == result.region.contains(points)).all()
    assert (again.status().waves, again.status().emulator) == (1, "current")


def test_edited_beliefs_replace_the_wave_of_the_same_emulator(matched, toy_study):
    looser = toy_study(FLUX.replace("5", "2"))
    assert "replaces wave 1" in str(looser.match())
    assert matched.status().waves == 1
    assert matched.region.volume > TRUE_SHARE + 0.15


def test_beliefs_that_only_an_earlier_wave_holds_are_pointed_out(matched, toy_study):
    looser = toy_study(FLUX.replace("5", "2"))
    looser.fit()
    assert "still rule points out in wave 1" in str(looser.match())


def test_run_brings_the_current_wave_to_n_inside_the_region(matched):
    assert matched.run(12).attempted == 12
    assert matched.run(12).attempted == 0
    assert matched.run(20).attempted == 8
    runs = matched.runs
    assert (runs.flux.sel(day=10)[30:] > 4.9).all()
    assert matched.store().column("wave", np.arange(50)).tolist() == [1] * 30 + [2] * 20
    assert "Wave 2 has 20 runs" in str(matched.status())
    with pytest.raises(UserError, match="stale"):
        matched.match()
    assert matched.fit().runs == len(matched.fitted_runs.run) == matched.region.contains(runs).sum() < 50
    assert len(matched.box_runs.run) == matched.box_emulator.runs == 30


def test_design_and_import_go_to_the_current_wave(matched, toys):
    points = matched.design(6)
    assert matched.region.contains(points).all()
    assert matched.design(6).equals(points)
    assert matched.run(6).attempted == 0
    results = toys.model({name: points[name].to_numpy() for name in "ab"})
    matched.import_runs(
        points.assign(y=results["y"], **{f"flux[{d}]": v for d, v in zip(toys.DAYS, results["flux"].T, strict=True)})
    )
    assert (matched.status().done, matched.run(7).attempted) == (36, 1)


def test_runs_that_were_never_started_move_to_the_current_wave(fitted):
    fitted.design(5)
    fitted.run(30, take_back=True)
    fitted.match()
    summary = fitted.run(8)
    assert (summary.done, summary.pending) == (38, 0)
    assert fitted.region.contains(fitted.runs)[30:].all()
    fitted.design(3)
    fitted.undo_wave()
    summary = fitted.run(41, take_back=True)
    assert (summary.done, summary.pending) == (41, 0)


def test_replicates_stay_together_in_a_later_wave(matched, toy_study):
    study = toy_study(f"{FLUX}[design]\nreplicates = 3")
    study.run(4)
    study.run(9)
    assert np.unique(study.runs.a[30:], return_counts=True)[1].tolist() == [3, 3, 3]


def test_later_designs_keep_away_from_crashes(toy_study, toys):
    def crashing(point, seed, model=toys.model):
        if point["b"] > 3:
            raise RuntimeError
        return model(point)

    study = toy_study(FLUX, model=crashing)
    failed = study.run(60).failed
    study.fit()
    assert np.mean(study.match().region.sample(1000).b > 3) > 0.25
    assert study.run(60).failed - failed <= 3


def test_each_point_is_predicted_by_the_latest_emulator_that_holds_it(matched):
    first = matched.emulator
    points = pd.DataFrame({"a": [0.9, 0.05, 0.8, 1.5], "b": [1, 0.2, 2, 1]})
    assert np.array_equal(matched.predict(points).mean, first.predict(points).mean)
    matched.run(20)
    second, found = matched.fit(), matched.predict(points)
    assert found.outside.tolist() == [False, False, False, True]
    for emulator, rows in ((second, [0, 2]), (first, [1, 3])):
        np.testing.assert_allclose(found.sd[rows], emulator.predict(points.iloc[rows]).sd, rtol=1e-9)
    assert not np.allclose(first.predict(points).sd, second.predict(points).sd, rtol=1e-3, atol=0)


def test_a_refit_on_survivors_makes_a_new_wave_and_undo_takes_it_back(matched):
    survivors = matched.region.contains(matched.runs).sum()
    assert matched.fit().runs == survivors < 30
    assert len(matched.match().region.waves) == 2
    assert [matched.undo_wave(), matched.undo_wave()] == [2, 1]
    assert (matched.region.volume, matched.emulator.runs) == (1, 30)
    with pytest.raises(UserError, match="no wave to undo"):
        matched.undo_wave()


def test_too_few_survivors_are_refused_with_the_cure(fitted, toy_study):
    study = toy_study(FLUX.replace("5", "19"))
    study.match()
    with pytest.raises(UserError, match=r"Too few runs.*ivcore run"):
        study.fit()


def test_an_empty_region_stops_runs_until_the_beliefs_are_revised(fitted, toy_study):
    study = toy_study(FLUX.replace("5", "500"))
    assert "No point meets" in ivcore("match", study.folder)
    assert "revise the beliefs" in study.status().next_step
    for refused in (study.fit, lambda: study.run(5), lambda: study.design(5)):
        with pytest.raises(UserError, match="empty region"):
            refused()
    assert toy_study(FLUX).match().region.volume > 0.5


def test_the_check_before_a_wave_is_given_the_fitted_runs(fitted, monkeypatch):
    monkeypatch.setattr(wave, "checks", checks := Mock(wraps=wave.checks))
    fitted.match()
    assert checks.call_args.args[2].identical(fitted.fitted_runs)


def test_waves_resume_and_stop_when_nothing_is_left_to_gain(toy_study):
    study = toy_study(FLUX + OBSERVED.format(1))
    study.run(4)
    assert len(study.match_waves(1, 12).region.waves) == 1
    said = ivcore("match", study.folder, "--waves", 9, "-n", 12)
    made = study.status()
    assert "Stopped early" in said
    assert 1 < made.waves < 9
    assert made.done == 12 * made.waves
    study.match_waves(9, 12)
    assert study.status() == made
    assert study.region.contains({"a": 0.7, "b": 1 / np.sin(0.7)}).all()


def test_other_ranges_are_refused_and_a_restart_sets_the_waves_aside(matched, toy_study):
    wider = toy_study(f"{FLUX}[inputs]\na = {{ range = [0, 2] }}")
    for refused in (lambda: wider.region, wider.fit, lambda: wider.run(5, on_change="keep")):
        with pytest.raises(UserError, match="inputs have changed"):
            refused()
    assert "--undo" in wider.status().next_step
    wider.run(5, on_change="restart")
    assert wider.status().waves == 0
    assert (wider.root / "waves_old" / "1").is_dir()


def test_a_failed_save_leaves_no_wave_and_a_damaged_one_can_be_undone(fitted, toy_study, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(waves, "write_durably", Mock(side_effect=OSError("the disk is full")))
        with pytest.raises(UserError, match="Cannot write"):
            fitted.match()
    assert not list((fitted.root / "waves").iterdir())
    with write_lock(fitted.runs_path), pytest.raises(UserError, match="Another process"):
        fitted.match()
    fitted.match()
    shutil.rmtree(fitted.root / "waves" / "1" / "emulator.zarr")
    assert "--undo" in ivcore("status", fitted.folder, code=2)
    ivcore("match", fitted.folder, "--undo")
    assert toy_study(FLUX).status().waves == 0


def test_a_table_of_observations_skips_and_counts_missing_values(fitted, toy_study):
    study = toy_study('[match]\ntable = "seen.csv"')
    (study.root / "seen.csv").write_text("Variable,at,value,sd,site\nflux,10,7,0.5,x\nflux,20,NA,1,x\ny,,1,0.1,x\n")
    assert [(each.element, each.value, each.sd) for each in study.beliefs.observations] == [
        ("flux[10]", 7, 0.5),
        ("y", 1, 0.1),
    ]
    assert "Skipped 1 of 3 observations in seen.csv, with no value: line 3." in str(study.match())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("element,value\ny,1\n", "line 2: .*Give sd"),
        ("element,value,sd\nyy,1,1\n", "line 2: .*Did you mean 'y'"),
        ("element,value,sd,discrepency_sd\ny,1,1,1\n", "Did you mean 'discrepancy_sd'"),
        ("element,value,sd,discrepancy\ny,1,1,1\n", "Did you mean 'discrepancy_sd'"),
        ("element,value,variance\ny,1,1\n", "Give sd"),
        ("name,value,sd\ny,1,1\n", "needs a column"),
        ("element,value,sd\ny,,1\n", "nothing to match. Skipped 1"),
    ],
)
def test_a_faulty_table_is_refused_before_any_run(toy_study, text, message):
    study = toy_study('[match]\ntable = "seen.csv"')
    (study.root / "seen.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        study.match_waves(2, 10)
    assert not study.runs_path.exists()


def test_check_finds_a_belief_about_a_day_that_does_not_exist(toy_study):
    assert "flux[11]" in ivcore("check", toy_study(FLUX.replace("10", "11")).folder, code=2)


def test_commands_work_straight_after_a_wave(fitted, tmp_path):
    (tmp_path / "points.csv").write_text("a,b\n0.1,1\n0.9,1\n")
    before = ivcore("sensitivity", fitted.folder)
    assert "Wave 1 leaves" in ivcore("match", fitted.folder, "--out", tmp_path / "wave.csv")
    ivcore("match", fitted.folder, "--ranges", tmp_path / "ranges.csv")
    assert pd.read_csv(tmp_path / "ranges.csv")["at"].tolist() == [10, 20, 30]
    assert pd.read_csv(tmp_path / "wave.csv").removed[0] == pytest.approx(1 - TRUE_SHARE, abs=0.04)
    ivcore("predict", fitted.folder, tmp_path / "points.csv")
    ivcore("validate", fitted.folder)
    fitted.run(10)
    assert ivcore("sensitivity", fitted.folder) == before


@pytest.mark.parametrize("options", [["--waves", 2], ["-n", 5], ["--undo", "-n", 5], ["--waves", 0, "-n", 5]])
def test_options_that_make_no_sense_are_refused(toy_study, options):
    assert "Error: " in ivcore("match", toy_study(FLUX).folder, *options, code=2)


@pytest.mark.parametrize("option", ["--out", "--ranges"])
def test_a_table_never_overwrites_the_observations(toy_study, option):
    study = toy_study('[match]\ntable = "seen.csv"')
    (path := study.root / "seen.csv").write_text("element,value,sd\ny,1,0.1\n")
    assert f"{option} {path}: that would overwrite" in ivcore("match", study.folder, option, path, code=2)
    assert f"{option} seen.txt: end the name" in ivcore("match", study.folder, option, "seen.txt", code=2)


@pytest.mark.parametrize("document", ["*.json", "emulator.zarr/zarr.json"])
def test_a_wave_of_a_newer_format_is_not_called_damaged(matched, toy_study, document):
    (path,) = (matched.root / "waves" / "1").glob(document)
    path.write_text(path.read_text().replace('"version": 1', '"version": 99'))
    with pytest.raises(UserError, match=r"version 99.*Upgrade ivcore\.$"):
        toy_study(FLUX).region.contains({"a": 0.5, "b": 1})


def test_an_observations_label_may_be_a_date_or_stand_beside_its_element(toy_study):
    study = toy_study('[match]\ntable = "seen.xlsx"')
    seen = pd.DataFrame({"element": ["flux", "flux", "flux[30]"], "at": [pd.Timestamp("2020-01-05"), 20, 30]})
    seen.assign(value=1, sd=1).to_excel(study.root / "seen.xlsx", index=False)
    assert [each.element for each in study.beliefs.observations] == ["flux[2020-01-05]", "flux[20]", "flux[30]"]
