"""Keep a small study as this version stores it: python tests/stored/write.py NAME

Do so whenever a stored format changes. An archive that is already here is never rewritten or removed.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import ivcore

MODEL = """\
import numpy as np


def simulate(rate, size, layers):
    if size > 9.5:
        raise ValueError("too large")
    uptake = size * (1 - np.exp(-rate * np.arange(1, 7)))
    loss = rate + 0.1 * layers
    return {"uptake": uptake, "loss": loss, "waste": rate * size, "stock": uptake / loss}
"""

STUDY = """\
seed = 1

[simulator]
plugin = "python"
function = "model.py:simulate"

[inputs]
rate = { range = [0.1, 2.0], scale = "log", unit = "1/day" }
size = { range = [1, 10] }
layers = { range = [2, 9], integer = true }

[intermediates]
uptake = { transform = "log", keep = [6], coords = { day = { start = 1, step = 1 } } }
loss = { backend = { plugin = "linear" } }
waste = { backend = { plugin = "sklearn", regressor = "Ridge" } }

[outputs]
stock = { coords = { day = { start = 1, step = 1 } } }

[[constraints]]
element = "uptake[6]"
min = 2

[[observations]]
element = "stock[3]"
value = 4
sd = 0.5
"""
ELEMENTS = ["uptake", "loss", "waste", "stock"]


def write(folder):
    (folder / "model.py").write_text(MODEL)
    (folder / "study.toml").write_text(STUDY)
    study = ivcore.Study.open(folder)
    study.run(30, workers=0)
    study.fit()
    study.match()
    study.run(15, workers=0)
    study.fit()
    study.design(2)

    unit = np.random.default_rng(0).random((3, 40))
    points = pd.DataFrame({"rate": 0.1 * 20 ** unit[0], "size": 1 + 8 * unit[1], "layers": 2 + (8 * unit[2]) // 1})
    points.assign(in_region=study.region.contains(points)).to_csv(folder / "points.csv", index=False)
    for route in "stacked", "chained":
        study.predict(points[:8], ELEMENTS, route).table.to_csv(folder / f"{route}.csv", index=False)
    for made in "cache", "__pycache__":
        shutil.rmtree(folder / made, ignore_errors=True)


if __name__ == "__main__":
    archive = Path(__file__).parent / sys.argv[1]
    if Path(f"{archive}.zip").exists():
        sys.exit(f"{archive}.zip exists. Choose another name.")
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch))
        shutil.make_archive(str(archive), "zip", scratch)
