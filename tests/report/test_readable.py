"""Results at a prompt and in a notebook."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from ivcore import Study

ODD = "<b>&"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    runs = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=[ODD, "b"])
    runs = runs.assign(flux=3 * runs[ODD] + runs.b).eval("y = 2 * flux")
    folder = tmp_path_factory.mktemp("readable") / "pond"
    path = Study.from_runs(folder, runs, inputs=[ODD, "b"], intermediates=["flux"], outputs=["y"]).file_path
    path.write_text(f'{path.read_text("utf-8")}\n[[constraints]]\nelement = "flux"\nmax = 2\n', "utf-8")
    study = Study.open(folder)
    study.fit()
    study.validate(loo=True)
    return study


def points(count):
    return {ODD: np.full(count, 0.5), "b": np.full(count, 0.5)}


@pytest.mark.parametrize(
    ("result_of", "expected"),
    [
        (lambda study: study, "pond, of 2 inputs, 1 intermediate, 1 output"),
        (Study.status, "Emulator: current."),
        (lambda study: study.emulator, "fitted to 40 runs"),
        (lambda study: study.predict(points(1)), "1 element at 1 point"),
        (lambda study: study.validate(loo=True), "y can be trusted"),
        (Study.sensitivity, ODD),
        (Study.processes, "y owes most to flux (100%)"),
        (Study.discrepancy, "Only flux is perturbed"),
        (lambda study: study.probability("y > 4"), "The probability of y > 4 is 0.5"),
        (Study.outcomes, "95%"),
        (lambda study: study.suggest(2), ODD),
        (lambda study: study.match().region, "Region of 2 inputs after 1 wave: "),
        (Study.match, "flux at most 2"),
        (lambda study: study.match() and study.history(), "Wave 1 leaves"),
    ],
)
def test_a_result_says_the_same_as_text_and_as_html(study, result_of, expected):
    result = result_of(study)
    assert expected in repr(result)
    assert expected in "".join(ElementTree.fromstring(result._repr_html_()).itertext())


def test_a_large_prediction_shows_its_first_rows_without_making_its_table(study):
    prediction = study.emulator.predict(points(5000))
    lines = repr(prediction).splitlines()
    assert (len(lines), lines[-1]) == (15, "... and 4,988 more rows.")
    assert "table" not in vars(prediction)
