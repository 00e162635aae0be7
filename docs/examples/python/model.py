"""An epidemic, for many runs at once: each input is an array with one value for each run."""

import numpy as np
import rates
import xarray as xr

DAYS = np.arange(1, 61)


def simulate(contacts, illness, vaccinated, people):
    ill = 0.01 * people
    susceptible = (1 - vaccinated) * people - ill
    peak, infection, recovery = ill, [], []
    for _ in DAYS:
        infection.append(rates.infection(contacts, susceptible, ill, people))
        recovery.append(rates.recovery(illness, ill))
        susceptible = susceptible - infection[-1]
        ill = ill + infection[-1] - recovery[-1]
        peak = np.maximum(peak, ill)
    return {"infection": daily(infection), "recovery": daily(recovery), "peak": peak}


def daily(values):
    return xr.DataArray(np.transpose(values), dims=["run", "day"], coords={"day": DAYS})
