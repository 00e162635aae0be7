"""Intermediate variable emulation. Names load on first use, so that importing this package is quick."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ivcore.analysis.comparison import compare as compare
    from ivcore.analysis.discrepancy import RealSystem as RealSystem
    from ivcore.analysis.discrepancy import discrepancy as discrepancy
    from ivcore.analysis.distribution import Distribution as Distribution
    from ivcore.analysis.probability import outcomes as outcomes
    from ivcore.analysis.probability import predictive_probability as predictive_probability
    from ivcore.analysis.probability import probability as probability
    from ivcore.analysis.processes import processes as processes
    from ivcore.analysis.sensitivity import sensitivity as sensitivity
    from ivcore.analysis.suggestion import suggest as suggest
    from ivcore.analysis.validation import validate as validate
    from ivcore.emulation.emulator import Emulator as Emulator
    from ivcore.emulation.in_memory import fit as fit
    from ivcore.emulation.regressor import EmulatorRegressor as EmulatorRegressor
    from ivcore.emulation.saving import load as load
    from ivcore.plugin.backend import Backend as Backend
    from ivcore.plugin.backend import Block as Block
    from ivcore.plugin.backend import StudentT as StudentT
    from ivcore.plugin.backend import Training as Training
    from ivcore.plugin.expression import Expression as Expression
    from ivcore.plugin.hooks import hookimpl as hookimpl
    from ivcore.plugin.program import Program as Program
    from ivcore.plugin.program import RunFailed as RunFailed
    from ivcore.plugin.reducer import Reducer as Reducer
    from ivcore.plugin.reducer import Reduction as Reduction
    from ivcore.plugin.simulator import Simulator as Simulator
    from ivcore.runs.files import read_results as read_results
    from ivcore.runs.recorder import record as record
    from ivcore.schema.errors import UserError as UserError
    from ivcore.schema.errors import import_extra as import_extra
    from ivcore.schema.inputs import Input as Input
    from ivcore.schema.specification import Declaration as Declaration
    from ivcore.schema.variables import Intermediate as Intermediate
    from ivcore.schema.variables import Output as Output
    from ivcore.study import Study as Study

_HOMES = {
    "Backend": "plugin.backend",
    "Block": "plugin.backend",
    "Declaration": "schema.specification",
    "Distribution": "analysis.distribution",
    "Emulator": "emulation.emulator",
    "EmulatorRegressor": "emulation.regressor",
    "Expression": "plugin.expression",
    "Input": "schema.inputs",
    "Intermediate": "schema.variables",
    "Output": "schema.variables",
    "Program": "plugin.program",
    "RealSystem": "analysis.discrepancy",
    "Reducer": "plugin.reducer",
    "Reduction": "plugin.reducer",
    "RunFailed": "plugin.program",
    "Simulator": "plugin.simulator",
    "StudentT": "plugin.backend",
    "Study": "study",
    "Training": "plugin.backend",
    "UserError": "schema.errors",
    "compare": "analysis.comparison",
    "discrepancy": "analysis.discrepancy",
    "fit": "emulation.in_memory",
    "hookimpl": "plugin.hooks",
    "import_extra": "schema.errors",
    "load": "emulation.saving",
    "outcomes": "analysis.probability",
    "predictive_probability": "analysis.probability",
    "probability": "analysis.probability",
    "processes": "analysis.processes",
    "read_results": "runs.files",
    "record": "runs.recorder",
    "sensitivity": "analysis.sensitivity",
    "suggest": "analysis.suggestion",
    "validate": "analysis.validation",
}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'ivcore' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"ivcore.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
