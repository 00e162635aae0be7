"""What history matching ruled out."""

from typing import TYPE_CHECKING

from ivcore.analysis.history import span
from ivcore.report import wave_figures
from ivcore.report.sections import Section

if TYPE_CHECKING:
    from ivcore.report.page import Report

_MOST_ROWS = 60


def section(report: "Report") -> Section | None:
    study = report.study
    if study is None or not study.waves.saved:
        return None
    history = study.history()
    values = {"history": history, "draw": wave_figures, "span": span, "most_rows": _MOST_ROWS}
    findings = {"Ruled out": list(history.sentences)}
    if study.waves.is_empty:
        findings["What to do"] = ["The region is empty: revise the beliefs and match again, or undo the last wave."]
    return Section("waves.html", values, findings)
