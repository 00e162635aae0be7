"""The `sensitivity` command."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ivcore.cli.distributions import Correlations, Marginals, Samples, distribution_of
from ivcore.cli.options import MoreElements, Out, StudyFolder, names_in
from ivcore.cli.tables import show_rounded, show_shares, show_table, write_table
from ivcore.cli.terminal import say
from ivcore.schema.errors import UserError, listing

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

    from ivcore.analysis.sensitivity import Sensitivity

_MEANINGS = {
    "total": "first is the share of the variance that an input or group accounts for alone; total adds what it does "
    "with others.",
    "closed": "interaction is what a pair adds to its two first-order shares; closed is the sum of all three.",
    "shapley": "Here the inputs depend on one another, so these are not Sobol indices. first is what an "
    "input tells alone, even as a mere correlate; the shapley shares divide the variance among the inputs.",
    "sigma": "mu_star is the mean size of an input's effect over its whole range, in sds of the element; sigma is how "
    "much that effect varies.",
}


def sensitivity(
    study: StudyFolder,
    elements: MoreElements = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Give the indices of pairs of inputs.")] = False,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B", help="Give the indices of a group of inputs. Repeatable.")
    ] = None,
    main_effects: Annotated[bool, typer.Option("--main-effects", help="Give the main-effect curves.")] = False,
    surprises: Annotated[bool, typer.Option("--surprises", help="List the departures from driven_by.")] = False,
    region: Annotated[bool, typer.Option("--region", help="Give Shapley shares inside what the waves left.")] = False,
    method: Annotated[Literal["sobol", "morris", "fast"], typer.Option(help="The kind of measure.")] = "sobol",
    distribution: Marginals = None,
    correlation: Correlations = None,
    samples: Samples = None,
    out: Out = None,
) -> None:
    """Show which inputs drive each component: Sobol indices."""
    from ivcore.analysis.sensitivity import Measures
    from ivcore.study import Study

    asked = {"--pairs": pairs, "--group": group, "--main-effects": main_effects, "--surprises": surprises}
    asked |= {"--region": region, f"--method {method}": method != "sobol"}
    if len(given := [option for option, value in asked.items() if value]) > 1:
        raise UserError(f"{' and '.join(given)} each give a table of their own. Ask for one at a time.")
    groups = _groups(group or [])
    opened = Study.open(study)
    inputs = distribution_of(opened, distribution, correlation, samples, out)
    if given and not (inputs.is_independent or region):
        raise UserError(f"{given[0]} needs independent inputs. Leave it out, or give --distribution uniform.")
    result = opened.sensitivity(elements, method=method, distribution=inputs, region=region)
    if isinstance(result, Measures):
        _show_indices(result.table, out)
    elif pairs or groups:
        _show_indices(result.pairs if pairs else result.groups(groups), out)
    elif main_effects:
        show_table(result.main_effects, out)
        say("\neffect is the element's mean with the input at that value, less its overall mean.")
    elif surprises:
        _show_surprises(result, out)
    else:
        _show_indices(result.table, out)
        _say_inactive(result)
        if len(result.surprises):
            say(f"Departures from what driven_by expects: {len(result.surprises)}. List them with --surprises.")
    for caution in result.cautions:
        say(caution)


def _groups(texts: list[str]) -> dict[str, list[str]]:
    groups = {}
    for text in texts:
        name, _, members = (part.strip() for part in text.partition("="))
        if not (name and members) or name in groups:
            raise UserError(f"--group {text}: give a new name and its inputs, as in --group grazing=g,epsilon.")
        groups[name] = names_in(members)
    return groups


def _say_inactive(result: "Sensitivity") -> None:
    from ivcore.analysis.sensitivity import IDLE

    if result.inactive:
        kind = "intermediate" if result.responses.emulator.specification.intermediates else "output"
        say(f"Inactive for every {kind}, with totals under {IDLE}: {', '.join(result.inactive)}.")
    if result.too_vague:
        say(f"No input can be called inactive for {listing(result.too_vague)}: the emulator is too vague. Add runs.")
    elif bypassing := [name for name in result.inactive if name not in result.inactive_for(list(result.scales))]:
        say(f"Of those, these still act on an output: {', '.join(bypassing)}.")


def _show_surprises(result: "Sensitivity", out: "Path | None") -> None:
    if not any(entry.driven_by for entry in result.responses.emulator.specification.intermediates.values()):
        raise UserError('No intermediate says what is meant to act on it. Give one driven_by = ["INPUT", ...].')
    write_table(result.surprises, out)
    show_rounded(result.surprises)
    if result.surprises.empty:
        say("\nNo surprises: every intermediate with a driven_by follows it.")
    else:
        say("\nOnly intermediates with a driven_by are checked. total is the input's greatest, and at is where.")


def _show_indices(table: "pd.DataFrame", out: "Path | None") -> None:
    from ivcore.analysis.sensitivity import IDLE, NOTABLE

    meaning = next(sentence for column, sentence in _MEANINGS.items() if column in table)
    judge = next(column for column in ("interaction", "shapley", "mu_star", "total") if column in table)
    least = IDLE if judge == "interaction" else NOTABLE
    write_table(table, out)
    show_shares(table, judge, least, f"{meaning}\nEach error is half the width of a 95% interval.")
