"""The `--figure` option, and writing what it asks for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivcore.cli.options import writable
from ivcore.cli.terminal import warn

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _figure_file(path: Path | None) -> Path | None:
    return writable(path, ".svg", ".png", ".pdf", option="--figure")


FigureFile = Annotated[
    Path | None, typer.Option(metavar="FILE", callback=_figure_file, help="Draw it in a .svg, .png or .pdf file.")
]


def write_figure(figure: "Figure", path: Path) -> None:
    from ivcore.report.style import save

    save(figure, path, path.suffix.lower().removeprefix("."))
    warn(f"Wrote {path}")
