"""How far to trust the emulator."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from ivcore.analysis.featured import OWN_UNITS, percent
from ivcore.analysis.validation import Validation
from ivcore.analysis.validation.scores import FAIR_ERROR, LEAST_COVERAGE, POOR_ERROR
from ivcore.report import trust_figures
from ivcore.report.figures import MOST_PANELS, series_of
from ivcore.report.sections import NEXT, TRUST, Section
from ivcore.schema.errors import joined

if TYPE_CHECKING:
    from ivcore.report.page import Report

_MOST_CURES = 2
# Of one variable and of several, the worst news first.
_VERDICTS = {
    "poor": ("cannot be trusted", "cannot be trusted"),
    "overconfident": ("has intervals that are too narrow", "have intervals that are too narrow"),
    "fair": ("is only a rough guide", "are only a rough guide"),
    "good": ("can be trusted", "can be trusted"),
    "constant": ("is constant", "are constant"),
}


def section(report: "Report") -> Section:
    validation = report.validation
    outputs = [name for name in validation.variables if name in report.emulator.specification.outputs]
    values = {
        "validation": validation,
        "draw": trust_figures,
        "series": [name for name in series_of(report.emulator) if name in outputs][:MOST_PANELS],
        "limits": {"fair": FAIR_ERROR, "poor": POOR_ERROR, "coverage": LEAST_COVERAGE},
    }
    findings = {TRUST: _verdicts(validation), NEXT: _cures(validation, outputs, has_study=report.study is not None)}
    return Section("trust.html", values, findings, TRUST, validation)


def _verdicts(validation: Validation) -> list[str]:
    summary = validation.by_default(validation.summary)
    is_inner = summary["route"] == "stage 1"
    ending = [*_of_intermediates(summary[is_inner]), f"The test was on {validation.method}."]
    return [said for said in (" ".join(_of_outputs(summary[~is_inner])), " ".join(ending)) if said]


def _of_outputs(summary: pd.DataFrame) -> Iterator[str]:
    """The first sentence spells out what the figures are."""
    for place, (rows, meaning) in enumerate(_by_verdict(summary)):
        scores = ""
        if rows["nrmse"].notna().all():
            error, held = _range(rows["nrmse"]), _range(rows["coverage"])
            scores = (
                f": the error is {error}, and intervals held {held}"
                if place
                else f": the error is {error} of the spread between runs, and 95% intervals held {held} of true values"
            )
        pairs = zip(rows["variable"], rows["scale"], strict=True)
        names = [name if scale == OWN_UNITS else f"{name} (on the {scale} scale)" for name, scale in pairs]
        yield f"{joined(names)} {meaning}{scores}."


def _of_intermediates(summary: pd.DataFrame) -> list[str]:
    groups = list(_by_verdict(summary))
    if len(groups) == 1:
        count = len(summary)
        subject = {1: "The intermediate", 2: "Both intermediates"}.get(count, f"All {count} intermediates")
        return [f"{subject} {groups[0][1]}."]
    clauses = "; ".join(f"{joined(rows['variable'])} {meaning}" for rows, meaning in groups)
    return [f"Of the intermediates, {clauses}."] if groups else []


def _by_verdict(summary: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, str]]:
    for verdict, meanings in _VERDICTS.items():
        if len(rows := summary[summary["verdict"] == verdict]):
            yield rows, meanings[len(rows) > 1]


def _range(shares: "pd.Series[float]") -> str:
    return " to ".join(dict.fromkeys(map(percent, (shares.min(), shares.max()))))


def _cures(validation: Validation, outputs: list[str], has_study: bool) -> list[str]:
    """Those for outputs first."""
    cures = validation.findings.get("What to do", [])
    cures = sorted(cures, key=lambda cure: not any(name in cure.partition(": ")[0] for name in outputs))
    said = cures[:_MOST_CURES]
    if has_study and any("add runs" in cure for cure in said):
        said[-1] += " `ivcore suggest` picks the runs that would help most."
    if len(cures) > _MOST_CURES:
        said[-1] += " `ivcore validate` lists more cures."
    return said
