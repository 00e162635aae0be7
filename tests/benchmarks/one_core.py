"""Import this first: it holds the process, and every library's threads, to one core."""

import os

for pool in ("OPENBLAS", "OMP", "MKL", "NUMBA", "RAYON"):
    os.environ[f"{pool}_NUM_THREADS"] = "1"
ALL_CORES = os.sched_getaffinity(0)
os.sched_setaffinity(0, {max(ALL_CORES)})
