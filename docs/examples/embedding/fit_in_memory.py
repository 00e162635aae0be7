"""Fit an emulator of a costly step of a model, and save it: python fit_in_memory.py"""

import numpy as np
import pandas as pd

import ivcore


def canopy(light, leaf_area):
    """The costly step: the light that 1,000 layers of leaves absorb, and the carbon that they fix."""
    layer = leaf_area / 1000
    absorbed = 0.5 * light * np.exp(-0.5 * layer * (np.arange(1000) + 0.5))
    return {"absorbed": layer * absorbed.sum(), "growth": layer * (3 * absorbed / (absorbed + 6)).sum()}


inputs = {"light": {"range": (2, 30), "unit": "MJ/m2/day"}, "leaf_area": {"range": (0.1, 8), "scale": "log"}}
random = np.random.default_rng(0)
points = pd.DataFrame({"light": random.uniform(2, 30, 60), "leaf_area": 0.1 * 80 ** random.random(60)})
runs = pd.DataFrame([point | canopy(**point) for point in points.to_dict("records")])

emulator = ivcore.fit(runs, inputs, intermediates=["absorbed"], outputs={"growth": {"unit": "g C/m2/day"}})
print(emulator.summary[["variable", "transform", "loo_error"]])
emulator.save("canopy.zarr")

for language in ("c", "fortran"):
    exported = emulator.export(language, name="canopy")
    exported.save(exported.file_name)
