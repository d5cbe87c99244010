"""Time the means of a two-unknown posterior beside SciPy's integrators, and check that they agree."""

from timing import compare  # isort: skip

import math

import numpy as np
from scipy import integrate, special

import bayeskit as bk

DOSE, DEATHS, GROUP = np.array([-0.86, -0.3, -0.05, 0.73]), np.array([0, 1, 3, 5]), 5
MODEL = bk.Model("a ~ Flat(); b ~ Flat(); y[i] ~ Binomial(n, logistic(a + b*dose[i])), i = 1..m")
ACCURACY = 1e-7


def ours():
    return MODEL.posterior(dose=DOSE, y=DEATHS, n=GROUP).mean()


def by_cubature():
    def moments(points):
        z = points[:, :1] + points[:, 1:] * DOSE
        density = np.exp(special.log_expit(z) @ DEATHS + special.log_expit(-z) @ (GROUP - DEATHS))
        return density[:, None] * np.column_stack([np.ones(len(points)), points])

    total, *firsts = integrate.cubature(moments, [-np.inf] * 2, [np.inf] * 2, rtol=ACCURACY).estimate
    return np.array(firsts) / total


def by_dblquad():
    groups = list(zip(DOSE.tolist(), DEATHS.tolist(), strict=True))

    def density(b, a):
        terms = ((a + b * dose, deaths) for dose, deaths in groups)
        return math.exp(sum(y * z - GROUP * (max(z, 0) + math.log1p(math.exp(-abs(z)))) for z, y in terms))

    def integral(function):
        return integrate.dblquad(function, -np.inf, np.inf, -np.inf, np.inf, epsabs=0, epsrel=ACCURACY)[0]

    firsts = integral(lambda b, a: a * density(b, a)), integral(lambda b, a: b * density(b, a))
    return np.array(firsts) / integral(density)


def rows():
    work = "Means of a two-unknown logistic posterior"
    yield compare(work, ours, {"SciPy cubature": by_cubature}, 10, within=10 * ACCURACY)
    yield compare(work, ours, {"SciPy dblquad": by_dblquad}, 100, within=10 * ACCURACY, rounds=3)
