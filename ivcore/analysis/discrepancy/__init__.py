"""What it does to the outputs that the simulator's processes are not quite those of the real system."""

from ivcore.analysis.discrepancy.experiment import discrepancy
from ivcore.analysis.discrepancy.real import RealSystem
from ivcore.analysis.discrepancy.result import Discrepancies

__all__ = ["Discrepancies", "RealSystem", "discrepancy"]
