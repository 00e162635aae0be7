"""Exported code beside scikit-learn's `predict`, one point a call on one core; then its agreement with Python.

python tests/benchmarks/export_speed.py [speed|agreement]
"""

import one_core  # noqa: F401

# isort: split
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from block_speed import timed
from peers import scikit_learn

import ivcore

sys.path.append(str(Path(__file__).parents[1] / "helpers"))
from exported_code import Compiled

CALLS = 20_000
# The point moves and the results are used, so that no call can be left out.
DRIVERS = {
    "c": """#include <stdio.h>
#include <time.h>
int emulator_{entry}();
int main(void) {{
    double x[{d}], a[1], b[1], total = 0;
    clock_t began = clock();
    for (int call = 0; call < {calls}; call++) {{
        for (int k = 0; k < {d}; k++) x[k] = call * (2 * k + 7) % 101 / 101.0;
        emulator_{entry}(x, {results});
        total += a[0];
    }}
    printf("%g %g", (double)(clock() - began) / CLOCKS_PER_SEC, total);
}}
""",
    "fortran": """use emulator_mod
double precision :: x({d}), a(1), b(1), total, began, ended
total = 0
call cpu_time(began)
do n = 0, {calls} - 1
    x = [(mod(n * (2 * k + 7), 101) / 101d0, k = 0, {d} - 1)]
    call emulator_{entry}(x, {results}, istatus)
    total = total + a(1)
end do
call cpu_time(ended)
print *, ended - began, total
end
""",
}


def branin(x):
    u, v = 15 * x[0] - 5, 15 * x[1]
    return (v - 5.1 / (4 * np.pi**2) * u**2 + 5 / np.pi * u - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(u) + 10


def ishigami(x):
    a, b, c = np.pi * (2 * x - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def waves(x):
    return np.sin(3 * x.mean(axis=0) + x[0] * x[1]) + np.sqrt(x + 0.1).sum(axis=0)


SMOOTH = {
    "sine": (1, lambda x: np.sin(6 * x[0])),
    "Branin": (2, branin),
    "cubic": (3, lambda x: x[0] * x[1] + x[2] ** 3),
    "Ishigami": (3, ishigami),
    "Friedman": (5, lambda x: 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]),
    "waves": (8, waves),
}


def fitted(d, function, runs, seed=0, **options):
    x = np.random.default_rng(seed).random((d, runs))
    inputs = {f"x{k}": {"range": (0, 1)} for k in range(d)}
    data = dict(zip(inputs, x, strict=True)) | {"y": function(x)}
    return x, ivcore.fit(data, inputs, outputs=["y"], options=options)


def seconds_a_call(exported, entry, flags, folder):
    source, driver = exported.save(folder / exported.file_name)
    results = "a, b" if entry == "predict" else "a"
    text = DRIVERS[exported.language].format(entry=entry, results=results, d=len(exported.inputs), calls=CALLS)
    (driver := driver.with_stem("driver")).write_text(text)
    compiler = "gcc" if exported.language == "c" else "gfortran"
    subprocess.run([compiler, *flags.split(), source, driver, "-lm"], cwd=folder, check=True)
    return min(float(subprocess.check_output(folder / "a.out").split()[0]) for _ in range(3)) / CALLS


def speed(folder):
    print("200 runs; microseconds a call, and how many times as fast as scikit-learn")
    for d, kernel in (3, "squared-exponential"), (8, "matern"), (16, "rational"):
        x, emulator = fitted(d, waves, 200, kernel=kernel)
        peer, points = scikit_learn(x.T, waves(x), "gauss", False), np.random.default_rng(1).random((500, 1, d))
        for entry in "predict", "median":
            theirs = timed(lambda p=peer, e=entry, at=points: [p(each, e == "predict") for each in at])[0] / len(points)
            print(f"{d} inputs, {kernel}, {entry}: scikit-learn {1e6 * theirs:.0f}")
            for language in DRIVERS:
                for flags in "-O2", "-O3 -march=native":
                    ours = seconds_a_call(emulator.export(language), entry, flags, folder)
                    print(f"    {language:8}{flags:18}{1e6 * ours:6.1f}{theirs / ours:6.0f}")


def agreement(folder):
    print("The largest gap in mean or sd at 300 points, over the output's sd, for each of three designs")
    for name, (d, function) in SMOOTH.items():
        points = np.random.default_rng(9).random((300, d))
        for runs in 40, 200:
            emulators = [fitted(d, function, runs, seed)[1] for seed in range(3)]
            for language in DRIVERS:
                codes = [Compiled(each.export(language), Path(tempfile.mkdtemp(dir=folder))) for each in emulators]
                gaps = [f"{code.error(each, points):.1e}" for code, each in zip(codes, emulators, strict=True)]
                print(f"{name:9}{runs:4} {language:8}", *gaps, "noted:", [len(code.exported.notes) for code in codes])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["speed", "agreement"]:
            {"speed": speed, "agreement": agreement}[part](Path(scratch))
