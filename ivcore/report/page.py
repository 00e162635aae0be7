"""The report: one HTML file that needs nothing else."""

import base64
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import jinja2
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from ivcore.analysis.featured import percent
from ivcore.analysis.processes import Processes
from ivcore.analysis.processes import processes as process_shares
from ivcore.analysis.sensitivity import Sensitivity
from ivcore.analysis.validation import Validation
from ivcore.emulation.emulator import Emulator
from ivcore.readable import counted
from ivcore.report import figures, svg
from ivcore.report.sections import (
    NEXT,
    Section,
    chances,
    discrepancy,
    drivers,
    flow,
    inputs,
    processes,
    provenance,
    trust,
    variables,
    waves,
)
from ivcore.report.style import PIXELS_AN_INCH
from ivcore.schema.elements import label_text
from ivcore.schema.errors import UserError
from ivcore.study.sensitivity import box_sensitivity, box_validation
from ivcore.study.validating import fullest_validation

if TYPE_CHECKING:
    import xarray as xr

    from ivcore.study import Study

# In the order of the page. One that has nothing to say of a study gives None.
SECTIONS: list[Callable[["Report"], Section | None]] = [
    flow.section,
    trust.section,
    drivers.section,
    processes.section,
    waves.section,
    chances.section,
    discrepancy.section,
    variables.section,
    inputs.section,
    provenance.section,
]

Drawing = Callable[[], Figure]

_COMMAND = re.compile(r"`(ivcore [a-z -]+|through = true)`")


@dataclass(frozen=True, repr=False)
class Report:
    """An emulator, the runs that it was fitted to, and the results to show."""

    title: str
    emulator: Emulator
    read_runs: "Callable[[], Mapping[Any, xr.DataArray]]"
    """Called only if their figure has to be drawn."""
    validation: Validation
    sensitivity: Sensitivity
    study: "Study | None" = None
    """Where there is one, a section gets its own results from `study.analyse`."""

    @classmethod
    def of(cls, study: "Study") -> Self:
        """Analyse a study's emulator. What has been computed of it before is read from the study's cache."""
        # The sensitivity's cautions draw on the validation, so that comes first.
        title, validation = study.file.title or study.folder.resolve().name, fullest_validation(study)
        return cls(title, study.emulator, lambda: study.fitted_runs, validation, box_sensitivity(study), study)

    @property
    def has_waves(self) -> bool:
        return bool(self.study and self.study.waves.saved)

    @cached_property
    def processes(self) -> Processes | UserError:
        """The shares in the flow diagram, or why there are none."""
        validation = box_validation(self.study) if self.study else self.validation
        try:
            return process_shares(self.sensitivity.responses.emulator, indices=self.sensitivity, validation=validation)
        except UserError as error:
            return error

    @cached_property
    def sections(self) -> list[Section]:
        return [section for make in SECTIONS if (section := make(self))]

    @cached_property
    def findings(self) -> dict[str, list[str]]:
        """The summary that opens the page: a few sentences under each heading."""
        found: dict[str, list[str]] = {}
        for section in self.sections:
            for heading, sentences in section.findings.items():
                found.setdefault(heading, []).extend(sentences)
        return {heading: found[heading] for heading in sorted(found, key=lambda each: each == NEXT) if found[heading]}

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("ivcore.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["with_commands"] = _with_commands
        environment.globals.update(percent=percent, counted=counted, label_text=label_text, partial=partial)
        environment.globals.update(report=self, emulator=self.emulator, specification=self.emulator.specification)
        environment.globals["figures"] = figures
        parts = [(section, self._rendered(environment, section)) for section in self.sections]
        return environment.get_template("report.html").render(parts=parts)

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self.html())}" style="width: 100%; height: 50rem; border: 0"></iframe>'

    def __repr__(self) -> str:
        return "\n".join(f"{heading}: {' '.join(sentences)}" for heading, sentences in self.findings.items())

    def _rendered(self, environment: jinja2.Environment, section: Section) -> str:
        """A first pass lists the section's figures, which are drawn unless the study has kept them."""

        def render(image: Callable[[Drawing], object]) -> str:
            # The macros that a template imports see its globals, but not its values.
            return environment.get_template(section.template, globals={"image": image}).render(section.values)

        def draw() -> list[tuple[str, int]]:
            drawn = (drawing() for drawing in drawings)
            return [(svg.compact(figure), round(figure.get_figwidth() * PIXELS_AN_INCH)) for figure in drawn]

        drawings: list[Drawing] = []
        text = render(drawings.append)
        if not drawings:
            return text
        if self.study:
            waves = [wave.fingerprint for wave in self.study.waves.saved]
            key = self.emulator.specification.model_dump_json(), waves, section.basis, len(drawings)
            images = iter(self.study.cache.get(f"figures_{section.name}", key, draw))
        else:
            images = iter(draw())
        return render(lambda _: _attributes(*next(images)))


def _attributes(drawn: str, width: int) -> dict[str, object]:
    """Of an `img`. Inside one, an SVG can neither run nor fetch anything."""
    return {"src": f"data:image/svg+xml;base64,{base64.b64encode(drawn.encode()).decode()}", "width": width}


def _with_commands(text: str) -> Markup:
    return Markup(_COMMAND.sub(r"<code>\1</code>", str(escape(text))))
