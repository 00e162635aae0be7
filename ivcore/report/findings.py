"""What the analyses found, in plain sentences."""

import numpy as np
import pandas as pd

from ivcore.analysis.featured import OWN_UNITS
from ivcore.analysis.sensitivity import NOTABLE, Sensitivity
from ivcore.analysis.validation import Validation
from ivcore.emulation.emulator import Emulator
from ivcore.schema.elements import Element
from ivcore.schema.errors import listing

_IDLE = 0.01
_MOST_DRIVERS = 3
_MEANINGS = {
    "good": "can be trusted",
    "fair": "is a rough guide",
    "poor": "cannot be trusted",
    "overconfident": "has intervals that are too narrow",
}
_CURES = {
    "poor": "Before using {}, add runs, narrow the inputs' ranges, or declare a transform such as a log.",
    "overconfident": "Do not rely on the intervals of {}. Add runs, or declare a transform such as a log.",
    "fair": "For smaller errors in {}, add runs.",
}


def findings(emulator: Emulator, validation: Validation, sensitivity: Sensitivity) -> dict[str, list[str]]:
    """Sentences under their headings."""
    poor = _judged(validation.summary, "poor")
    drivers = {
        name: _drivers(emulator, sensitivity, name) + " This is doubtful, as it is predicted poorly." * (name in poor)
        for name in emulator.variables
    }
    outputs = emulator.specification.outputs
    sections = {
        "Trust": _trust(emulator, validation),
        "Outputs": [
            *(sentence for name, sentence in drivers.items() if name in outputs),
            "Each percentage is the share of the variance between runs that the input accounts for alone.",
        ],
        "Processes": [sentence for name, sentence in drivers.items() if name not in outputs],
        "Idle inputs": [] if poor else _idle(sensitivity),
        "Notes": list(emulator.notes),
        "What to do": _cures(validation),
    }
    return {heading: sentences for heading, sentences in sections.items() if sentences}


def percent(share: float) -> str:
    """Two digits or so, and no more room than a table can give."""
    if np.isnan(share):
        return "n/a"
    if share >= 10 or 0 < share < 1e-4:
        return "over 1000%" if share >= 10 else "under 0.01%"
    return f"{100 * share:.2g}%" if abs(share) < 0.1 else f"{share:.0%}"


def _trust(emulator: Emulator, validation: Validation) -> list[str]:
    sentences = [f"The emulator was fitted to {emulator.runs:,} runs and tested on {validation.method}."]
    summary = validation.summary
    for row in summary[summary["route"] == "stacked"].to_dict("records"):
        if not np.isnan(row["nrmse"]):
            scale = "" if row["scale"] == OWN_UNITS else f" on the {row['scale']} scale"
            sentences.append(
                f"Its prediction of {row['variable']} {_MEANINGS[row['verdict']]}: the error is "
                f"{percent(row['nrmse'])} of the spread between runs{scale}, and the 95% intervals held "
                f"{row['coverage']:.0%} of the true values."
            )
            table = validation.table
            errors = table["nrmse"][(table["variable"] == row["variable"]) & (table["route"] == "stacked")].dropna()
            if len(errors) > 1:
                sentences[-1] += f" At its components the error is {percent(errors.min())} to {percent(errors.max())}."
    processes = summary[summary["route"] == "stage 1"].dropna()
    if len(processes):
        worst = processes.sort_values("nrmse").iloc[-1]
        sentences.append(
            f"Of the intermediates, {sum(processes['verdict'] == 'good')} of {len(processes)} can be trusted. "
            f"The largest error is in {worst['variable']}: {percent(worst['nrmse'])} of its spread."
        )
    return sentences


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
    totals = sensitivity.total[~np.isnan(sensitivity.total[:, 0])]
    idle = [name for name, shares in zip(sensitivity.inputs, totals.T, strict=True) if (shares < _IDLE).all()]
    if not (idle and totals.size):
        return []
    return [f"Over their ranges, these take part in under {_IDLE:.0%} of any component's variance: {listing(idle)}."]


def _judged(table: pd.DataFrame, verdict: str) -> list[str]:
    """The variables or elements that have this verdict by the default route."""
    rows = table[(table["verdict"] == verdict) & (table["route"] != "chained")].to_dict("records")
    return [str(Element(variable=row["variable"], at=row.get("at", ""))) for row in rows]


def _cures(validation: Validation) -> list[str]:
    """A variable that is good as a whole may still have elements that are not."""
    of_good = validation.table[validation.table["variable"].isin(_judged(validation.summary, "good"))]
    return [
        cure.format(listing(names))
        for verdict, cure in _CURES.items()
        if (names := _judged(validation.summary, verdict) + _judged(of_good, verdict))
    ]
