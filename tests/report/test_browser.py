"""The page in Chromium, opened from a file."""

import shutil

import numpy as np
import pytest
import xarray as xr

from ivcore import Study
from ivcore.report.page import Report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
ODD = "<img src=x onerror=alert(1)>窒素"
LONG = "a_name_with_no_place_to_break_" * 3

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("browser"), np.random.default_rng(0)
    runs = xr.Dataset({name: ("run", random.random(30)) for name in (ODD, LONG)}, {"day": np.arange(1, 6)})
    runs["flux"] = 2 * runs[ODD] + runs[LONG]
    runs["stock"] = runs.flux * runs.day
    study = Study.from_runs(folder / LONG, runs, inputs=[ODD, LONG], intermediates=["flux"], outputs=["stock"])
    with study.file_path.open("a") as file:
        file.write('\n[[constraints]]\nelement = "flux"\nmax = 2\n')
    study = Study.open(study.folder)
    study.fit()
    study.match()
    (folder / "report.html").write_text(Report.of(study).html(), encoding="utf-8")
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.mark.parametrize("width", [1200, 390])
def test_the_page_loads_alone_without_errors_and_fits_the_window(browser, address, width):
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}, offline=True), [], []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * page.locator("figure").count()
    assert len(drawn) > 15
    assert ODD in page.locator(".findings").inner_text()
    diagram = page.locator("#flow img")
    assert diagram.bounding_box()["width"] < width
    diagram.click()
    assert diagram.bounding_box()["width"] > 900
    page.get_by_role("link", name="Provenance").click()
    assert "30 done, 0 failed" in page.locator(":target").inner_text()
