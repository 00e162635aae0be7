"""Every code block of the manual runs, page by page, as a reader would follow it."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from manual import PAGES, ROOT, Page, Reader, ivcore

from ivcore import Study

# The start of each shell line or Python block that is left out, and why.
CANNOT_RUN = {
    ("python3 -m venv", "source .venv", "pip install", "make demo"): "installing needs a package index",
    ("make test",): "it is what runs this test",
    ("ivcore run ocean -n 1000 --scheduler", "# On a SLURM"): "they need a cluster; tests/runs uses a local one",
    ("pytest soil", "ivcore init field", "ivcore check field", "ivcore run field", "ivcore fit field"): (
        "they need the plugin installed; tests/cli/test_plugin_tools.py does that in an environment of its own"
    ),
}
SKIPPED = [start for starts in CANNOT_RUN for start in starts]
CHECKED_BELOW = ("docs/tutorial.md", "docs/embedding.md", "docs/existing-runs.md")


@pytest.fixture(scope="module")
def npzd_demo(small_demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared") / "npzd-demo"
    ivcore("demo", str(folder))
    return folder


@pytest.fixture
def follow(small_demo, request, tmp_path, monkeypatch):
    """Follows a page in what stands for a clone, where `ivcore demo` has been given if the page needs that."""
    monkeypatch.setattr("ivcore.runs.executors.cores", lambda: 1)

    def follow(page):
        code = "".join(block.content for block in page.blocks)
        for compiler in ("gcc", "gfortran"):
            if compiler in code and not shutil.which(compiler):
                pytest.skip(f"needs {compiler}")
        shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
        if "npzd-demo" in code:
            shutil.copytree(request.getfixturevalue("npzd_demo"), tmp_path / "npzd-demo")
        monkeypatch.chdir(tmp_path)
        Reader(SKIPPED).follow(page)
        os.chdir(tmp_path)

    return follow


@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks and str(page) not in CHECKED_BELOW], ids=str)
def test_the_examples_run(follow, page):
    follow(page)
    assert not [store for store in Path().glob("*/runs.zarr") if Study.open(store.parent).status().failed]


def test_the_tutorial_ends_in_a_report_of_a_match_that_keeps_the_truth(follow):
    follow(Page(ROOT / "docs/tutorial.md"))
    region = Study.open("lake").region
    assert region.contains({"load": 12, "settling": [0.015, 0.05], "decay": [0.06, 0.015]}).tolist() == [True, False]
    assert region.volume < 0.05
    assert "burial[20]" in Path("lake/report.html").read_text(encoding="utf-8")


def test_the_embedded_emulator_gives_the_same_season_in_three_languages(follow, capfd):
    follow(Page(ROOT / "docs/embedding.md"))
    assert Study.open("pond").emulator.runs == 30
    harvests = np.array(re.findall(r"harvest: (\S+)", capfd.readouterr().out), dtype=float)
    leaf_area = 0.2
    for light in 15 + 10 * np.sin(np.pi * np.arange(1, 121) / 120):
        # The integral that the example's layers approximate.
        growth = 6 * np.log((light + 12) / (light * np.exp(-leaf_area / 2) + 12))
        leaf_area += 0.05 * growth - 0.04 * leaf_area
    assert harvests == pytest.approx([leaf_area] * 3, rel=1e-3)
    assert np.ptp(harvests) < 1e-5


def test_runs_made_elsewhere_all_arrive_but_the_one_that_crashed(follow):
    follow(Page(ROOT / "docs/existing-runs.md"))
    statuses = [Study.open(name).status() for name in ("pond", "algae")]
    assert [(each.done, each.failed, each.pending) for each in statuses] == [(29, 1, 0), (10, 0, 0)]


def test_every_example_folder_is_used_and_every_exception_is_needed():
    code = "".join(f"\n{block.content}" for page in PAGES for block in page.blocks)
    assert not [each.name for each in (ROOT / "docs/examples").iterdir() if f"docs/examples/{each.name}" not in code]
    assert not [start for start in SKIPPED if f"\n{start}" not in code]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```python\nimport ivcore\nivcore.emulate()\n```", "no attribute"),
        ("```sh\nivcore fit nowhere\n```", "There is no"),
        ("```sh\nfalse\n```", "non-zero"),
        ("    ivcore plugins", "Give the block a language"),
        ("```toml\nseed = 1\n```", "names its file"),
        ("```toml\n# In docs/examples/python/study.toml\nsede = 1\n```", "sede"),
        ("```python\n# From docs/examples/python/model.py\nimport this\n```", "does not have"),
    ],
)
def test_a_wrong_example_fails(follow, tmp_path, text, fault):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(Exception, match=fault):
        follow(Page(tmp_path / "page.md"))
