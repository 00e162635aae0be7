"""The store's cost for each cheap run, its memory, and whether it survives `kill -9` at random moments.

Run it with nothing else running: python tests/benchmarks/run_store.py
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import ClassVar

import numpy as np

from ivcore import Declaration, Input, Output, Simulator, Study
from ivcore.schema.specification import specify
from ivcore.schema.study_file import StudyFile

KILLS = 50


class Cheap(Simulator):
    name: ClassVar[str] = "cheap"

    def declare(self):
        return Declaration(inputs={name: Input(range=(0, 1)) for name in "abc"}, outputs={"y": Output()})

    def run(self, point, seed):
        return {"y": point["a"] + point["b"] * point["c"]}


def study_in(folder):
    return Study(Path(folder), Path(folder), StudyFile(), specify(StudyFile(), Cheap().declare()), Cheap())


def child(folder, runs):
    study = study_in(folder)
    study.status()  # imports
    print(flush=True)
    start = time.perf_counter()
    study.run(runs)
    each = (time.perf_counter() - start) / runs
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{runs:>7,} runs: {each * 1e6:.0f} µs each, {peak:.0f} MB at the peak")


def kill_at_random(folder):
    import xarray as xr

    rng, study, done = np.random.default_rng(0), study_in(folder), 0
    for _ in range(KILLS):
        with subprocess.Popen([sys.executable, __file__, folder, str(done + 3000)], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            time.sleep(rng.uniform(0, 0.5))
            process.kill()
        if study.runs_path.exists():
            stored = xr.open_zarr(study.runs_path, chunks=None).load()
            stored = stored.isel(run=stored.status == 1)
            assert stored.run.size >= done
            if done := stored.run.size:
                np.testing.assert_array_equal(stored.y, stored.a + stored.b * stored.c)
    assert study.run(done + 3000).done == done + 3000
    print(f"{KILLS} kills: no run lost or wrong, of {done:,}")


def main():
    for runs in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            print(subprocess.check_output([sys.executable, __file__, folder, str(runs)], text=True).strip())
    with tempfile.TemporaryDirectory() as folder:
        kill_at_random(folder)


if __name__ == "__main__":
    child(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
