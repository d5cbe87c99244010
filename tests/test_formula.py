import pickle

import numpy as np
import pytest
import sympy
from scipy import integrate, optimize, special, stats

import bayeskit as bk

POLL = "p ~ Beta(a, b); y ~ Binomial(N, p)"
GAUSSIAN = "mu ~ Normal(m, sd=t); x[i] ~ Normal(mu, sigma)"
COUNTS = "r ~ Gamma(a, rate=b); x[i] ~ Poisson(r)"
LOGIT = "t ~ Normal(0, sd=1.5); y ~ Binomial(n, logistic(t))"


def derive(source, time_limit=0, **fixed):
    with bk.options(time_limit=time_limit):
        return bk.Model(source).derive(**fixed)


def test_a_call_broadcasts():
    means = derive(POLL).mean()(a=1, b=np.array([[1], [3]]), N=8, y=[0, 3, 8])
    assert means == pytest.approx(np.array([[1, 4, 9], [1, 4, 9]]) / [[10], [12]])


def test_a_symbol_that_cancelled_may_be_passed_and_shapes_the_result():
    assert derive(GAUSSIAN).var()(m=[0, 1, 2], t=1, sigma=1, N=3) == pytest.approx([0.25] * 3)


def test_a_huge_count_does_not_overflow():
    values = {"a": 3, "b": 2, "N": 10**6, "y": 574_000}
    assert derive(POLL).evidence()(**values) == pytest.approx(
        stats.betabinom.pmf(574_000, 10**6, 3, 2), rel=1e-7
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"a": 1, "b": 1, "N": 3, "y": 10}, "y"),
        ({"a": -1, "b": 1, "N": 3, "y": 1}, "positive"),
        ({"a": 1, "b": 1, "N": 3}, "no value was given for y"),
        ({"a": 1, "b": 1, "N": 3, "y": 1, "z": 2}, "no symbol z"),
    ],
)
def test_bad_values_are_refused(values, message):
    with pytest.raises(bk.DataError, match=message):
        derive(POLL).mean()(**values)


def test_the_formula_s_own_condition_is_enforced():
    mean = derive("p ~ Density(1/(p*(1 - p)), 0, 1); y ~ Binomial(N, p)").mean()
    assert mean(N=4, y=1) == 0.25
    with pytest.raises(bk.DataError, match="holds only where"):
        mean(N=4, y=0)


def test_a_density_is_zero_outside_its_support():
    assert derive("x ~ Beta(2, 3)").pdf(2)() == 0
    assert derive("x ~ Gamma(3, scale=1)").pdf()(x=[-2, 1]) == pytest.approx([0, stats.gamma.pdf(1, 3)])


def test_a_moment_that_does_not_exist_is_an_error_and_an_infinite_one_is_inf():
    with pytest.raises(bk.UndefinedError):
        derive("x ~ Cauchy(0, 1)").mean()
    with pytest.raises(bk.UndefinedError, match=r"\[1\]"):
        derive("x ~ StudentT(v, 0, 1)").mean()(v=[2, 1])
    assert derive("x ~ Pareto(shape=a, scale=1)").mean()(a=0.5) == np.inf


@pytest.mark.parametrize("ask", [lambda d: d.evidence(), lambda d: d.risk(bk.Squared())])
def test_an_improper_prior_has_no_evidence_and_no_bayes_risk(ask):
    with pytest.raises(bk.ImproperPosteriorError, match="proper prior"):
        ask(derive("mu ~ Flat(); x[i] ~ Normal(mu, 1)"))


def test_an_improper_posterior_has_no_mean():
    with pytest.raises(bk.ImproperPosteriorError):
        derive("x ~ Density(1/x, 1, oo)").mean()


def test_a_typed_prior_is_normalised_in_the_evidence():
    evidence = derive("p ~ Density(p^2*(1 - p), 0, 1); y ~ Binomial(N, p)").evidence()
    assert evidence(N=10, y=7) == pytest.approx(stats.betabinom.pmf(7, 10, 3, 2))


def test_check_proves_an_equal_answer_and_refutes_another_at_values_that_show_it():
    mean = derive(POLL, time_limit=30).mean()
    assert mean.check("a/(a + b + N) + y/(a + b + N)").status == "proved"
    point = mean.check("(a + y)/(b + N)").counterexample
    assert mean(**point) != pytest.approx((point["a"] + point["y"]) / (point["b"] + point["N"]))


@pytest.mark.parametrize("answer", ["(a + y)/(a + b + n)", "y > 1", "a +", "__import__('os')", "p"])
def test_an_answer_that_is_no_formula_of_the_model_is_an_error(answer):
    with pytest.raises(bk.ModelError):
        derive(POLL).mean().check(answer)


def test_with_no_closed_form_the_integral_and_the_equation_are_marked_and_evaluate():
    derived = derive(LOGIT)

    def kernel(t):
        return stats.norm.pdf(t, 0, 1.5) * stats.binom.pmf(7, 20, special.expit(t))

    def area(function, upper=12):
        return integrate.quad(function, -12, upper, epsabs=0, epsrel=1e-12)[0]

    assert (derived.mean().kind, derived.median().kind, derived.mode().kind) == (
        "integral",
        "implicit",
        "implicit",
    )
    assert derived.evidence()(n=20, y=7) == pytest.approx(area(kernel), rel=1e-9)
    assert derived.mean()(n=20, y=7) == pytest.approx(area(lambda t: t * kernel(t)) / area(kernel), rel=1e-9)
    assert area(kernel, derived.median()(n=20, y=7)) == pytest.approx(area(kernel) / 2, rel=1e-9)
    future = area(lambda t: 20 * special.expit(t) * kernel(t)) / area(kernel)
    assert derived.predictive().mean()(n=20, y=7) == pytest.approx(future, rel=1e-9)


def test_sympy_s_integral_is_used_when_it_comes_in_time():
    source = "x ~ Density(2 + cos(x), 0, pi)"
    mean = derive(source, time_limit=30).mean()
    assert (mean.kind, derive(source).mean().kind) == ("closed", "integral")
    assert mean() == pytest.approx(np.pi / 2 - 1 / np.pi)


def test_a_wrong_integral_from_sympy_is_not_used(monkeypatch):
    monkeypatch.setattr("bayeskit.derive.integration._attempted", lambda part, seconds: part.limits[0][2])
    assert derive("x ~ Density(2 + cos(x), 0, pi)", time_limit=30).mean().kind == "integral"


@pytest.mark.parametrize(
    ("loss", "cost"),
    [
        (bk.Pinball(0.9), lambda e: np.where(e > 0, 0.1 * e, -0.9 * e)),
        (bk.Loss("Max(3*(d - r), r - d)"), lambda e: np.maximum(3 * e, -e)),
        (bk.Huber(0.5), lambda e: special.huber(0.5, e)),
        (bk.Linex(-0.5), lambda e: np.exp(-0.5 * e) + 0.5 * e - 1),
        (bk.Loss("(d - r)^4"), lambda e: e**4),
    ],
    ids=lambda value: None if " at 0x" in str(value) else str(value),
)
def test_an_estimator_minimises_its_expected_loss(loss, cost):
    def expected(d):
        return sum(
            integrate.quad(lambda r: cost(d - r) * r**2 * np.exp(-2 * r), *ends, epsabs=1e-13)[0]
            for ends in ((0, d), (d, 60))
        )

    estimator = derive("r ~ Gamma(3, rate=b)").estimator(loss)
    assert estimator(b=2) == pytest.approx(optimize.minimize_scalar(expected, (1, 2), tol=1e-9).x, rel=1e-5)
    assert estimator.verify(), estimator.verify()


def test_the_likeliest_log_odds_is_the_logit_of_the_proportion():
    likeliest = derive(LOGIT).mle()
    assert likeliest.check("log(y/(n - y))")
    with pytest.raises(bk.DataError, match="holds only where"):
        likeliest(n=5, y=0)


def test_a_kink_at_every_observation_is_not_taken_for_one_kink():
    assert derive("t ~ Normal(0, 1); x[i] ~ Laplace(t, 1)").mode()(x=[1, 4, 5, 6]) == pytest.approx(2)


def test_the_cases_of_one_observation_stay_inside_the_sum():
    mean = derive("t ~ Uniform(0, 1); x[i] ~ Triangular(0, peak=t, hi=1)").mean()
    assert not mean.expr.has(sympy.Indexed)
    assert mean(x=[0.25, 0.75]) == pytest.approx(0.5)


def test_a_divergent_integral_is_infinite_and_not_refuted():
    mean = derive("t ~ Lomax(shape=1/4, scale=1); y ~ Nakagami(1/2, t)").mean()
    assert mean(y=1) == np.inf
    assert mean.verify().status != "failed"


@pytest.mark.parametrize("side", [-1, 1])
def test_a_truncated_median_is_right_forty_deviations_from_the_data(side):
    median = derive("A ~ Uniform(-1, 1); y ~ Normal(A, sd=0.5)").median()
    assert median(y=21 * side) == pytest.approx(0.991342936617674 * side, rel=1e-12)


@pytest.mark.parametrize(
    "likelihood", ["Exponential(rate=t)", "Exponential(scale=t)", "Geometric(t, start=0)"]
)
def test_truncated_quantiles_are_verified_in_both_tails(likelihood):
    verdict = derive(f"t ~ Uniform(a, b); x[i] ~ {likelihood}").quantile("q").verify()
    assert verdict, verdict


def test_a_risk_averages_over_the_data_even_if_they_were_fixed():
    derived = derive(POLL, a=3, b=2, N=500, y=287)
    assert derived.risk(bk.Squared())() == pytest.approx(0.000396039603960396)
    with pytest.raises(bk.ModelError, match="fixed data"):
        derived.bias(derived.mode())


def test_a_billion_trials_can_be_fixed():
    density = derive(POLL, a=3, b=2, N=10**9, y=5 * 10**8).pdf(0.5)
    assert density() == pytest.approx(stats.beta.pdf(0.5, 5e8 + 3, 5e8 + 2), rel=1e-6)


def test_the_clipped_mean_has_atoms_at_the_limits():
    derived = derive("A ~ Uniform(-A0, A0); x[i] ~ Normal(A, sigma)")
    law, values = derived.law_of(derived.mode()), {"A": 0.8, "A0": 1, "sigma": 1, "N": 4}
    assert law.probability("A_hat == A0")(**values) == pytest.approx(stats.norm.sf(1, 0.8, 0.5))
    assert law.cdf(0)(**values) == pytest.approx(stats.norm.cdf(0, 0.8, 0.5))
    assert law.var().verify()
    assert law.pdf().verify()
    assert isinstance(law.distribution, bk.Mixture)


def test_the_law_of_a_sample_proportion():
    law = derive(POLL).law_of("y/N")
    assert law.var().check("p*(1 - p)/N")
    assert law.cdf(0.35)(N=10, p=0.3) == pytest.approx(stats.binom.cdf(3, 10, 0.3))


def test_the_largest_observation_is_biased_and_the_sample_variance_too():
    assert derive("t ~ Pareto(shape=a, scale=b); x[i] ~ Uniform(0, t)").bias("max(x)").check("-t/(N + 1)")
    assert derive("v ~ InverseGamma(a, b); x[i] ~ Normal(m, var=v)").bias("x_ss/N")(
        N=5, v=2
    ) == pytest.approx(-0.4)


@pytest.mark.parametrize(
    ("source", "values", "law"),
    [
        (POLL, {"a": 2, "b": 3, "N": 6, "y": 1}, stats.betabinom(6, 3, 8)),
        (COUNTS, {"a": 2, "b": 1, "x": [1, 4]}, stats.nbinom(7, 3 / 4)),
        (GAUSSIAN, {"m": 0, "t": 1, "sigma": 1, "x": [1, 2]}, stats.norm(1, (4 / 3) ** 0.5)),
        ("v ~ InverseGamma(2, 3); x[i] ~ Normal(0, var=v)", {"x": [1, 3]}, stats.t(6, 0, (8 / 3) ** 0.5)),
        ("r ~ Gamma(2, rate=1); x[i] ~ Exponential(rate=r)", {"x": [1, 3]}, stats.lomax(4, scale=5)),
    ],
)
def test_the_predictive_law(source, values, law):
    predictive = derive(source).predictive()
    assert predictive.pdf(2)(**values) == pytest.approx(
        law.pmf(2) if hasattr(law.dist, "pmf") else law.pdf(2)
    )
    assert predictive.var()(**values) == pytest.approx(law.var())
    assert predictive.pdf().verify(), predictive.pdf().verify()


def test_limits_of_many_observations_and_of_a_wide_prior():
    assert derive(COUNTS, time_limit=30).mean().limit("N").check("x_mean")
    widened = derive(GAUSSIAN, time_limit=30).var().limit("t")
    assert widened.check("sigma^2/N")
    assert widened.verify()
    assert str(derive("A ~ Uniform(-A0, A0); x[i] ~ Normal(A, sigma)").mean().limit("A0")) == "x_mean"


def test_a_posterior_serves_as_the_next_prior():
    first = derive(POLL).distribution
    assert derive(f"p ~ {first}; z ~ Binomial(M, p)").mean().check("(a + y + z)/(a + b + N + M)")


def test_a_formula_and_its_posterior_survive_pickling():
    derived = derive(LOGIT)
    mean = pickle.loads(pickle.dumps(derived.mean()))
    assert mean == derived.mean() == pickle.loads(pickle.dumps(derived)).mean()
    assert mean(n=4, y=2) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "ask",
    [
        lambda d: d.quantile(1.5),
        lambda d: d.probability("p + 1"),
        lambda d: d.risk(bk.Squared(), "p"),
        lambda d: d.estimator("squared"),
        lambda d: d.predictive("y ~ Binomial(N, p)"),
        lambda d: d.predictive("z ~ Binomial(M, theta)"),
        lambda d: d.mean().limit("q"),
        lambda d: d["theta"],
    ],
)
def test_a_question_that_makes_no_sense_is_a_model_error(ask):
    with pytest.raises(bk.ModelError):
        ask(derive(POLL))


def test_a_limit_that_loses_its_level_is_still_checked():
    limit = bk.Model("r ~ Gamma(a, rate=b); x[i] ~ Poisson(r)").derive().quantile("q").limit("N")
    assert (str(limit), limit.verify().status, limit(x_mean=2)) == ("x_mean", "agreed", 2)
