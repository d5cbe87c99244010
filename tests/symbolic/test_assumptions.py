"""High powers must not send SymPy's assumptions off to factor a polynomial."""

import pytest
import sympy
from scipy import integrate

import bayeskit as bk


@pytest.fixture
def degrees(monkeypatch):
    """The degrees of the polynomials whose real roots SymPy is asked for. It finds none."""
    asked = [0]
    monkeypatch.setattr("sympy.polys.polytools.real_roots", lambda p: asked.append(sympy.degree(p)) or [])
    yield asked
    sympy.core.cache.clear_cache()


def test_group_testing_with_pools_of_300_has_its_posterior_mean():
    def kernel(t):
        return t * (1 - t) * (1 - (1 - t) ** 300) ** 3 * (1 - t) ** 2100

    top, bottom = (integrate.quad(lambda t, k=k: t**k * kernel(t), 0, 0.05, epsabs=0)[0] for k in (1, 0))
    model = bk.Model("t ~ Beta(2, 2); y ~ Binomial(10, 1 - (1 - t)^300)")
    assert model.posterior(y=3).mean() == pytest.approx(top / bottom, rel=1e-9)


@pytest.mark.parametrize(
    "source",
    [
        "x ~ Density(1/(1 + x + x^2000), 0, oo)",
        "t ~ Gamma(2, rate=2); y ~ Poisson(1 + t + 3*t^500)",
        "t ~ Beta(2, 2); assume c^700 + c > 1; y ~ Normal(t, sd=c)",
    ],
)
def test_no_roots_of_a_high_degree_are_sought(source, degrees):
    with bk.options(time_limit=0):
        bk.Model(source).derive().mode()
    assert max(degrees) <= 32


def test_the_users_own_sympy_still_seeks_them(degrees):
    bk.Model("t ~ Beta(2, 2)")
    n = sympy.Symbol("n", integer=True, positive=True)
    assert (n**40 + n - 1).is_positive
    assert max(degrees) == 39
