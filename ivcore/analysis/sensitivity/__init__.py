"""Which inputs drive which element of which variable."""

from ivcore.analysis.sensitivity.choosing import Method, sensitivity
from ivcore.analysis.sensitivity.indices import IDLE, NOTABLE, Sensitivity
from ivcore.analysis.sensitivity.tables import Measures

__all__ = ["IDLE", "NOTABLE", "Measures", "Method", "Sensitivity", "sensitivity"]
