"""The variables, and what stands for each."""

from typing import TYPE_CHECKING

from ivcore.report.figures import series_of
from ivcore.report.pools import fluxes_of, pool_diagram
from ivcore.report.sections import Section

if TYPE_CHECKING:
    from ivcore.report.page import Report


def section(report: "Report") -> Section:
    pools = pool_diagram if fluxes_of(report.emulator.specification) else None
    return Section("variables.html", {"series": series_of(report.emulator), "pools": pools}, title="The variables")
