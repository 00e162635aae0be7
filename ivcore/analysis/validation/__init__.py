"""How far an emulator can be trusted, which step lost the information, and what to do."""

from ivcore.analysis.validation.methods import cross_validate, leave_one_out, on_other_runs, validate
from ivcore.analysis.validation.result import Validation
from ivcore.analysis.validation.scores import verdict

__all__ = ["Validation", "cross_validate", "leave_one_out", "on_other_runs", "validate", "verdict"]
