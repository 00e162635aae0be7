"""The NPZD ocean model: nitrogen passing among nutrient, phytoplankton, zooplankton and detritus."""

from ivcore import Simulator, hookimpl
from ivcore_npzd.simulator import Npzd


@hookimpl
def ivcore_simulators() -> list[type[Simulator]]:
    return [Npzd]
