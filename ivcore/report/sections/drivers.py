"""Which input drives what."""

from typing import TYPE_CHECKING

import numpy as np

from ivcore.analysis.sensitivity import IDLE, NOTABLE, Sensitivity
from ivcore.emulation.emulator import Emulator
from ivcore.report import effects
from ivcore.report.figures import series_of
from ivcore.report.sections import Section
from ivcore.schema.errors import listing

if TYPE_CHECKING:
    from ivcore.report.page import Report

_MOST_DRIVERS = 3


def section(report: "Report") -> Section:
    emulator, sensitivity = report.sensitivity.responses.emulator, report.sensitivity
    summary = report.validation.by_default(report.validation.summary)
    poor = set(summary["variable"][summary["verdict"] == "poor"])
    drivers = {
        name: _drivers(emulator, sensitivity, name) + " This is doubtful, as it is predicted poorly." * (name in poor)
        for name in emulator.variables
    }
    outputs = emulator.specification.outputs
    findings = {
        "Outputs": [
            *(sentence for name, sentence in drivers.items() if name in outputs),
            "Each percentage is the share of the variance between runs that the input accounts for alone.",
        ],
        "Processes": [sentence for name, sentence in drivers.items() if name not in outputs],
        "Idle inputs": [] if poor else _idle(sensitivity),
        "Surprises": [] if poor else _unmet(sensitivity),
    }
    values = {
        "notable": NOTABLE,
        "effects": effects,
        "has_series": bool(series_of(emulator)),
        "after_waves": bool(report.study and report.study.waves.saved),
    }
    return Section("drivers.html", values, findings)


def _drivers(emulator: Emulator, sensitivity: Sensitivity, name: str) -> str:
    description = emulator.specification.variables[name].description
    subject = f"{name} ({description})" if description else name
    rows = [
        row
        for row, element in enumerate(sensitivity.elements)
        if element.variable == name and not np.isnan(sensitivity.first[row, 0])
    ]
    if not rows:
        return f"{subject} depends on no input that the emulator could find."
    shares = sensitivity.first[rows]

    def leaders(row: int) -> str:
        order = np.argsort(-shares[row])[:_MOST_DRIVERS]
        named = [f"{sensitivity.inputs[k]} ({shares[row, k]:.0%})" for k in order if shares[row, k] >= 2 * NOTABLE]
        if not named:
            return "many inputs together"
        return f"{', '.join(named[:-1])} and {named[-1]}" if len(named) > 1 else named[0]

    dimensions = list(emulator.variables[name].grid.coords)
    if not dimensions:
        return f"{subject} is driven by {leaders(0)}."
    prefix = f"{dimensions[0]} " if len(dimensions) == 1 else ""
    ends = [f"by {leaders(row)} at {prefix}{sensitivity.elements[rows[row]].at}" for row in sorted({0, len(rows) - 1})]
    return f"{subject} is driven {', and '.join(ends)}."


def _idle(sensitivity: Sensitivity) -> list[str]:
    everywhere = sensitivity.inactive_for(list(sensitivity.scales))
    kinds = {
        "any variable's": everywhere,
        "any intermediate's": [name for name in sensitivity.inactive if name not in everywhere],
    }
    return [
        f"Over their ranges, these take part in under {IDLE:.0%} of {kind} variance: {listing(names)}."
        for kind, names in kinds.items()
        if names
    ]


def _unmet(sensitivity: Sensitivity) -> list[str]:
    """Inputs that act where they are not meant to are many in a model with feedbacks, and are left to the table."""
    unmet = sensitivity.surprises[sensitivity.surprises["total"] < IDLE].groupby("variable", sort=False)["input"]
    return [f"Meant to act on {name}, but with a share under {IDLE:.0%}: {listing(list(of))}." for name, of in unmet]
