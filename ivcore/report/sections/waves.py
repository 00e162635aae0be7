"""What history matching ruled out."""

from typing import TYPE_CHECKING

from ivcore.analysis.history import History, span
from ivcore.report import wave_figures
from ivcore.report.sections import NEXT, RULED_OUT, Section
from ivcore.schema.errors import joined
from ivcore.study.emulators import saved_fingerprint
from ivcore.study.matching import LEAST_GAIN

if TYPE_CHECKING:
    from ivcore.report.page import Report
    from ivcore.study import Study

_MOST_ROWS = 60


def section(report: "Report") -> Section:
    study = report.study
    if study is None or not study.waves.saved:
        step = "To rule out inputs, add observations or constraints to the study, and give `ivcore match`."
        if study and (study.file.beliefs() or study.file.match.table):
            step = "`ivcore match` would rule out the inputs that cannot meet the study's beliefs."
        findings = {RULED_OUT: ["Nothing yet: there has been no history matching."], NEXT: [step]}
        return Section("waves.html", {"history": None}, findings)
    history = study.history()
    values = {"history": history, "draw": wave_figures, "span": span, "most_rows": _MOST_ROWS}
    said = list(history.findings)
    if unused := list(history.beliefs.query("wave == wave.max() and check == 'set aside'")["belief"]):
        said.append(f"Set aside, as the emulator failed its check there: {joined(unused)}.")
    findings = {RULED_OUT: [" ".join(said)], NEXT: [_next_step(study, history)]}
    return Section("waves.html", values, findings, RULED_OUT, history)


def _next_step(study: "Study", history: History) -> str:
    before, left = [1, *history.table["volume"]][-2:]
    if study.waves.is_empty:
        return "The region is empty: revise the beliefs and match again, or undo the last wave."
    if saved_fingerprint(study) != study.waves.saved[-1].fingerprint:
        return "The emulator has been fitted again inside the region. `ivcore match` makes the next wave with it."
    # Early on, an emulator that rules out nothing may only lack runs.
    if before < 1 - LEAST_GAIN and left > (1 - LEAST_GAIN) * before:
        return "The last wave ruled out little, so more are unlikely to pay. `ivcore design` samples the region."
    how = "`ivcore run`" if study.simulator else "`ivcore design` and `ivcore import`"
    return f"To refine the region, make runs inside it with {how}, then fit and match again."
