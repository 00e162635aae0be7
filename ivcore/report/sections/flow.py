"""The flow diagram, which follows the findings."""

from typing import TYPE_CHECKING

from ivcore.analysis.sensitivity import NOTABLE
from ivcore.report.flow import flow_diagram
from ivcore.report.sections import Section
from ivcore.schema.errors import UserError

if TYPE_CHECKING:
    from ivcore.report.page import Report


def section(report: "Report") -> Section:
    if isinstance(result := report.processes, UserError):
        return Section("flow.html", {"result": None, "error": str(result)})
    if not (result.intermediates or (result.shares.explained >= NOTABLE).any()):
        error = "The runs are too few or too noisy to share the outputs among the inputs."
        return Section("flow.html", {"result": None, "error": error})
    return Section("flow.html", {"result": result, "flow": flow_diagram}, basis=(result.table, result.cautions))
