"""The next best runs: for accuracy everywhere, for the chance of an event, or for the edge of the region."""

from ivcore.analysis.suggestion.batch import Suggestion, check_request, percent, suggest

__all__ = ["Suggestion", "check_request", "percent", "suggest"]
