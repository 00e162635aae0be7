import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

from ivcore import Declaration, Input, Intermediate, Output, UserError
from ivcore.schema.columns import gather
from ivcore.schema.elements import Element, Grid
from ivcore.schema.json_schema import MODELS, json_schema
from ivcore.schema.space import InputSpace
from ivcore.schema.specification import specify
from ivcore.schema.study_file import StudyFile

DECLARED = Declaration(
    inputs={"rate": Input(range=(0, 2), unit="1/day"), "depth": Input(value=4)},
    intermediates={"uptake": Intermediate(source="N", unit="mol")},
    outputs={"biomass": Output()},
)


def resolve(text, declared=DECLARED):
    return specify(StudyFile.parse(tomllib.loads(text)), declared)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sead = 1", "sead: unknown key. Did you mean 'seed'"),
        ("[inputs]\nrate = {rnage = [0, 1]}", "inputs.rate.rnage: unknown key. Did you mean 'range'"),
        ("[outputs.biomass]\naggregate = {ovre = 'depth'}", "Did you mean 'over'"),
        ("[observations]\nvalue = 1", r"double brackets: \[\[observations\]\]"),
        ("exclude = 3", "exclude: should be a list in square brackets, not 3"),
        ("[inputs]\nrate = {range = [2, 1]}", r"inputs.rate: the range is reversed. Write range = \[1, 2\]"),
        ("[inputs]\nrate = {range = [1, 1]}", "value = 1"),
        ("[inputs]\nrate = {range = [1]}", r"\[low, high\]"),
        ("[inputs]\nrate = {range = [nan, 1]}", "finite"),
        ("[inputs]\nrate = {scale = 'log'}", "inputs.rate: a log scale needs a range above zero"),
        ("[inputs]\nrate = {range = [0.5, 3], integer = true}", "whole numbers"),
        ("[inputs]\nrate = [0, 1]", "should be a table"),
        ("[inputs]\nRate = {}", "Did you mean 'rate'"),
        ("[inputs]\nrate = {value = 1}", "none varies"),
        ("[outputs]\nbiomass = {transform = 'sqrt'}", "outputs.biomass.transform: should be .*'log'"),
        ("[intermediates]\nuptake = {driven_by = ['rat']}", "Did you mean 'rate'"),
        ("[simulator]\nlatitude = 3", "simulator.plugin: this is required"),
    ],
)
def test_a_mistake_names_its_key_and_cure(text, message):
    with pytest.raises(UserError, match=message):
        resolve(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[inputs]\na = {}\n[outputs]\ny = {}", "inputs.a: give it range"),
        ("[inputs]\na = {range = [0, 1]}", "outputs: there are none"),
        ("[inputs]\na = {range = [0, 1]}\n[outputs]\na = {}", "named twice"),
    ],
)
def test_an_undeclared_simulator_needs_a_complete_file(text, message):
    with pytest.raises(UserError, match=message):
        resolve(text, Declaration())


def test_the_file_overrides_only_the_keys_it_sets():
    merged = resolve("[inputs]\nrate = {range = [1, 3]}\ndepth = {range = [2, 5]}\n[outputs]\nuptake = {keep = [3]}")
    assert merged.inputs["rate"] == Input(range=(1, 3), unit="1/day")
    assert list(merged.varied) == ["rate", "depth"]
    assert not merged.intermediates
    assert (merged.outputs["uptake"].unit, merged.outputs["uptake"].keep) == ("mol", (3,))


def test_a_file_with_a_byte_order_mark_reads_and_bad_toml_names_its_line(tmp_path):
    path = tmp_path / "study.toml"
    path.write_bytes(b"\xef\xbb\xbfseed = 3\r\n")
    assert StudyFile.read(path).seed == 3
    path.write_text("seed = 3\ntitle = oops\n")
    with pytest.raises(UserError, match="line 2"):
        StudyFile.read(path)


@pytest.mark.parametrize("name", MODELS)
def test_json_schemas_are_current(name):
    stored = json.loads((Path(__file__).parents[2] / "schemas" / f"{name}.schema.json").read_text())
    assert stored == json_schema(MODELS[name]), "run `make schemas`"


def test_the_unit_cube_gives_integers_equal_shares_and_logs_even_decades():
    space = InputSpace({"n": Input(range=(2, 5), integer=True), "k": Input(range=(1e-4, 1), scale="log")})
    unit = np.tile((np.arange(400) + 0.5) / 400, (2, 1)).T
    points = space.from_unit(unit)
    assert np.unique(points[:, 0], return_counts=True)[1].tolist() == [100] * 4
    assert np.allclose(np.log10(points[:, 1]), -4 + 4 * unit[:, 1])
    assert np.allclose(space.to_unit(points)[:, 1], unit[:, 1])


def test_every_label_of_a_field_leads_back_to_its_position():
    grid = Grid(variable="pz", coords={"day": (1, 2, 172), "depth": (0.5, 6.0)})
    assert [grid.position(grid.at(k)) for k in range(6)] == list(range(6))
    assert grid.position("depth=6.0, day=172") == grid.position("172,6") == 5
    for label, message in [("172", "one label for each"), ("day=3,depth=6", "1, 2, 172"), ("dya=1,depth=6", "'day'")]:
        with pytest.raises(UserError, match=message):
            grid.position(label)


def test_a_name_with_brackets_can_be_a_variable():
    assert Element.from_text("rate [1/s]", ["rate [1/s]"]).at == ""
    assert Element.from_text("rate [1/s][3]") == Element(variable="rate [1/s]", at="3")


def test_columns_form_a_series_in_the_order_of_their_labels():
    grid, columns = gather("flux", ["a", "flux[100]", "flux[9]", "flux[20.0]"])
    assert (grid.coords, columns.tolist()) == ({"flux_at": (9, 20, 100)}, [2, 3, 1])
    with pytest.raises(UserError, match="same element"):
        gather("flux", ["flux[1]", "flux[1.0]"])
    with pytest.raises(UserError, match="other dimensions"):
        gather("flux", ["flux", "flux[1]"])


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("title =\xa0'A'", "no-break space"),
        ("title = \u201cA\u201d", "left double quotation mark"),
        ('title = "C:\\Users\\model"', "single quotes"),
    ],
)
def test_a_cause_of_bad_toml_that_is_hard_to_see_is_named(tmp_path, line, cure):
    (path := tmp_path / "study.toml").write_text(f"seed = 1\n{line}\n", encoding="utf-8")
    with pytest.raises(UserError, match=f"line 2.*{cure}"):
        StudyFile.read(path)
