"""Held-out error and coverage of the default emulator beside the peers', pooled over three designs a problem.

    python tests/benchmarks/accuracy.py [tuning] [few] [unseen] [peers-only]

The peers take about half an hour. Their errors are seeded, so they are kept in `.bench/`; delete it to redo them.
"""

import one_core  # noqa: F401, I001

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from problems import FEW_RUNS, TUNING, UNSEEN

import ivcore

DESIGNS = 3
KEPT = Path(__file__).parents[2] / ".bench"
# On larger problems, only the set-ups that lead on the first design go on to the others.
MOST_RUNS_FOR_ALL, LEADERS = 200, 3


def scores(data, mean, lower, upper):
    squared_error = np.mean((mean - data.new_mean) ** 2) / data.new_mean.var()
    return [float(np.nan_to_num(squared_error, nan=1e9)), float(np.mean((lower <= data.new_y) & (data.new_y <= upper)))]


def of_peer(problem, setup, seed):
    path = KEPT / f"{problem.name} {problem.runs} {' '.join(setup)} {seed}.json"
    if not path.exists():
        data = problem.design(seed)
        try:
            mean, sd = peers.fit(*setup, data.x, data.y, problem.is_noisy)(data.new_x)
            found = scores(data, mean, mean - 1.96 * sd, mean + 1.96 * sd)
        except (RuntimeError, ValueError) as error:
            print(f"{setup} fails on {problem.name}: {error}", file=sys.stderr)
            found = [1e9, 0.0]
        KEPT.mkdir(exist_ok=True)
        path.write_text(json.dumps(found))
    return json.loads(path.read_text())


def best_peer(problem):
    setups = sorted(peers.SETUPS, key=lambda setup: of_peer(problem, setup, 0))
    setups = setups if problem.runs <= MOST_RUNS_FOR_ALL else setups[:LEADERS]
    pooled = {setup: np.mean([of_peer(problem, setup, seed) for seed in range(DESIGNS)], axis=0) for setup in setups}
    best = min(pooled, key=lambda setup: pooled[setup][0])
    return {"best peer": " ".join(best), "its error": np.sqrt(pooled[best][0]), "its coverage": pooled[best][1]}


def ours(problem):
    found, seconds = [], []
    for seed in range(DESIGNS):
        data, started = problem.design(seed), time.process_time()
        regressor = ivcore.EmulatorRegressor().fit(data.x, data.y)
        seconds.append(time.process_time() - started)
        predicted = regressor.emulator_.predict(data.new_x)
        found.append(scores(data, predicted.median[:, 0], predicted.lower[:, 0], predicted.upper[:, 0]))
    squared_error, coverage = np.mean(found, axis=0)
    return {"error": np.sqrt(squared_error), "coverage": coverage, "seconds": np.median(seconds)}


def report(problems):
    described = [{"problem": p.name, "kind": p.kind, "inputs": p.inputs, "runs": p.runs} for p in problems]
    table = pd.DataFrame([row | ours(p) | best_peer(p) for row, p in zip(described, problems, strict=True)])
    table["ratio"] = table.error / table["its error"]
    print(table.to_string(index=False, float_format="{:.3g}".format))
    logs, covered = np.log(table.ratio), table.coverage[table.runs >= 10 * table.inputs]
    print(f"ratio on smooth problems {np.exp(logs[[p.is_smooth for p in problems]].mean()):.2f} (target 0.5)")
    print(f"ratio over all {np.exp(logs.mean()):.2f} (target 0.75), worst {table.ratio.max():.2f} (target 1.15)")
    print(f"coverage with 10 runs an input {covered.min():.3f} to {covered.max():.3f} (target 0.90 to 0.99)\n")


if __name__ == "__main__":
    halves = {"tuning": TUNING, "few": FEW_RUNS, "unseen": UNSEEN}
    for half in [half for half in halves if half in sys.argv] or halves:
        print(half)
        if "peers-only" in sys.argv:
            for problem in halves[half]:
                print(problem.name, best_peer(problem), f"{time.process_time():.0f} s", flush=True)
        else:
            report(halves[half])
