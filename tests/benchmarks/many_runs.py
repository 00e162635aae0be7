"""Many runs in 10 inputs, beside dgpsi's Vecchia approximation, on one core. Times are CPU seconds.

With no arguments it measures everything, each fit in a process of its own so that peak memory is that fit's.
`many_runs.py TOOL PROBLEM RUNS...` measures some. TOOL is ivcore, exact (never approximated), gauss or matern (dgpsi).
"""

import one_core  # noqa: F401, I001

import resource
import subprocess
import sys
import time

import numpy as np
import peers
import problems

import ivcore

PROBLEMS = {
    "smooth": problems.published("WingWeight", "smooth", 0),
    "noisy": problems.published("Friedman10D", "noisy", 0),
    "rough": problems.formula("fractal", "rough", 10, 0, lambda x: problems.fractal(x[:, :2])),
    "kink": problems.published("SobolG", "kink", 0, 10),
}


def fit(tool, x, y, is_noisy):
    if tool in ("gauss", "matern"):
        return peers.fit("dgpsi", tool, x, y, is_noisy, vecchia=True)
    if tool == "exact":
        from ivcore_gp import vecchia

        vecchia.ANCHORS = len(x)
    regressor = ivcore.EmulatorRegressor().fit(x, y)
    return lambda new: regressor.predict(new, return_std=True)


def measure(tool, name, runs):
    problem = PROBLEMS[name]
    small, data = problem.draw(200, 0), problem.draw(runs, 1)
    fit(tool, small.x, small.y, problem.is_noisy)  # Imports and compiles.
    start = time.process_time()
    predict = fit(tool, data.x, data.y, problem.is_noisy)
    seconds = time.process_time() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    mean, sd = predict(data.new_x)
    error = np.sqrt(np.mean((mean - data.new_mean) ** 2)) / data.new_mean.std()
    coverage = np.mean(np.abs(mean - data.new_y) < 1.96 * sd)
    print(
        f"{name:7}{tool:7}{runs:7} runs {seconds:7.1f} s {gigabytes:5.2f} GB  error {error:.2e}  covers {coverage:.3f}",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        for count in sys.argv[3:]:
            measure(sys.argv[1], sys.argv[2], int(count))
    else:
        from ivcore_gp.vecchia import ANCHORS

        sizes = [("ivcore", runs) for runs in (ANCHORS, ANCHORS + 1, 5000, 50_000)]
        for name in PROBLEMS:
            for tool, runs in [*sizes, ("exact", 5000), ("gauss", 50_000), ("matern", 50_000)]:
                subprocess.run([sys.executable, __file__, tool, name, str(runs)], check=True)
