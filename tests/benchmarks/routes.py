"""Held-out error and coverage of the direct, stacked and chained routes, pooled over several splits.

python tests/benchmarks/routes.py [PROBLEM ...]
"""

import sys
import tomllib

import numpy as np
import pandas as pd
from problems import real_table
from scipy.stats import qmc

import ivcore
from ivcore_npzd import Npzd


def npzd(runs):
    simulator, example = Npzd(), tomllib.loads(Npzd.example())
    declared = simulator.declare()

    def split(seed):
        unit = np.vstack([qmc.LatinHypercube(16, rng=seed).random(runs), np.random.default_rng(seed).random((300, 16))])
        points = {
            name: np.interp(u, [0, 1], e.range) for u, (name, e) in zip(unit.T, declared.inputs.items(), strict=True)
        }
        series = simulator.run_batch(points, np.zeros(len(unit), int))
        columns = {f"{name}[{day + 1}]": values[:, day] for name, values in series.items() for day in range(365)}
        table = pd.DataFrame(points | columns)
        return table[:runs], table[runs:]

    days = ["PON[9]", "PON[106]", "PON[365]"]
    return split, list(declared.inputs), example["intermediates"], example["outputs"], days, np.log


def real(name, runs, intermediates, output):
    if not (found := real_table(name)):
        return None
    table, inputs = found

    def split(seed):
        shuffled = table.sample(frac=1, random_state=seed)
        return shuffled[:runs], shuffled[runs:]

    return split, inputs, intermediates, [output], [output], np.asarray


def made(function, runs):
    def split(seed):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(np.vstack([qmc.LatinHypercube(6, rng=random).random(runs), random.random((500, 6))]))
        table.columns = list("abcdef")
        table = table.assign(**dict(zip("uvy", function(table, random), strict=True)))
        return table[:runs], table[runs:]

    return split, list("abcdef"), ["u", "v"], ["y"], ["y"], np.asarray


def nonlinear(x, random):
    u, v = np.sin(2 * x.a + x.b) + x.c * x.d, np.exp(x.e - x.a * x.f)
    return u, v, np.sin(4 * u) * np.cos(2 * v) + u * v


def noise(x, random):
    return *random.normal(size=(2, len(x))), np.sin(3 * x.a + 2 * x.b) + x.c * x.d + np.exp(x.e * x.f)


FLUXES = ["npp_nlim_lnd_sum", "rh_lnd_sum", "fLuc_lnd_sum", "fHarvest_lnd_sum"]
PROBLEMS = {
    "npzd-1000": (npzd(1000), 2),
    "npzd-100": (npzd(100), 5),
    "jules": (real("jules", 270, FLUXES, "nbp_lnd_sum"), 5),
    "heart": (real("heart", 300, ["EDV", "ESV"], "EF"), 3),
    "nonlinear": (made(nonlinear, 200), 5),
    "noise": (made(noise, 100), 5),
}


def compare(problem, splits):
    split, inputs, intermediates, outputs, elements, scale = problem
    squares, inside = {}, {}
    for seed in range(splits):
        fitted, held = split(seed)
        truth = held[elements].to_numpy()
        both, direct = (ivcore.fit(fitted, inputs, names, outputs, seed=seed) for names in (intermediates, []))
        for name, emulator in [("direct", direct), ("stacked", both), ("chained", both)]:
            predicted = emulator.predict(held, elements, "chained" if name == "chained" else "stacked")
            errors = (scale(predicted.mean) - scale(truth)) / scale(truth).std(axis=0)
            squares.setdefault(name, []).append(np.mean(errors**2, axis=0))
            inside.setdefault(name, []).append(np.mean((predicted.lower <= truth) & (truth <= predicted.upper), axis=0))
    errors = {name: np.sqrt(np.mean(values, axis=0)) for name, values in squares.items()}
    for name, error in errors.items():
        ratio, coverage = np.exp(np.log(error / errors["direct"]).mean()), np.mean(inside[name], axis=0)
        print(f"  {name:8} error {error.round(4)}, {ratio:.2f} of direct; coverage {coverage.round(3)}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or PROBLEMS:
        print(name)
        if PROBLEMS[name][0]:
            compare(*PROBLEMS[name])
