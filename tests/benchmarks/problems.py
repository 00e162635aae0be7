"""The problems on which ivcore meets its peers. The defaults were tuned on `TUNING` and `FEW_RUNS`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import uqtestfuns
from scipy.stats import qmc

from ivcore_npzd import Npzd

TEST_POINTS = 2000


@dataclass(frozen=True)
class Data:
    """Inputs lie in the unit cube."""

    x: np.ndarray
    y: np.ndarray
    new_x: np.ndarray
    new_y: np.ndarray
    """What intervals should cover."""
    new_mean: np.ndarray
    """What errors are measured against: `new_y` without any added noise."""


@dataclass(frozen=True)
class Problem:
    name: str
    kind: str
    inputs: int
    runs: int
    draw: Callable[[int, int], Data]
    """From a number of runs and a seed."""

    def design(self, seed):
        return self.draw(self.runs, seed)

    @property
    def is_smooth(self):
        return self.kind in ("smooth", "oscillating", "inactive")

    @property
    def is_noisy(self):
        return self.kind in ("noisy", "real")


def formula(name, kind, inputs, runs, function):
    def draw(count, seed):
        random = np.random.default_rng(seed)
        x, new_x = qmc.LatinHypercube(inputs, rng=random).random(count), random.random((TEST_POINTS, inputs))
        y, new_mean = function(x), function(new_x)
        noise = 0.15 * new_mean.std() * (kind == "noisy")
        new_y = new_mean + noise * random.normal(size=TEST_POINTS)
        return Data(x, y + noise * random.normal(size=count), new_x, new_y, new_mean)

    return Problem(name, kind, inputs, runs, draw)


def published(name, kind, runs, *dimension):
    """A function of uqtestfuns, uniform over the box that holds each input's central 99.8%."""
    function = getattr(uqtestfuns, name)(*dimension)
    low, high = np.array([marginal.icdf(np.array([0.001, 0.999])) for marginal in function.prob_input.marginals]).T
    return formula(name, kind, len(low), runs, lambda unit: function(low + unit * (high - low)))


def npzd(variable, day, runs, scale=lambda values: values):
    simulator = Npzd()
    ranges = {name: entry.range for name, entry in simulator.declare().inputs.items()}

    def function(unit):
        points = {name: low + u * (high - low) for u, (name, (low, high)) in zip(unit.T, ranges.items(), strict=True)}
        return scale(simulator.run_batch(points, np.zeros(len(unit), int))[variable][:, day - 1])

    return formula(f"NPZD {variable}[{day}]", "smooth", len(ranges), runs, function)


def real_table(name):
    """The heart model's runs or JULES's level 1a, with the names of its inputs; None without IVCORE_REAL_DATA."""
    if not (folder := os.environ.get("IVCORE_REAL_DATA")):
        return None
    if name == "heart":
        table = pd.concat([pd.read_csv(Path(folder, "rat-heart", f"{part}.csv")) for part in ("train", "test")])
        return table.reset_index(drop=True), list(table.columns[:16])
    table = pd.read_csv(Path(folder, "jules", "wave00.csv"))
    share = (table - table.min()) / (table.max() - table.min())
    table = table[table.nbp_lnd_sum.notna() & (share.f0_io < 0.9) & (share.b_wl_io > 0.15)]
    return table.reset_index(drop=True), list(table.columns[:32])


def real(name, output, runs):
    if not (found := real_table(name)):
        return []
    table, inputs = found
    x, y = table[inputs].to_numpy(), table[output].to_numpy()
    x = (x - x.min(axis=0)) / np.ptp(x, axis=0)

    def draw(count, seed):
        fitted, held = np.split(np.random.default_rng(seed).permutation(len(x)), [count])
        return Data(x[fitted], y[fitted], x[held], y[held], y[held])

    return [Problem(f"{name} {output}", "real", len(inputs), runs, draw)]


def fractal(x):
    """Waves whose heights halve as their lengths do: continuous, and rough at every scale that a design resolves."""
    return sum(0.5**k * np.cos(2**k * 3 * (x @ [np.cos(2.4 * k), np.sin(2.4 * k)]) + k) for k in range(9))


TUNING = [
    published("Franke1", "smooth", 30),
    published("GenzCornerPeak", "smooth", 80, 5),
    published("Sulfur", "smooth", 90),
    published("Piston", "smooth", 100),
    published("Borehole", "smooth", 200),
    published("Ishigami", "oscillating", 150),
    published("Ackley", "rough", 200, 2),
    published("Friedman10D", "noisy", 200),
    published("Welch20D", "inactive", 200),
    published("SobolG", "kink", 300, 6),
    published("RobotArm", "oscillating", 300),
    npzd("pz", 172, 300, np.log),
    *real("heart", "EF", 300),
]

FEW_RUNS = [
    *(published(f"Franke{k}", "smooth", 30) for k in range(2, 7)),
    *(published(name, "smooth", 30) for name in ("McLainS2", "McLainS3", "Cheng2D", "Alemazkoor2D", "DetteExp")),
    published("CurrinSine", "smooth", 10),
    published("Forrester1D", "smooth", 12),
    published("DetteCurved", "smooth", 30),
    published("GenzGaussian", "smooth", 40, 4),
    published("GenzProductPeak", "smooth", 40, 3),
    published("Friedman6D", "smooth", 60),
    formula("waves", "oscillating", 2, 30, lambda x: 3 + np.sin(6 * x[:, 0]) * np.cos(4 * x[:, 1]) + x[:, 0]),
    formula("cliff", "smooth", 2, 30, lambda x: np.tanh(9 * (x[:, 1] - x[:, 0])) + 1),
]

UNSEEN = [
    published("LimNonPoly", "smooth", 30),
    published("OTLCircuit", "smooth", 60),
    published("Dette8D", "smooth", 200),
    published("GenzOscillatory", "oscillating", 120, 3),
    published("Flood", "noisy", 200),
    published("OTLCircuit20D", "inactive", 200),
    formula("fractal", "rough", 2, 300, fractal),
    *real("jules", "npp_nlim_lnd_sum", 270),
    *real("heart", "PeakP", 400),
    published("WingWeight", "smooth", 500),
    npzd("dn", 121, 1000),
    published("GenzContinuous", "kink", 2000, 3),
]
