"""Where the page came from."""

import hashlib
import json
import platform
from datetime import date
from importlib.metadata import version
from typing import TYPE_CHECKING

from ivcore.report.sections import Section
from ivcore.study.emulators import saved_fingerprint
from ivcore.study.running import tally
from ivcore.study.summaries import counted_runs

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ivcore.report.page import Report

_DIGITS = 16


def section(report: "Report") -> Section:
    emulator, study, specification = report.emulator, report.study, report.emulator.specification
    facts: dict[str, str] = {}
    runs = None
    if study:
        store = study.usable_store()
        # What the runs were made with, which may not be what the study says now.
        made, runs = store.manifest.provenance, tally(store)
        digest = hashlib.sha256(study.file_path.read_bytes()).hexdigest()[:_DIGITS]
        simulator = _chosen(made.simulator, made.options) or "none: the runs were imported"
        facts["Study"] = f"{study.root.resolve().name}/{study.file_path.name}, whose SHA-256 starts {digest}"
        facts["Simulator"] = simulator + f"; fingerprint {made.fingerprint[:_DIGITS]}" * bool(made.fingerprint)
        facts["Runs"] = f"{runs.done:,} done, {runs.failed:,} failed, {runs.pending:,} pending"
    options = {name: json.dumps(value, default=str) for name, value in specification.backend.options.items()}
    facts["Emulator"] = f"{_chosen(specification.backend.plugin, options)}, fitted to {counted_runs(emulator.runs)}"
    if study:
        facts["Emulator"] += f"; fingerprint {(saved_fingerprint(study) or '')[:_DIGITS]}"
        for wave in study.waves.saved:
            facts[f"Wave {wave.number}"] = (
                f"cutoff {wave.beliefs.match.cutoff:g}, by emulator {wave.fingerprint[:_DIGITS]} "
                f"of {counted_runs(len(wave.runs))}"
            )
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "numba"))
    facts |= {
        "Tested on": report.validation.method,
        "Seed": str(specification.seed),
        "This page": f"{date.today()}, by ivcore {version('ivcore')} "
        f"on Python {platform.python_version()}, {libraries}",
    }
    return Section("provenance.html", {"facts": facts, "runs": runs}, title="Provenance")


def _chosen(plugin: str, options: "Mapping[str, str]") -> str:
    given = ", ".join(f"{name} = {value}" for name, value in options.items() if value not in ("null", "{}", "[]"))
    return f"{plugin} ({given})" if given else plugin
