import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr

import ivcore
from ivcore.analysis.featured import percent
from ivcore.analysis.sensitivity import sensitivity
from ivcore.analysis.validation import validate
from ivcore.report import figures, trust_figures
from ivcore.report.page import Report
from ivcore.report.sections import DRIVERS, NEXT, RULED_OUT, TRUST

MARKUP = "<script>$\\frac{$ 窒素"


def runs(seed):
    random = np.random.default_rng(seed)
    data = xr.Dataset({name: ("run", random.random(40)) for name in ("a", "b", "idle", MARKUP)})
    data = data.assign_coords(day=np.arange(1, 9), site=["north", "south", "east"])
    data["flux"] = 2 * data.a + data.b
    data["stock"] = data.a * (8 - data.day) + data.b * (data.day - 1)
    data["by_site"] = data.a + data.b * xr.DataArray([0, 1, 2], dims="site")
    data["field"] = (data.stock + data.by_site).where((data.day > 1) | (data.site != "east"))
    data["flat"] = 0 * data.a + 3
    data["absent"] = np.nan * data.a
    data["noise"] = "run", random.normal(size=40)
    return data


def report_of(inputs, intermediates, outputs):
    emulator = ivcore.fit(runs(0), {name: {"range": [0, 1]} for name in inputs}, intermediates, outputs)
    return Report(MARKUP, emulator, lambda: runs(0), validate(emulator, runs(1)), sensitivity(emulator))


def images(page):
    return [base64.b64decode(data) for data in re.findall(r'<img src="data:image/svg\+xml;base64,([^"]+)"', page)]


@pytest.fixture(scope="module")
def report():
    return report_of(["a", "b", "idle"], ["flux"], {"stock": {"keep": [1, 8], "description": "what is left"}})


def test_findings_name_the_true_drivers(report):
    assert list(report.findings) == [TRUST, DRIVERS, RULED_OUT, NEXT]
    assert report.findings[TRUST][0].startswith("stock can be trusted")
    assert report.findings[DRIVERS][0].startswith(
        "stock (what is left) is driven by a (100%) at day 1, and by b (100%) at day 8."
    )
    assert report.findings[RULED_OUT][0].startswith("Nothing yet")
    assert any(sentence.startswith("Consider fixing idle:") for sentence in report.findings[NEXT])


def test_the_page_has_the_details_and_links_to_every_heading(report):
    page = report.html()
    assert "by a (80%) and b (20%)" in page
    assert page.index(NEXT) < page.index('alt="Flow diagram') < page.index("<h2")
    sections = re.findall(r'<section id="(\w+)">\s*<h2>([^<]*)', page)
    assert re.findall(r'<a href="#(\w+)">([^<]*)', page) == sections
    assert sections[-1] == ("provenance", "Provenance")
    assert "Through the intermediates, and without them" in page


def test_percentages_stay_short():
    shares = [0, 1e-9, 0.00123, 0.0999, 0.95, 1e80, np.nan]
    assert list(map(percent, shares)) == ["0%", "under 0.01%", "0.12%", "10%", "95%", "over 1000%", "n/a"]


def test_figures_show_the_results(report):
    heat_map = figures.variance_shares(report.sensitivity).axes[0]
    assert [text.get_text() for text in heat_map.texts] == ["80", "20", "100", "100"]
    assert [text.get_text() for text in heat_map.get_yticklabels()] == ["flux", "stock[1]", "stock[8]"]
    median, dots = figures.principal_variables(report.emulator, runs(0)).axes[0].lines
    np.testing.assert_allclose(median.get_ydata(), runs(0).stock.median("run"))
    assert dots.get_xdata().tolist() == [1, 8]
    _, truth = trust_figures.predicted_series(report.emulator, report.validation, "stock").axes[0].lines
    assert (runs(1).stock.values == truth.get_ydata()).all(axis=1).any()
    bars = trust_figures.errors_by_route(report.validation).axes[0].patches
    errors = report.validation.summary.query("variable == 'stock'").nrmse
    np.testing.assert_allclose([bar.get_width() for bar in bars], 100 * errors)


def test_a_direct_scalar_emulator_that_fails_says_so():
    report = report_of(["a"], [], ["noise"])
    page = report.html()
    assert "noise cannot be trusted" in page
    assert "doubtful" in report.findings[DRIVERS][0]
    assert report.findings[NEXT][0].startswith("For noise: add runs")
    for drawn in ("Predicted against true values", "Standardised errors", "Mahalanobis distances", "Pivoted Cholesky"):
        assert f'alt="{drawn}' in page
    assert "error by each route" not in page
    assert "chained" not in page


@pytest.mark.filterwarnings("error")
def test_odd_variables_and_names_give_one_self_contained_page():
    outputs = {"by_site": {"unit": MARKUP, "description": MARKUP}, "field": {"reduce": "pca"}, "flat": {}}
    page = report_of(["a", "b", MARKUP], ["absent"], outputs).html()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "absent has no value in any run" in page
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page))
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert {ElementTree.fromstring(image).tag for image in images(page)} == {"{http://www.w3.org/2000/svg}svg"}
    assert len(images(page)) == page.count("<figure")
    # Left as text, a name is drawn in the reader's own fonts.
    assert any(MARKUP in ElementTree.fromstring(image).itertext() for image in images(page))
