"""Which of a study's emulators is exported."""

from typing import TYPE_CHECKING

from ivcore.analysis.cautions import cautions
from ivcore.emulation.exporting.languages import LanguageName
from ivcore.emulation.exporting.source import Export
from ivcore.emulation.exporting.source import export as export_emulator
from ivcore.emulation.selection import Elements
from ivcore.schema.errors import UserError
from ivcore.study.emulators import saved_fingerprint
from ivcore.study.sensitivity import box_validation
from ivcore.study.summaries import command
from ivcore.study.validating import known_validation

if TYPE_CHECKING:
    from ivcore.study.folder import Study


def export(study: "Study", language: LanguageName, elements: Elements, name: str, sd: bool, region: bool) -> Export:
    emulator, waves, notes = study.emulator if region else study.box_emulator, study.waves.saved, []
    if region:
        # An emulator that a wave was made with was fitted before that wave.
        within = len(waves) - (bool(waves) and saved_fingerprint(study) == waves[-1].fingerprint)
        if not within:
            cure = f"{command('match', study.folder)}`, add runs, then `" * (not waves) + command("fit", study.folder)
            raise UserError(f"No emulator has been fitted inside a region. Leave out --region, or first give `{cure}`.")
        notes.append(f"It holds only in the region that wave {within} left. The status does not test for that region.")
    elif waves:
        notes.append("It is the first wave's, which holds over the whole ranges. Later runs are used only by --region.")
    validation = known_validation(study) if region else box_validation(study)
    notes += cautions(emulator, emulator.select(elements).variables, validation)
    return export_emulator(emulator, language, elements, name, sd, notes)
