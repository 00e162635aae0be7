"""Which process drives which output: the flow diagram, and the correlations behind it."""

from typing import TYPE_CHECKING

from ivcore.analysis.processes import processes
from ivcore.report import process_figures
from ivcore.report.flow import flow_diagram
from ivcore.report.pools import fluxes_of, pool_diagram
from ivcore.report.sections import Section
from ivcore.schema.errors import UserError
from ivcore.study.sensitivity import box_validation

if TYPE_CHECKING:
    from ivcore.report.page import Report


def section(report: "Report") -> Section:
    emulator, study = report.sensitivity.responses.emulator, report.study
    validation = box_validation(study) if study else report.validation
    try:
        result = processes(emulator, indices=report.sensitivity, validation=validation)
    except UserError as error:
        return Section("processes.html", {"result": None}, {"Notes": [f"There is no flow diagram. {error}"]})
    values = {
        "result": result,
        "flow": flow_diagram,
        "pools": pool_diagram if fluxes_of(emulator.specification) else None,
        "draw": process_figures,
        "after_waves": bool(study and study.waves.saved),
    }
    # Without intermediates, the sentences on the inputs say it all.
    return Section("processes.html", values, {"Processes to outputs": result.findings} if result.intermediates else {})
