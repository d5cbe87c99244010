from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, special, stats
from sympy import Rational, expand, log

import bayeskit as bk
from bayeskit.decide import BayesClassifier, Costs, LikelihoodRatioTest
from bayeskit.losses import ExponentialLoss, LogisticLoss, Squared

DC = LikelihoodRatioTest("x[i] ~ Normal(0, sigma)", "x[i] ~ Normal(A, sigma); assume A > 0").derive()
SIGNS = BayesClassifier({1: "y ~ Normal(1, var=v)", -1: "y ~ Normal(-1, var=v)"}, ["p", "1 - p"]).derive()


def near(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def derived(h0, h1, **fixed):
    return LikelihoodRatioTest(h0, h1).derive(**fixed)


def test_a_dc_level_reduces_to_the_sample_mean():
    assert str(DC.statistic()) == "x_mean"
    assert DC.power().check("erfc(erfinv(1 - 2*pfa) - A*sqrt(N/2)/sigma)/2")
    assert DC.power()(A=1.1, sigma=1.5, N=10, pfa=0.001) == near(0.220285696141080165)
    assert DC.size()(t=DC.threshold()(pfa=0.01, sigma=2, N=5), sigma=2, N=5) == near(0.01)
    assert repr(DC.law("H1")) == repr(bk.families.Normal("A", var="sigma^2/N"))


@pytest.mark.parametrize(
    "method",
    [
        "log_ratio",
        "ratio",
        "statistic",
        "threshold",
        "size",
        "power",
        "bayes_threshold",
        "risk",
        "bhattacharyya_bound",
        "chernoff_information",
    ],
)
def test_each_formula_verifies_and_a_wrong_one_does_not(method):
    formula = getattr(DC, method)()
    assert formula.kind == "closed"
    assert formula.verify()
    assert replace(formula, expr=formula.expr * Rational(1001, 1000)).verify().status == "failed"


@pytest.mark.parametrize(
    ("h0", "h1"),
    [
        ("x[i] ~ Exponential(rate=a)", "x[i] ~ Exponential(rate=b)"),
        ("x[i] ~ Normal(0, var=a)", "x[i] ~ Normal(0, var=b); assume b > a"),
        ("x[i] ~ Poisson(a)", "x[i] ~ Poisson(b); assume b > a; assume a > 0"),
        ("r ~ Rayleigh(1)", "r ~ Rice(a, 1); assume a > 0"),
    ],
)
def test_powers_of_other_families_verify(h0, h1):
    assert derived(h0, h1).power().verify()


def test_a_power_with_no_closed_form_can_still_be_called():
    power = derived("x[i] ~ Laplace(0, 1)", "x[i] ~ Laplace(A, 1)").power()
    assert power.kind == "integral"
    assert power(pfa=1e-6, A=np.array([0.5, 1]), N=3) == near(1e-6 * np.exp([1.5, 3]), 1e-7)


def test_chernoff_information():
    photons = derived("x[i] ~ Poisson(r0)", "x[i] ~ Poisson(r1)").chernoff_information()
    assert photons.kind == "closed"
    assert photons(r0=1.5, r1=6) == near(0.759826123748453373)
    assert photons.verify()
    coins = derived("x[i] ~ Bernoulli(p0)", "x[i] ~ Bernoulli(p1)").chernoff_information()
    assert coins(p0=0.2, p1=0.8) == near(-np.log(0.8))
    laplace = derived("x[i] ~ Laplace(0, 1)", "x[i] ~ Laplace(A, 1)").chernoff_information()
    assert laplace(A=2) == near(1 - np.log(2))


def test_bhattacharyya_bounds_of_normal_vectors():
    general = derived(
        "y ~ MultivariateNormal(m1, C1)", "y ~ MultivariateNormal(m2, C2)"
    ).bhattacharyya_bound()
    mean = [3.86, 3.1, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01]
    spread = np.diag([8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73])
    assert general(m1=np.zeros(8), C1=np.eye(8), m2=mean, C2=spread) == near(0.0474265484852722)
    listed = derived(
        "y ~ MultivariateNormal([3, 6], diag([1/2, 2]))", "y ~ MultivariateNormal([3, -2], 2*eye(2))"
    )
    assert listed.bhattacharyya_bound()() == near(0.00819100272130967)
    assert listed.bhattacharyya_bound().verify()


def test_one_covariance_gives_the_mahalanobis_distance():
    power = derived("y ~ MultivariateNormal(m0, C)", "y ~ MultivariateNormal(m1, C)").power()
    assert power.kind == "closed"
    assert power(pfa=0.01, m0=[0, 0], m1=[3, 8], C=np.diag([1, 4])) == near(
        special.ndtr(5 + special.ndtri(0.01))
    )


def test_bayes_factors_in_closed_form():
    point = derived("x[i] ~ Normal(0, sigma)", "theta ~ Normal(0, sd=t); x[i] ~ Normal(theta, sigma)").ratio()
    assert 1 / point(t=1.5, sigma=2, N=7, x_mean=0.8) == near(1.42169139585938147)
    assert point.verify()
    coin = derived("y ~ Binomial(n, 1/2)", "p ~ Uniform(0, 1); y ~ Binomial(n, p)").ratio()
    assert coin.check("2^n/((n + 1)*binomial(n, y))")


def test_a_threshold_with_symbolic_costs():
    costs = Costs(false_alarm="c10", miss="c01", correct_rejection="c00", hit="c11")
    threshold = derived("y ~ Normal(-1, var=v)", "y ~ Normal(1, var=v)").bayes_threshold(
        ["1 - p", "p"], costs
    )
    assert threshold(p=0.3, v=1.5, c10=2, c01=7, c00=0.25, c11=0.5) == near(-0.348666396434223845)
    assert threshold.check("v/2*log((c10 - c00)*(1 - p)/((c01 - c11)*p))")
    assert threshold.verify()


def test_fixing_symbols_and_renaming_the_size():
    assert str(derived("y ~ Normal(0, 1)", "y ~ Normal(A, 1)", A=2).power()) == "Q(Qinv(pfa) - 2)"
    clashing = derived("y ~ Normal(0, 1)", "y ~ Normal(pfa, 1); assume pfa > 0")
    with pytest.raises(bk.ModelError, match=r'power\("pfa_0"\)'):
        clashing.power()
    assert clashing.power("alpha")(alpha=0.5, pfa=1) == near(special.ndtr(1))


def test_the_probability_of_a_class():
    classes = {1: "y ~ Normal(m1, var=v1)", 0: "y ~ Normal(m0, var=v0)"}
    iris = BayesClassifier(classes, ["p", "1 - p"]).derive()
    values = {"p": 0.5, "m1": 5.006, "v1": 0.1242, "m0": 6.588, "v0": 0.4043}
    assert iris.probability(1)(y=5.5, **values) == near(0.744909254516095647)
    assert iris.probability(1).verify()
    assert sorted(root(**values) for root in iris.thresholds()) == near([2.95789431904509, 5.65114673772035])
    assert iris.error_probability()(**values) == near(0.0519504195951289)
    assert iris.error_probability().verify()


def test_the_error_of_two_normal_classes():
    classes = {0: "y ~ Normal(m0, sigma)", 1: "y ~ Normal(m1, sigma); assume m1 > m0"}
    error = BayesClassifier(classes, ["1 - p", "p"]).derive().error_probability()
    assert error.kind == "closed"
    assert error(p=0.3, m1=2, m0=-0.5, sigma=1.2) == near(0.130447609477694363)
    assert error.verify()
    assert SIGNS.thresholds()[0].check("v/2*log((1 - p)/p)")


def test_three_classes_have_a_boundary_for_each_pair():
    classes = {k: f"y ~ Normal({m}, 1)" for k, m in {1: -2, 2: 0, 3: 3}.items()}
    three = BayesClassifier(classes, [0.5, 0.3, 0.2]).derive()
    assert three.thresholds(None, 2, 3)[0].check("3/2 + log(3/2)/3")
    weights = np.array([0.5, 0.3, 0.2]) * stats.norm.pdf(1.6, [-2, 0, 3])
    assert three.probability(3)(y=1.6) == near(weights[2] / weights.sum())
    assert three.error_probability()() == near(0.153343093527052)


def test_a_quadratic_boundary_in_the_plane():
    classes = {
        1: "x ~ MultivariateNormal([3, 6], diag([1/2, 2]))",
        2: "x ~ MultivariateNormal([3, -2], 2*eye(2))",
    }
    plane = BayesClassifier(classes).derive()
    (curve,) = plane.thresholds("x_2")
    (x,) = curve.expr.free_symbols
    assert expand(curve.expr - (Rational(59, 16) - log(2) / 4 - 9 * x / 8 + 3 * x**2 / 16)) == 0
    assert plane.boundary()(x=[0, 3.51421320486001]) == pytest.approx(0, abs=1e-13)
    assert plane.boundary().verify()


@pytest.mark.parametrize(
    ("loss", "answer"),
    [
        (LogisticLoss(), "2*y/v + log(p/(1 - p))"),
        (ExponentialLoss(), "y/v + log(p/(1 - p))/2"),
        (Squared(), "tanh(y/v + log(p/(1 - p))/2)"),
    ],
    ids=str,
)
def test_the_best_score_follows_from_the_loss(loss, answer):
    assert SIGNS.score(loss).check(answer)
    assert SIGNS.score(loss).verify()


def test_the_worked_solutions_tell_the_whole_story():
    assert [step.key for step in DC.steps][:7] == [
        "model",
        "ratio",
        "statistics",
        "statistic",
        "law",
        "threshold",
        "power",
    ]
    assert "Kullback–Leibler" in SIGNS.score(LogisticLoss()).text()
    for solution in (DC, SIGNS):
        assert "agreed" in solution.text()


def test_a_formula_states_that_it_needs_parameters_inside_their_range():
    coins = derived("x[i] ~ Bernoulli(p0)", "x[i] ~ Bernoulli(p1); assume p1 > p0")
    assert len(coins.log_ratio().conditions) == 4
    assert coins.risk()(p0=0.3, p1=0.7, N=5) == near(stats.binom.sf(2, 5, 0.3))
    assert coins.bhattacharyya_bound().check("(sqrt(p0*p1) + sqrt((1 - p0)*(1 - p1)))^N/2")
    with pytest.raises(bk.DataError, match="p1 = 1"):
        coins.risk()(p0=0.3, p1=1, N=5)


def test_a_size_with_no_closed_form_takes_its_threshold():
    size = derived("x[i] ~ Laplace(0, 1)", "x[i] ~ Laplace(1, 1)").size()
    assert size(t=0, N=1) == near(np.exp(-0.5) / 2, 1e-7)


@pytest.mark.parametrize(
    ("h0", "h1"),
    [
        ("x[i] ~ Normal(m0, var=a)", "x[i] ~ Normal(m1, var=b)"),
        ("x[i] ~ Bernoulli(p)", "x[i] ~ Bernoulli(q)"),
        ("x[i] ~ Poisson(2)", "x[i] ~ Poisson(12)"),
        ("x[i] ~ Cauchy(0, 1)", "x[i] ~ Cauchy(A*s[i], 1)"),
    ],
)
def test_a_ratio_is_proved_but_one_that_is_a_hair_off_is_not(h0, h1):
    for formula in (derived(h0, h1).log_ratio(), derived(h0, h1).ratio()):
        assert formula.proof(formula.expr) == []
        assert formula.proof(formula.expr * (1 + Rational(1, 10**30))) is None


def test_a_proved_formula_says_so():
    assert (DC.log_ratio().verify().status, SIGNS.boundary().verify().status) == ("proved", "proved")


def test_results_with_no_closed_form_can_be_called():
    test = derived("x[i] ~ Cauchy(0, 1)", "x[i] ~ Cauchy(A, 1)")
    overlap = integrate.quad(lambda x: np.sqrt(stats.cauchy.pdf(x) * stats.cauchy.pdf(x, 1)), -np.inf, np.inf)
    assert test.bhattacharyya_bound()(A=1, N=3) == near(overlap[0] ** 3 / 2, 1e-7)
    # The ratio of one observation exceeds 2 from 1 to 3.
    size = stats.cauchy.cdf(3) - stats.cauchy.cdf(1)
    assert test.threshold()(A=1, N=1, pfa=size) == near(np.log(2), 1e-6)


def test_chernoff_information_of_vectors_and_of_nested_supports():
    vectors = derived("y ~ MultivariateNormal(0, C)", "y ~ MultivariateNormal(m, C)").chernoff_information()
    assert str(vectors) == "trace(m.T @ inv(C) @ m)/8"
    assert repr(vectors(m=[1, 2], C=np.eye(2))) == "0.625"
    assert derived("y ~ Uniform(0, 1)", "y ~ Uniform(0, 2)").chernoff_information().expr == log(2)
