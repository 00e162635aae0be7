"""A validation in plain sentences."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ivcore.analysis.featured import OWN_UNITS, percent
from ivcore.analysis.validation.result import MOSTLY, Validation
from ivcore.analysis.validation.scores import HARMLESS_ERROR, LEAST_COVERAGE
from ivcore.schema.elements import Element
from ivcore.schema.errors import listing

_MEANINGS = {
    "good": "can be trusted",
    "fair": "is a rough guide",
    "poor": "cannot be trusted",
    "overconfident": "has intervals that are too narrow",
    "constant": "is constant",
}


def findings(validation: Validation) -> dict[str, list[str]]:
    sections = {
        "Trust": [f"The emulator was tested on {validation.method}.", *validation.notes, *_trust(validation)],
        "Where the error comes from": [*_sources(validation), *_leaks(validation)],
        "What to do": list(_cures(validation)),
    }
    return {heading: sentences for heading, sentences in sections.items() if sentences}


def _trust(validation: Validation) -> Iterator[str]:
    summary = validation.by_default(validation.summary)
    for row in summary[summary["route"] != "stage 1"].to_dict("records"):
        sentence = f"{row['variable']} {_MEANINGS[row['verdict']]}"
        if not np.isnan(row["nrmse"]):
            scale = "" if row["scale"] == OWN_UNITS else f" on the {row['scale']} scale"
            sentence += (
                f": the error is {percent(row['nrmse'])} of the spread between runs{scale}, and the 95% intervals "
                f"held {row['coverage']:.0%} of the true values"
            )
        if row["nrmse"] < HARMLESS_ERROR and row["coverage"] < LEAST_COVERAGE:
            sentence += ". They are too narrow, but the misses are too small to matter"
        if noise := validation.variables[row["variable"]].noise:
            sentence += f". The simulator's own noise makes {noise:.0%} of the squared error, and is excused"
        yield f"{sentence}."
    for judged, meaning in _MEANINGS.items():
        rows = summary[(summary["route"] == "stage 1") & (summary["verdict"] == judged)]
        if len(rows):
            largest = "largest " * (len(rows) > 1)
            error = "" if rows["nrmse"].isna().all() else f" ({largest}error: {percent(rows['nrmse'].max())})"
            subject = "Each of the intermediates" if len(rows) > 1 else "The intermediate"
            yield f"{subject} {listing(rows['variable'])} {meaning}{error}."
    for name, tested in validation.variables.items():
        if tested.wild_runs:
            yield f"In {name}, these runs lie far from what the others predict: {listing(tested.wild_runs)}."


def _sources(validation: Validation) -> Iterator[str]:
    for name, rows in validation.summary.groupby("variable", sort=False):
        errors, route = dict(zip(rows["route"], rows["nrmse"], strict=True)), validation.variables[str(name)].route
        if not errors[route] > HARMLESS_ERROR:
            continue
        is_reduction = errors.get("reduction", 0) >= MOSTLY * errors[route]
        if route == "stage 1" and rows["verdict"].iloc[-1] == "good":
            continue
        parts = []
        if is_reduction:
            parts.append(f"Most is lost in reducing it to a few components ({percent(errors['reduction'])}).")
        elif "stage 2" in errors:
            whole = errors["chained" if "chained" in errors else route]
            is_second = errors["stage 2"] >= MOSTLY * whole
            step = "stage 2, which leads on from them" if is_second else "stage 1, which predicts them"
            parts.append(
                f"On the way through the intermediates, most is lost in {step}. The error is "
                f"{percent(errors['stage 2'])} from their true values, and {percent(whole)} from predicted ones."
            )
        if {"stacked", "direct"} <= errors.keys():
            parts.append(
                f"The default route's error is {percent(errors['stacked'])}, against {percent(errors['direct'])} "
                "without intermediates."
            )
        if parts:
            yield f"{name}: {' '.join(parts)}"


def _leaks(validation: Validation) -> Iterator[str]:
    for name, tested in validation.variables.items():
        if tested.sufficiency and tested.sufficiency.inputs:
            yield (
                f"The intermediates do not carry all that drives {name}: what stage 2 misses can be predicted from "
                f"{listing(tested.sufficiency.inputs)} (up to {percent(tested.sufficiency.effect)} of the spread)."
            )


def _cures(validation: Validation) -> Iterator[str]:
    """A variable that is good as a whole may still have elements that are not."""
    summary, table = validation.by_default(validation.summary), validation.by_default(validation.table)
    of_good = table[table["variable"].isin(summary["variable"][summary["verdict"] == "good"])]
    needing = defaultdict(list)
    for row in (*summary.to_dict("records"), *of_good.to_dict("records")):
        needing[row["cure"]].append(str(Element(variable=row["variable"], at=row.get("at", ""))))
    for name, tested in validation.variables.items():
        if tested.sufficiency and tested.sufficiency.inputs:
            cure = (
                f"before relying on stage 2, set through = true for {listing(tested.sufficiency.inputs)}, keep more "
                "elements of the intermediates, or add the missing process as one"
            )
            needing[cure].append(name)
    yield from (f"For {listing(names)}: {cure}." for cure, names in needing.items() if cure)
