"""What the inputs' distribution makes of the outputs, and the chance of each event that the study names."""

from typing import TYPE_CHECKING

from ivcore.analysis.featured import percent
from ivcore.analysis.sensitivity import NOTABLE
from ivcore.report import outcome_figures
from ivcore.report.sections import Section
from ivcore.schema.elements import Element
from ivcore.schema.errors import UserError, listing
from ivcore.study.distributions import event_of
from ivcore.study.probability import shown_elements

if TYPE_CHECKING:
    from ivcore.report.page import Report
    from ivcore.study import Study

_HEADING = "Probabilities"
_MOST_ROWS = 24


def section(report: "Report") -> Section | None:
    study = report.study
    if study is None or not (study.file.events or study.file.distribution):
        return None
    try:
        events = [event_of(study, name) for name in study.file.events]
        results = dict(zip(study.file.events, map(study.probability, events), strict=True))
        outcomes = study.outcomes(shown_elements(report.emulator, events, []))
        drivers = _drivers(study) if study.file.distribution else {}
    except UserError as error:
        return Section("chances.html", {"outcomes": None}, {"Notes": [f"There are no probabilities. {error}"]})
    cautions = dict.fromkeys([*outcomes.cautions, *(caution for each in results.values() for caution in each.cautions)])
    sentences = [f"{name}: {' '.join(result.findings)}" for name, result in results.items()]
    values = {
        "results": results,
        "outcomes": outcomes,
        "rows": list(zip(outcomes.elements, outcomes.summary.to_dict("records"), strict=True))[:_MOST_ROWS],
        "drivers": drivers,
        "cautions": list(cautions),
        "drawn": outcome_figures.distributions(outcomes, events),
    }
    return Section("chances.html", values, {_HEADING: [*sentences, *outcomes.outside.cautions]})


def _drivers(study: "Study") -> dict[Element, str]:
    """For each component, the inputs that account for most of its variance under the distribution."""
    table = study.sensitivity().table
    share = "shapley" if "shapley" in table else "first"
    found: dict[Element, list[str]] = {}
    for row in table[table[share] >= NOTABLE].sort_values(share, ascending=False).to_dict("records"):
        element = Element(variable=row["variable"], at=row["at"])
        found.setdefault(element, []).append(f"{row['input']} ({percent(row[share])})")
    return {element: listing(inputs) for element, inputs in found.items()}
