import numpy as np
import pytest
import xarray as xr

import ivcore

DAYS = np.arange(0, 21)


def pond(count, seed):
    """A tank that fills and drains. Its level follows from its two fluxes, and is 0 on day 0."""
    a, b, idle = np.random.default_rng(seed).uniform([1, 0.05, 0], [2, 0.3, 1], (count, 3)).T
    inflow = np.outer(a, 1 + 0.5 * np.sin(DAYS / 3))
    outflow = np.outer(a, np.ones(len(DAYS))) * np.exp(-np.outer(b, DAYS + 1)) * 0.4
    level = np.cumsum(inflow - outflow, axis=1) - (inflow - outflow)[:, :1]
    series = {"inflow": inflow, "outflow": outflow, "level": level}
    return xr.Dataset(
        {"a": ("run", a), "b": ("run", b), "idle": ("run", idle), "peak": ("run", level.max(axis=1))}
        | {name: (("run", "day"), values) for name, values in series.items()},
        coords={"day": DAYS},
    )


@pytest.fixture(scope="session")
def runs():
    return pond(60, seed=0)


@pytest.fixture(scope="session")
def fresh():
    return pond(200, seed=1)


@pytest.fixture(scope="session")
def emulator(runs):
    intermediates = {"inflow": {}, "outflow": {"transform": "log"}}
    return ivcore.fit(runs, ["a", "b", "idle"], intermediates, {"level": {"keep": [20]}, "peak": {}})
