import importlib
import shutil
from pathlib import Path

import pytest

from ivcore import Study
from ivcore.plugin import discovery


@pytest.fixture
def toys(tmp_path_factory, monkeypatch):
    """The module of toy simulators, installed for this process and its children."""
    site = tmp_path_factory.getbasetemp() / "site"
    if not site.exists():
        (info := site / "toys-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: toys\nVersion: 1\n")
        names = "".join(f"{name} = toy_simulators\n" for name in ("toy", "batched", "undeclared", "demanding"))
        (info / "entry_points.txt").write_text(f"[ivcore]\n{names}")
        shutil.copy(Path(__file__).with_name("toy_simulators.py"), site)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    monkeypatch.setattr(discovery, "_entry_points", discovery._entry_points.__wrapped__)
    return importlib.import_module("toy_simulators")


@pytest.fixture
def toy_study(toys, tmp_path, monkeypatch):
    """Writes, or rewrites, a study of a toy simulator and opens it. `text` follows the line that names the plugin."""

    def write(text="", plugin="toy", model=None, folder="study", seed=1):
        (tmp_path / folder).mkdir(exist_ok=True)
        content = f'seed = {seed}\n[simulator]\nplugin = "{plugin}"\n{text}\n'
        (tmp_path / folder / "study.toml").write_text(content, encoding="utf-8")
        if model:
            monkeypatch.setattr(toys, "model", model)
        return Study.open(tmp_path / folder)

    return write


@pytest.fixture
def on_disk(tmp_path):
    """Gives the content of every file, to show that nothing has changed."""
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def small_demo():
    """Shrinks the demo, and every validation by folds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ivcore.report.demo.RUNS", 60)
        patch.setattr("ivcore.report.demo.FRESH_RUNS", 30)
        patch.setattr("ivcore.analysis.validation.methods._ENOUGH_HELD_OUT", 5)
        yield
