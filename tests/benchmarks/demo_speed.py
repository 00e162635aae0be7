"""The whole demo beside scikit-learn fitting the same blocks once. Both may use every core.

python tests/benchmarks/demo_speed.py [TIMES]

scikit-learn is stopped once it has taken TIMES as long as the demo, by default 3.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from ivcore import Study


def demo(folder):
    """Wall seconds, start-up included. An installed package has its bytecode."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ivcore", "demo", folder], check=True, capture_output=True, env=environment)
    return time.perf_counter() - began


def training_of(emulator):
    """The arguments and components of each block, as its backend was given them."""
    found = {}
    for stage, blocks in emulator.blocks.items():
        for name, scaled in blocks.items():
            # Variables may share a block.
            found[stage, scaled.block.y.tobytes()] = stage, name, scaled.block.x, scaled.block.y
    return list(found.values())


def fit_with_peer(blocks, finished):
    warnings.simplefilter("ignore", ConvergenceWarning)
    for stage, name, x, y in blocks:
        began = time.perf_counter()
        kernel = ConstantKernel() * RBF(np.ones(x.shape[1])) + WhiteKernel(1e-4, (1e-10, 1))
        GaussianProcessRegressor(kernel).fit(x, y)
        print(f"  {stage} of {name}, {x.shape[1]} arguments: {time.perf_counter() - began:.1f} s", flush=True)
        finished.value += 1


def main(times):
    with tempfile.TemporaryDirectory() as scratch:
        first, ours = (demo(Path(scratch, name)) for name in ("first", "demo"))
        again = demo(Path(scratch, "demo"))
        blocks = training_of(Study.open(Path(scratch, "demo")).box_emulator)
    print(f"The demo: {ours:.1f} s. At first, with any compiling: {first:.1f} s. Again in its folder: {again:.1f} s.")

    # A forked process has its libraries loaded, so only fitting is timed.
    context = multiprocessing.get_context("fork")
    peer = context.Process(target=fit_with_peer, args=(blocks, finished := context.Value("i")))
    began = time.perf_counter()
    peer.start()
    peer.join(times * ours)
    theirs, bound = time.perf_counter() - began, "at least " * peer.is_alive()
    if peer.exitcode:
        sys.exit("scikit-learn failed.")
    peer.kill()
    print(f"scikit-learn finished {finished.value} of {len(blocks)} blocks in {theirs:.1f} s.")
    print(f"It takes {bound}{theirs / ours:.1f} times as long as the whole demo.")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 3)
