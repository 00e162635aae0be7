"""The commands that end in a report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivcore.cli.options import StudyFolder, writable
from ivcore.cli.terminal import say, say_findings, warn

if TYPE_CHECKING:
    from ivcore.report.page import Report

_FILE = "report.html"


def report(
    study: StudyFolder,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=f"Write here instead of STUDY/{_FILE}.")] = None,
) -> None:
    """Write the findings, figures and tables to one HTML file."""
    from ivcore.report.page import Report
    from ivcore.study import Study

    opened = Study.open(study)
    path = out or opened.folder / _FILE
    writable(path, ".html")
    _publish(Report.of(opened), path)


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The folder for the study.")] = Path("npzd-demo"),
) -> None:
    """Run a whole study of an ocean model, ending in a report."""
    from ivcore.report.demo import FRESH_RUNS, RUNS, demo_study, fresh_runs
    from ivcore.report.page import Report

    study = demo_study(folder)
    # After the wave, running and fitting again would begin a second one.
    if not study.waves.saved:
        warn(f"1/4 Bringing the NPZD ocean model to {RUNS:,} runs in {folder}")
        study.run(RUNS)
        warn("2/4 Fitting the emulator")
        study.fit()
        warn(f"3/4 Testing it on {FRESH_RUNS} fresh runs")
        study.validate(fresh_runs(study))
        warn("4/4 Ruling out the inputs that kill the zooplankton, and finding what drives what")
        if study.beliefs:
            study.match()
    _publish(Report.of(study), study.folder / _FILE)


def _publish(report: "Report", path: Path) -> None:
    path.write_text(report.html(), encoding="utf-8")
    say_findings(report.findings)
    say(f"Report: {path.resolve()}")
