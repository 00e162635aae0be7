"""A study's sensitivity: which emulator answers, what is known of its worth, and where results are kept."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ivcore.analysis.distribution import Distribution, Given
from ivcore.analysis.sensitivity import Measures, Method, Sensitivity
from ivcore.analysis.sensitivity import sensitivity as analysis
from ivcore.analysis.sensitivity.responses import Keep
from ivcore.analysis.validation import Validation
from ivcore.emulation.emulator import Elements
from ivcore.study.distributions import chosen, require_region
from ivcore.study.emulators import saved_fingerprint
from ivcore.study.validating import known_validation

if TYPE_CHECKING:
    from ivcore.study.folder import Study


def box_validation(study: "Study") -> Validation | None:
    """The known validation of the whole box's emulator. One speaks only of the emulator that is current."""
    waves = study.waves.saved
    is_current = not waves or (
        waves[0].fingerprint == saved_fingerprint(study) and study.status().emulator == "current"
    )
    return known_validation(study) if is_current else None


def _keep(study: "Study", distribution: Distribution) -> Keep:
    waves, saved = study.waves.saved, saved_fingerprint(study)
    used = waves[0].fingerprint if waves else saved

    def keep(name: str, arguments: object, compute: Callable[[], Any]) -> Any:
        key = used, study.specification.inputs, distribution.key, arguments
        return study.cache.get(name, key, compute) if saved else compute()

    return keep


def box_sensitivity(study: "Study") -> Sensitivity:
    """With inputs that are uniform over their ranges, as the runs are, whatever distribution the study declares."""
    keep = _keep(study, Distribution(study.specification))
    return analysis(study.box_emulator, validation=box_validation(study), keep=keep)


def sensitivity(
    study: "Study", elements: Elements, method: Method, given: Given, region: bool
) -> Sensitivity | Measures:
    inputs = chosen(study, given)
    analyse = partial(analysis, elements=elements, method=method, distribution=inputs)
    if region:
        require_region(study)
        return analyse(study.emulator, region=study.region, validation=known_validation(study))
    return analyse(study.box_emulator, validation=box_validation(study), keep=_keep(study, inputs))
