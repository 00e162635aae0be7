import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from exported_code import Compiled, build

import ivcore
from ivcore import Expression, UserError
from ivcore.emulation.exporting import tracing
from ivcore.emulation.transforms import Transform
from ivcore.plugin.expression import evaluate
from ivcore.testing import check_backend
from ivcore_gp import vecchia
from ivcore_gp.least_squares import LinearBlock
from ivcore_gp.linear import Linear
from ivcore_gp.options import KERNELS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
in_both = pytest.mark.parametrize("language", ["c", "fortran"])
INPUTS = {"a": {"range": (0, 1)}, "b": {"range": (0.1, 10), "scale": "log"}, "k": {"range": (1, 6), "integer": True}}


def design(n, seed=0):
    random = np.random.default_rng(seed)
    return random.random(n), 10 ** random.uniform(-1, 1, n), random.integers(1, 7, n).astype(float)


POINTS = np.vstack([np.column_stack(design(60, seed=1)), [[-0.1, 1, 2], [1.1, 12, 7], [0.5, 0.08, 3], [0, 10, 1]]])


def fit(outputs, n=40, **settings):
    """`outputs` maps each name to a function of the inputs and its keys."""
    a, b, k = design(n)
    runs = {"a": a, "b": b, "k": k} | {name: function(a, b, k) for name, (function, _) in outputs.items()}
    return ivcore.fit(runs, INPUTS, outputs={name: keys for name, (_, keys) in outputs.items()}, **settings)


def bent(a, b, k):
    return np.sqrt(a + 0.02) * np.sin(np.log(b)) + 0.1 * k + 2


@pytest.fixture(scope="module")
def simple():
    return fit({"y": (bent, {})})


@pytest.fixture(scope="module")
def staged():
    (a, b, k), t = design(50), np.linspace(0, 1, 520)
    flux = np.exp(np.outer(a, t) + np.sin(np.outer(np.log(b), 2 * t)))
    flux[:, 5] = np.nan
    rate = np.sqrt(a + b) + k / 5
    stock = np.cumsum(flux[:, 10::60], axis=1) / rate[:, None]
    runs = {name: ("run", values) for name, values in {"a": a, "b": b, "k": k, "rate": rate, "c": 0 * a + 2.5}.items()}
    runs |= {"flux": (("run", "t"), flux), "stock": (("run", "month"), stock), "held": ("run", 0 * a + 3)}
    outputs = {"stock": {"reduce": "pca"}, "c": {}}
    return ivcore.fit(xr.Dataset(runs), INPUTS | {"held": {"value": 3}}, ["flux", "rate"], outputs)


@in_both
def test_two_stages_with_dropped_constant_and_masked_elements(staged, language, tmp_path):
    exported = staged.export(language, ["stock[3]", "c", "flux", "stock", "rate", "stock[3]"])
    assert exported.elements[:3] == ("stock[3]", "c", "flux[0]")
    assert exported.inputs == ("a", "b", "k")
    code = Compiled(exported, tmp_path)
    assert code.error(staged, POINTS) < 1e-6
    assert np.array_equal(code.predict(POINTS[:1])[0][0, [1, 2, 7]], [2.5, 1, np.nan], equal_nan=True)


@pytest.fixture(scope="module")
def varied():
    outputs = {name: (bent, {"backend": {"plugin": "gp", "kernel": name}, "transform": "none"}) for name in KERNELS}
    outputs["paper"] = (bent, {"backend": {"plugin": "gp", "trend": "quadratic", "lengths": "one", "search": False}})
    outputs["noise"] = (lambda a, b, k: np.cos(1e4 * a), {"transform": "none"})
    return fit(outputs | {"linear": (bent, {"backend": "linear"})})


@in_both
def test_every_kernel_trend_and_backend(varied, language, tmp_path):
    assert varied.last_blocks["matern"].block.correlation.warps.any()
    code = Compiled(varied.export(language), tmp_path)
    assert code.error(varied, POINTS) < 1e-6
    far = np.array([[1e30, 1e-200, -1e9]])
    np.testing.assert_allclose(code.predict(far)[1][:, :5], varied.predict(far).sd[:, :5], rtol=1e-6)


@in_both
def test_every_transform(language, tmp_path):
    transforms = [Transform(name=name, unit=unit) for name in ("log", "asinh") for unit in (2, -2)]
    transforms += [Transform(name="boxcox", unit=-3, power=power) for power in (1, 0.5, 0.25, -0.5, -1)]
    transforms += [Transform(name="logit"), Transform()]
    outputs = {f"y{k}": (lambda *x: bent(*x) / 4 - 0.6, {"transform": "none"}) for k in range(len(transforms))}
    plain = fit(outputs, backend="linear")
    pairs = zip(plain.variables.items(), transforms, strict=True)
    emulator = replace(plain, variables={name: replace(each, transform=made) for (name, each), made in pairs})
    assert Compiled(emulator.export(language), tmp_path).error(emulator, POINTS) < 1e-9


@in_both
def test_the_noise_of_replicates(language, tmp_path):
    a, b, k = (np.repeat(values, 6) for values in design(30))
    y = bent(a, b, k) + (0.02 + 0.3 * a) * np.random.default_rng(2).standard_normal(len(a))
    emulator = ivcore.fit({"a": a, "b": b, "k": k, "u": y, "y": y**2}, INPUTS, ["u"], ["y"])
    assert all(block.scatter for block in emulator.last_blocks.values())
    assert Compiled(emulator.export(language, ["y", "u"]), tmp_path).error(emulator, POINTS) < 1e-6


@in_both
def test_a_block_that_two_variables_share(staged, language, tmp_path):
    stage_1 = dict(staged.blocks["stage 1"])
    stage_1["rate"] = replace(stage_1["flux"], columns=np.array([1]))
    emulator = replace(staged, blocks={**staged.blocks, "stage 1": stage_1})
    assert Compiled(emulator.export(language, ["rate", "flux[9]"]), tmp_path).error(emulator, POINTS) < 1e-6


@in_both
def test_a_fit_whose_nugget_is_rounding(language, tmp_path):
    smooth = (lambda a, b, k: np.sin(3 * a) + np.log(b) ** 2, {"transform": "none"})
    emulator = fit({"y": smooth}, n=150, options={"kernel": "squared-exponential", "nugget": False})
    exported = emulator.export(language)
    assert Compiled(exported, tmp_path).error(emulator, np.vstack([POINTS, np.column_stack(design(150))])) < 1e-6
    assert max(map(len, exported.source.splitlines())) <= 132


@in_both
@pytest.mark.parametrize("elements", ["c", "flux[5]"])
def test_nothing_but_a_constant(staged, language, elements, tmp_path):
    mean, sd, _ = Compiled(staged.export(language, elements), tmp_path).predict(POINTS)
    assert np.array_equal(mean, staged.predict(POINTS, elements).mean, equal_nan=True)
    assert not sd.any()


@in_both
def test_the_median_alone(staged, language, tmp_path):
    exported = staged.export(language, sd=False, name="quick")
    assert "quick_predict" not in exported.source
    np.testing.assert_allclose(Compiled(exported, tmp_path).median(POINTS)[0], staged.median(POINTS), rtol=1e-7)


@in_both
def test_threads_with_small_stacks_and_unusable_points(simple, language, tmp_path):
    code, points = Compiled(simple.export(language), tmp_path, "-O0"), np.tile(POINTS, (20, 1))
    usual = threading.stack_size(128 * 1024)
    try:
        with ThreadPoolExecutor(4) as threads:
            together = list(threads.map(lambda shift: code.predict(np.roll(points, shift, axis=0))[1], range(4)))
    finally:
        threading.stack_size(usual)
    alone = code.predict(points)[1]
    assert all(np.array_equal(np.roll(alone, shift, axis=0), sd) for shift, sd in enumerate(together))
    # Threads may never overlap on a busy machine, so look for memory that calls could share.
    build(language, tmp_path, "-c", code.exported.file_name)
    symbols = subprocess.run(["nm", "emulator.o"], cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
    assert not [line for line in symbols if line.split()[-2] in "bBC"]
    mean, sd, status = code.predict([[np.nan, 1, 2], [0.5, 0, 2], [0.5, 1, np.inf], [-np.inf, 1, 2]])
    assert (status == 2).all()
    assert np.isnan([mean, sd]).all()


@in_both
def test_names_and_units_stay_text(language, tmp_path):
    odd = ["*/ int broken; /*", 'say "%s%n" \\', "trigraph ??/", "Rate", "rate", "end", "μ₀ & !$omp", "x" * 300]
    x = np.random.default_rng(0).random((30, len(odd)))
    runs = dict(zip(odd, x.T, strict=True)) | {f"{name}.": x.sum(axis=1) for name in odd}
    unit = {"unit": "m/*s\n#error broken\r\nstop '*/"}
    emulator = ivcore.fit(runs, dict.fromkeys(odd, unit), outputs={f"{name}.": unit for name in odd}, backend="linear")
    exported = emulator.export(language, name="Max")
    assert " mu0 <U+0026> <U+0021><U+0024>omp: " in exported.source
    build(language, tmp_path, *exported.save(tmp_path / exported.file_name))
    lines = subprocess.run(tmp_path / "a.out", capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == len(odd)
    assert lines[1].startswith("say <U+0022>%s%n<U+0022> <U+005C>.: mean")
    assert float(lines[0].split()[-3]) == pytest.approx((x.min(axis=0) + x.max(axis=0)).sum() / 2)


def test_what_cannot_be_exported(simple, staged, monkeypatch):
    with pytest.raises(UserError, match="Did you mean 'fortran'"):
        simple.export("fortran90")
    for name in ["", "2x", "a;b", "a\n", "é", "x" * 31]:
        with pytest.raises(UserError, match="give a letter"):
            simple.export("c", name=name)
    with pytest.raises(UserError, match="10,400 elements"):
        staged.export("c", ["flux"] * 20)
    monkeypatch.setattr(tracing, "MOST_NUMBERS", 600)
    with pytest.raises(UserError, match=r"more than 600 numbers.*--no-sd"):
        simple.export("c")
    assert simple.export("c", sd=False).elements == ("y",)
    monkeypatch.setattr(vecchia, "ANCHORS", 60)
    with pytest.raises(UserError, match=r"model of y cannot be exported.*Vecchia"):
        fit({"y": (bent, {"transform": "none"})}, n=100).export("c")


def test_a_formula_that_is_off_is_reported(monkeypatch):
    emulator, right = fit({"y": (bent, {})}, backend="linear"), LinearBlock.mean_formula
    assert not emulator.export("c").notes
    monkeypatch.setattr(LinearBlock, "mean_formula", lambda block, x: right(block, x) + 1e-4)
    assert "differ from Python's by about 0.000" in emulator.export("c").notes[0]
    with pytest.raises(AssertionError, match="mean_formula"):
        check_backend(Linear())
    monkeypatch.setattr(LinearBlock, "mean_formula", lambda block, x: right(block, x) + 1)
    with pytest.raises(UserError, match="misses the emulator"):
        emulator.export("c")
    monkeypatch.setattr(LinearBlock, "mean_formula", right)
    monkeypatch.setattr(LinearBlock, "sd_formula", lambda block, x: np.ones(1))
    with pytest.raises(AssertionError, match="sd_formula"):
        check_backend(Linear())


def everything(x):
    """Takes an array as well as an expression."""
    hidden = np.tanh(np.array([[1, -2, 0], [0, 0, 0], [0.5, 0, 3], [1, 1, 1.0]]) @ x - 0.3)
    hidden += np.sin(x[0]) * np.cos(hidden[::-1])
    mixed = np.concatenate([hidden[[3, 0, 0]], [2.0], np.clip(x, 0.2, 0.7), x[1:] ** 2, 2 ** -x[:1]])
    odd = np.where(mixed > 0.4, np.log1p(abs(mixed)), np.expm1(-mixed)) + np.logaddexp(mixed, -1)
    return np.concatenate([odd[2:], mixed[[1, 1]] / np.hypot(x[2], 1)]).sum() * np.ones(1)


@in_both
def test_another_backends_formula(language, tmp_path, monkeypatch):
    x = np.random.default_rng(0).random((20, 3))
    np.testing.assert_allclose(evaluate([everything(Expression.point(3))], x)[0], [everything(row) for row in x])
    emulator = fit({"y": (bent, {"transform": "none"})}, backend="linear")
    monkeypatch.setattr(LinearBlock, "mean", lambda block, x: np.array([everything(row) for row in x]))
    monkeypatch.setattr(LinearBlock, "mean_formula", lambda block, x: everything(x))
    monkeypatch.delattr(LinearBlock, "sd_formula")
    monkeypatch.setattr(tracing, "HasSdFormula", type(None))
    with pytest.raises(UserError, match="--no-sd"):
        emulator.export(language)
    code = Compiled(emulator.export(language, sd=False), tmp_path)
    np.testing.assert_allclose(code.median(POINTS)[0], emulator.median(POINTS), rtol=1e-12)
    with pytest.raises(TypeError, match=r"np\.where"):
        max(Expression.point(1), 0)


def test_only_earlier_exports_are_replaced(simple, tmp_path):
    exported = simple.export("c")
    assert exported.save(tmp_path / "e.c") == exported.save(tmp_path / "e.c")
    for own in ("model.c", "other_example.c"):
        (tmp_path / own).write_text("int main;")
        with pytest.raises(UserError, match="did not write it"):
            exported.save(tmp_path / own.replace("_example", ""))
        assert (tmp_path / own).read_text() == "int main;"
    assert not (tmp_path / "other.c").exists()
    with pytest.raises(UserError, match="Cannot write"):
        exported.save(tmp_path / "missing" / "e.c")
