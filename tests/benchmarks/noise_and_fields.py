"""The stochastic epidemic's coverage and cost, and the memory that fitting a large field takes.

IVCORE_REAL_DATA=FOLDER python tests/benchmarks/noise_and_fields.py [epidemic] [depth] [field]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import ivcore


def epidemic():
    folder = Path(os.environ["IVCORE_REAL_DATA"], "sir")
    runs, fresh = (pd.read_csv(folder / f"stochastic_{part}.csv") for part in ("training", "validation"))
    inputs, outputs = list(runs.columns[:3]), list(runs.columns[3:])
    seconds = []
    for table in [runs.groupby(inputs, as_index=False).mean()] * 2 + [runs]:
        started = time.process_time()
        emulator = ivcore.fit(table, inputs, outputs=outputs)
        seconds.append(time.process_time() - started)
    predicted = emulator.predict(fresh)
    inside = (predicted.lower <= fresh[outputs]) & (fresh[outputs] <= predicted.upper)
    print(f"coverage {inside.mean(axis=None):.3f}, by output {inside.mean().round(3).to_dict()}")
    print(f"{len(runs):,} runs fit in {seconds[2]:.2f} s, their distinct points alone in {seconds[1]:.2f} s")


def depth():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text('[simulator]\nplugin = "npzd"\ndepth = true\n')
        subprocess.run([sys.executable, "-m", "ivcore", "run", folder, "-n", "1000"], check=True, capture_output=True)
        measured("NPZD by day and depth, 1,000 runs", ivcore.Study.open(folder).fit)


def field():
    x = np.random.default_rng(0).random((300, 5))
    values = x @ np.sin(np.outer(np.arange(1, 6), np.linspace(0, 20, 100_000)))
    runs = xr.Dataset(
        {"t": (("run", "cell"), np.tanh(values, out=values))}
        | {n: ("run", v) for n, v in zip("abcde", x.T, strict=True)}
    )
    measured("100,000 cells, 300 runs", lambda: ivcore.fit(runs, list("abcde"), outputs="t"))


def measured(name, fit):
    started = time.perf_counter()
    fit()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{name}: {time.perf_counter() - started:.0f} s, {peak:.2f} GB at the peak of the whole process")


if __name__ == "__main__":
    if len(sys.argv) == 2:
        {"epidemic": epidemic, "depth": depth, "field": field}[sys.argv[1]]()
    else:
        for part in sys.argv[1:] or ["epidemic", "depth", "field"]:
            subprocess.run([sys.executable, __file__, part], check=True)
