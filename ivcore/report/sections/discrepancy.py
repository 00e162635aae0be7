"""Which process is most worth improving."""

from typing import TYPE_CHECKING

from ivcore.analysis.discrepancy import Discrepancies, discrepancy
from ivcore.report import discrepancy_figures
from ivcore.report.sections import NEXT, Section
from ivcore.schema.errors import UserError, joined

if TYPE_CHECKING:
    from ivcore.report.page import Report

_TITLE = "Which process to improve"
_MOST_LEADERS = 3


def section(report: "Report") -> Section | None:
    if not report.emulator.chained_outputs:
        return None
    study = report.study
    try:
        result = study.discrepancy() if study else discrepancy(report.emulator, validation=report.validation)
    except UserError as error:
        # A known stage 2 may refuse perturbed values, which spoils no other section.
        return Section("discrepancy.html", {"result": None, "error": str(error)}, title=_TITLE)
    values = {"result": result, "draw": discrepancy_figures}
    return Section("discrepancy.html", values, {NEXT: _advice(result)}, _TITLE, result)


def _advice(result: Discrepancies) -> list[str]:
    """Nothing, unless a few processes lead in the element that the figures show."""
    element, table = discrepancy_figures.shown_element(result), result.table
    rows = table[(table["variable"] == element.variable) & (table["at"] == element.at) & (table["rank"] == 1)]
    leaders = list(rows["process"][rows["note"] == ""])
    if not leaders or len(rows) == len(result.effects) or len(rows) > _MOST_LEADERS:
        return []
    doubt = ""
    if result.cautions:
        doubt = ", though the emulator behind this failed its test"
    elif any(result.effects[name].inseparable_from for name in leaders):
        doubt = ", though the runs cannot wholly tell that from other processes"
    return [f"To improve the simulator, start with {joined(leaders)}: errors there move {element} most{doubt}."]
