"""A study's processes, and two studies side by side. Both describe the whole box of inputs, whatever waves followed."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ivcore.analysis.comparison import Comparison
from ivcore.analysis.comparison import compare as compare_emulators
from ivcore.analysis.processes import Processes
from ivcore.analysis.processes import processes as analysis
from ivcore.emulation.emulator import Elements
from ivcore.schema.errors import UserError
from ivcore.study.sensitivity import box_sensitivity, box_validation

if TYPE_CHECKING:
    from ivcore.study.folder import Study


def processes(study: "Study", elements: Elements) -> Processes:
    indices = box_sensitivity(study)
    result = analysis(indices.responses.emulator, elements, indices=indices, validation=box_validation(study))
    if not study.file.distribution:
        return result
    said = "These shares describe the runs, over the inputs' whole ranges. They do not use the study's distribution."
    return replace(result, cautions=(*result.cautions, said))


def compare(first: "Study", second: "Study") -> Comparison:
    one, other = first.root.resolve(), second.root.resolve()
    if one == other:
        raise UserError(f"{first.folder} and {second.folder} are the same study. Name two different ones.")
    return compare_emulators(
        first.box_emulator,
        first.box_runs,
        second.box_emulator,
        second.box_runs,
        names=(one.name, other.name) if one.name != other.name else (str(first.folder), str(second.folder)),
        validations=(box_validation(first), box_validation(second)),
    )
