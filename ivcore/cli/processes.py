"""The commands that look inside one simulator, and set two side by side."""

from pathlib import Path
from typing import Annotated

import typer

from ivcore.cli.figures import FigureFile, write_figure
from ivcore.cli.options import MoreElements, Out, StudyFolder
from ivcore.cli.tables import MOST_ROWS, show_rounded, show_shares, write_table
from ivcore.cli.terminal import say, say_findings

_SHARES = """shapley is a process's fair share of the variance; an element's shares add up to the part explained.
first is what the process tells alone, even as a mere correlate; last is what it adds to all the others.
error is half the width of a 95% interval for shapley."""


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
                show_rounded(rows.loc[:, (rows != "").any()].drop(columns="kind"))
                say()
        say(f"--out writes all {len(table):,}, with the plain products too.")
    else:
        table = result.table
        say_findings({"Findings": result.findings})
        show_shares(table, "shapley", NOTABLE, _SHARES)
    for caution in result.cautions:
        say(caution)
    write_table(table, out)
    if figure is not None:
        from ivcore.report.flow import flow_diagram
        from ivcore.report.process_figures import output_correlations

        write_figure(output_correlations(result) if correlations else flow_diagram(result), figure)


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
    show_rounded(result.table.drop(columns=["low_a", "high_a", "low_b", "high_b"]), {"distance": 2, "mean_distance": 2})
    say(
        f"\ndistance runs from 0 (alike) to 1 (no overlap), and a variable differs if it passes {result.threshold:.2f}."
    )
    say("first_at is the first element at which it does.")
    if len(result.stage_2):
        say("\nEach one's stage 2, given the other's processes:")
        show_rounded(result.stage_2)
        say("\nnrmse is the error over the sd between runs; outside is the share of runs unlike its own.")
    for caution in result.cautions:
        say(caution)
    write_table(result.table, out)
    if figure is not None:
        from ivcore.report.comparison import compared_ranges

        write_figure(compared_ranges(result), figure)
