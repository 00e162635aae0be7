"""A pond's algae, run at each point of a design: python model.py points.csv runs.jsonl"""

import csv
import sys
from pathlib import Path

import ivcore

with Path(sys.argv[1]).open() as file:
    points = list(csv.DictReader(file))

for point in points:
    growth, loss = float(point["growth"]), float(point["loss"])
    with ivcore.record(sys.argv[2], {"growth": growth, "loss": loss}, run=int(point["run"])) as run:
        algae = 0.1
        for day in range(1, 21):
            uptake = growth * algae * (1 - algae / 5)
            algae += uptake - loss * algae
            run.add("uptake", uptake, day=day)
        run.add("biomass", algae)
