import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import f90nml
import numpy as np
import pytest
from processes import is_gone, soon
from typer.testing import CliRunner

from ivcore import RunFailed, Study, UserError
from ivcore.cli import app
from ivcore.runs.executors import try_point
from ivcore_command import namelists, templates
from ivcore_command.patterns import Pattern

RESULTS = 'results = ["out.csv"]'
WRITE = 'printf "y,z\\n$1,7\\n" > out.csv'


@pytest.fixture
def study_of(tmp_path):
    """A study of a shell script, which notes each of its starts."""

    def write(script=WRITE, options=RESULTS, outputs="y = {}", argument="{{ x }}"):
        (tmp_path / "model.sh").write_text(f"#!/bin/sh\necho $$ >> ../../starts\n{script}\n")
        (tmp_path / "model.sh").chmod(0o755)
        simulator = f'[simulator]\nplugin = "command"\ncommand = ["./model.sh", {json.dumps(argument)}]\n{options}\n'
        (tmp_path / "study.toml").write_text(simulator + f"[inputs]\nx = {{ range = [0, 1] }}\n[outputs]\n{outputs}")
        return Study.open(tmp_path)

    return write


def starts(study):
    return [int(pid) for pid in (study.root / "starts").read_text().split()] if (study.root / "starts").exists() else []


def coordinator(study, n):
    return subprocess.Popen([sys.executable, "-m", "ivcore", "run", study.folder, "-n", str(n), "--workers", str(n)])


def ivcore(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_floats_round_trip_and_integers_stay_integers():
    for value in np.random.default_rng(0).normal(size=50) * 10.0 ** np.arange(-250, 250, 10):
        text = templates.render("{{ a }} {{ inputs['n b'] }} {{ seed }}\r\n", {"a": float(value), "n b": 3}, 5)
        assert (float(text.split(" ")[0]), text.split(" ")[1:]) == (value, ["3", "5\r\n"])


def test_namelist_entries_are_replaced_by_name():
    text = "&a\n Rate = 1.0, k = 1, v(0:2) = 1, 2, 3, soil%depth = 2., name = 'x / y'\n/\n&b k = 2 /\n"
    point = {"rate": 1e-7 / 3, "b.k": 4.0, "v(1)": 0.1, "soil%depth": 5.5, "other name": 1}
    result = f90nml.reads(namelists.patched(text, point))
    expected = {"rate": 1e-7 / 3, "k": 1, "v": [1, 0.1, 3], "name": "x / y"}
    assert {key: result["a"][key] for key in expected} == expected
    assert (repr(result["b"]["k"]), result["a"]["soil"]["depth"]) == ("4", 5.5)
    for name, message in [("k", 'as "a.k"'), ("v", "is an array"), ("v(3)", "no value")]:
        with pytest.raises(UserError, match=message):
            namelists.patched(text, {name: 1})
    for broken in "&a x = 1", "x = 1", "&a x = 'open /":
        with pytest.raises(UserError, match=r"not a Fortran namelist|no group"):
            namelists.parse(broken)


REPORT = "Soil\n total 1.5D-03\nRiver\n total 2.5-100\n total -3\nLake\n level ******\n"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"match": "first"}, 1.5e-3),
        ({"match": "last"}, -3),
        ({"after": "River"}, 2.5e-100),
        ({"match": "all"}, [1.5e-3, 2.5e-100, -3]),
        ({}, "matches 3 times"),
        ({"after": "Sea"}, "has no 'Sea'"),
        ({"after": "Lake"}, "nothing in stdout.txt matches"),
        ({"pattern": r"level (\S+)"}, "not a number"),
    ],
)
def test_patterns(options, expected):
    pattern = Pattern(**{"pattern": r"total (\S+)"} | options)
    if isinstance(expected, str):
        with pytest.raises(RunFailed, match=expected):
            pattern.value("y", REPORT)
    else:
        assert pattern.value("y", REPORT) == expected


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"argument": "{{ xx }}"}, "asks for xx, which is not an input"),
        ({"argument": "{{ x "}, "simulator.command, line 1"),
        ({"argument": "1"}, "inputs.x: it never reaches the program"),
        ({"options": 'results = "out.csv"'}, "simulator.results: should be a list"),
        ({"options": ""}, "nothing says where the results are"),
        ({"options": "patterns = { z = { pattern = '(.)' } }"}, "outputs.y: nothing says where"),
        ({"options": "patterns = { y = { pattern = 'y' } }"}, "it has 0 groups"),
        ({"options": "patterns = { y = { pattern = '(' } }"}, "not a regular expression"),
        ({"options": 'results = ["../out.csv"]'}, "outside the run's folder"),
        ({"options": 'results = ["data/out.csv"]\nlinks = ["data"]'}, "all runs would share it"),
        ({"options": RESULTS + '\nfiles = ["."]'}, "holds the study itself"),
        ({"options": RESULTS + '\nfiles = ["gone"]'}, "there is no .*gone"),
        ({"options": RESULTS + '\ntemplates = { a = "gone.j2" }'}, "cannot read .*gone.j2"),
    ],
)
def test_a_mistake_is_refused_before_any_run(study_of, on_disk, edit, message):
    with pytest.raises(UserError, match=message):
        study_of(**edit).run(2)
    assert sorted(path.name for path in on_disk()) == ["model.sh", "study.toml"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'Error: no soil' >&2", 'wrote no out.csv. stderr.txt says "Error: no soil". See run-folders/0.'),
        ("printf 'z\\n1\\n' > out.csv; exit 3", "y is missing from out.csv. Exit code 3."),
        (WRITE + "; kill -9 $$", "killed by signal 9"),
        (WRITE + "; sleep 60 & echo $! >> ../../starts; wait", "time limit of 0.5 s"),
    ],
)
def test_a_failed_run_says_why_and_leaves_no_process(study_of, script, reason):
    study = study_of(script, RESULTS + "\ntime_limit = 0.5")
    assert reason in study.run(1, workers=0).failures[0][1]
    assert soon(lambda: all(map(is_gone, starts(study))))


def test_check_refuses_what_run_would(study_of):
    result = CliRunner().invoke(app, ["check", str(study_of(argument="1").folder)])
    assert (result.exit_code, "never reaches the program" in result.output) == (2, True)


def test_arguments_meet_no_shell_and_results_count_whatever_the_exit_code(study_of):
    study = study_of('printf %s "$1" > got; printf "y\\n1\\n" > out.csv; exit 1', argument="$(a); b * {{ x }}")
    assert study.run(1, workers=0).done == 1
    assert (study.root / "run-folders/0/got").read_text() == f"$(a); b * {study.runs.x.item()!r}"


def test_a_result_that_came_with_the_files_is_not_taken_for_the_runs(study_of, tmp_path):
    (tmp_path / "case").mkdir()
    (tmp_path / "case/out.csv").write_text("y\n1\n")
    (tmp_path / "big").write_text("data")
    study = study_of("cp big seen", 'files = ["case"]\nlinks = ["big"]\nresults = ["case/out.csv"]')
    assert "wrote no case/out.csv" in study.run(1, workers=0).failures[0][1]
    assert (tmp_path / "run-folders/0/seen").read_text() == "data"


def test_folders_are_read_again_for_a_corrected_reader_or_a_new_variable(study_of):
    assert study_of(options='results = ["wrong.csv"]').run(3, workers=0).failed == 3
    assert study_of().run(5, workers=0).collected == 3
    study = study_of(outputs="y = {}\nz = {}")
    with pytest.raises(UserError, match="reads the finished folders afresh"):
        study.fit()
    assert study.run(1, workers=0).done == len(starts(study)) == 5
    np.testing.assert_array_equal(study.runs.y, study.runs.x)
    assert (study.runs.z == 7).all()
    shutil.rmtree(study.root / "run-folders/2")
    with pytest.raises(UserError, match="no finished folder for run 2"):
        study_of().run(5, workers=0)
    assert study_of().run(5, workers=0, on_change="keep").attempted == 0


def test_a_changed_program_is_not_mixed_and_its_old_folders_are_not_collected(study_of):
    stale = study_of()
    stale.run(2, workers=0)
    study = study_of(WRITE.replace("$1", "5"))
    assert "has changed since the study was opened" in stale.run(3, workers=0).failures[0][1]
    with pytest.raises(UserError, match="files have changed"):
        study.run(2, workers=0)
    study.run(2, workers=0, on_change="restart")
    assert study.runs.y.values.tolist() == [5, 5]
    assert (study.root / "run-folders_old/0/out.csv").exists()
    shutil.rmtree(study.runs_path)
    assert study.run(3, workers=0).collected == 0


def test_a_failed_program_runs_again_only_on_request(study_of):
    study = study_of(f"test -e ../../licence && {WRITE}")
    study.run(2, workers=0)
    (study.root / "licence").touch()
    assert study.run(2, workers=0).done == 0
    assert study.run(2, workers=0, retry_failed=True).done == 2


WAITS = f'printf "y\\n-1\\n" > out.csv; until test -e go || test -e ../../go; do sleep 0.05; done; {WRITE}'


def test_after_kill_9_a_finished_program_is_collected_and_a_running_one_is_awaited(study_of):
    study = study_of(WAITS, RESULTS + "\ntime_limit = 60")
    with coordinator(study, 2) as first:
        assert soon(lambda: len(starts(study)) == 2)
        first.kill()
    (study.root / "run-folders/0/go").touch()
    assert soon((study.root / "run-folders/0/.ivcore/ending").exists)
    with coordinator(study, 2) as second:
        assert soon(lambda: study.status().done == 1)
        assert second.poll() is None
        (study.root / "go").touch()
    assert (second.returncode, len(starts(study)), study.status().done) == (0, 2, 2)
    np.testing.assert_array_equal(study.runs.y, study.runs.x)


def test_ctrl_c_ends_the_program_and_its_half_written_result_is_not_taken(study_of):
    study = study_of(WAITS, RESULTS + "\ntime_limit = 60")
    with coordinator(study, 1) as command:
        assert soon((study.root / "run-folders/0/out.csv").exists)
        command.send_signal(signal.SIGINT)
    assert command.returncode == 130
    assert is_gone(starts(study)[0])
    (study.root / "go").touch()
    study.run(1, workers=0)
    assert study.runs.y.item() == study.runs.x.item()


def test_the_study_from_init_works_as_it_stands(tmp_path):
    ivcore("init", tmp_path, "--simulator", "command")
    study = Study.open(tmp_path)
    assert study.run(2, workers=0).done == 2
    np.testing.assert_allclose(study.runs.biomass, 1 + study.runs.growth.cumsum("day"))


@pytest.mark.skipif(not shutil.which("gfortran"), reason="gfortran is not installed")
def test_the_fortran_example(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "docs/examples/command", tmp_path, dirs_exist_ok=True)
    subprocess.run(["gfortran", "-o", "catchment", "catchment.f90"], cwd=tmp_path, check=True)
    assert "8 done" in ivcore("run", tmp_path, "-n", 8, "--workers", 1)
    runs = Study.open(tmp_path).runs
    np.testing.assert_allclose(runs.baseflow.sel(hour=1), 0.3 * runs.capacity * runs.drainage, rtol=1e-14)
    rain = runs.depth * np.exp(-1 / runs.duration) / runs.duration**2
    np.testing.assert_allclose(runs.runoff.sel(hour=1), 0.09 * rain, rtol=1e-14)


SWMM = r"""
[simulator]
plugin = "command"
command = ["run-swmm", "m.inp", "m.rpt", "m.out"]
templates = { "m.inp" = "m.inp.j2" }
[simulator.patterns]
infiltration = { file = "m.rpt", after = "Runoff Quantity", pattern = 'Infiltration Loss \.+ +(\S+)' }
runoff = { file = "m.rpt", after = "Runoff Quantity", pattern = 'Surface Runoff \.+ +(\S+)' }
flooding = { file = "m.rpt", after = "Flow Routing Continuity", pattern = 'Flooding Loss \.+ +(\S+)' }
outflow = { file = "m.rpt", after = "Flow Routing Continuity", pattern = 'External Outflow \.+ +(\S+)' }
[inputs]
width = { range = [200, 800] }
decay = { range = [2, 7] }
[intermediates]
infiltration = {}
runoff = {}
[outputs]
flooding = {}
outflow = {}
"""


@pytest.fixture
def swmm(tmp_path):
    if not (shutil.which("run-swmm") and "IVCORE_REAL_DATA" in os.environ):
        pytest.skip("needs run-swmm on the PATH, and IVCORE_REAL_DATA")
    text = Path(os.environ["IVCORE_REAL_DATA"], "swmm/test_Example1.inp").read_text()
    text = re.sub(r"500( +0\.01 )", r"{{ width }}\1", text).replace(" 4.14 ", " {{ decay }} ")
    ivcore("init", tmp_path, "--simulator", "command")
    (tmp_path / "m.inp.j2").write_text(text)
    (tmp_path / "study.toml").write_text(SWMM)
    return tmp_path


def test_swmm_from_init_to_report(swmm):
    study = Study.open(swmm)
    known = try_point(study.simulator, study.specification, {"width": 500, "decay": 4.14}, 0, swmm / "trial")
    assert [values.item() for values in known.values.values()] == [9.346, 6.295, 0.415, 5.874]
    assert "20 done" in ivcore("run", swmm, "-n", 20)
    ivcore("fit", swmm)
    ivcore("report", swmm)
    assert "outflow" in (swmm / "report.html").read_text()


def test_swmm_given_a_bad_number_fails_and_is_quoted(swmm):
    (swmm / "study.toml").write_text(SWMM.replace("[200, 800]", "[-2, -1]"))
    assert 'm.rpt says "ERROR 211: invalid number' in Study.open(swmm).run(1, workers=0).failures[0][1]
