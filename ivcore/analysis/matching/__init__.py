"""History matching: ruling out the inputs that cannot agree with what is believed."""

from ivcore.analysis.matching.checking import Adjustment
from ivcore.analysis.matching.conflict import Conflict
from ivcore.analysis.matching.region import Region
from ivcore.analysis.matching.result import Match, match
from ivcore.analysis.matching.wave import Wave

__all__ = ["Adjustment", "Conflict", "Match", "Region", "Wave", "match"]
