"""The cost of a cheap run beside Dask's, memory, the gain from a second worker, and `kill -9` at random moments.

Run it with nothing else running: python tests/benchmarks/run_store.py [cost] [scaling] [kills] [program_kills]
"""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from ivcore import Study, progress

KILLS = 50
MODEL = """
def cheap(a, b, c):
    return {"y": a + b * c}

def busy(a, b, c):
    return {"y": sum(a * b for _ in range(5_000_000))}
"""
PROGRAM = """plugin = "command"
command = ["sh", "-c", "echo {{ seed }} >> ../../starts; echo y=-1; sleep 0.2; echo y={{ a + b * c }}"]
patterns = { y = { pattern = 'y=(.+)', match = "last" } }"""


def write_study(folder, function="cheap"):
    simulator = PROGRAM if function == "program" else f'plugin = "python"\nfunction = "model.py:{function}"'
    inputs = "".join(f"{name} = {{ range = [0, 1] }}\n" for name in "abc")
    Path(folder, "model.py").write_text(MODEL)
    Path(folder, "study.toml").write_text(f"[simulator]\n{simulator}\n[inputs]\n{inputs}[outputs]\ny = {{}}")
    return Study.open(folder)


def child(folder, runs, mode):
    """Prints the seconds for each run and the peak memory or, when it is to be killed, each count reported done."""
    study = Study.open(folder)
    study.status()  # imports
    if mode == "reporting":
        print(0, flush=True)
        with progress.shown_by(lambda label, total: nullcontext(lambda steps: print(steps, flush=True))):
            study.run(runs)
        return
    start = time.perf_counter()
    assert study.run(runs).done == runs
    print((time.perf_counter() - start) / runs, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def cost():
    from distributed import Client, LocalCluster

    for runs in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            write_study(folder)
            printed = subprocess.check_output([sys.executable, __file__, "child", folder, str(runs), "timed"])
        each, peak = map(float, printed.split())
        print(f"{runs:>7,} runs: {each * 1e6:.0f} µs each, {peak:.0f} MB at the peak")
    points = np.random.default_rng(0).random((1000, 3)).tolist()
    with LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster, Client(cluster) as client:
        start = time.perf_counter()
        client.gather([client.submit(lambda a, b, c: {"y": a + b * c}, *point, pure=False) for point in points])
        dask = (time.perf_counter() - start) / len(points)
    print(f"Dask, {len(points):,} submitted one by one: {dask * 1e6:.0f} µs each, {dask / each:.0f} times as much")


def scaling():
    seconds = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            study = write_study(folder, "busy")
            study.status()
            start = time.perf_counter()
            assert study.run(120, workers=workers).done == 120
            seconds.append(time.perf_counter() - start)
    print(f"One worker {seconds[0]:.1f} s, two {seconds[1]:.1f} s: {seconds[0] / seconds[1]:.2f} times the throughput")


def kill_at_random(study, more):
    import xarray as xr

    rng, done = np.random.default_rng(0), 0
    for kill in range(KILLS):
        command = [sys.executable, __file__, "child", study.folder, str(done + more), "reporting"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout.readline()
            # Half of the kills are timed from the first result, or on a slow machine all would fall in the start-up.
            reported = done + (int(process.stdout.readline()) if kill % 2 else 0)
            time.sleep(rng.uniform(0, 0.5 if kill % 2 else 1.5))
            process.kill()
            reported += sum(map(int, process.stdout.read().split()))
        if study.runs_path.exists():
            stored = xr.open_zarr(study.runs_path, chunks=None).load()
            assert stored.run.values.tolist() == list(range(stored.run.size))
            assert not (stored.status == 2).any()
            stored = stored.isel(run=stored.status == 1)
            assert stored.run.size >= reported
            if done := stored.run.size:
                np.testing.assert_array_equal(stored.y, stored.a + stored.b * stored.c)
        print(f"kill {kill + 1}: {done:,} runs stored", file=sys.stderr)
    assert study.run(done + more).done == done + more
    print(f"{KILLS} kills: no run lost, wrong or stored twice, of {done:,}")
    return done + more


def kills():
    with tempfile.TemporaryDirectory() as folder:
        kill_at_random(write_study(folder), 20_000)


def program_kills():
    with tempfile.TemporaryDirectory() as folder:
        runs = kill_at_random(write_study(folder, "program"), 10)
        starts = Path(folder, "starts").read_text().split()
        assert len(starts) == len(set(starts)) == runs
        print("No program was started twice")


if __name__ == "__main__":
    if sys.argv[1:2] == ["child"]:
        child(sys.argv[2], int(sys.argv[3]), sys.argv[4])
    else:
        for measure in cost, scaling, kills, program_kills:
            if measure.__name__ in sys.argv or not sys.argv[1:]:
                measure()
