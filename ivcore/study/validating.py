"""A study's validations, each computed once for an emulator."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ivcore.analysis.featured import featured
from ivcore.analysis.validation import Validation, cross_validate, leave_one_out, on_other_runs
from ivcore.analysis.validation.methods import tested_positions
from ivcore.emulation.emulator import Elements
from ivcore.emulation.ensemble import Ensemble
from ivcore.emulation.screening import usable_runs
from ivcore.schema.errors import UserError

if TYPE_CHECKING:
    from ivcore.runs.batches import Source
    from ivcore.study.folder import Study

_NAME = "validation"


def validate(study: "Study", runs: "Source | None", elements: Elements, loo: bool) -> Validation:
    if loo and runs is not None:
        raise UserError("Leave-one-out uses the study's own runs. Ask for it or for other runs, not both.")
    emulator = study.emulator
    # Asking for an element that is tested anyway changes only which rows are shown.
    positions = tested_positions(emulator, elements)

    def own() -> Ensemble:
        return usable_runs(study.specification, Ensemble.of(study.specification, study.fitted_runs))[0]

    if loo:
        return leave_one_out(emulator, own(), elements)
    if runs is None:
        result = study.cache.get(_NAME, positions, lambda: cross_validate(emulator, own(), elements))
    else:
        from ivcore.analysis.validation.reading import read_runs

        other = read_runs(emulator, runs)
        key = positions, other.points, {name: other.read(name) for name in other.grids}
        result = study.cache.get(_NAME, key, lambda: on_other_runs(emulator, other, elements))
    return replace(result, shown=featured(emulator, elements))


def fullest_validation(study: "Study") -> Validation:
    """Of the tests made of the current emulator, that of the most variables and then runs; or else a new one."""
    emulator = study.emulator
    made: list[Validation] = study.cache.every(_NAME) or [validate(study, None, None, loo=False)]
    fullest = max(made, key=lambda each: (len(each.variables), max(one.runs for one in each.variables.values())))
    return replace(fullest, shown=featured(emulator))


def known_validation(study: "Study") -> Validation | None:
    """The fullest test that has been made of the current emulator. None is made here."""
    return fullest_validation(study) if study.cache.every(_NAME) else None
