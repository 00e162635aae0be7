"""Repeat the paper's NPZD study: accuracy on fresh runs, and variance shares beside its Table 4.4.

    IVCORE_REAL_DATA=FOLDER python tests/benchmarks/paper_study.py [SEED ...]

FOLDER holds `paper-table-4.4.csv` (variable,time,input,share); without it that comparison is skipped.
The default seed is the demo's. Exits with 1 if a target is missed.
"""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from ivcore import Study
from ivcore.analysis.sensitivity import sensitivity
from ivcore.analysis.validation import validate
from ivcore.report.demo import RUNS, fresh_runs
from ivcore_npzd import Npzd

MOST_ERROR = {"9": 0.003, "106": 0.012, "365": 0.04}
COVERAGE = 0.90, 0.99
LEAST_ROWS, MOST_DIFFERENCE = 21, 0.06


def report(text, met):
    print(f"  {text}: {'met' if met else 'MISSED'}")
    return met


def accuracy(study):
    table = validate(study.emulator, fresh_runs(study)).table.set_index(["variable", "at", "route"])
    for day, most in MOST_ERROR.items():
        row, chained = table.loc["PON", day, "stacked"], table.loc["PON", day, "chained"]
        text = f"log PON[{day}] error {row.nrmse:.4f} (at most {most}), coverage {row.coverage:.3f}"
        text += f"; chained {chained.nrmse:.4f}, {chained.coverage:.3f}"
        yield report(text, row.nrmse <= most and COVERAGE[0] <= row.coverage <= COVERAGE[1])


def agreement(study, path):
    paper = pd.read_csv(path, dtype={"time": str}).rename(columns={"time": "at"})
    paper = paper.set_index(["variable", "at", "input"])["share"]
    ours = sensitivity(study.emulator).table.set_index(["variable", "at", "input"])["first"]
    leaders = paper.groupby(["variable", "at"]).idxmax()
    rows = sum(ours.groupby(["variable", "at"]).idxmax()[leaders.index] == leaders)
    yield report(f"same leading input in {rows} of {len(leaders)} rows (at least {LEAST_ROWS})", rows >= LEAST_ROWS)
    difference = (ours.loc[paper.index] - paper).abs().mean()
    text = f"mean absolute difference over {len(paper)} cells {difference:.3f} (at most {MOST_DIFFERENCE})"
    yield report(text, difference <= MOST_DIFFERENCE)


def main():
    results = []
    for seed in sys.argv[1:] or ["1"]:
        print(f"seed {seed}")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "study.toml").write_text(Npzd.example().replace("seed = 1", f"seed = {seed}"), "utf-8")
            study = Study.open(folder)
            study.run(RUNS)
            study.fit()
            results += accuracy(study)
            if data := os.environ.get("IVCORE_REAL_DATA"):
                results += agreement(study, Path(data, "paper-table-4.4.csv"))
            else:
                print("  Table 4.4 skipped: IVCORE_REAL_DATA is not set")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
