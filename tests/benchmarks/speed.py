"""Fitting and predicting beside the peers, on one core, on problems that the defaults were not tuned on.

python tests/benchmarks/speed.py [fit] [predict] [linked] [scale]
"""

import one_core  # noqa: I001

import os
import sys
import tempfile
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import peers
from problems import UNSEEN
from scipy.linalg.blas import dtrmm

import ivcore

POINTS = 8000
BATCHES = (250, 1000, 4000)


def timed(work, repeats=3, clock=time.process_time):
    """The best time, and the result. Slow work is not repeated."""
    best = np.inf
    for _ in range(repeats):
        started = clock()
        result = work()
        best = min(best, clock() - started)
        if best > 2:
            break
    return best, result


def show(rows):
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format), "\n", flush=True)


def error(data, mean):
    return np.sqrt(np.mean((mean - data.new_mean) ** 2) / data.new_mean.var())


def fitting():
    rows = []
    for problem in [problem for problem in UNSEEN if problem.runs >= 200]:
        data, row = problem.design(0), {"problem": problem.name, "runs": problem.runs}
        of_peer = partial(peers.fit, x=data.x, y=data.y, is_noisy=problem.is_noisy)
        row["default s"] = timed(partial(ivcore.EmulatorRegressor().fit, data.x, data.y))[0]
        row["x scikit-learn"] = timed(partial(of_peer, "scikit-learn", "gauss"), 1)[0] / row["default s"]
        if problem.runs >= 500:
            row["plain s"], plain = timed(
                partial(ivcore.EmulatorRegressor(options={"search": False}).fit, data.x, data.y)
            )
            seconds, predict = timed(partial(of_peer, "pylibkriging", "gauss"))
            row["x pylibkriging"] = seconds / row["plain s"]
            row["error over its"] = error(data, plain.predict(data.new_x)) / error(data, predict(data.new_x, False)[0])
        rows.append(row)
    show(rows)


def in_batches(predict, points, size, with_sd):
    return [predict(points[start : start + size], with_sd) for start in range(0, len(points), size)]


def seconds_a_point(predict, points, with_sd):
    """At its best batch size. A slow peer gets fewer points."""
    few = timed(partial(predict, points[:100], with_sd), 2)[0]
    points = points if few < 0.005 else points[:500]
    return min(timed(partial(in_batches, predict, points, size, with_sd))[0] for size in BATCHES) / len(points)


def predicting():
    rows = []
    for problem in [problem for problem in UNSEEN if problem.runs in (30, 60, 200, 500, 1000)]:
        data, points = problem.design(0), np.random.default_rng(0).random((POINTS, problem.inputs))
        regressor = ivcore.EmulatorRegressor().fit(data.x, data.y)
        with tempfile.TemporaryDirectory() as folder:
            regressor.emulator_.save(f"{folder}/emulator.zarr")
            regressor.emulator_ = ivcore.load(f"{folder}/emulator.zarr")
        # egobox takes minutes to fit the largest, and is never the fastest predictor on the others.
        names = [name for name in peers.PEERS if name != "egobox" or problem.runs <= 200]
        rivals = {name: peers.fit(name, "gauss", data.x, data.y, problem.is_noisy) for name in names}
        row = {"problem": problem.name, "runs": problem.runs}
        for with_sd, label in [(False, "mean"), (True, "mean, sd")]:
            ours = timed(partial(regressor.predict, points, with_sd), 7)[0] / POINTS
            fastest = min(seconds_a_point(rival, points, with_sd) for rival in rivals.values())
            row |= {f"{label} /s": 1 / ours, f"x peer ({label})": fastest / ours}
        triangle, block = np.ones((problem.runs, problem.runs), order="F"), np.zeros((problem.runs, 2000), order="F")
        row["of dtrmm"] = timed(partial(dtrmm, 1.0, triangle, block, overwrite_b=True))[0] / 2000 / ours
        singly = [
            timed(partial(in_batches, f, points[:500], 1, False), 7)[0]
            for f in (regressor.predict, rivals["scikit-learn"])
        ]
        rows.append(row | {"one point us": singly[0] / 500 * 1e6, "x scikit-learn": singly[1] / singly[0]})
    show(rows)


def two_stages(x):
    fluxes = np.column_stack([np.sin(2 * x[:, 0] + x[:, 1]) + x[:, 2] * x[:, 3], np.exp(x[:, 4] - x[:, 0] * x[:, 5])])
    return fluxes, np.sin(4 * fluxes[:, 0]) * np.cos(2 * fluxes[:, 1]) + fluxes[:, 0] * fluxes[:, 1]


def linked():
    import dgpsi

    x, new = np.split(np.random.default_rng(0).random((200 + POINTS, 6)), [200])
    (fluxes, y), truth = two_stages(x), two_stages(new)[1]
    names = list("abcdef")
    runs = pd.DataFrame(x, columns=names).assign(u=fluxes[:, 0], v=fluxes[:, 1], y=y)
    emulator = ivcore.fit(runs, names, ["u", "v"], ["y"])
    first = [dgpsi.container(peers.dgpsi_model(x, u, "gauss", False).export(), np.arange(6)) for u in fluxes.T]
    second = dgpsi.container(peers.dgpsi_model(fluxes, y, "gauss", False).export(), np.arange(2))
    chain = dgpsi.lgp([first, [second]])
    theirs, (means, _) = timed(partial(chain.predict, new[:1000]))
    rows = [
        {"model": "dgpsi", "points /s": 1000 / theirs, "error": np.std(means[0].ravel() - truth[:1000]) / truth.std()}
    ]
    for route, count in [("stacked", POINTS), ("chained", 1000)]:
        seconds, predicted = timed(partial(emulator.predict, new[:count], route=route))
        wrong = np.std(predicted.mean[:1000, 0] - truth[:1000]) / truth.std()
        rows.append(
            {"model": route, "points /s": count / seconds, "error": wrong, "x dgpsi": count / seconds * theirs / 1000}
        )
    show(rows)


def scale():
    data = next(problem for problem in UNSEEN if problem.name == "Dette8D").design(0)
    emulator = ivcore.EmulatorRegressor().fit(data.x, data.y).emulator_
    points = np.random.default_rng(0).random((10_000_000, 8))
    tracemalloc.start()
    predicted = emulator.predict(pd.DataFrame(points, columns=emulator.space.names, copy=False))
    results = 6 * predicted.mean.nbytes + predicted.outside.nbytes
    print(f"10 million points: {(tracemalloc.get_traced_memory()[1] - results) / 1e6:.0f} MB beyond points and results")
    tracemalloc.stop()

    x = points[:1000]
    many = np.sin(x @ np.random.default_rng(1).uniform(0, 2, (8, 8))) + x[:, :1]
    jobs = {
        "means": partial(emulator.median, points[:3_000_000]),
        "means and sds": partial(emulator.predict, points[:1_000_000]),
        "fitting 8 blocks": partial(ivcore.EmulatorRegressor().fit, x, many),
    }
    for name, job in jobs.items():
        seconds = []
        for cores in (os.sched_getaffinity(0), one_core.ALL_CORES):
            before = os.sched_getaffinity(0)
            os.sched_setaffinity(0, cores)
            seconds.append(timed(job, clock=time.perf_counter)[0])
            os.sched_setaffinity(0, before)
        print(f"{name}: {len(one_core.ALL_CORES)} cores give {seconds[0] / seconds[1]:.2f} times one")


if __name__ == "__main__":
    parts = {"fit": fitting, "predict": predicting, "linked": linked, "scale": scale}
    for part in sys.argv[1:] or parts:
        parts[part]()
