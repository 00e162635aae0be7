"""Time 1,000 NPZD runs through `Study.run`, design and storing included, against plain NumPy, on one core.

Run it with nothing else running: python tests/benchmarks/npzd_speed.py
"""

import os
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np

from ivcore import Study

RUNS, REPEATS, TARGET = 1000, 3, 0.5

reference = runpy.run_path(str(Path(__file__).parents[1] / "npzd" / "npzd_reference.py"))["simulate"]


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as folder:
        studies = [Study.create(Path(folder, str(index)), simulator="npzd") for index in range(REPEATS + 1)]
        first, *later = (timed(study.run, RUNS)[0] for study in studies)
        runs = studies[-1].runs.load()
        points = {name: runs[name].values for name in studies[-1].specification.inputs}
    plain, expected = min((timed(reference, points) for _ in range(REPEATS)), key=lambda result: result[0])
    np.testing.assert_allclose(runs["PON"].values, expected["PON"], rtol=1e-9)
    print(f"plain NumPy, best of {REPEATS}:           {plain:.2f} s")
    print(f"Study.run, first call with imports: {first:.2f} s, {first / plain:.2f} of NumPy's time")
    print(f"Study.run, best of {REPEATS}:             {min(later):.2f} s, {min(later) / plain:.2f} (target {TARGET})")


if __name__ == "__main__":
    main()
