"""Deciding between declared hypotheses or classes."""

from bayeskit.decide.classifier import BayesClassifier
from bayeskit.decide.costs import Costs
from bayeskit.decide.likelihood_ratio import LikelihoodRatioTest

__all__ = ["BayesClassifier", "Costs", "LikelihoodRatioTest"]
