import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from ivcore import Study, UserError
from ivcore.cli import app
from ivcore.testing import check_simulator
from ivcore_sbml.simulator import Sbml

pytest.importorskip("roadrunner", reason="needs the sbml extra")

EXAMPLE = Path(__file__).parents[2] / "docs/examples/sbml"
DRUG = (EXAMPLE / "drug.xml").read_text()


def ivcore(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def real(number):
    if "IVCORE_REAL_DATA" not in os.environ:
        pytest.skip("IVCORE_REAL_DATA is not set")
    return Path(os.environ["IVCORE_REAL_DATA"]) / f"sbml/BIOMD{number:010}.xml"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "study")


def edited(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return path.parent


def test_the_example_matches_the_closed_form(folder):
    study = Study.open(folder)
    check_simulator(study)
    assert study.run(10, workers=1).done == 10
    runs = study.runs
    up, down, time = runs.absorption_k, runs.elimination_k, runs.time
    amount = runs.dose * up / (up - down) * (np.exp(-down * time) - np.exp(-up * time))
    np.testing.assert_allclose(runs.plasma, amount / 40, rtol=1e-5)
    np.testing.assert_allclose(runs.elimination, down * amount, rtol=1e-5)
    flux = study.specification.intermediates["absorption"]
    assert (flux.source, flux.sink, flux.driven_by) == ("gut", "plasma", ("absorption_k",))
    assert list(study.specification.outputs) == ["plasma"]


def test_starting_values_and_clashing_names_reach_the_solver(folder):
    edited(folder / "drug.xml", "</listOfP" + "arameters>", '<parameter id="elimination_k" value="9" constant="true"/>'
           "</listOfParameters>")  # fmt: skip
    simulator = Sbml(model=str(folder / "drug.xml"), duration=2, steps=1)
    plasma = simulator.run({"dose": 0, "init(plasma)": 3, "elimination_k_1": 0.5}, 0)["plasma"]
    np.testing.assert_allclose(plasma, [3, 3 / np.e], rtol=1e-6)
    np.testing.assert_allclose(simulator.run({}, 0)["gut"], [200, 200 / np.e**2], rtol=1e-6)


def test_a_misspelt_name_gets_the_right_one(folder):
    with pytest.raises(UserError, match="Did you mean 'absorption_k'"):
        Study.open(edited(folder / "study.toml", "absorption_k", "absorbtion_k"))


def test_an_edit_to_the_model_changes_the_fingerprint(folder):
    before = Study.open(folder).provenance
    assert Study.open(edited(folder / "drug.xml", '"40"', '"50"')).provenance.conflicts(before)


@pytest.mark.parametrize("speed", [1e-3, 1, 1e3])
def test_init_finds_the_models_time_scale(tmp_path, speed):
    text = DRUG.replace('value="1"', f'value="{speed}"').replace('"0.12"', f'"{0.12 * speed}"')
    (tmp_path / "a b.xml").write_text(text.replace("by mouth", "&quot;by&#10;mouth"))
    ivcore("init", tmp_path / "new", "--simulator", "sbml", "--model", tmp_path / "a b.xml")
    study = Study.open(tmp_path / "new")
    assert 2 < study.simulator.duration * 0.12 * speed < 12
    assert study.specification.inputs["dose"].range == (100, 400)
    assert len(study.specification.varied) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b", "not XML"),
        ("<html/>", "holds no model"),
        (DRUG.replace('value="200"', 'value="lots"'), "not valid SBML"),
        (DRUG.replace("<ci>dose</ci>", "<ci>absent</ci>"), "cannot load"),
        (DRUG.replace('value="200"', 'value="0"'), "no parameter of the model affects"),
    ],
    ids=range(5),
)
def test_a_bad_model_writes_nothing(tmp_path, text, message):
    (tmp_path / "m.xml").write_text(text)
    assert message in ivcore("init", tmp_path / "new", "--simulator", "sbml", "--model", tmp_path / "m.xml", code=2)
    assert not (tmp_path / "new").exists()


def test_without_the_extra_only_running_is_refused(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "roadrunner", None)
    assert "fails to load" not in ivcore("plugins")
    ivcore("status", folder)
    assert 'pip install ".[sbml]"' in ivcore("run", folder, "-n", 5, code=2)
    assert not (folder / "runs.zarr").exists()


def test_glycolysis_gives_its_published_fluxes():
    fluxes = Sbml(model=str(real(64)), duration=5).run({}, 0)
    assert (round(fluxes["vGLT"][-1]), round(fluxes["vADH"][-1])) == (88, 129)


@pytest.mark.parametrize("number", [64, 271])
def test_published_models_make_studies_that_run(tmp_path, number):
    ivcore("init", tmp_path, "--simulator", "sbml", "--model", real(number))
    check_simulator(study := Study.open(tmp_path))
    assert study.run(40, workers=0).done == 40


def test_a_model_goes_from_init_to_report(tmp_path):
    ivcore("init", tmp_path, "--simulator", "sbml", "--model", EXAMPLE / "drug.xml")
    ivcore("run", tmp_path, "-n", 30, "--workers", 0)
    ivcore("fit", tmp_path)
    ivcore("report", tmp_path)
    assert "absorption_k" in (tmp_path / "report.html").read_text()
