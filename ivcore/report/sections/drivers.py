"""Which input drives what."""

from typing import TYPE_CHECKING

import numpy as np

from ivcore.analysis.sensitivity import IDLE, NOTABLE, Sensitivity
from ivcore.emulation.emulator import Emulator
from ivcore.report import effects
from ivcore.report.figures import series_of
from ivcore.report.sections import DRIVERS, NEXT, Section
from ivcore.schema.errors import joined

if TYPE_CHECKING:
    from ivcore.report.page import Report

_MOST_DRIVERS = _MOST_OUTPUTS = 3


def section(report: "Report") -> Section:
    emulator, sensitivity = report.sensitivity.responses.emulator, report.sensitivity
    summary = report.validation.by_default(report.validation.summary)
    poor = set(summary["variable"][summary["verdict"] == "poor"])
    drivers = {name: _drivers(emulator, sensitivity, name) for name in emulator.variables}
    outputs = [name for name in emulator.specification.outputs if drivers.get(name)]
    said = []
    for name in outputs[:_MOST_OUTPUTS]:
        description = emulator.specification.variables[name].description
        subject = f"{name} ({description})" if description else name
        said.append(f"{subject} is driven {drivers[name]}{', though this is doubtful' * (name in poor)}.")
    if said:
        more = f"; the report's table has all {len(outputs)} outputs" * (len(outputs) > len(said))
        said[-1] += f" These are shares of the variance between runs{more}."
    idle = [] if poor else sensitivity.inactive_for(list(sensitivity.scales))
    fixing = [f"Consider fixing {joined(idle)}: no variable owes {IDLE:.0%} of its variance to {_them(idle)}."]
    values = {
        "notable": NOTABLE,
        "effects": effects,
        "has_series": bool(series_of(emulator)),
        "drivers": drivers,
        "idle": [] if poor else [*_idle(sensitivity), *_unmet(sensitivity)],
    }
    findings = {DRIVERS: [" ".join(said) or "No output depends on an input that the emulator could find."]}
    findings[NEXT] = fixing if idle else []
    return Section("drivers.html", values, findings, "Which input drives what", (sensitivity.table, drivers))


def _them(names: list[str]) -> str:
    return "any of them" if len(names) > 1 else "it"


def _drivers(emulator: Emulator, sensitivity: Sensitivity, name: str) -> str:
    """A phrase to follow "driven"; empty for a variable that no input moves."""
    rows = [
        row
        for row, element in enumerate(sensitivity.elements)
        if element.variable == name and not np.isnan(sensitivity.first[row, 0])
    ]
    if not rows:
        return ""
    shares = sensitivity.first[rows]

    def leaders(row: int) -> str:
        order = np.argsort(-shares[row])[:_MOST_DRIVERS]
        named = [f"{sensitivity.inputs[k]} ({shares[row, k]:.0%})" for k in order if shares[row, k] >= 2 * NOTABLE]
        return joined(named) or "many inputs together"

    dimensions = list(emulator.variables[name].grid.coords)
    if not dimensions:
        return f"by {leaders(0)}"
    prefix = f"{dimensions[0]} " if len(dimensions) == 1 else ""
    ends = [f"by {leaders(row)} at {prefix}{sensitivity.elements[rows[row]].at}" for row in sorted({0, len(rows) - 1})]
    return ", and ".join(ends)


def _idle(sensitivity: Sensitivity) -> list[str]:
    everywhere = sensitivity.inactive_for(list(sensitivity.scales))
    kinds = {
        "any variable's": everywhere,
        "any intermediate's": [name for name in sensitivity.inactive if name not in everywhere],
    }
    return [
        f"Over their ranges, these take part in under {IDLE:.0%} of {kind} variance: {joined(names)}."
        for kind, names in kinds.items()
        if names
    ]


def _unmet(sensitivity: Sensitivity) -> list[str]:
    """Inputs that act where they are not meant to are many in a model with feedbacks, and are left to the table."""
    unmet = sensitivity.surprises[sensitivity.surprises["total"] < IDLE].groupby("variable", sort=False)["input"]
    clauses = "; ".join(f"{joined(of)} on {name}" for name, of in unmet)
    return [f"These are meant to act, but have a share under {IDLE:.0%}: {clauses}."] if clauses else []
