import numpy as np
import pytest
import sympy as sp
from scipy import stats
from scipy.special import expit

from bayeskit.derive.statistics import spelled_out
from bayeskit.errors import ModelError
from bayeskit.evaluate.binding import bind
from bayeskit.model import Model

X, T, K = np.array([0.7, 2.5, 1.1, 4.0]), np.array([0.5, 1.0, 2.0, 3.5]), np.array([0, 3, 1, 2])
DATA = {"x": X, "t": T, "k": K}
A, B = 1.3, 0.6


def value(expr, values):
    """The expression in exact arithmetic, with its sums written out."""

    def row(term, i):
        return term.xreplace({x: sp.Rational(float(values[str(x.base)][i])) for x in term.atoms(sp.Indexed)})

    expr = expr.replace(sp.Sum, lambda term, _: sp.Add(*(row(term, i) for i in range(int(values["N"])))))
    return float(expr.xreplace({s: sp.Rational(float(values[s.name])) for s in expr.free_symbols}).evalf(30))


@pytest.mark.parametrize(
    ("likelihood", "reference", "reduces"),
    [
        ("x[i] ~ Normal(a, sd=b)", stats.norm(A, B).logpdf(X), True),
        ("x[i] ~ Normal(a*t[i], precision=b)", stats.norm(A * T, B**-0.5).logpdf(X), True),
        ("x[i] ~ Normal(a + b*t[i], 1)", stats.norm(A + B * T).logpdf(X), True),
        ("x[i] ~ Normal(1 + a*t[i] + b*k[i], sd=t[i])", stats.norm(1 + A * T + B * K, T).logpdf(X), True),
        ("x[i] ~ Normal(a + b*(t[i] - mean(t)), 1)", stats.norm(A + B * (T - T.mean())).logpdf(X), True),
        ("x[i] ~ Normal(t[i]/2, var=a*b)", stats.norm(T / 2, (A * B) ** 0.5).logpdf(X), True),
        ("x[i] ~ LogNormal(a, sd=b)", stats.lognorm(B, scale=np.exp(A)).logpdf(X), True),
        ("x[i] ~ Gamma(a, scale=b)", stats.gamma(A, scale=B).logpdf(X), True),
        ("x[i] ~ Rayleigh(a*b)", stats.rayleigh(scale=A * B).logpdf(X), True),
        ("x[i] ~ Laplace(1, a/b)", stats.laplace(1, A / B).logpdf(X), True),
        ("k[i] ~ VonMises(a, b)", stats.vonmises(B, A).logpdf(K), True),
        ("k[i] ~ Poisson(a*b*t[i])", stats.poisson(A * B * T).logpmf(K), True),
        ("k[i] ~ Binomial(4, a/(a + b))", stats.binom(4, A / (A + B)).logpmf(K), True),
        ("x[i] ~ Weibull(shape=a, scale=b)", stats.weibull_min(A, scale=B).logpdf(X), False),
        ("x[i] ~ Cauchy(a, b)", stats.cauchy(A, B).logpdf(X), False),
        ("k[i] ~ Binomial(4, logistic(a - b*t[i]))", stats.binom(4, expit(A - B * T)).logpmf(K), False),
    ],
)
def test_the_reduced_likelihood_is_the_likelihood(likelihood, reference, reduces):
    model = Model(f"a ~ Exponential(1); b ~ Exponential(1); {likelihood}")
    joint = model.joint
    values = bind(joint, {name: DATA[name] for name in model.symbols if name in DATA}).with_({"a": A, "b": B})
    assert value(joint.log_likelihood, values) == pytest.approx(reference.sum(), rel=1e-13)
    assert joint.log_kernel.has(sp.Sum) != reduces


def test_a_huge_offset_costs_no_digits():
    joint = Model("a ~ Flat(); b ~ Flat(); x[i] ~ Normal(a + b*t[i], 1)").joint
    values = bind(joint, {"x": 2.0**30 + 3 * T + [1, -1, 0, 0], "t": T}).with_({"a": 2.0**30, "b": 3})
    assert value(joint.log_likelihood, values) == pytest.approx(-1 - 2 * np.log(2 * np.pi), rel=1e-12)


def test_a_named_statistic_replaces_ours():
    model = Model("r ~ Exponential(1); x[i] ~ Poisson(r); xbar = mean(x)")
    r, N, xbar = (model.joint.names[name] for name in ("r", "N", "xbar"))
    assert list(model.statistics) == ["xbar"]
    assert model.joint.log_kernel == N * xbar * sp.log(r) - N * r
    assert spelled_out(xbar, model.joint.statistics) == model.statistics["xbar"]


@pytest.mark.parametrize(
    ("text", "lower", "upper"),
    [
        ("a ~ Pareto(shape=2, scale=1); x[i] ~ Uniform(0, a)", 4, np.inf),
        ("a ~ Flat(); x[i] ~ Uniform(a - 2, a + 2)", 2, 2.7),
        ("a ~ Flat(0, oo); x[i] ~ Uniform(0, a*t[i])", 2.5, np.inf),
        ("a ~ Flat(0, oo); x[i] ~ Uniform(0, 1/a)", 0, 0.25),
        ("a ~ Flat(0, oo); x[i] ~ Uniform(0, a^2)", 2, np.inf),
        ("a ~ Uniform(0, 5); x[i] ~ Pareto(shape=2, scale=a)", 0, 0.7),
        ("a ~ DiscreteUniform(1, 9); x[i] ~ Uniform(0, 3*a)", 2, 9),
        ("a ~ Poisson(5); k[i] ~ Binomial(a, 0.3)", 3, np.inf),
    ],
)
def test_a_support_that_holds_the_unknown_cuts_the_prior(text, lower, upper):
    model = Model(text)
    values = bind(model.joint, {name: DATA[name] for name in model.symbols if name in DATA})
    measure = model.joint.measure()
    assert (value(measure.lower, values), value(measure.upper, values)) == pytest.approx((lower, upper))


@pytest.mark.parametrize(
    ("likelihood", "density", "lower", "upper"),
    [
        ("y ~ Binomial(n, a)", lambda a: (a * (1 - a)) ** -0.5, 0, 1),
        ("y[i] ~ Poisson(a*t[i])", lambda a: a**-0.5, 0, sp.oo),
        ("y[i] ~ Normal(a, 1)", lambda a: 1, -sp.oo, sp.oo),
        ("y[i] ~ Normal(m, var=a)", lambda a: 1 / a, 0, sp.oo),
        ("y[i] ~ Exponential(rate=a)", lambda a: 1 / a, 0, sp.oo),
        ("y[i] ~ Cauchy(m, a)", lambda a: 1 / a, 0, sp.oo),
        ("y[i] ~ Laplace(a, 1)", lambda a: 1, -sp.oo, sp.oo),
        ("y ~ Bernoulli(logistic(a))", lambda a: (expit(a) * expit(-a)) ** 0.5, -sp.oo, sp.oo),
        ("y ~ Poisson(exp(a))", lambda a: np.exp(a / 2), -sp.oo, sp.oo),
        ("y ~ Multinomial(n, [a^2, 2*a*(1 - a), (1 - a)^2])", lambda a: (a * (1 - a)) ** -0.5, 0, 1),
        ("y ~ Density(a*y^(a - 1), 0, 1); assume a > 0", lambda a: 1 / a, 0, sp.oo),
    ],
)
def test_jeffreys_prior_is_the_root_of_the_information(likelihood, density, lower, upper):
    prior = Model(f"a ~ Jeffreys(); {likelihood}").joint.prior
    rise = value(prior.log_density, {"a": 0.2}) - value(prior.log_density, {"a": 0.7})
    assert rise == pytest.approx(np.log(density(0.2) / density(0.7)))
    assert (prior.lower, prior.upper) == (lower, upper)


def test_an_atom_at_the_edge_survives_only_data_that_it_can_give():
    joint = Model("p ~ Finite([0, 1], [1, 3]); y ~ Binomial(n, p)").joint
    masses = [[value(mass, {"n": 2, "y": y}) for _, mass in joint.measure().atoms] for y in (0, 2)]
    assert np.exp(masses) == pytest.approx(np.array([[0.25, 0], [0, 0.75]]))


def test_fixing_symbols_and_data_is_exact():
    joint = Model("p ~ Beta(a, b); y ~ Binomial(N, p)").joint.fixed({"a": 0.5, "b": 1, "y": "N"})
    p, N = joint.names["p"], joint.names["N"]
    assert sp.expand(joint.measure().log_density - (N - sp.S.Half) * sp.log(p)) == -sp.log(2)
    assert bind(joint, {"N": 7})["y"] == 7


def test_a_fixed_sample_settles_the_count_and_the_statistics():
    joint = Model("r ~ Flat(0, oo); x[i] ~ Poisson(r)").joint.fixed({"x": [3, 0, 2]})
    r = joint.names["r"]
    assert sp.exp(joint.log_likelihood).simplify() == r**5 * sp.exp(-3 * r) / 12


@pytest.mark.parametrize("values", [{"a": -1}, {"N": 3, "y": 10}, {"c": 1}, {"a": "p"}, {"y": [1, 2]}])
def test_impossible_fixed_values_are_refused(values):
    with pytest.raises(ModelError):
        Model("p ~ Beta(a, b); y ~ Binomial(N, p)").joint.fixed(values)
