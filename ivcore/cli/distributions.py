"""The options by which a command is given a distribution of the inputs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ivcore.cli.options import refuse_overwriting
from ivcore.schema.errors import UserError

if TYPE_CHECKING:
    from ivcore.analysis.distribution import Distribution
    from ivcore.study import Study

Marginals = Annotated[
    list[str] | None,
    typer.Option(
        "--distribution",
        metavar="INPUT=KIND(...)",
        help='As in "rate=normal(mean=1, sd=0.2)". Repeatable. "uniform" sets the study\'s distribution aside.',
    ),
]
Correlations = Annotated[
    list[str] | None, typer.Option("--correlation", metavar="A,B=R", help="Correlate two inputs. Repeatable.")
]
Samples = Annotated[Path | None, typer.Option("--samples", metavar="FILE", help="Take inputs from a table's rows.")]


def distribution_of(
    study: "Study", marginals: list[str] | None, correlations: list[str] | None, samples: Path | None, out: Path | None
) -> "Distribution":
    """The study's own, under what the options give."""
    from dataclasses import replace

    from ivcore.schema.distributions import DistributionSettings

    refuse_overwriting(out, "samples", samples, study.root / study.file.distribution.table)
    inputs = {}
    for text in marginals or []:
        if text.strip() == "uniform":
            study = replace(study, file=study.file.model_copy(update={"distribution": DistributionSettings()}))
            continue
        name, _, marginal = (part.strip() for part in text.partition("="))
        if not (name and marginal) or name in inputs or name.count("(") > name.count(")"):
            raise UserError(f'--distribution {text}: name each input once, as in "rate=normal(mean=1, sd=0.2)".')
        inputs[name] = marginal
    return study.distribution(inputs, correlations or (), samples)
