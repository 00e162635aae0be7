"""The variables, and what stands for each."""

from typing import TYPE_CHECKING

from ivcore.report.figures import principal_variables, series_of
from ivcore.report.pools import fluxes_of, pool_diagram
from ivcore.report.sections import Section

if TYPE_CHECKING:
    from ivcore.report.page import Report


def section(report: "Report") -> Section:
    pools = pool_diagram if fluxes_of(report.emulator.specification) else None
    values = {
        "series": series_of(report.emulator),
        "pools": pools,
        "spreads": lambda: principal_variables(report.emulator, report.read_runs()),
    }
    return Section("variables.html", values, title="The variables")
