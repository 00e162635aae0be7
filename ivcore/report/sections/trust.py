"""How far to trust the emulator."""

from typing import TYPE_CHECKING

from ivcore.analysis.validation.scores import FAIR_ERROR, LEAST_COVERAGE, POOR_ERROR
from ivcore.report import trust_figures
from ivcore.report.figures import MOST_PANELS, series_of
from ivcore.report.sections import Section

if TYPE_CHECKING:
    from ivcore.report.page import Report


def section(report: "Report") -> Section:
    validation = report.validation
    outputs = [name for name in validation.variables if name in report.emulator.specification.outputs]
    values = {
        "validation": validation,
        "draw": trust_figures,
        "series": [name for name in series_of(report.emulator) if name in outputs][:MOST_PANELS],
        "limits": {"fair": FAIR_ERROR, "poor": POOR_ERROR, "coverage": LEAST_COVERAGE},
    }
    return Section("trust.html", values, validation.findings)
