"""A study's discrepancy experiment, computed once for an emulator."""

from typing import TYPE_CHECKING

from ivcore.analysis.cautions import cautions
from ivcore.analysis.discrepancy import Discrepancies
from ivcore.analysis.discrepancy import discrepancy as analysis
from ivcore.emulation.emulator import Elements
from ivcore.study.validating import known_validation

if TYPE_CHECKING:
    from ivcore.study.folder import Study


def discrepancy(
    study: "Study", elements: Elements, runs: int, share: float | None, correlation: float | None
) -> Discrepancies:
    emulator, validation = study.emulator, known_validation(study)
    asked = None if elements is None else emulator.select(elements).elements
    # No fit depends on the discrepancies or the validation, so the cache's own stamp knows of neither.
    known = study.specification.discrepancies, cautions(emulator, None, validation, "chained")
    return study.cache.get(
        "discrepancy",
        (asked, runs, share, correlation, known),
        lambda: analysis(emulator, asked, runs=runs, share=share, correlation=correlation, validation=validation),
    )
