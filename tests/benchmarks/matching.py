"""History matching against known answers.

    IVCORE_REAL_DATA=FOLDER python tests/benchmarks/matching.py [pieces] [sir] [jules]

FOLDER holds `sir/wave0.csv` and `jules/wave00.csv`; without it those two are skipped. Exits with 1 on a miss.
"""

import math
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import ivcore
from ivcore.analysis.matching import Region, Wave, match
from ivcore.analysis.sampler import Estimate, explore
from ivcore.emulation.blocks import folds
from ivcore.schema.beliefs import Beliefs

DATA = os.environ.get("IVCORE_REAL_DATA")


def report(text, met):
    print(f"{text}: {'met' if met else 'MISSED'}", flush=True)
    return met


def pieces(seeds=10):
    """Two balls in 10 inputs, which fill 1e-8 together."""
    radius = (0.5e-8 * math.factorial(5) / math.pi**5) ** 0.1

    def score(points):
        return np.minimum(*(np.linalg.norm(points - centre, axis=1) for centre in (0.25, 0.7))) / radius

    found = [explore(score, 1, Estimate.of_cube(10, seed), seed) for seed in range(seeds)]
    ratios = np.array([each.volume / 1e-8 for each in found])
    shares = np.array([np.mean(each.points.mean(axis=1) < 0.5) for each in found])
    text = f"pieces: volume {ratios.min():.2f} to {ratios.max():.2f} of the truth (sd {ratios.std(ddof=1):.2f}, "
    text += f"stated {found[0].error / found[0].volume:.2f}); first piece {shares.min():.2f} to {shares.max():.2f}"
    return report(text, (abs(np.log2(ratios)) < 1).all() and (abs(shares - 0.5) < 0.15).all())


def solve_sir(points, steps=100):
    infection, recovery, waning = points.T

    def slope(state):
        flows = infection * state[0] * state[1] / 1000, recovery * state[1], waning * state[2]
        return np.array([flows[2] - flows[0], flows[0] - flows[1], flows[1] - flows[2]])

    state, step = np.outer([950.0, 50, 0], np.ones(len(points))), 10 / steps
    for _ in range(steps):
        first = slope(state)
        second = slope(state + step / 2 * first)
        third = slope(state + step / 2 * second)
        state = state + step / 6 * (first + 2 * second + 2 * third + slope(state + step * third))
    return state


def sir():
    ranges = {"aSI": (0.1, 0.8), "aIR": (0, 0.5), "aSR": (0, 0.05)}
    constraints = [{"element": "nS", "min": 580, "max": 651}, {"element": "nR", "min": 199, "max": 221}]
    beliefs = Beliefs.parse({"constraints": constraints, "observations": [{"element": "nI", "value": 169, "sd": 8.45}]})
    runs = pd.read_csv(Path(DATA, "sir", "wave0.csv"))[:30]
    emulator = ivcore.fit(runs, {name: {"range": ends} for name, ends in ranges.items()}, [], ["nS", "nI", "nR"])
    points = emulator.space.from_unit(np.random.default_rng(0).random((400_000, 3)))
    s, i, r = np.hstack([solve_sir(part) for part in np.split(points, 80)])
    is_good = (abs(s - 615.5) <= 35.5) & (abs(i - 169) <= 3 * 8.45) & (abs(r - 210) <= 11)
    found = match(Region(emulator.space), emulator, beliefs)
    lost = 1 - found.region.contains(points[is_good]).mean()
    print(*found.sentences, sep="\n")
    text = f"SIR: {lost:.2%} of good points lost, {found.region.volume:.2%} left (truth {is_good.mean():.2%})"
    return report(text, lost <= 0.02 and found.region.volume <= 0.01)


def jules():
    runs = pd.read_csv(Path(DATA, "jules", "wave00.csv"))
    inputs = {name: {"range": (runs[name].min(), runs[name].max())} for name in runs.columns[:32]}
    runs, year = runs.dropna(subset="nbp_lnd_sum"), 31536000
    ranges = {
        "nbp_lnd_sum": (0, None),
        "npp_nlim_lnd_sum": (35e12 / year, 80e12 / year),
        "cSoil_lnd_sum": (750e12, 3000e12),
        "cVeg_lnd_sum": (300e12, 800e12),
    }
    beliefs = Beliefs.parse({"constraints": [{"element": k, "min": v[0], "max": v[1]} for k, v in ranges.items()]})
    is_good = np.all([runs[name].between(low, high or np.inf) for name, (low, high) in ranges.items()], axis=0)
    fluxes = ["npp_nlim_lnd_sum", "rh_lnd_sum", "fLuc_lnd_sum", "fHarvest_lnd_sum"]
    stays = np.zeros(len(runs), dtype=bool)
    for held in folds(runs[list(inputs)].to_numpy(), 5, 0):
        emulator = ivcore.fit(runs[~held], inputs, fluxes, [name for name in ranges if name not in fluxes])
        stays[held] = Region(emulator.space, [Wave.checked(emulator, beliefs)]).contains(runs[held])
    lost = np.sum(is_good & ~stays)
    text = f"JULES: {lost} of {is_good.sum()} acceptable runs lost, {1 - stays[~is_good].mean():.0%} of the others"
    return report(text, lost <= 2)


if __name__ == "__main__":
    studies = {study.__name__: study for study in [pieces, *([sir, jules] if DATA else [])]}
    results = [studies[name]() for name in sys.argv[1:] or studies]
    sys.exit(not all(results))
