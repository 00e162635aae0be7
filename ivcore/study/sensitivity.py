"""A study's sensitivity: which emulator answers, what is known of its worth, and where results are kept."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ivcore.analysis.sensitivity import Measures, Method, Sensitivity
from ivcore.analysis.sensitivity import sensitivity as analysis
from ivcore.analysis.validation import Validation
from ivcore.emulation.emulator import Elements
from ivcore.schema.errors import UserError
from ivcore.study.emulators import saved_fingerprint
from ivcore.study.summaries import command
from ivcore.study.validating import fullest_validation

if TYPE_CHECKING:
    from ivcore.study.folder import Study


def known_validation(study: "Study") -> Validation | None:
    """The fullest test that has been made of the current emulator. None is made here."""
    return fullest_validation(study) if study.cache.every("validation") else None


def box_validation(study: "Study") -> Validation | None:
    """The same for the emulator of the whole box. A validation speaks only of the emulator that is current."""
    waves = study.waves.saved
    is_current = not waves or (
        waves[0].fingerprint == saved_fingerprint(study) and study.status().emulator == "current"
    )
    return known_validation(study) if is_current else None


def sensitivity(study: "Study", elements: Elements, method: Method, region: bool) -> Sensitivity | Measures:
    waves = study.waves.saved
    if region:
        if not waves:
            cure = command("match", study.folder)
            raise UserError(f"No wave has been made, so there is no region. Make one with `{cure}`, or leave it out.")
        study.waves.check_not_empty()
        return analysis(
            study.emulator, elements, method=method, region=study.region, validation=known_validation(study)
        )
    emulator, saved = study.box_emulator, saved_fingerprint(study)
    used = waves[0].fingerprint if waves else saved

    def keep(name: str, arguments: object, compute: Callable[[], Any]) -> Any:
        key = used, study.specification.inputs, arguments
        return study.cache.get(name, key, compute) if saved else compute()

    return analysis(emulator, elements, method=method, validation=box_validation(study), keep=keep)
