"""What it does to the outputs that the simulator's processes are not quite those of the real system."""

from ivcore.analysis.discrepancy.experiment import Discrepancies, discrepancy
from ivcore.analysis.discrepancy.real import RealSystem

__all__ = ["Discrepancies", "RealSystem", "discrepancy"]
