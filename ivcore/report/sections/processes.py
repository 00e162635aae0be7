"""Which process drives which output, and the correlations behind that."""

from typing import TYPE_CHECKING

import numpy as np

from ivcore.analysis.processes import Processes
from ivcore.analysis.sensitivity import NOTABLE
from ivcore.report import process_figures
from ivcore.report.sections import DRIVERS, Section
from ivcore.schema.errors import UserError, joined

if TYPE_CHECKING:
    from ivcore.report.page import Report

_MOST_LEADERS = 3


def section(report: "Report") -> Section | None:
    result = report.processes
    # Without intermediates, the section on the inputs says it all.
    if isinstance(result, UserError) or not result.intermediates:
        return None
    values = {"result": result, "draw": process_figures}
    return Section("processes.html", values, {DRIVERS: _leaders(result)}, "Which process drives what", result.table)


def _leaders(result: Processes) -> list[str]:
    """Of the first output that has any. As in the flow diagram, a series has the mean of its components' shares."""
    for name in dict.fromkeys(element.variable for element in result.outputs):
        rows = np.array([each.variable == name for each in result.outputs]) & ~np.isnan(result.shares.explained)
        if not rows.any():
            continue
        shares, is_clear = result.shares.shapley[rows].mean(axis=0), ~result.unclear[rows].all(axis=0)
        if leaders := [k for k in np.argsort(-shares)[:_MOST_LEADERS] if shares[k] >= NOTABLE and is_clear[k]]:
            named = joined(f"{result.processes[k]} ({shares[k]:.0%})" for k in leaders)
            return [f"Of the processes, {name} owes most to {named}."]
    return []
