"""The next best runs: for accuracy everywhere, for the chance of an event, or for the edge of the region."""

from ivcore.analysis.suggestion.batch import Suggestion, check_request, suggest

__all__ = ["Suggestion", "check_request", "suggest"]
