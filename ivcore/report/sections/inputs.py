"""The inputs and their ranges."""

from typing import TYPE_CHECKING

from ivcore.report.sections import Section

if TYPE_CHECKING:
    from ivcore.report.page import Report


def section(report: "Report") -> Section:
    return Section("inputs.html", title="The inputs")
