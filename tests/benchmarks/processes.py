"""Whether `compare` points to grazing and raises no false alarm, and whether the shares' errors hold the truth.

The argument is the number of designs of each NPZD model at each size, by default 6.
"""

import one_core  # noqa: F401  # isort: skip

import sys
import tempfile
import time
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

import ivcore
from ivcore.report.flow import flow_diagram


def npzd(folder, runs, seed, grazing):
    path = ivcore.Study.create(folder, simulator="npzd").file_path
    text = path.read_text(encoding="utf-8").replace("seed = 1", f"seed = {seed}")
    path.write_text(text.replace("[simulator]", f'[simulator]\ngrazing = "{grazing}"'), encoding="utf-8")
    study = ivcore.Study.open(folder)
    study.run(runs, workers=0)
    return study.fit(), study.fitted_runs.load()


def comparisons(folder, designs, runs):
    first, second = (
        [npzd(folder / f"{runs}-{grazing}-{k}", runs, start + k, grazing) for k in range(designs)]
        for grazing, start in (("holling-3", 100), ("holling-2", 200))
    )
    unlike = [ivcore.compare(*a, *b) for a, b in product(first, second)]
    found = sum(each.differing[:1] == ["pz"] for each in unlike)
    yield f"{runs} runs: points to pz in {found} of {len(unlike)} pairs", found == len(unlike)
    alike = [ivcore.compare(*a, *b) for model in (first, second) for a, b in combinations(model, 2)]
    alarms = sum(bool(each.differing) for each in alike)
    yield f"{runs} runs: a range differs in {alarms} of {len(alike)} pairs of one model", not alarms
    verdicts = pd.concat([each.stage_2 for each in alike]).verdict.value_counts().to_dict()
    yield f"{runs} runs: stage 2 between designs of one model: {verdicts}", list(verdicts) == ["carries over"]


def coverage(runs, seeds=100):
    """y = u + v, where u = a + b and v = 2 (b + c), with normal inputs so that every regression is linear."""
    alone = np.array([4**2 / 2, 10**2 / 8]) / 14
    truth, held, indices = (alone + 1 - alone[::-1]) / 2, [], None
    for seed in range(seeds):
        data = pd.DataFrame(np.random.default_rng(seed).normal(size=(runs, 3)), columns=list("abc"))
        data = data.eval("u = a + b\nv = 2 * (b + c)\ny = u + v")
        plain = {"transform": "none"}
        emulator = ivcore.fit(data, list("abc"), {"u": plain, "v": plain}, ["y"], backend="linear")
        indices = indices or ivcore.sensitivity(emulator)  # the outputs' shares do not depend on them
        table = ivcore.processes(emulator, indices=indices).table
        held.append(abs(table.shapley - truth) <= table.error)
    return f"{runs} runs: the shares' intervals hold the truth in {np.mean(held):.0%} of {seeds}", np.mean(held) >= 0.85


def timing(folder):
    emulator, runs = npzd(folder / "demo", 1000, 1, "holling-3")
    indices = ivcore.sensitivity(emulator)
    start = time.process_time()
    result = ivcore.processes(emulator, indices=indices)
    shared = time.process_time()
    flow_diagram(result).savefig(folder / "flow.svg")
    drawn = time.process_time()
    ivcore.compare(emulator, runs, emulator, runs)
    times = np.diff([start, shared, drawn, time.process_time()])
    return "the demo: shares {:.2f} s, diagram {:.2f} s, comparison {:.2f} s".format(*times), True


def checks(folder, designs):
    for runs in 100, 300:
        yield from comparisons(folder, designs, runs)
    for runs in 40, 300:
        yield coverage(runs)
    yield timing(folder)


if __name__ == "__main__":
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        for text, is_met in checks(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 6):
            print("ok    " if is_met else "MISSED", text, flush=True)
            failures += not is_met
    sys.exit(bool(failures))
