"""What stands for each variable."""

from typing import TYPE_CHECKING

from ivcore.report.figures import series_of
from ivcore.report.sections import Section

if TYPE_CHECKING:
    from ivcore.report.page import Report


def section(report: "Report") -> Section:
    return Section("variables.html", {"series": series_of(report.emulator)}, {"Notes": list(report.emulator.notes)})
