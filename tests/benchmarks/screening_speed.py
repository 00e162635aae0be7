"""Screening points, beside scikit-learn's Gaussian process with the implausibility in NumPy. One core.

python tests/benchmarks/screening_speed.py
"""

import one_core  # noqa: F401  isort: skip

import time

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

import ivcore
from ivcore.analysis.matching import Region, Wave
from ivcore.schema.beliefs import Beliefs

INPUTS, SD = 8, 0.05
# The batch size at which scikit-learn is quickest.
PEER_BATCH = 500


def simulate(x):
    turns = np.random.default_rng(0).normal(size=(2, INPUTS, 5))
    return np.sin(x @ turns[0]) + np.tanh((x - 0.5) @ turns[1])


def rate(screen, points):
    seconds = []
    for _ in range(3):
        start = time.process_time()
        screen(points)
        seconds.append(time.process_time() - start)
    return len(points) / min(seconds)


def compare(runs):
    rng = np.random.default_rng(1)
    x, points, names = rng.random((runs, INPUTS)), rng.random((200_000, INPUTS)), [f"x{k}" for k in range(INPUTS)]
    y, observed = simulate(x), simulate(np.full((1, INPUTS), 0.4))[0]
    outputs = [f"y{k}" for k in range(y.shape[1])]
    table = pd.DataFrame(np.hstack([x, y]), columns=names + outputs)
    emulator = ivcore.fit(table, {name: {"range": (0, 1)} for name in names}, [], outputs)
    # The peer's time to predict does not depend on its lengths, so they are not fitted.
    peers = [GaussianProcessRegressor(RBF([1.0] * INPUTS), alpha=1e-8, optimizer=None).fit(x, each) for each in y.T]
    for count in (1, 3, 5):
        seen = [{"element": name, "value": value, "sd": SD} for name, value in zip(outputs, observed, strict=True)]
        region = Region(emulator.space, [Wave.checked(emulator, Beliefs.parse({"observations": seen[:count]}))])

        def by_peer(points, count=count):
            for batch in np.split(points, len(points) // PEER_BATCH):
                mean, sd = np.transpose([peer.predict(batch, return_std=True) for peer in peers[:count]], (1, 2, 0))
                np.less_equal(np.max(abs(observed[:count] - mean) / np.hypot(sd, SD), axis=1), 3)

        ours, theirs = rate(region.contains, points), rate(by_peer, points[: 2_000_000 // runs])
        print(
            f"{runs} runs, {count} elements, {region.contains(points).mean():.2%} kept: {ours:,.0f} points/s, "
            f"scikit-learn {theirs:,.0f}: {ours / theirs:.1f} times",
            flush=True,
        )


if __name__ == "__main__":
    compare(200)
    compare(1000)
