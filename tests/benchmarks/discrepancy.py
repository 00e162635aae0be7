"""Measure the discrepancy experiment: against a known second stage, and across five NPZD designs.

    python tests/benchmarks/discrepancy.py known
    python tests/benchmarks/discrepancy.py npzd FOLDER

FOLDER keeps the five studies, so that they are fitted once. Exits with 1 if a target is missed.
"""

import sys
import time
from itertools import combinations, product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import one_core  # noqa: F401
import pandas as pd
from scipy.stats import qmc, spearmanr

import ivcore
from ivcore.analysis.discrepancy import discrepancy
from ivcore.report.demo import RUNS
from ivcore_npzd import Npzd

TOLERANCE, SEEDS = 0.25, range(1, 6)
CORRELATIONS = (0.0, 0.5, 0.8, 0.9, 0.97, 0.999)
SECOND_STAGES = {
    "sum": lambda a, b, c: 2 * a + b + c,
    "difference": lambda a, b, c: 3 * a - 2.5 * b + 0.5 * c,
    "curved": lambda a, b, c: a * b / 3 + np.sin(2 * c) + a,
}


def true_variance(second_stage, processes, name):
    """By quadrature through the function itself, around every run."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    moved = {key: values[:, None] + (key == name) * 0.1 * np.ptp(values) * nodes for key, values in processes.items()}
    outputs, weights = second_stage(**moved), weights / weights.sum()
    return np.mean(outputs**2 @ weights - (outputs @ weights) ** 2)


def known():
    rows = []
    for correlation, (shape, second_stage), seed in product(CORRELATIONS, SECOND_STAGES.items(), SEEDS):
        u, v, w = x = qmc.LatinHypercube(3, rng=seed).random(100).T
        processes = {"a": 2 + u, "b": 2 + correlation * u + np.sqrt(1 - correlation**2) * v, "c": w + 0.5 * w**2}
        runs = dict(zip("uvw", x, strict=True)) | processes | {"y": second_stage(**processes)}
        emulator = ivcore.fit(runs, list("uvw"), list(processes), "y", seed=seed)
        for row in discrepancy(emulator).table.itertuples():
            error = abs(row.variance / true_variance(second_stage, processes, row.process) - 1)
            rows.append((correlation, shape, row.process != "c", bool(row.inseparable_from), error))
    table = pd.DataFrame(rows, columns=["correlation", "shape", "in_pair", "flagged", "error"])
    print(table.groupby(["correlation", "in_pair", "flagged"])["error"].agg(["size", "median", "max"]).round(3))
    missed = table[~table["flagged"] & (table["error"] > TOLERANCE)]
    needless = table[table["flagged"] & (~table["in_pair"] | (table["correlation"] <= 0.8))]
    print(f"Of {len(table)}: {len(missed)} wrong and not flagged, {len(needless)} separable and flagged")
    return missed.empty and needless.empty


def npzd(folder):
    tables, leaders, elements = [], [], ["PON[9]", "PON[106]", "PON[365]"]
    for seed in SEEDS:
        (home := Path(folder, f"npzd-{seed}")).mkdir(parents=True, exist_ok=True)
        (home / "study.toml").write_text(Npzd.example().replace("seed = 1", f"seed = {seed}"), "utf-8")
        study = ivcore.Study.open(home)
        study.run(RUNS)
        emulator, start = study.fit(), time.process_time()
        tables.append(discrepancy(emulator, elements).table.assign(seed=seed))
        print(f"design {seed}: {time.process_time() - start:.2f} s of CPU")
        for penalty in (0.01, 1.0):
            with patch("ivcore.analysis.discrepancy.cloud._THIN", penalty):
                leaders.append(discrepancy(emulator, elements).table.groupby("at").head(1).assign(penalty=penalty))
    print("The largest variance with other penalties:", pd.concat(leaders).value_counts(["penalty", "at", "process"]))
    is_same = True
    for day, rows in pd.concat(tables).groupby("at", sort=False):
        ranks, shares = (rows.pivot_table(column, "process", "seed") for column in ("rank", "share"))
        is_same &= bool((ranks.nunique(axis=1) == 1).all())
        summary = {"ranks": ranks.astype(int).astype(str).agg(" ".join, axis=1)}
        summary |= {name: shares.agg(name, axis=1).round(3) for name in ("mean", "min", "max")}
        least = min(spearmanr(shares[one], shares[other]).statistic for one, other in combinations(SEEDS, 2))
        print(f"\nPON[{day}]\n{pd.DataFrame(summary).sort_values('mean', ascending=False)}")
        print(f"With ties broken by variance, the least rank correlation between two designs is {least:.2f}")
    print(f"The ranks are {'the same' if is_same else 'NOT the same'} across the designs")
    return is_same


if __name__ == "__main__":
    sys.exit(0 if {"known": known, "npzd": npzd}[sys.argv[1]](*sys.argv[2:]) else 1)
