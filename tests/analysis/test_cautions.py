import numpy as np
import pandas as pd
import pytest

import ivcore
from ivcore.analysis.cautions import cautions
from ivcore.analysis.validation import validate


def runs(seed):
    a, noise = np.random.default_rng(seed).random((2, 60))
    return pd.DataFrame({"a": a, "smooth": np.sin(3 * a), "rough": noise, "flat": 1.0})


@pytest.fixture(scope="module")
def emulator():
    return ivcore.fit(runs(0), {"a": {"range": [0, 1]}}, outputs=["smooth", "rough", "flat"])


def test_without_validation_the_leave_one_out_check_judges(emulator):
    (sentence,) = cautions(emulator)
    assert "not been validated" in sentence
    assert "predicts rough poorly" in sentence
    assert cautions(emulator, ["smooth", "flat"]) == ()


def test_a_validation_overrules_it(emulator):
    other = runs(1).assign(smooth=lambda runs: runs.smooth + 0.02)
    poor, narrow = cautions(emulator, validation=validate(emulator, other.to_xarray().rename(index="run")))
    assert poor.startswith("The emulator failed validation: it predicts rough poorly")
    assert "intervals for smooth are too narrow" in narrow


def test_a_failed_element_of_a_sound_variable_is_named(emulator):
    validation = validate(emulator, runs(1).to_xarray().rename(index="run"))
    validation.table[["at", "verdict"]] = "3", "poor"
    (sentence,) = cautions(emulator, ["smooth"], validation)
    assert "predicts smooth[3] poorly" in sentence
    assert "passed validation for whole variables" in sentence


def test_a_study_cautions_by_its_validation_when_it_suggests_and_exports(tmp_path):
    study = ivcore.Study.from_runs(tmp_path, runs(0), inputs=["a"], outputs=["rough"])
    study.fit()
    study.validate(runs(1))
    for said in (study.suggest(1).cautions, study.export("c").notes):
        assert "failed validation: it predicts rough poorly" in " ".join(said)
