"""What ``Model.derive`` gives: laws whose summaries are formulas."""

from bayeskit.derived.law import DerivedLaw
from bayeskit.derived.posterior import Derived

__all__ = ["Derived", "DerivedLaw"]
