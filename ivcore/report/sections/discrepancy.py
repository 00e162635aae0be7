"""Which process is most worth improving."""

from typing import TYPE_CHECKING

from ivcore.analysis.discrepancy import discrepancy
from ivcore.report import discrepancy_figures
from ivcore.report.sections import Section
from ivcore.schema.errors import UserError

if TYPE_CHECKING:
    from ivcore.report.page import Report


def section(report: "Report") -> Section | None:
    if not report.emulator.chained_outputs:
        return None
    study = report.study
    try:
        result = study.discrepancy() if study else discrepancy(report.emulator, validation=report.validation)
    except UserError as error:
        # A known stage 2 may refuse perturbed values, which spoils no other section.
        return Section("discrepancy.html", {"result": None, "error": str(error)})
    values = {"result": result, "drawn": discrepancy_figures, "after_waves": bool(study and study.waves.saved)}
    return Section("discrepancy.html", values, {"What to improve": [*result.findings, *result.cautions]})
