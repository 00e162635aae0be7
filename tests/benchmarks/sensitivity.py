"""Sensitivity against closed forms, on NPZD, and beside SALib on scikit-learn's Gaussian processes, on one core.

    python tests/benchmarks/sensitivity.py [accuracy] [coverage] [shapley] [npzd] [timing] [--demo FOLDER]

FOLDER keeps the demo's study from one use to the next. Exits with 1 if a target is missed.
"""

import one_core  # noqa: F401, I001

import argparse
import sys
import tempfile
import time
import warnings
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
from paper_study import report
from SALib.analyze import sobol as salib
from SALib.sample.sobol import sample
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import ivcore
from ivcore.analysis.sensitivity import IDLE, NOTABLE, sobol
from ivcore.analysis.shapley import shares
from ivcore.report.demo import RUNS, demo_study

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from closed_forms import ISHIGAMI, LINEAR_PLUS_INTERACTION, exact_shapley

PROBLEMS = ISHIGAMI, LINEAR_PLUS_INTERACTION
SEEDS, PEER_SEEDS, TUNING_RUNS = 40, 6, 150


def misses(problem, runs, seeds):
    """(seeds, inputs, 2) distances of the first-order and total indices from the truth, and their errors."""
    tables = [ivcore.sensitivity(problem.emulator(runs, seed)).table for seed in range(seeds)]
    found = np.array([table[["first", "total", "first_error", "total_error"]] for table in tables])
    return abs(found[..., :2] - np.transpose([problem.first, problem.total])), found[..., 2:]


def accuracy(_):
    for problem in PROBLEMS:
        worst = misses(problem, 300, 5)[0].max()
        yield report(f"{problem.name}, 300 runs, 5 seeds: worst miss {worst:.4f} (at most 0.02)", worst <= 0.02)


def coverage(_):
    for problem in PROBLEMS:
        missed, errors = misses(problem, 40, SEEDS)
        held = missed <= errors
        text = f"{problem.name}, 40 runs, {SEEDS} seeds: {held.mean():.1%} of intervals hold the truth (at least 85%)"
        text += f"; least for one index {held.mean(axis=0).min():.0%}; mean miss {missed.mean():.2g}"
        yield report(f"{text}, mean half-width {errors.mean():.2g}", held.mean() >= 0.85)


def shapley(_):
    worst = gap = 0
    for seed in range(20):
        random, size = np.random.default_rng(seed), 3 + seed % 6
        root, weights = random.normal(size=(size, size)) + random.normal(size=size), random.normal(size=size)
        points, groups = random.normal(size=(8000, size)) @ root.T, [[index] for index in range(size)]
        signal = points @ weights
        # Noise takes a fifth of the variance, so 0.8 is there to be explained.
        found = shares(points, groups, (signal + 0.5 * signal.std() * random.normal(size=8000))[:, None])
        worst = max(worst, abs(found.shapley[0] - 0.8 * np.array(exact_shapley(root @ root.T, weights, groups))).max())
        gap = max(gap, abs(found.shapley.sum() - 0.8))
    yield report(f"Shapley shares, 20 problems: worst miss {worst:.4f} (at most 0.03)", worst <= 0.03)
    yield report(f"their sum is within {gap:.4f} of the explained share (at most 0.03)", gap <= 0.03)


@cache
def demo(folder):
    study = demo_study(folder)
    if study.status().emulator != "current":
        study.run(RUNS)
        study.fit()
    return study, ivcore.sensitivity(study.emulator, ["PON[9]", "PON[106]", "PON[365]"])


def npzd(folder):
    result = demo(folder)[1]
    greatest = result.greatest.query("variable != 'PON'").groupby("input")["total"].max()
    yield report(f"eta: greatest total {greatest['eta']:.4f} (under {IDLE})", "eta" in result.inactive)
    pon = result.table.query("variable == 'PON'").pivot(index="at", columns="input")
    for day in ("9", "106", "365"):
        first = pon["first"].loc[day]
        yield report(f"PON[{day}] is led by {first.idxmax()}, with {first.max():.2f}", first.idxmax() == "mu_P")
    for name in ("w_s", "mu_D"):
        early = pon["total"].loc[["9", "106"], name].max()
        text = f"{name}: total up to {greatest[name]:.2f} in a flux, and {early:.3f} in PON on days 9 and 106"
        yield report(text, greatest[name] >= 0.5 and early < NOTABLE)


def timed(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def processes(study, responses):
    """One for each variable, which suits the peer better than one for each component."""
    x = study.emulator.space.to_unit(study.runs[list(responses.inputs)].to_dataframe().to_numpy(dtype=float))
    y, owners = responses.at(responses.from_unit(x)), np.array([each.variable for each in responses.elements])
    for name in dict.fromkeys(owners):
        options, own = {"alpha": 1e-5, "normalize_y": True}, y[:, owners == name]
        tuned = GaussianProcessRegressor(ConstantKernel() * RBF(np.full(x.shape[1], 3.0), (0.1, 100)), **options)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            tuned.fit(x[:TUNING_RUNS], own[:TUNING_RUNS])
        yield GaussianProcessRegressor(tuned.kernel_, optimizer=None, **options).fit(x, own)


def by_salib(predict, inputs, rows, seed):
    """(elements, inputs, 2), without SALib's bootstrap."""
    problem = {"num_vars": inputs, "names": list(map(str, range(inputs))), "bounds": [[0, 1]] * inputs}
    unit = sample(problem, rows, calc_second_order=False, seed=seed)
    values = np.vstack([predict(chunk) for chunk in np.array_split(unit, len(unit) // 1000)])
    found = [salib.analyze(problem, y, calc_second_order=False, num_resamples=2) for y in values.T]
    return np.array([np.column_stack([each["S1"], each["ST"]]) for each in found])


def timing(folder):
    study = demo(folder)[0]
    whole, result = timed(lambda: ivcore.sensitivity(study.emulator))
    responses, inputs = result.responses, len(result.inputs)
    ours, repeats = timed(lambda: sobol.of_inputs(inputs).repeated(responses))
    error = np.sqrt(np.var(repeats, axis=0, ddof=1).mean() / len(repeats))
    print(f"  {len(result.elements)} components: {ours:.2f} s, sampling error {error:.4f}; in full {whole:.2f} s")
    # Both errors are of sampling one function, so the peer is not charged for a poorer fit. It gets 20% of slack.
    for rows in (2**power for power in count(11)):
        found = [by_salib(lambda u: responses.at(responses.from_unit(u)), inputs, rows, s) for s in range(PEER_SEEDS)]
        their_error = np.sqrt(np.var(found, axis=0, ddof=1).mean())
        print(f"  SALib, {rows} rows: sampling error {their_error:.4f}")
        if their_error <= 1.2 * error:
            break
    fitted = list(processes(study, responses))

    def predict(unit):
        return np.column_stack([each.predict(unit) for each in fitted])

    theirs = timed(lambda: by_salib(predict, inputs, rows, 0))[0]
    yield report(f"SALib on scikit-learn takes {theirs:.1f} s, {theirs / ours:.1f} times ours", theirs >= 3 * ours)


def main():
    parts = {part.__name__: part for part in (accuracy, coverage, shapley, npzd, timing)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--demo", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = [met for name in arguments.parts for met in parts[name](arguments.demo or Path(scratch, "demo"))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
