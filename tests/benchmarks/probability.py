"""Probabilities against known answers: `python tests/benchmarks/probability.py [accuracy|rare|speed] [SEEDS]`."""

import one_core  # noqa: F401  # isort: skip

import sys
import time

import numpy as np
import pandas as pd
from scipy import integrate, stats

import ivcore
from ivcore.runs.design import latin_hypercube

RUNS, MONTE_CARLO_RUNS = 40, 400


def fitted(function, ranges, runs, seed):
    low, high = np.array(list(ranges.values()), dtype=float).T
    points = low + (high - low) * latin_hypercube(runs, np.empty((0, len(ranges))), seed)
    table = pd.DataFrame(points, columns=list(ranges))
    results = function(**table)
    inputs = {name: {"range": ends} for name, ends in ranges.items()}
    return ivcore.fit(table.assign(**results), inputs=inputs, outputs=list(results))


def brute_force(holds, draw):
    """From 8 million Sobol points of the function itself, with no ivcore in between."""
    return np.mean([holds(draw(seed)).mean() for seed in range(8)])


def branin(a, b):
    return {"y": (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2 + (10 - 10 / (8 * np.pi)) * np.cos(a) + 10}


def oscillator(mass, stiffness, yields, force, pulse):
    """The margin of an undamped oscillator under a pulse."""
    frequency = np.sqrt(stiffness / mass)
    return {"y": 3 * yields - abs(2 * force / stiffness * np.sin(frequency * pulse / 2))}


def two_outputs(a, b, c):
    return {"y": np.tanh((a + b + c) / 3) + (a + b + c) / 10, "z": np.exp(np.hypot(1, a - b / 2) / 3) * (a - b / 2)}


def sobol(dimensions, seed):
    return stats.qmc.Sobol(dimensions, rng=seed).random(2**20).clip(1e-12)


def problems():
    """Each as its function, ranges, event, distribution and true probability."""
    truth = brute_force(lambda u: branin(15 * u[:, 0] - 5, 15 * u[:, 1])["y"] < 25, lambda seed: sobol(2, seed))
    yield "Branin, 2 uniform inputs", branin, {"a": (-5, 10), "b": (0, 15)}, "y < 25", None, truth

    means = {"mass": 1, "stiffness": 1.1, "yields": 0.4, "force": 1, "pulse": 1}
    sds = {"mass": 0.1, "stiffness": 0.1, "yields": 0.05, "force": 0.2, "pulse": 0.2}
    mean, sd = np.array([list(means.values()), list(sds.values())])
    truth = brute_force(lambda x: oscillator(*x.T)["y"] < 0, lambda seed: mean + sd * stats.norm.ppf(sobol(5, seed)))
    ranges = {name: (means[name] - 3.5 * sds[name], means[name] + 3.5 * sds[name]) for name in means}
    normals = {name: f"normal(mean={means[name]}, sd={sds[name]})" for name in means}
    yield "Oscillator, 5 normal inputs", oscillator, ranges, "y < 0", {"inputs": normals}, truth

    # Both outputs have the sign of a sum of normals, so this is the chance of a quadrant.
    covariance, sums = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]), np.array([[1, 1, 1], [1, -0.5, 0]])
    (first, both), (_, second) = sums @ covariance @ sums.T
    truth = 1 / 4 + np.arcsin(both / np.sqrt(first * second)) / (2 * np.pi)
    given = {"inputs": dict.fromkeys("abc", "normal(mean=0, sd=1)"), "correlations": ["a, b = 0.5"]}
    ranges = dict.fromkeys("abc", (-3.5, 3.5))
    yield "Two outputs, 3 correlated inputs", two_outputs, ranges, "y > 0 and z > 0", given, truth


def rare_problems():
    normals = {"inputs": dict.fromkeys("abc", "normal(mean=0, sd=1)")}
    ranges, level = dict.fromkeys("abc", (-5, 5)), stats.norm.isf(1e-5) * 3**0.5
    yield (
        "Beyond a plane",
        lambda a, b, c: {"y": np.exp((a + b + c) / 4) + a + b + c},
        ranges,
        (f"y > {np.exp(level / 4) + level}"),
        normals,
        1e-5,
    )
    level = stats.chi2(3).isf(1e-5)
    ranges = dict.fromkeys("abc", (-6, 6))
    yield (
        "Outside a sphere",
        lambda a, b, c: {"y": np.sqrt(25 + a * a + b * b + c * c)},
        ranges,
        (f"y > {np.sqrt(25 + level)}"),
        normals,
        1e-5,
    )
    truth = 2 * integrate.quad(lambda a: stats.norm.pdf(a) * stats.norm.sf(9.5 / a), 0, 12)[0]
    yield (
        "Two far corners",
        lambda a, b, c: {"y": a * b + np.sin(a * b / 20)},
        ranges,
        (f"y > {9.5 + np.sin(9.5 / 20)}"),
        normals,
        truth,
    )


def study(cases, runs, seeds):
    for name, function, ranges, event, given, truth in cases:
        rows = []
        for seed in range(seeds):
            emulator = fitted(function, ranges, runs, seed)
            inputs = ivcore.Distribution(emulator.specification, **given or {})
            rows.append(ivcore.probability(emulator, event, inputs, seed=seed).table)
        table = pd.concat(rows)
        rmse = np.sqrt(np.mean((table["probability"] - truth) ** 2))
        held = np.mean((table["lower"] <= truth) & (truth <= table["upper"]))
        print(
            f"{name}: truth {truth:.4g}; RMSE {rmse:.2g} ({rmse / truth:.1%}) from {runs} runs, against "
            f"{np.sqrt(truth * (1 - truth) / MONTE_CARLO_RUNS):.2g} from {MONTE_CARLO_RUNS} of Monte Carlo; "
            f"{held:.0%} of {seeds} intervals hold it; median width {np.median(table['upper'] - table['lower']):.2g}; "
            f"median sampling sd {np.median(table['sampling_sd']):.2g}",
            flush=True,
        )


def speed():
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    _, function, ranges, _, given, _ = list(problems())[1]
    for runs in (40, 200, 1000):
        emulator = fitted(function, ranges, runs, 0)
        for event in ("y < 0", "y < 0", "y < -1.2")[runs > RUNS :]:
            start = time.process_time()
            result = ivcore.probability(emulator, event, given["inputs"])
            seconds = time.process_time() - start
            # What a user would write: the predictive probability at as many random points as give this sampling error.
            peer = GaussianProcessRegressor(RBF(), optimizer=None, alpha=1e-8)
            peer.fit(emulator.record.inputs, emulator.record.components["y"])
            start = time.process_time()
            stats.norm.cdf(0, *peer.predict(np.random.default_rng(0).random((20_000, 5)), return_std=True))
            needed = result.probability * (1 - result.probability) / result.sampling_sd**2
            by_peer = (time.process_time() - start) * needed / 20_000
            print(f"{runs} runs, {result.probability:.2g}: {seconds:.2f} s; scikit-learn would take {by_peer:.3g} s")


if __name__ == "__main__":
    asked, seeds = sys.argv[1:2] or ["accuracy", "rare", "speed"], [int(each) for each in sys.argv[2:]]
    if "accuracy" in asked:
        study(problems(), RUNS, *seeds or [50])
    if "rare" in asked:
        study(rare_problems(), 100, *seeds or [20])
    if "speed" in asked:
        speed()
