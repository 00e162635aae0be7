import itertools
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from ivcore import Backend, Block, Declaration, Input, Output, Reducer, Simulator, Study
from ivcore.plugin import discovery
from ivcore.testing import check_backend, check_reducer, check_simulator
from ivcore_gp.backend import GaussianProcess
from ivcore_npzd.simulator import Npzd
from ivcore_reduction.reducers import PrincipalVariables

COUNT = itertools.count()
FITTED = [
    plugin
    for package in discovery.installed()
    for plugin in package.plugins
    if package.module.startswith("ivcore_") and plugin.kind != "simulator"
]


@pytest.mark.parametrize("plugin", FITTED, ids=lambda plugin: plugin.name)
def test_bundled_backends_and_reducers_pass(plugin):
    {"backend": check_backend, "reducer": check_reducer}[plugin.kind](plugin())


def test_npzd_passes():
    check_simulator(Npzd())


def test_command_passes(tmp_path):
    (tmp_path / "model.j2").write_text("import json; json.dump({'y': 2 * {{ x }}}, open('out.json', 'w'))")
    (tmp_path / "study.toml").write_text(
        f'[simulator]\nplugin = "command"\ncommand = [{sys.executable!r}, "model.py"]\nresults = ["out.json"]\n'
        'templates = { "model.py" = "model.j2" }\n[inputs]\nx.range = [1, 2]\n[outputs.y]'
    )
    check_simulator(Study.open(tmp_path))


class Line(Simulator):
    name = "line"
    _held: object = None

    def declare(self):
        return Declaration(inputs={"x": Input(range=(0, 1))}, outputs={"y": Output()})

    def run(self, point, seed):
        return {"y": point["x"] + seed}


def holding_a_lock(self, point, seed):
    self._held = threading.Lock()
    return {"y": 1}


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"declare": lambda self: Declaration()}, "give a Study"),
        ({"run": lambda self, point, seed: {"z": 1}}, "y is missing"),
        ({"run": lambda self, point, seed: {"y": np.inf}}, "infinite"),
        ({"run": lambda self, point, seed: {"y": np.ones(int(10 * point["x"]))}}, "in earlier runs"),
        ({"run": lambda self, point, seed: {"y": next(COUNT)}}, "point and seed alone"),
        ({"run": holding_a_lock}, "pickling"),
        ({"fingerprint": lambda self: str(id(self))}, "fingerprint must not change"),
        ({"run_batch": lambda self, points, seeds: {"y": points["x"].cumsum()}}, "others in its batch"),
        ({"run_batch": lambda self, points, seeds: {"y": points["x"][:1]}}, "several points"),
        ({"run_batch": lambda self, points, seeds: {"y": -points["x"]}}, "agree with run_batch"),
    ],
)
def test_broken_simulators_are_caught(methods, message):
    check_simulator(Line())
    with pytest.raises(AssertionError, match=message):
        check_simulator(type("Broken", (Line,), {"__module__": __name__, **methods})())


def spoilt_backend(predict=lambda given: given, state=lambda given: given, restored=None):
    class Spoilt(Block):
        def __init__(self, block, change):
            self.block, self.change = block, change

        def predict(self, x):
            return self.change(self.block.predict(x))

        def state(self):
            return state(self.block.state())

    class Wrapper(Backend):
        name = "spoilt"

        def fit(self, training):
            return Spoilt(GaussianProcess().fit(training), predict)

        def restore(self, state):
            return Spoilt(GaussianProcess().restore(state), restored or predict)

    return Wrapper()


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"predict": lambda to: replace(to, mean=to.mean[:, 0])}, "shape"),
        ({"predict": lambda to: replace(to, mean=0 * to.mean)}, "must learn"),
        ({"predict": lambda to: replace(to, sd=to.sd**2)}, "sd like its errors"),
        ({"predict": lambda to: replace(to, sd=-to.sd)}, "negative"),
        ({"predict": lambda to: replace(to, dof=2)}, "degrees of freedom"),
        ({"predict": lambda to: replace(to, correlation=2 * to.correlation)}, "correlation matrix"),
        ({"predict": lambda to: replace(to, mean=to.mean - to.mean.mean())}, "other points"),
        ({"state": lambda to: to | {"model": np.array(object())}}, "numeric arrays"),
        ({"restored": lambda to: replace(to, sd=1.01 * to.sd)}, "restored block"),
    ],
)
def test_broken_backends_are_caught(faults, message):
    with pytest.raises(AssertionError, match=message):
        check_backend(spoilt_backend(**faults))


GOOD = PrincipalVariables().reduce


@pytest.mark.parametrize(
    ("reduce", "message"),
    [
        (lambda values, keep, most: GOOD(values, [], most), "keep must be a component"),
        (lambda values, keep, most: GOOD(values, keep, 99), "beyond `most`"),
        (lambda values, keep, most: GOOD(np.negative(values, out=values), keep, most), "must not alter"),
        (lambda *given: replace(good := GOOD(*given), left_out=0 * good.left_out), "left_out must be the variance"),
        (lambda *given: replace(good := GOOD(*given), offset=good.offset[:1]), "offset must be"),
        (lambda values, keep, most: GOOD(values, keep, most).encode, "ivcore.Reduction"),
    ],
)
def test_broken_reducers_are_caught(reduce, message):
    class Broken(Reducer):
        name = "broken"

        def reduce(self, *given):
            return reduce(*given)

    with pytest.raises(AssertionError, match=message):
        check_reducer(Broken())
