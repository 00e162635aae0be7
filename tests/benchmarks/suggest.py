"""Suggested runs against space-filling ones, and the cost of suggesting.

python tests/benchmarks/suggest.py event|accuracy|edge [SEEDS [PROBLEM...]]
python tests/benchmarks/suggest.py speed FOLDER     (the demo's study is made there once)
"""

import sys
import time
from pathlib import Path

import one_core  # noqa: F401

# isort: split
import numpy as np
import pandas as pd
import uqtestfuns
from scipy.stats import qmc

import ivcore
from ivcore.analysis.probability import predictive_probability
from ivcore.analysis.suggestion import suggest
from ivcore.report.demo import RUNS, demo_study
from ivcore.runs.design import latin_hypercube
from ivcore.schema.beliefs import Beliefs

CHANCE, TOLERANCE, MOST_RUNS = 1e-3, 0.1, 400


def published(name, *dimension):
    """A function of uqtestfuns on the unit cube, over the box that holds each input's central 99.8%."""
    function = getattr(uqtestfuns, name)(*dimension)
    low, high = np.array([marginal.icdf(np.array([0.001, 0.999])) for marginal in function.prob_input.marginals]).T
    return len(low), lambda unit: {"y": function(low + unit * (high - low))}


def four_branches(unit):
    first, second = (10 * unit - 5).T
    bowl, along, across = 3 + 0.1 * (first - second) ** 2, (first + second) / 2**0.5, first - second
    return {"y": -np.minimum(bowl - abs(along), 7 / 2**0.5 - abs(across))}


def two_stages(unit):
    growth = np.exp(np.sin(3 * unit[:, 0]) * unit[:, 1] + 0.5 * unit[:, 2])
    loss = 0.5 + unit[:, 3] ** 2 + 0.4 * np.cos(4 * unit[:, 2] + unit[:, 1])
    return {"growth": growth, "loss": loss, "y": growth * np.sin(2 * loss) + 0.3 * growth**2}


# For each problem: its inputs and function, and the event's distribution of every input.
EVENTS = {
    "branches": (2, four_branches, "truncated-normal(mean=0.5, sd=0.1)"),
    "Franke1": (*published("Franke1"), None),
    "Ishigami": (*published("Ishigami"), None),
    "two-stage": (4, two_stages, None),
    "OTLCircuit": (*published("OTLCircuit"), None),
    "oscillator": (*published("UndampedOscillator"), "truncated-normal(mean=0.5, sd=0.16)"),
}
# For each problem: its inputs and function, the first runs, and the runs in each of two batches.
ACCURACY = {
    "Franke1": (*published("Franke1"), 15, 10),
    "Ackley": (*published("Ackley", 2), 30, 20),
    "Ishigami": (*published("Ishigami"), 30, 20),
    "SobolG": (*published("SobolG", 4), 30, 20),
    "two-stage": (4, two_stages, 20, 15),
    "GenzCornerPeak": (*published("GenzCornerPeak", 5), 30, 20),
    "OTLCircuit": (*published("OTLCircuit"), 30, 20),
    "Piston": (*published("Piston"), 30, 20),
    "Borehole": (*published("Borehole"), 24, 20),
    "RobotArm": (*published("RobotArm"), 60, 30),
    "Friedman10D": (*published("Friedman10D"), 30, 20),
    "WingWeight": (*published("WingWeight"), 40, 20),
}


def fitted(unit, function):
    inputs, values = {f"x{k}": {"range": (0, 1)} for k in range(unit.shape[1])}, function(unit)
    runs = pd.DataFrame(unit, columns=list(inputs)).assign(**values)
    return ivcore.fit(runs, inputs, [name for name in values if name != "y"], "y")


def filling(count, inputs, seed):
    """A whole new hypercube for each size, which is better than an extended one."""
    return latin_hypercube(count, np.empty((0, inputs)), seed)


def rare_event(inputs, function, marginal):
    """The event, its distribution, and a function that gives an emulator's relative error in its probability.

    The truth and the emulator are averaged over the same 2**20 points, so sampling adds next to no error. The
    points far from the event are thinned, and weighted for it.
    """
    from ivcore.analysis.distribution import Distribution

    given = {f"x{k}": marginal for k in range(inputs)} if marginal else None
    specification = fitted(filling(10, inputs, 0), function).specification
    points = Distribution.of(specification, given).from_unit(qmc.Sobol(inputs, rng=0).random(2**20))
    values = function(points)["y"]
    threshold, near = map(float, np.quantile(values, [1 - CHANCE, 1 - 20 * CHANCE]))
    kept = (values > near) | (np.arange(len(values)) < len(values) // 32)
    points, weights, event = points[kept], np.where(values[kept] > near, 1, 32) / len(values), f"y > {threshold!r}"
    return event, given, lambda emulator: abs(weights @ predictive_probability(emulator, event, points) / CHANCE - 1)


def runs_needed(sizes_and_errors):
    """The first size from which the error is within the tolerance three times running, since once may be luck."""
    streak = []
    for size, error in sizes_and_errors:
        streak = [*streak, size] if error <= TOLERANCE else []
        if len(streak) == 3:
            return streak[0]
    return np.inf


def event(name, seeds):
    inputs, function, marginal = EVENTS[name]
    text, given, error = rare_event(inputs, function, marginal)
    first = max(10, 2 * inputs)

    def sizes():
        size = first
        while size <= MOST_RUNS:
            yield size
            size += max(3, size // 6)

    def suggested(seed):
        unit = filling(first, inputs, seed)
        emulator = fitted(unit, function)
        for size in sizes():
            if size > len(unit):
                batch = suggest(emulator, size - len(unit), event=text, distribution=given, seed=seed)
                unit = np.vstack([unit, batch.table])
                emulator = fitted(unit, function)
            yield size, error(emulator)

    def filled(seed):
        return ((size, error(fitted(filling(size, inputs, seed), function))) for size in sizes())

    ours, theirs = (np.array([runs_needed(way(seed)) for seed in range(seeds)]) for way in (suggested, filled))
    print(f"{name}: median runs {np.median(ours):g} suggested, {np.median(theirs):g} space-filling")
    print(f"  suggested {np.sort(ours).tolist()}\n  space-filling {np.sort(theirs).tolist()}", flush=True)


def compared(name, seeds, error, **goal):
    """Geometric means over the seeds of the suggested runs' error over the space-filling ones', after each batch."""
    (inputs, function, first, batch), ratios = ACCURACY[name], np.empty((seeds, 2))
    for seed in range(seeds):
        unit = filling(first, inputs, seed)
        emulator = fitted(unit, function)
        for step in range(2):
            unit = np.vstack([unit, suggest(emulator, batch, seed=seed, **goal).table])
            emulator = fitted(unit, function)
            ratios[seed, step] = error(emulator) / error(fitted(filling(len(unit), inputs, seed), function))
    means, worst = np.exp(np.log(ratios).mean(axis=0)).round(2), ratios.max(axis=0).round(2)
    print(f"{name}, {first} + 2 x {batch} runs: error over space-filling's {means}, worst seed {worst}", flush=True)


def held_out(name, count):
    inputs, function = ACCURACY[name][:2]
    points = np.random.default_rng(0).random((count, inputs))
    return points, function(points)["y"]


def accuracy(name, seeds):
    points, values = held_out(name, 4000)
    compared(name, seeds, lambda emulator: np.sqrt(np.mean((emulator.median(points)[:, 0] - values) ** 2)))


def edge(name, seeds):
    """The error is the count of points put on the wrong side of a constraint that a tenth of the box meets."""
    points, values = held_out(name, 50_000)
    least = float(np.quantile(values, 0.9))
    beliefs = Beliefs.parse({"constraints": [{"element": "y", "min": least}]})
    compared(name, seeds, lambda fit: 1 + np.sum((fit.median(points)[:, 0] > least) != (values > least)), edge=beliefs)


def speed(folder):
    from ivcore.emulation.fitting import fit_emulator

    study = demo_study(Path(folder))
    study.run(RUNS)
    emulator, runs = study.fit(), study.runs.load()
    element = str(emulator.select().elements[-1])
    common, rare = np.quantile(emulator.median(study.region.sample(20_000), element), [0.9, 0.999])
    jobs = {
        "one fit": lambda: fit_emulator(study.specification, runs),
        "20 runs for accuracy": lambda: str(suggest(study.emulator, 20)),
        "20 runs for the edge": lambda: str(suggest(study.emulator, 20, edge=study.beliefs)),
        "20 runs for an event of 0.1": lambda: str(suggest(study.emulator, 20, event=f"{element} > {common}")),
        "20 runs for an event of 0.001": lambda: str(suggest(study.emulator, 20, event=f"{element} > {rare}")),
    }
    for label, job in jobs.items():
        start = time.process_time()
        job()
        print(f"{label}: {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    part, *rest = sys.argv[1:]
    if part == "speed":
        speed(*rest)
    else:
        for problem in rest[1:] or (EVENTS if part == "event" else ACCURACY):
            {"event": event, "accuracy": accuracy, "edge": edge}[part](problem, int(rest[0]) if rest else 20)
