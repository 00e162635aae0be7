import shutil

import numpy as np
import pytest
import xarray as xr

from ivcore import Study, UserError
from ivcore.emulation import fitting


def test_a_study_made_from_a_declaration_says_what_was_declared(toys, tmp_path, on_disk):
    study = Study.create(tmp_path / "new" / "study", simulator="toy")
    declared = toys.Toy().declare()
    assert (study.specification.inputs, study.specification.variables) == (declared.inputs, declared.variables)
    assert "# gain = 1.0" in study.file_path.read_text()
    before = on_disk()
    with pytest.raises(UserError, match="already exists"):
        Study.create(study.folder, simulator="batched")
    with pytest.raises(UserError, match="Cannot create"):
        Study.create(study.file_path, simulator="toy")
    assert on_disk() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gian = 2", "simulator.gian: unknown key. Did you mean 'gain'"),
        ("[inputs]\na = { range = [2, 1] }", "inputs.a: the range is reversed"),
        ("[inputs", "not valid TOML"),
        ('[backend]\nplugin = "gpp"', "backend: no backend 'gpp'"),
        ('[outputs]\ny = { backend = { plugin = "gp", kernal = 1 } }', "outputs.y.backend.kernal: unknown key"),
        ('[intermediates]\nflux = { reduce = "pcaa" }', "intermediates.flux.reduce: no reducer 'pcaa'"),
        ("[intermediates]\nflux = { keep = [15] }", r"intermediates.flux.keep: flux\[15\]: no such element"),
        ('[intermediates]\nflux = { aggregate = { over = "days" } }', "intermediates.flux.aggregate.over: no dim"),
    ],
)
def test_a_mistake_in_the_file_is_refused_before_any_run(toy_study, on_disk, text, message):
    with pytest.raises(UserError, match=f"study.toml: {message}"):
        toy_study(text).run(5)
    assert [path.name for path in on_disk()] == ["study.toml"]


@pytest.mark.parametrize("n", [0, -1, 2.5, 10**9])
def test_the_number_of_runs_is_checked(toy_study, n):
    with pytest.raises(UserError, match="whole number from 1"):
        toy_study().run(n)


def test_a_study_needs_its_file_and_a_simulator_to_run(tmp_path):
    with pytest.raises(UserError, match="ivcore init"):
        Study.open(tmp_path)
    (tmp_path / "study.toml").write_text("[inputs]\nx = { range = [0, 1] }\n[outputs]\ny = {}")
    with pytest.raises(UserError, match="there is none to run"):
        Study.open(tmp_path / "study.toml").run(3)
    (tmp_path / "study.toml").write_text("[inputs]\nx = { range = [0, 1] }\n[outputs]\nrun = {}")
    with pytest.raises(UserError, match="another name"):
        Study.open(tmp_path)


@pytest.mark.parametrize("method", ["latin-hypercube", "sobol"])
def test_more_runs_leave_the_earlier_ones(toy_study, method):
    study = toy_study(f'[design]\nmethod = "{method}"')
    study.run(8)
    earlier = study.runs
    assert [study.run(n).attempted for n in (16, 16, 3)] == [8, 0, 0]
    xr.testing.assert_identical(study.runs.isel(run=slice(8)), earlier)
    assert sorted(np.floor(8 * (np.log10(study.runs.b.values) + 1))) == list(range(16))


def test_an_interrupt_keeps_finished_runs_and_only_the_rest_are_made(toy_study, toys):
    seeds, good = [], toys.model

    def model(point, seed):
        seeds.append(seed)
        if len(seeds) == 41:
            raise KeyboardInterrupt
        return good(point)

    study = toy_study(model=model)
    with pytest.raises(KeyboardInterrupt):
        study.run(100)
    assert (study.status().done, study.status().pending) == (40, 60)
    assert study.status().next_step.endswith("-n 100")
    assert study.run(50).pending == 50
    assert study.run(100).done == len(set(seeds)) == len(seeds) - 1 == 100


def test_failed_runs_are_tried_again_only_on_request(toy_study, toys):
    good = toys.model
    study = toy_study(model=lambda point, seed: 1 / 0)
    assert "and 2 more" in str(study.run(5))
    with pytest.raises(UserError, match=r"no successful runs.*ZeroDivisionError.*--retry-failed"):
        study.fit()
    study = toy_study(model=good)
    assert study.run(5).failed == 5
    assert study.run(5, retry_failed=True).done == 5
    assert set(xr.open_zarr(study.runs_path).error.values) == {""}


def test_a_simulator_may_change_the_working_directory(toy_study, toys, tmp_path, monkeypatch):
    good = toys.model
    toy_study(model=lambda point, seed: monkeypatch.chdir(tmp_path.parent) or good(point))
    monkeypatch.chdir(tmp_path)
    study = Study.open("study")
    study.run(3)
    assert study.status().done == 3


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"text": "gain = 2"}, "simulator.gain was 1.0 and is now 2.0"),
        ({"plugin": "batched"}, "the simulator was toy and is now batched"),
        ({"text": "[inputs]\nlayers = { value = 4 }"}, "inputs.layers was fixed at 3.0 and is now fixed at 4.0"),
        ({"text": "[inputs]\na = { value = 0.5 }"}, "inputs.a was .* and is now fixed at 0.5"),
        ({"text": "[intermediates]\nflux = { coords = { day = [1, 2] } }"}, "flux has shape"),
    ],
)
def test_runs_of_a_changed_simulator_are_not_mixed(toy_study, on_disk, edit, message):
    toy_study().run(4)
    study = toy_study(**edit)
    before = on_disk()
    for action in lambda: study.run(8), study.fit, lambda: study.runs, lambda: study.emulator:
        with pytest.raises(UserError, match=f"{message}.*--on-change restart"):
            action()
    assert "--on-change" in study.status().next_step
    assert on_disk() == before
    assert toy_study("patience = 9").run(8).attempted == 4


def test_the_user_may_keep_the_runs_or_set_them_aside(toy_study, toys, monkeypatch):
    toy_study().run(4)
    monkeypatch.setattr(toys.Toy, "fingerprint", lambda self: "edited")
    with pytest.raises(UserError, match="code or files have changed"):
        toy_study().run(6)
    assert toy_study().run(6, on_change="keep").attempted == 2
    assert toy_study().run(7).attempted == 1
    summaries = [toy_study(f"gain = {gain}").run(gain, on_change="restart") for gain in (2, 3, 3)]
    assert [summary.attempted for summary in summaries] == [2, 3, 0]
    assert [xr.open_zarr(summary.set_aside).run.size for summary in summaries[:2]] == [7, 2]


def test_with_no_successful_run_a_change_starts_afresh(toy_study, toys):
    good = toys.model
    toy_study(model=lambda point, seed: {}).run(4)
    summary = toy_study("gain = 2", model=good).run(4)
    assert (summary.done, summary.set_aside) == (4, None)


def test_a_new_range_is_announced_and_pending_runs_move_into_it(toy_study, toys):
    good, answers = toys.model, iter(range(12))

    def interrupted(point, seed):
        if next(answers, None) is None:
            raise KeyboardInterrupt
        return good(point)

    with pytest.raises(KeyboardInterrupt):
        toy_study(model=interrupted).run(20)
    study = toy_study("[inputs]\na = { range = [0.5, 3] }", model=good)
    assert "inputs.a was [0.0, 1.0] and is now [0.5, 3.0]" in study.fit().notes[0]
    with pytest.raises(UserError, match="--on-change keep"):
        study.run(20)
    study.run(20, on_change="keep")
    assert study.runs.a[:12].max() < 1
    assert 0.5 <= study.runs.a[12:].min() < 2 < study.runs.a[12:].max()


def test_variables_and_inputs_that_come_and_go(toy_study):
    inputs = "[inputs]\na = { range = [0, 1] }\nb = { value = 1 }\n"
    both = "[outputs]\ny = {}\nflux = {}\n"
    toy_study(inputs + both, "undeclared").run(2)
    toy_study(inputs + "[outputs]\ny = {}", "undeclared").run(4)
    assert toy_study(inputs + both, "undeclared").runs.flux.isnull()[:, 0].values.tolist() == [0, 0, 1, 1]
    for text, message in [
        (inputs + both + "z = {}", "no variable z"),
        (inputs + "c = { value = 1 }\n" + both, "input c"),
    ]:
        with pytest.raises(UserError, match=message):
            toy_study(text, "undeclared").run(6, on_change="keep")


def test_new_labels_need_no_new_runs(toy_study):
    toy_study().run(2)
    study = toy_study("[intermediates]\nflux = { coords = { week = { start = 1 } } }")
    assert study.run(4).done == 4
    assert study.runs.week.values.tolist() == [1, 2, 3]


def test_the_emulator_is_current_until_something_that_it_depends_on_changes(toy_study, toys, monkeypatch):
    study = toy_study()
    study.run(20)
    with pytest.raises(UserError, match=r"no emulator yet.*ivcore fit"):
        _ = study.emulator
    study.fit()
    with monkeypatch.context() as patch:
        patch.delattr(fitting, "fit_ensemble")
        reworded = toy_study('patience = 2\n[outputs]\ny = { unit = "kg" }\n[design]\nmethod = "sobol"')
        assert reworded.fit().specification.outputs["y"].unit == "kg"
        assert reworded.emulator.runs == 20
    for edit in {"seed": 2}, {"text": '[outputs]\ny = { transform = "none" }'}, {"text": "gain = 2"}:
        assert toy_study(**edit).status().emulator == "stale"
    assert study.status().emulator == "current"

    shutil.rmtree(study.runs_path)
    good = toys.model
    toy_study(model=lambda point, seed: good(point) | {"y": point["a"]}).run(20)
    with pytest.raises(UserError, match=r"stale.*ivcore fit"):
        _ = study.emulator
    study.fit()
    study.run(21)
    assert study.status().emulator == "stale"
