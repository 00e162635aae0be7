"""A crop's season, with the saved emulator in place of its canopy: python time_loop.py"""

import math

import ivcore

emulator = ivcore.load("canopy.zarr")

leaf_area = 0.2
for day in range(1, 121):
    light = 15 + 10 * math.sin(math.pi * day / 120)
    growth = emulator.predict({"light": light, "leaf_area": leaf_area})
    if growth.outside[0]:
        raise SystemExit(f"Day {day} is outside the emulator's ranges.")
    leaf_area += 0.05 * growth.mean[0, 0] - 0.04 * leaf_area
print(f"Leaf area at harvest: {leaf_area:.6f}")
