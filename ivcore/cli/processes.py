"""The commands that look inside one simulator, and set two side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivcore.cli.analyses import MoreElements
from ivcore.cli.options import Out, StudyFolder, writable
from ivcore.cli.tables import MOST_ROWS, show_table, write_table
from ivcore.cli.terminal import say, say_findings, warn

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_ROWS_SHOWN = 200


def _figure_file(path: Path | None) -> Path | None:
    return writable(path, ".svg", ".png", ".pdf")


FigureFile = Annotated[
    Path | None, typer.Option(metavar="FILE", callback=_figure_file, help="Draw it in a .svg, .png or .pdf file.")
]


def processes(
    study: StudyFolder,
    elements: MoreElements = None,
    correlations: Annotated[bool, typer.Option("--correlations", help="Give correlations instead of shares.")] = False,
    figure: FigureFile = None,
    out: Out = None,
) -> None:
    """Show which processes drive each output: Shapley shares."""
    from ivcore.analysis.sensitivity import NOTABLE
    from ivcore.study import Study

    result = Study.open(study).processes(elements)
    if correlations:
        table = result.correlations.required().table
        ranked = table.dropna().sort_values("correlation", key=abs, ascending=False, kind="stable")
        for kind, meaning in _KINDS.items():
            if len(rows := ranked[ranked["kind"] == kind].head(MOST_ROWS // 4)):
                say(f"The strongest correlations {meaning}:")
                show_table(rows.loc[:, (rows != "").any()].drop(columns="kind").round(3))
                say()
        say(f"--out writes all {len(table):,}, with the plain products too.")
    else:
        table = result.table
        say_findings({"Findings": result.findings})
        shown = table if len(table) <= MOST_ROWS else table[~(table["shapley"] < NOTABLE)]
        show_table(shown.round(3).replace(-0.0, 0.0), most_rows=_MOST_ROWS_SHOWN)
        say("\nshapley is a process's fair share of the variance; an element's shares add up to the part explained.")
        say("first is what the process tells alone, even as a mere correlate; last is what it adds to all the others.")
        say("error is half the width of a 95% interval for shapley.")
        if len(shown) < len(table):
            say(f"Rows with shapley under {NOTABLE} are left out here; --out writes all {len(table):,}.")
    _finish(table, out, result.cautions)
    if figure is not None:
        from ivcore.report.flow import flow_diagram
        from ivcore.report.process_figures import output_correlations

        draw(output_correlations(result) if correlations else flow_diagram(result), figure)


_KINDS = {
    "pair": "between components",
    "output": "of a component with an output",
    "product": "of a centred product of components with an output",
}


def compare(
    study: StudyFolder,
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="A study of another simulator of the same system.")],
    figure: FigureFile = None,
    out: Out = None,
) -> None:
    """Show where two simulators' processes differ."""
    from ivcore.study import Study

    result = Study.open(study).compare(Study.open(other))
    say_findings({"Findings": result.findings} | ({"Notes": list(result.notes)} if result.notes else {}))
    say(f"Each shared variable where the two differ most; a is {result.names[0]} and b is {result.names[1]}:")
    show_table(
        result.table.drop(columns=["low_a", "high_a", "low_b", "high_b"]).round({"distance": 2, "mean_distance": 2}),
        most_rows=_MOST_ROWS_SHOWN,
    )
    say(
        f"\ndistance runs from 0 (alike) to 1 (no overlap), and a variable differs if it passes {result.threshold:.2f}."
    )
    say("first_at is the first element at which it does.")
    if len(result.stage_2):
        say("\nEach one's stage 2, given the other's processes:")
        show_table(result.stage_2.round(3), most_rows=_MOST_ROWS_SHOWN)
        say("\nnrmse is the error over the sd between runs; outside is the share of runs unlike its own.")
    _finish(result.table, out, result.cautions)
    if figure is not None:
        from ivcore.report.comparison import compared_ranges

        draw(compared_ranges(result), figure)


def _finish(table: "pd.DataFrame", out: Path | None, cautions: tuple[str, ...]) -> None:
    for caution in cautions:
        say(caution)
    if out is not None:
        write_table(table, out)
        warn(f"Wrote {out}")


def draw(figure: "Figure", path: Path) -> None:
    from ivcore.report.style import save

    save(figure, path, path.suffix.lower().removeprefix("."))
    warn(f"Wrote {path}")
