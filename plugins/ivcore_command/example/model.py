"""Logistic growth: a stand-in for your own program."""

import sys
from pathlib import Path

settings = dict(line.split(" = ") for line in Path(sys.argv[1]).read_text().splitlines())
rate, capacity = float(settings["rate"]), float(settings["capacity"])
biomass, rows = 1.0, ["day,growth,biomass"]
for day in range(1, 11):
    growth = rate * biomass * (1 - biomass / capacity)
    biomass += growth
    rows.append(f"{day},{growth},{biomass}")
Path("out.csv").write_text("\n".join(rows) + "\n")
