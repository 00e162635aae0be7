"""The chance of an event, and the distribution of elements, when the inputs are uncertain."""

from ivcore.analysis.probability.predictive import Limits, predictive_probability
from ivcore.analysis.probability.quantiles import Outcomes, outcomes
from ivcore.analysis.probability.result import Probability, probability

__all__ = ["Limits", "Outcomes", "Probability", "outcomes", "predictive_probability", "probability"]
