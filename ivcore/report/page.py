"""The report: one HTML file that needs nothing else."""

import base64
import io
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Self

import jinja2
from matplotlib.figure import Figure

from ivcore.analysis.sensitivity import NOTABLE, Sensitivity, sensitivity
from ivcore.analysis.validation import FAIR_ERROR, LEAST_COVERAGE, POOR_ERROR, Validation, cross_validate, validate
from ivcore.emulation.emulator import Emulator
from ivcore.report import figures
from ivcore.report.findings import findings, percent

if TYPE_CHECKING:
    import xarray as xr

    from ivcore.study import Study

_PIXELS_AN_INCH = 100


@dataclass(frozen=True, repr=False)
class Report:
    """An emulator, the runs that it was fitted to, and the results to show."""

    title: str
    emulator: Emulator
    runs: "Mapping[Any, xr.DataArray]"
    validation: Validation
    sensitivity: Sensitivity

    @classmethod
    def of(cls, study: "Study", other_runs: "Mapping[Any, xr.DataArray] | None" = None) -> Self:
        """Analyse a study's emulator. It is tested on `other_runs` if there are any, and otherwise by refitting."""
        emulator, runs = study.emulator, study.runs
        validation = cross_validate(emulator, runs) if other_runs is None else validate(emulator, other_runs)
        return cls(study.file.title or study.folder.resolve().name, emulator, runs, validation, sensitivity(emulator))

    @cached_property
    def findings(self) -> dict[str, list[str]]:
        return findings(self.emulator, self.validation, self.sensitivity)

    def html(self) -> str:
        emulator, validation = self.emulator, self.validation
        series = figures.series_of(emulator)
        outputs = [name for name in series if (name, "stacked") in validation.held_out][: figures.MOST_PANELS]
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("ivcore.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.globals["percent"] = percent
        return environment.get_template("report.html").render(
            report=self,
            specification=emulator.specification,
            version=version("ivcore"),
            series=series,
            principal_variables=_image(figures.principal_variables(emulator, self.runs)) if series else None,
            variance_shares=_image(figures.variance_shares(self.sensitivity)),
            predicted_series={name: _image(figures.predicted_series(emulator, validation, name)) for name in outputs},
            predicted_against_true=_image(figures.predicted_against_true(emulator, validation)),
            most={"panels": figures.MOST_PANELS, "rows": figures.MOST_ROWS},
            limits={"fair": FAIR_ERROR, "poor": POOR_ERROR, "coverage": LEAST_COVERAGE, "notable": NOTABLE},
        )


def _image(figure: Figure) -> dict[str, object]:
    """The attributes of an `img`. Inside one, an SVG can neither run nor fetch anything."""
    drawn = io.BytesIO()
    with warnings.catch_warnings():
        # A letter that the font lacks shows as a box, and the tables beside the figure still have it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(drawn, format="svg", dpi=2 * _PIXELS_AN_INCH, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"
    return {"src": source, "width": round(figure.get_figwidth() * _PIXELS_AN_INCH)}
