"""The `probability` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from ivcore.cli.distributions import Correlations, Marginals, Samples, distribution_of
from ivcore.cli.figures import FigureFile, write_figure
from ivcore.cli.options import MoreElements, Out, StudyFolder
from ivcore.cli.tables import MOST_ROWS, show_table, write_table
from ivcore.cli.terminal import say
from ivcore.schema.errors import UserError

if TYPE_CHECKING:
    from ivcore.analysis.probability import Outcomes

_MOST_SHOWN = 12


def probability(
    study: StudyFolder,
    event: Annotated[
        list[str] | None,
        typer.Option("--event", metavar="EVENT", help='As in "peak > 3", or a name in [events]. Repeat it for "and".'),
    ] = None,
    distribution: Marginals = None,
    correlation: Correlations = None,
    samples: Samples = None,
    region: Annotated[bool, typer.Option("--region", help="Keep only the inputs that the waves left.")] = False,
    quantiles: Annotated[bool, typer.Option("--quantiles", help="Give means and quantiles, with intervals.")] = False,
    elements: MoreElements = None,
    independent_runs: Annotated[
        bool, typer.Option("--independent-runs", help="The runs are independent draws: add plain Monte Carlo.")
    ] = False,
    figure: FigureFile = None,
    out: Out = None,
) -> None:
    """Give the chance of an event, and the outputs' distribution, when the inputs are uncertain."""
    import pandas as pd

    from ivcore.study import Study
    from ivcore.study.distributions import event_of
    from ivcore.study.probability import shown_elements

    opened = Study.open(study)
    inputs = distribution_of(opened, distribution, correlation, samples, out)
    events = [event_of(opened, each) for each in ([event] if event else opened.file.events)]
    if independent_runs and (quantiles or not events):
        raise UserError("--independent-runs counts the runs that meet an event. Give --event, without --quantiles.")
    asked = [] if quantiles else events
    results = [opened.probability(each, inputs, region=region, independent_runs=independent_runs) for each in asked]
    outcomes = opened.outcomes(shown_elements(opened.emulator, events, elements or []), inputs, region=region)
    table = pd.concat([each.table for each in results], ignore_index=True) if results else outcomes.table
    if results:
        show_table(table.dropna(axis=1, how="all"))
        say()
        _show_summary(outcomes, _MOST_SHOWN, "--quantiles --out FILE.csv writes all.")
    else:
        _show_quantiles(outcomes)
    say(f"\nThe inputs: {outcomes.distribution}.")
    for sentence in (sentence for each in results for sentence in each.findings):
        say(sentence)
    for caution in dict.fromkeys([*(caution for each in results for caution in each.cautions), *outcomes.cautions]):
        say(caution)
    write_table(table, out)
    if figure is not None:
        from ivcore.report.outcome_figures import distributions

        write_figure(distributions(outcomes, events), figure)


def _show_quantiles(outcomes: "Outcomes") -> None:
    if len(outcomes.table) <= MOST_ROWS:
        show_table(outcomes.table)
        say("\nlower and upper are a 95% interval for each statistic.")
    else:
        _show_summary(outcomes, MOST_ROWS, "--out writes all.")
        say("\nThe table that --out writes has a 95% interval for each statistic.")


def _show_summary(outcomes: "Outcomes", most: int, cure: str) -> None:
    show_table(outcomes.summary.head(most))
    if len(outcomes.elements) > most:
        say(f"... and {len(outcomes.elements) - most:,} more elements; {cure}")
