import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from ivcore.cli import app
from ivcore.report.page import Report

WAVE = '[[constraints]]\nelement = "flux[10]"\nmin = 5\n'
BELIEFS = """
[distribution.inputs]
a = "normal(mean=0.5, sd=0.1)"
b = { kind = "fixed", value = 2 }
[events]
"<high>" = "flux[10] > 8"
"""


def ivcore(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == code, result.output
    return result.output


def test_a_distribution_needs_no_refit_and_reaches_the_command_and_the_report(toy_study, tmp_path, monkeypatch):
    study, out, samples = toy_study(), tmp_path / "out.csv", tmp_path / "samples.csv"
    study.run(30, workers=0)
    study.fit()
    study = toy_study(BELIEFS)
    assert study.status().emulator == "current"

    def answer(*options):
        ivcore("probability", study.folder, "--out", out, *options)
        return pd.read_csv(out)

    assert answer("--figure", tmp_path / "drawn.png")["probability"][0] == pytest.approx(stats.norm.sf(1), abs=0.01)
    assert (tmp_path / "drawn.png").read_bytes().startswith(b"\x89PNG")
    assert answer("--distribution", "a = uniform")["probability"][0] == pytest.approx(0.4, abs=0.01)
    samples.write_text("a;note\n0,1;x\n0,9;y\n0,8;z\n0,7;w\n")
    assert answer("--samples", samples)["probability"][0] == pytest.approx(0.75, abs=0.01)
    assert answer("--quantiles").set_index("statistic")["value"]["50%"] == pytest.approx(7, abs=0.05)
    for options, message in {
        ("--event", "flax > 1"): "Did you mean 'flux'",
        ("--event", "a > 1"): "a is an input",
        ("--distribution", "normal(mean=1, sd=2)"): "name each input once",
        ("--samples", samples, "--out", samples): "overwrite the samples",
        ("--region",): "No wave has been made",
        ("--distribution", "uniform", "--independent-runs"): "more evenly",
    }.items():
        assert message in ivcore("probability", study.folder, *options, code=2)
    assert "needs independent inputs" in ivcore("sensitivity", study.folder, "--pairs", "--samples", samples, code=2)
    assert study.sensitivity().total[:, 1] == pytest.approx(0, abs=1e-6)
    assert "do not use the study's distribution" in study.processes().cautions[-1]
    monkeypatch.setattr("ivcore.analysis.probability.result.average", None)
    page = Report.of(study).html()
    assert "What the uncertain inputs lead to" in page
    assert "&lt;high&gt;: The probability of flux[10] &gt; 8 is 0.1" in page


def test_after_waves_the_whole_distribution_counts_unless_the_region_is_asked_for(toy_study):
    study = toy_study(WAVE)
    for _ in range(2):
        study.run(20, workers=0)
        study.fit()
        if not study.waves.saved:
            study.match()
    a, b = stats.qmc.Sobol(2, rng=0).random(2**14).T
    flux = 10 * a + 0.1 * 100**b
    whole, inside = (study.probability("flux[10] < 8", region=region) for region in (False, True))
    assert whole.probability == pytest.approx(np.mean(flux < 8), abs=0.01)
    assert whole.outside.region == pytest.approx(np.mean(flux < 5), abs=0.02)
    assert inside.probability == pytest.approx(np.mean(flux[flux > 5] < 8), abs=0.03)
    assert inside.outside.region == 0


def test_check_finds_a_misspelt_event_before_any_run(toy_study):
    assert "events.x: no variable 'flax'" in ivcore("check", toy_study('[events]\nx = "flax > 1"').folder, code=2)
