import sys
from importlib.metadata import EntryPoint

import pytest

from ivcore import Backend, Reducer, Simulator, UserError
from ivcore.plugin import discovery
from ivcore.schema.base import Choice

GOOD = """
from typing import ClassVar
import ivcore

class Line(ivcore.Simulator):
    name: ClassVar[str] = "line"
    slope: float = 1.0
    def run(self, point, seed):
        return {"y": self.slope * point["x"]}

@ivcore.hookimpl
def ivcore_simulators():
    return [Line]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(**sources):
        entries = []
        for name, source in sources.items():
            module = f"{name}_{tmp_path.name}"
            (tmp_path / f"{module}.py").write_text(source)
            entries.append(EntryPoint(name, module, "ivcore"))
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(discovery, "_entry_points", lambda: tuple(entries))
        return [entry.value for entry in entries]

    return install


def test_only_the_plugin_that_is_used_is_imported(install):
    other, _ = install(other="", line=GOOD)
    simulator = discovery.create(Simulator, Choice(plugin="line", slope=3), "simulator")
    assert simulator.run({"x": 2}, 0) == {"y": 6}
    assert other not in sys.modules


def test_a_broken_plugin_is_reported_and_spoils_nothing_else(install):
    install(broken="import no_such_module", misspelt=GOOD.replace("ivcore_simulators", "ivcore_simulator"), any=GOOD)
    assert discovery.find(Simulator, "line", "simulator").name == "line"
    errors = [package.error for package in discovery.installed()]
    assert "no_such_module" in errors[0]
    assert "unknown hook 'ivcore_simulator'" in errors[1]
    assert errors[2] == ""
    with pytest.raises(UserError, match=r"'broken' fails to load .*no_such_module"):
        discovery.find(Simulator, "broken", "simulator")


def test_an_unknown_plugin_or_option_gets_a_suggestion():
    with pytest.raises(UserError, match=r"backend: no backend 'gpp' is installed. Did you mean 'gp'"):
        discovery.find(Backend, "gpp", "backend")
    with pytest.raises(UserError, match=r"reduce\.varaince: unknown key. Did you mean 'variance'"):
        discovery.create(Reducer, Choice(plugin="pca", varaince=0.9), "reduce")
