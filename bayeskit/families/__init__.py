"""The laws that a model can declare."""

from bayeskit.families.beta import Beta
from bayeskit.families.binomial import Binomial
from bayeskit.families.finite import Finite, PointMass
from bayeskit.families.gamma import Gamma
from bayeskit.families.iid import IID
from bayeskit.families.improper import Flat, Jeffreys
from bayeskit.families.law import LAWS as LAWS
from bayeskit.families.law import Law
from bayeskit.families.law import families as families
from bayeskit.families.mixture import Mixture
from bayeskit.families.normal import Normal
from bayeskit.families.poisson import Poisson
from bayeskit.families.truncated import Truncated
from bayeskit.families.typed import Density, LogDensity, Mass
from bayeskit.families.uniform import Uniform

__all__ = [
    "IID",
    "Beta",
    "Binomial",
    "Density",
    "Finite",
    "Flat",
    "Gamma",
    "Jeffreys",
    "Law",
    "LogDensity",
    "Mass",
    "Mixture",
    "Normal",
    "PointMass",
    "Poisson",
    "Truncated",
    "Uniform",
]
