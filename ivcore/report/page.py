"""The report: one HTML file that needs nothing else."""

import base64
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Self

import jinja2
from matplotlib.figure import Figure

from ivcore.analysis.featured import percent
from ivcore.analysis.sensitivity import Sensitivity
from ivcore.analysis.validation import Validation
from ivcore.emulation.emulator import Emulator
from ivcore.report import figures
from ivcore.report.sections import Section, chances, discrepancy, drivers, inputs, processes, trust, variables, waves
from ivcore.report.style import PIXELS_AN_INCH, save
from ivcore.study.sensitivity import box_sensitivity
from ivcore.study.validating import fullest_validation

if TYPE_CHECKING:
    import xarray as xr

    from ivcore.study import Study

# In the order of the page. One that has nothing to say of a study gives None.
SECTIONS: list[Callable[["Report"], Section | None]] = [
    processes.section,
    trust.section,
    variables.section,
    drivers.section,
    waves.section,
    chances.section,
    discrepancy.section,
    inputs.section,
]

_LAST_HEADINGS = ("Notes", "What to do")


@dataclass(frozen=True, repr=False)
class Report:
    """An emulator, the runs that it was fitted to, and the results to show."""

    title: str
    emulator: Emulator
    runs: "Mapping[Any, xr.DataArray]"
    validation: Validation
    sensitivity: Sensitivity
    study: "Study | None" = None
    """Where there is one, a section gets its own results from `study.analyse`."""

    @classmethod
    def of(cls, study: "Study") -> Self:
        """Analyse a study's emulator. What has been computed of it before is read from the study's cache."""
        title, shares = study.file.title or study.folder.resolve().name, box_sensitivity(study)
        return cls(title, study.emulator, study.fitted_runs, fullest_validation(study), shares, study)

    @cached_property
    def sections(self) -> list[Section]:
        return [section for make in SECTIONS if (section := make(self))]

    @cached_property
    def findings(self) -> dict[str, list[str]]:
        """Every section's sentences, under their headings."""
        found: dict[str, list[str]] = {}
        for section in self.sections:
            for heading, sentences in section.findings.items():
                found.setdefault(heading, []).extend(sentences)
        headings = [*(heading for heading in found if heading not in _LAST_HEADINGS), *_LAST_HEADINGS]
        return {heading: found[heading] for heading in headings if found.get(heading)}

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("ivcore.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.globals.update(percent=percent, image=_image, figures=figures)
        shared = {"report": self, "emulator": self.emulator, "specification": self.emulator.specification}
        parts = [environment.get_template(each.template).render(**shared, **each.values) for each in self.sections]
        return environment.get_template("report.html").render(**shared, parts=parts, version=version("ivcore"))


def _image(figure: Figure) -> dict[str, object]:
    """The attributes of an `img`. Inside one, an SVG can neither run nor fetch anything."""
    drawn = io.BytesIO()
    save(figure, drawn, "svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
    return {"src": source, "width": round(figure.get_figwidth() * PIXELS_AN_INCH)}
