"""The laws that a model can declare."""

from bayeskit.families.bernoulli import Bernoulli
from bayeskit.families.beta import Beta
from bayeskit.families.beta_binomial import BetaBinomial
from bayeskit.families.beta_negative_binomial import BetaNegativeBinomial
from bayeskit.families.beta_prime import BetaPrime
from bayeskit.families.binomial import Binomial
from bayeskit.families.categorical import Categorical
from bayeskit.families.cauchy import Cauchy
from bayeskit.families.chi_square import ChiSquare
from bayeskit.families.dirichlet import Dirichlet
from bayeskit.families.discrete_uniform import DiscreteUniform
from bayeskit.families.exponential import Exponential
from bayeskit.families.f import F
from bayeskit.families.finite import Finite, PointMass
from bayeskit.families.gamma import Gamma
from bayeskit.families.geometric import Geometric
from bayeskit.families.gumbel import Gumbel
from bayeskit.families.half_cauchy import HalfCauchy
from bayeskit.families.half_normal import HalfNormal
from bayeskit.families.hypergeometric import Hypergeometric
from bayeskit.families.iid import IID
from bayeskit.families.improper import Flat, Jeffreys
from bayeskit.families.inverse_gamma import InverseGamma
from bayeskit.families.inverse_gaussian import InverseGaussian
from bayeskit.families.laplace import Laplace
from bayeskit.families.law import LAWS as LAWS
from bayeskit.families.law import Law
from bayeskit.families.law import families as families
from bayeskit.families.log_logistic import LogLogistic
from bayeskit.families.log_normal import LogNormal
from bayeskit.families.logistic import Logistic
from bayeskit.families.lomax import Lomax
from bayeskit.families.maxwell import Maxwell
from bayeskit.families.mixture import Mixture
from bayeskit.families.multinomial import Multinomial
from bayeskit.families.multivariate_normal import MultivariateNormal
from bayeskit.families.nakagami import Nakagami
from bayeskit.families.negative_binomial import NegativeBinomial
from bayeskit.families.noncentral_chi_square import NoncentralChiSquare
from bayeskit.families.normal import Normal
from bayeskit.families.pareto import Pareto
from bayeskit.families.poisson import Poisson
from bayeskit.families.rayleigh import Rayleigh
from bayeskit.families.rice import Rice
from bayeskit.families.shifted import Shifted
from bayeskit.families.student_t import StudentT
from bayeskit.families.triangular import Triangular
from bayeskit.families.truncated import Truncated
from bayeskit.families.typed import Density, LogDensity, Mass
from bayeskit.families.uniform import Uniform
from bayeskit.families.von_mises import VonMises
from bayeskit.families.weibull import Weibull
from bayeskit.families.zipf import Zipf

__all__ = [
    "IID",
    "Bernoulli",
    "Beta",
    "BetaBinomial",
    "BetaNegativeBinomial",
    "BetaPrime",
    "Binomial",
    "Categorical",
    "Cauchy",
    "ChiSquare",
    "Density",
    "Dirichlet",
    "DiscreteUniform",
    "Exponential",
    "F",
    "Finite",
    "Flat",
    "Gamma",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Hypergeometric",
    "InverseGamma",
    "InverseGaussian",
    "Jeffreys",
    "Laplace",
    "Law",
    "LogDensity",
    "LogLogistic",
    "LogNormal",
    "Logistic",
    "Lomax",
    "Mass",
    "Maxwell",
    "Mixture",
    "Multinomial",
    "MultivariateNormal",
    "Nakagami",
    "NegativeBinomial",
    "NoncentralChiSquare",
    "Normal",
    "Pareto",
    "PointMass",
    "Poisson",
    "Rayleigh",
    "Rice",
    "Shifted",
    "StudentT",
    "Triangular",
    "Truncated",
    "Uniform",
    "VonMises",
    "Weibull",
    "Zipf",
]
