"""What the inputs' distribution makes of the outputs, and the chance of each event that the study names."""

from functools import partial
from typing import TYPE_CHECKING

from ivcore.analysis.featured import percent
from ivcore.analysis.sensitivity import NOTABLE
from ivcore.report.sections import Section
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, joined

if TYPE_CHECKING:
    from ivcore.report.page import Report
    from ivcore.study import Study

_HEADING, _TITLE = "How likely it is", "What the uncertain inputs lead to"
_MOST_ROWS = 24


def section(report: "Report") -> Section | None:
    study = report.study
    if study is None or not (study.file.events or study.file.distribution):
        return None
    from ivcore.report import outcome_figures
    from ivcore.study.distributions import event_of
    from ivcore.study.probability import shown_elements

    try:
        events = [event_of(study, name) for name in study.file.events]
        results = dict(zip(study.file.events, map(study.probability, events), strict=True))
        outcomes = study.outcomes(shown_elements(report.emulator, events, []))
        drivers = _drivers(study) if study.file.distribution else {}
    except UserError as error:
        return Section("chances.html", {"outcomes": None, "error": str(error)}, title=_TITLE)
    cautions = dict.fromkeys([*outcomes.cautions, *(caution for each in results.values() for caution in each.cautions)])
    sentences = [f"{name}: {result.findings[0]}" for name, result in results.items()]
    values = {
        "results": results,
        "outcomes": outcomes,
        "rows": list(zip(outcomes.elements, outcomes.summary.to_dict("records"), strict=True))[:_MOST_ROWS],
        "drivers": drivers,
        "cautions": list(cautions),
        "drawn": partial(outcome_figures.distributions, outcomes, events),
    }
    findings = {_HEADING: [*sentences, *outcomes.outside.cautions] if sentences else []}
    return Section("chances.html", values, findings, _TITLE, (outcomes, [each.event for each in results.values()]))


def _drivers(study: "Study") -> dict[Element, str]:
    """For each component, the inputs that account for most of its variance under the distribution."""
    table = study.sensitivity().table
    share = "shapley" if "shapley" in table else "first"
    found: dict[Element, list[str]] = {}
    for row in table[table[share] >= NOTABLE].sort_values(share, ascending=False).to_dict("records"):
        element = Element(variable=row["variable"], at=row["at"])
        found.setdefault(element, []).append(f"{row['input']} ({percent(row[share])})")
    return {element: joined(inputs) for element, inputs in found.items()}
