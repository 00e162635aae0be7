"""One of the demo's blocks beside scikit-learn's Gaussian process, on one core; then two threads against one.

python tests/benchmarks/block_speed.py [RUNS]
"""

import sys
import time
import warnings

import numpy as np
from scipy.stats import qmc
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from ivcore import Training
from ivcore.parallel import one_blas_thread, thread_map
from ivcore_gp import GaussianProcess
from ivcore_npzd import Npzd
from ivcore_npzd.declaration import INPUTS

DAYS = np.array([1, 40, 172, 365])
POINTS = 20_000


def log_grazing(unit):
    points = {name: np.interp(unit[:, k], [0, 1], entry.range) for k, (name, entry) in enumerate(INPUTS.items())}
    return np.log(Npzd().run_batch(points, np.zeros(len(unit), int))["pz"][:, DAYS - 1])


def timed(function, repeats=3, clock=time.process_time):
    """The least time, by default on the CPU, and the result."""
    times = []
    for _ in range(repeats):
        began = clock()
        result = function()
        times.append(clock() - began)
    return min(times), result


def in_batches(function, points):
    """The time at the best of a few batch sizes."""
    return min(
        timed(lambda size=size: [function(points[i : i + size]) for i in range(0, len(points), size)], 2)[0]
        for size in (100, 500, 2000)
    )


def main(runs):
    d = len(INPUTS)
    x, points = qmc.LatinHypercube(d, rng=0).random(runs), np.random.default_rng(1).random((POINTS, d))
    y, truth = log_grazing(x), log_grazing(points[:500])
    truth, y = (truth - y.mean(axis=0)) / y.std(axis=0), (y - y.mean(axis=0)) / y.std(axis=0)
    training, backend = Training(x, y), GaussianProcess()
    kernel = ConstantKernel() * RBF(np.ones(d)) + WhiteKernel(1e-4, (1e-10, 1))
    warnings.simplefilter("ignore", ConvergenceWarning)

    with one_blas_thread():
        our_fit, block = timed(lambda: backend.fit(training))
        their_fit, peer = timed(lambda: GaussianProcessRegressor(kernel).fit(x, y), 1)
        few = points[:4000]
        rows = {
            "fit": (our_fit, their_fit),
            f"{POINTS:,} means": (timed(lambda: block.mean(points))[0], in_batches(peer.predict, points)),
            "4,000 means and sds": (
                timed(lambda: block.predict(few))[0],
                in_batches(lambda batch: peer.predict(batch, return_std=True), few),
            ),
            "1,000 means, one a call": tuple(
                timed(lambda mean=mean: [mean(point) for point in points[:1000, None]])[0]
                for mean in (block.mean, peer.predict)
            ),
        }
    print(f"log pz on days {DAYS.tolist()}, {runs} runs: {block.describe()}")
    print(f"{'seconds':26}{'ivcore':>10}{'scikit-learn':>14}{'ratio':>8}")
    for task, (ours, theirs) in rows.items():
        print(f"{task:26}{ours:10.4f}{theirs:14.4f}{theirs / ours:8.1f}")
    for name, mean in ("ivcore", block.mean), ("scikit-learn", peer.predict):
        print(f"RMSE / sd, {name}:", np.sqrt(np.mean((mean(points[:500]) - truth) ** 2, axis=0)).round(4))

    jobs = {"fit": (backend.fit, training), "mean": (block.mean, points), "mean and sd": (block.predict, few)}
    for task, (function, argument) in jobs.items():
        one, two = (
            timed(lambda n=n, f=function, a=argument: thread_map(f, [a] * n), 5, time.perf_counter)[0] for n in (1, 2)
        )
        print(f"two threads over one, {task}: {2 * one / two:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
