import pickle
from contextlib import suppress

import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import bayeskit as bk
from bayeskit.decide import Costs
from bayeskit.decide import LikelihoodRatioTest as Ratio

DC = ("x[i] ~ Normal(0, sigma)", "x[i] ~ Normal(A, sigma); assume A > 0")
ANTIPODAL = ("y ~ Normal(-1, 1)", "y ~ Normal(1, 1)")


def near(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def shifted(family):
    return Ratio(f"x[i] ~ {family.format('0')}", f"x[i] ~ {family.format('A')}")


NOISES = {
    "Normal({}, sd=2)": stats.norm(0, 2),
    "Cauchy({}, 2)": stats.cauchy(0, 2),
    "StudentT(3, {}, 2)": stats.t(3, 0, 2),
    "Logistic({}, 2)": stats.logistic(0, 2),
    "Laplace({}, 2)": stats.laplace(0, 2),
}


@pytest.mark.parametrize("family", NOISES)
def test_the_log_ratio_is_the_difference_of_the_log_densities(family):
    noise, level = NOISES[family], np.array([[0.5], [-3]])
    x = noise.rvs((4, 9), random_state=1)
    expected = (noise.logpdf(x - level[..., None]) - noise.logpdf(x)).sum(axis=-1)
    assert shifted(family).log_ratio(x=x, A=level) == near(expected)


def test_statistics_stand_in_for_the_data():
    assert Ratio(*DC).log_ratio(x_mean=2, N=2, A=1, sigma=2) == near(0.75)


def test_a_large_common_offset_costs_no_digits():
    test = Ratio("x[i] ~ Normal(m0, 1)", "x[i] ~ Normal(m1, 1)")
    assert test.log_ratio(x=1e9 + np.array([0.25, 1.25]), m0=1e9, m1=1e9 + 1) == near(0.5)


def test_data_that_one_hypothesis_rules_out_give_an_infinite_ratio():
    test = Ratio("x[i] ~ Uniform(0, 2)", "x[i] ~ Uniform(1, 4)")
    assert test.log_ratio(x=[[1.5, 1.5], [0.5, 1.5], [1.5, 3]]) == near([2 * np.log(2 / 3), -np.inf, np.inf])
    with pytest.raises(bk.DataError, match="at index 1 are impossible under H0 and H1"):
        test.log_ratio(x=[[1.5, 1.5], [0.5, 3]])
    with bk.options(on_error="nan"):
        lenient = Ratio("x[i] ~ Uniform(0, 2)", "x[i] ~ Uniform(1, 4)")
    assert np.isnan(lenient.log_ratio(x=[[1.5, 1.5], [0.5, 3], [1, np.nan]])).tolist() == [False, True, True]


def test_supports_may_depend_on_covariates_or_list_values():
    edges = Ratio(
        "x[i] ~ Exponential(rate=1)", "x[i] = s[i] + w[i]; w[i] ~ Exponential(rate=1); assume s[i] > 0"
    )
    assert edges.log_ratio(x=[[1, 2], [1, 0.4]], s=[0.1, 0.5]) == near([0.6, -np.inf])
    listed = Ratio("x[i] ~ Finite([0, 1], [1, 1])", "x[i] ~ Finite([1, 2.5], [3, 1])")
    assert listed.log_ratio(x=[[1, 1], [1, 2.5], [0, 1]]) == near([2 * np.log(1.5), np.inf, -np.inf])


def test_a_typed_likelihood_must_total_one():
    with pytest.raises(bk.ModelError, match="must total one"):
        Ratio("x ~ Normal(0, 1)", "x ~ Density(exp(-x^4), -oo, oo)")


def test_a_parameter_at_the_edge_of_its_range_is_right():
    test = Ratio("x[i] ~ Bernoulli(p0)", "x[i] ~ Bernoulli(p1)")
    assert test.log_ratio(x=[[0, 0], [0, 1]], p0=0, p1=0.5) == near([np.log(0.25), np.inf])
    rule = test.bayes(p0=0, p1=0.5, N=2)
    assert (rule.size, rule.power) == near((0, 0.75))


@pytest.mark.parametrize(
    ("h0", "h1", "message"),
    [
        ("x ~ Normal(0, 1)", "y ~ Normal(1, 1)", "H0 observes x, but H1 observes y"),
        ("x ~ Normal(0, 1)", "x[i] ~ Normal(1, 1)", "must be alike"),
        ("x ~ Poisson(2)", "x ~ Exponential(rate=2)", "a mass cannot be compared with a density"),
        (
            "x ~ Normal(0, 1)",
            "x ~ Mixture([1, 1], [PointMass(0), Normal(0, 1)])",
            "a mass cannot be compared",
        ),
    ],
)
def test_hypotheses_must_be_comparable(h0, h1, message):
    with pytest.raises(bk.ModelError, match=message):
        Ratio(h0, h1)


def test_bad_values_are_named():
    test = Ratio(*DC)
    with pytest.raises(bk.DataError, match="sigma = -1"):
        test.log_ratio(x=[1, 2], A=1, sigma=-1)
    with pytest.raises(bk.DataError, match=r"x\[1\] = nan"):
        test.log_ratio(x=[1, np.nan], A=1, sigma=1)
    with pytest.raises(bk.DataError, match="strictly between 0 and 1"):
        test.neyman_pearson(1.5, sigma=1, N=3)
    with pytest.raises(bk.DataError, match="the size needs a value for N"):
        test.neyman_pearson(0.1, sigma=1)
    with pytest.raises(bk.DataError, match="assume A > 0"):
        shifted("Normal({}, 1)").neyman_pearson(0.1, N=3)
    with pytest.raises(bk.DataError, match="N is 3"):
        test.neyman_pearson(0.1, sigma=1, N=3).decide(x=[1, 2])


def test_a_one_sided_test_needs_the_level_only_for_its_power():
    rule = Ratio(*DC).neyman_pearson(0.01, sigma=1, N=1)
    assert (str(rule.statistic), rule.direction, rule.randomization) == ("x_mean", ">", 0)
    assert (rule.threshold, rule.size) == near((2.32634787404084, 0.01))
    assert rule.decide(x=[2.4]) is True
    assert "power" not in rule.summary()
    with pytest.raises(bk.DataError, match="the power needs a value for A"):
        _ = rule.power


def test_the_power_for_a_dc_level():
    rule = Ratio(*DC).neyman_pearson(0.001, A=1.1, sigma=1.5, N=10)
    assert rule.power == near(0.220285696141080165)
    assert rule.log_threshold == near(10 * (1.1 * rule.threshold - 1.1**2 / 2) / 1.5**2)
    assert rule.table() == near(np.array([[0.999, 0.001], [1 - rule.power, rule.power]]))


def test_a_tiny_miss_keeps_its_digits():
    assert Ratio(*DC).neyman_pearson(0.5, A=2, sigma=1, N=100).miss == near(special.ndtr(-20))


def test_arrays_give_an_array_of_rules():
    levels, sizes = np.array([-1, 0.5, 2]), np.array([[0.1], [1e-9]])
    rule = shifted("Normal({}, 1)").neyman_pearson(sizes, A=levels, N=4)
    assert rule.power == near(special.ndtr(2 * abs(levels) + special.ndtri(sizes)))
    assert rule.direction[0].tolist() == ["<", ">", ">"]
    assert rule.decide(x=[1, 1, 1, 1]).tolist() == [[False, True, True], [False] * 3]


@pytest.mark.parametrize(
    ("n", "size", "null", "threshold", "chance"),
    [
        (10, 0.1, 0.2, 4, 0.763013276599702),
        (10, 0.1, 0.4, 6, 0.405807705026455),
        (10, 0.05, 0.2, 4, 0.195349993024554),
        (10, 0.05, 0.6, 8, 0.0301209588646717),
        (20, 0.05, 0.3, 9, 0.0311781583928948),
        (20, 0.05, 0.5, 14, 0.792796697626419),
        (25, 0.1, 0.5, 16, 0.757553176127951),
        (25, 0.1, 0.6, 18, 0.330490142657014),
    ],
)
def test_a_binomial_rule_is_randomised_to_its_exact_size(n, size, null, threshold, chance):
    rule = Ratio("y ~ Binomial(n, p0)", "y ~ Binomial(n, p1); assume p1 > p0").neyman_pearson(
        size, n=n, p0=null
    )
    assert (rule.threshold, rule.randomization, rule.size) == near((threshold, chance, size))
    assert rule.reject_probability(y=threshold + np.array([-1, 0, 1])) == near([0, chance, 1])
    mirrored = Ratio("x[i] ~ Bernoulli(p0)", "x[i] ~ Bernoulli(p1)").neyman_pearson(
        size, N=n, p0=1 - null, p1=0.1
    )
    assert (mirrored.direction, mirrored.threshold, mirrored.randomization) == (
        "<",
        n - threshold,
        near(chance),
    )


def test_a_huge_count_is_still_randomised():
    rule = Ratio("y ~ Shifted(Poisson(3), 10^9)", "y ~ Shifted(Poisson(5), 10^9)").neyman_pearson(0.3)
    assert 0 < rule.randomization < 1
    assert rule.size == near(0.3)


def test_the_power_of_a_bayes_factor_keeps_its_digits():
    test = Ratio("x[i] ~ Normal(0, 1)", "m ~ Normal(0, 1); x[i] ~ Normal(m, 1)")
    assert test.neyman_pearson(1e-12, N=4).power == near(
        2 * special.ndtr(special.ndtri(5e-13) / 5**0.5), 1e-7
    )


def test_a_randomised_rule_needs_a_generator():
    with pytest.raises(bk.DataError, match=r"decide\(rng"):
        Ratio("y ~ Poisson(1)", "y ~ Poisson(2)").neyman_pearson(0.05).decide(y=9)


def test_a_size_that_a_lattice_attains_needs_no_randomization():
    rule = Ratio("y ~ Binomial(4, 1/2)", "y ~ Binomial(4, 3/4)").neyman_pearson(5 / 16)
    assert rule.decide(y=np.arange(5)).tolist() == [False, False, False, True, True]


@pytest.mark.parametrize(
    ("snr", "real", "complex_"),
    [(0.1, 0.00162331941806851, 0.00177786140177316), (10, 0.448975933739514, 0.81029237426124)],
)
def test_the_square_law_detector(snr, real, complex_):
    one = Ratio("z ~ ChiSquare(1)", "z ~ NoncentralChiSquare(1, snr)")
    assert one.neyman_pearson(0.001, snr=snr).power == near(real, 1e-7)
    typed = "z ~ Density(exp(-z - snr)*besseli(0, 2*sqrt(snr*z)), 0, oo); assume snr > 0"
    rule = Ratio("z ~ Exponential(rate=1)", typed).neyman_pearson(0.001, snr=snr)
    assert (rule.threshold, rule.power) == near((-np.log(0.001), complex_), 1e-7)


def test_a_steady_target_needs_13_decibels():
    test = Ratio("r ~ Rayleigh(sqrt(1/2))", "r ~ Rice(10^(dB/20), sqrt(1/2))")
    assert test.solve("dB", 0.9, 1e-6) == near(13.183490056794)
    squares = Ratio("z ~ ChiSquare(2)", "z ~ NoncentralChiSquare(2, 2*snr)")
    assert squares.solve("snr", 0.9, 1e-6) == near(20.8136863483971)


def test_solving_for_a_count_or_a_level():
    distance = special.ndtri(0.9) - special.ndtri(1e-6)
    assert Ratio(*DC).solve("N", 0.9, 1e-6, A=0.01, sigma=2) == np.ceil((200 * distance) ** 2)
    assert Ratio(*DC).solve("A", 0.9, 1e-6, N=4, sigma=1e-9) == near(distance / 2e9)
    assert Ratio(*DC).solve("sigma", 0.9, 1e-6, N=4, A=300) == near(600 / distance)
    coins = Ratio("x[i] ~ Bernoulli(0.6)", "x[i] ~ Bernoulli(p); assume p > 0.6")
    assert coins.solve("p", 0.5, 0.6**5, N=5) == near(0.5**0.2)
    with pytest.raises(bk.ModelError, match="assume A > 0"):
        shifted("Normal({}, 1)").solve("A", 0.9, 0.1, N=4)
    with pytest.raises(bk.ConvergenceError, match="no value of p"):
        coins.solve("p", 0.5, 0.01, N=2)


def test_the_energy_detector_and_the_correlator():
    energy = Ratio("x[i] ~ Normal(0, 1)", "x[i] ~ Normal(0, var=v); assume v > 1").neyman_pearson(
        1e-12, N=8, v=9
    )
    assert (energy.threshold, energy.power) == near(
        (level := stats.chi2.isf(1e-12, 8), stats.chi2.sf(level / 9, 8))
    )
    signal = np.array([1, -2, 0.5, 2])
    matched = Ratio("x[i] ~ Normal(0, 1)", "x[i] = A*s[i] + w[i]; w[i] ~ Normal(0, 1); assume A > 0")
    rule = matched.neyman_pearson(0.01, A=0.7, s=signal)
    assert rule.power == near(special.ndtr(0.7 * np.linalg.norm(signal) + special.ndtri(0.01)))
    assert rule.statistic_of(x=[1, 1, 1, 1]) == near(1.5)


@pytest.mark.parametrize("count", [1, 2, 5, 400])
def test_a_numeric_law_keeps_six_digits_at_a_size_of_1e_minus_12(count):
    # Completing the square makes this ratio a non-central chi-square, which the test itself does not use.
    rule = Ratio("x[i] ~ Normal(0, 1)", "x[i] ~ Normal(0.3, var=1.5)").neyman_pearson(1e-12, N=count)
    level = 6 * (rule.log_threshold + count * (np.log(1.5) / 2 + 0.09))
    assert stats.ncx2.sf(level, count, 0.36 * count) == near(1e-12, 1e-6)
    assert rule.power == near(stats.ncx2.sf(level / 1.5, count, 0.54 * count), 1e-6)


@pytest.mark.parametrize("size", [0.05, 1e-4])
def test_two_cauchy_samples_match_a_direct_integral(size):
    rule = shifted("Cauchy({}, 1)").neyman_pearson(size, A=1, N=2)

    def exceeds(x, centre):
        """Given one sample, the other must lie between (or outside) the roots of a quadratic."""
        ratio = np.exp(rule.log_threshold) * (1 + (x - 1) ** 2) / (1 + x * x)
        gap = ratio**2 - (1 - ratio) * (1 - 2 * ratio)
        roots = (-ratio + np.array([-1, 1]) * np.sqrt(max(gap, 0))) / (1 - ratio)
        between = abs(np.diff(np.arctan(roots - centre))[0]) / np.pi
        return (between if ratio > 1 else 1 - between) / (np.pi * (1 + (x - centre) ** 2))

    golden = (1 + 5**0.5) / 2
    edge = np.exp(rule.log_threshold) / golden**2
    ends = np.sort(np.roots([1 - edge, 2 * edge, 1 - 2 * edge]))
    expected = [integrate.quad(exceeds, *ends, (centre,), epsabs=0, epsrel=1e-10)[0] for centre in (0, 1)]
    assert [size, rule.power] == near(expected, 1e-6)


def test_a_size_finer_than_doubles_can_place_is_met_by_randomising():
    rule = shifted("Cauchy({}, 1)").neyman_pearson(1e-12, A=1, N=1)
    assert 0 < rule.randomization < 1
    assert (rule.size, rule.power) == near((1e-12, 1e-12 * (3 + 5**0.5) / 2), 1e-6)


def test_laplace_noise_is_randomised_on_its_top_atom():
    rule = shifted("Laplace({}, 1)").neyman_pearson(1e-6, A=0.7, N=3)
    atom = (np.exp(-0.7) / 2) ** 3
    assert (rule.log_threshold, rule.randomization, rule.power) == near(
        (2.1, 1e-6 / atom, 1e-6 / atom / 8), 1e-7
    )
    assert rule.reject_probability(x=[[0.8, 1234.567, 3.3], [0.6, 5, 5]]) == near([rule.randomization, 0])


def test_nested_supports_are_randomised():
    rule = Ratio("x[i] ~ Uniform(0, 1)", "x[i] ~ Uniform(0, 2)").neyman_pearson(0.05, N=3)
    assert (rule.size, rule.power) == near((0.05, 1 - 0.95 / 8))
    narrower = Ratio("x[i] ~ Uniform(0, 2)", "x[i] ~ Uniform(0, 1)")
    assert narrower.neyman_pearson([0.05, 0.5], N=3).power == near([0.4, 1])


SIGNAL = np.array([1, -0.5, 2, 0.7, 1.3])


@pytest.mark.parametrize(
    ("h0", "h1", "values"),
    [
        (*DC, {"A": 0.5, "sigma": 1, "N": 6}),
        ("x[i] ~ Poisson(3)", "x[i] ~ Poisson(2)", {"N": 4}),
        ("x[i] ~ Laplace(0, 1)", "x[i] ~ Laplace(0.2, 1)", {"N": 4}),
        ("x[i] ~ Laplace(0, 1)", "x[i] ~ Laplace(s[i]/4, 1)", {"s": SIGNAL}),
        ("x[i] ~ Cauchy(0, 1)", "x[i] ~ Cauchy(s[i], 1)", {"s": SIGNAL}),
        ("x[i] ~ Normal(0, 1)", "x[i] ~ Cauchy(0, 1)", {"N": 3}),
        ("x[i] ~ Rayleigh(1)", "x[i] ~ Rice(1, 1)", {"N": 8}),
        ("x[i] ~ Poisson(2)", "x[i] ~ Geometric(1/3, start=0)", {"N": 5}),
        ("x[i] ~ Normal(0, 1)", "x[i] ~ Mixture([9, 1], [Normal(0, 1), Normal(3, sd=0.5)])", {"N": 5}),
        ("x[i] ~ Exponential(rate=1)", "x[i] ~ Weibull(shape=0.6, scale=1)", {"N": 3}),
        ("x ~ Normal(0, 1); y[i] ~ Logistic(0, 1)", "x ~ Normal(1, 1); y[i] ~ Logistic(1, 1)", {"N": 2}),
        ("x ~ Multinomial(12, [1/3, 1/3, 1/3])", "x ~ Multinomial(12, [0.5, 0.3, 0.2])", {}),
        ("x ~ MultivariateNormal([0, 0], eye(2))", "x ~ MultivariateNormal([1, 0], [[2, 1], [1, 1]])", {}),
        ("x[i] ~ Normal(0, 1)", "m ~ Normal(0.3, 1); x[i] ~ Normal(m, 1)", {"N": 4}),
        ("x ~ Binomial(20, 1/2)", "p ~ Beta(2, 2); x ~ Binomial(20, p)", {}),
    ],
)
def test_simulation_agrees_with_the_stated_size_and_power(h0, h1, values):
    rule = pickle.loads(pickle.dumps(Ratio(h0, h1).neyman_pearson(0.1, **values)))
    rng, draws = np.random.default_rng(7), 40_000
    assert rule.size == near(0.1, 1e-6)
    for source, stated in ((h0, 0.1), (h1, rule.power)):
        _, data = bk.decide.BayesClassifier({0: source, 1: h1}, [1, 0]).sample(draws, rng, **values)
        assert rule.decide(rng, **data).mean() == pytest.approx(
            stated, abs=4 * (stated * (1 - stated) / draws) ** 0.5
        )


def test_the_antipodal_bayes_test_and_its_tie():
    test = Ratio(*ANTIPODAL)
    rule = test.bayes([0.5, 0.5])
    assert np.exp(test.log_ratio(y=0.3)) == near(1.82211880039051)
    assert (rule.threshold, rule.log_threshold, rule.decide(y=0), rule.decide(y=-1e-12)) == (
        0,
        0,
        True,
        False,
    )
    assert (rule.size, rule.miss, rule.risk) == near((0.158655253931457,) * 3)


@pytest.mark.parametrize(
    ("costs", "ratio", "threshold", "risk"),
    [
        (Costs(miss=10, false_alarm=1), 0.4, -0.458145365937078, 0.379967939545671),
        (
            Costs(miss=8, false_alarm=3, hit=1, correct_rejection=0.5),
            10 / 7,
            0.178337471969366,
            1.12655038867642,
        ),
        (
            Costs({(1, 0): 8, (0, 1): 3, ("H1", "H1"): 1, (0, 0): 0.5}),
            10 / 7,
            0.178337471969366,
            1.12655038867642,
        ),
    ],
)
def test_costs_move_the_threshold(costs, ratio, threshold, risk):
    rule = Ratio(*ANTIPODAL).bayes([0.8, 0.2], costs)
    assert (np.exp(rule.log_threshold), rule.threshold, rule.risk) == near((ratio, threshold, risk))


def test_a_tie_on_a_lattice_goes_to_h1_despite_rounding():
    rule = Ratio("x[i] ~ Bernoulli(p0)", "x[i] ~ Bernoulli(p1)").bayes(p0=0.3, p1=0.7, N=6)
    assert rule.decide(x_sum=[2, 3]).tolist() == [False, True]
    assert rule.size == near(stats.binom.sf(2, 6, 0.3))


def test_a_certain_prior_always_wins():
    rule = Ratio(*ANTIPODAL).bayes([1, 0])
    assert (rule.size, rule.power, rule.risk, rule.decide(y=50)) == (0, 0, 0, False)
    assert Ratio(*ANTIPODAL).bayes([0, 1]).size == 1


def test_bad_priors_and_costs_are_refused():
    test = Ratio(*ANTIPODAL)
    with pytest.raises(bk.DataError, match="total one"):
        test.bayes([0.5, 0.6])
    with pytest.raises(bk.ModelError, match="both ways round"):
        test.bayes([0.5, 0.5], [[0, 1], [5, 0]])
    with pytest.raises(bk.DataError, match="wrong decision costs less"):
        test.bayes([0.5, 0.5], Costs(hit=2))


@pytest.mark.parametrize(
    ("h0", "h1", "values", "area"),
    [
        (*DC, {"A": 1, "sigma": 2, "N": 8}, special.ndtr(1)),
        (*DC, {"A": 1e-14, "sigma": 2e-14, "N": 8}, special.ndtr(1)),
        ("y ~ Bernoulli(0.6)", "y ~ Bernoulli(0.2)", {}, 0.7),
        ("y ~ Uniform(1e-14, 2e-14)", "y ~ Uniform(3e-14, 4e-14)", {}, 1),
        ("y ~ Uniform(0, 2)", "y ~ Uniform(1, 3)", {}, 0.875),
        ("y ~ Laplace(0, 1)", "y ~ Laplace(1, 1)", {}, 1 - 0.75 / np.e),
    ],
)
def test_the_area_under_the_roc_curve(h0, h1, values, area):
    roc = Ratio(h0, h1).roc(**values)
    assert roc.area == near(area, 1e-7)
    assert np.trapezoid(roc.power, roc.size) == pytest.approx(area, abs=1e-3)


def test_a_point_null_bayes_factor_needs_only_the_mean():
    test = Ratio("x[i] ~ Normal(0, sigma)", "theta ~ Normal(0, sd=t); x[i] ~ Normal(theta, sigma)")
    assert np.exp(-test.log_ratio(t=1.5, sigma=2, N=7, x_mean=0.8)) == near(1.42169139585938147)
    assert test.log_ratio(t=1, sigma=1, N=10**6, x_mean=1) == near(1e12 / (2e6 + 2) - np.log(1e6 + 1) / 2)


@pytest.mark.parametrize(
    ("prior", "factor"),
    [
        ("p ~ Uniform(0, 1)", 0.47672335916076),
        ("p ~ Density(7, 0, 1)", 0.47672335916076),
        ("k ~ Mass(Min(k, 100 - k), 1, 99); p = k/100", 0.838661024823855),
        (
            f"p ~ Finite({[k / 100 for k in range(101)]}, {[int(k != 50) for k in range(101)]})",
            0.46672335916076,
        ),
    ],
    ids=["uniform", "typed without its constant", "triangle", "grid"],
)
def test_the_euro_coin(prior, factor):
    test = Ratio("y ~ Binomial(n, 1/2)", f"{prior}; y ~ Binomial(n, p)")
    assert np.exp(test.log_ratio(n=250, y=140)) == near(factor)


def test_an_improper_prior_must_be_shared():
    null = "v ~ Density(1/v, 0, oo); x[i] ~ Normal(0, var=v)"
    x = np.array([1.0, 2.5, 0.7])
    shared = Ratio(null, "v ~ Density(1/v, 0, oo); x[i] ~ Normal(1, var=v)")
    assert shared.log_ratio(x=x) == near(1.5 * np.log((x**2).sum() / ((x - 1) ** 2).sum()))
    with pytest.raises(bk.ImproperPosteriorError, match="declare it alike"):
        Ratio(null, "x[i] ~ Normal(1, 1)").log_ratio(x=x)


def test_a_composite_hypothesis_may_rule_data_out():
    test = Ratio("x[i] ~ Exponential(rate=1)", "t ~ Uniform(1, 2); x[i] ~ Uniform(0, t)")
    assert test.log_ratio(x=[[0.5, 1.5], [0.5, 3]]) == near([2 + np.log(1 / 1.5 - 1 / 2), -np.inf])


def test_the_generalised_ratio_maximises_over_what_the_prior_allows():
    x = np.array([[1.0, 2.5, 0.7], [-1, -2, 0.3]])
    either = Ratio("x[i] ~ Normal(0, 1)", "A ~ Flat(); x[i] ~ Normal(A, 1)")
    assert either.generalized_log_ratio(x=x) == near(1.5 * x.mean(axis=1) ** 2)
    positive = Ratio("x[i] ~ Normal(0, 1)", "A ~ Exponential(rate=9); x[i] ~ Normal(A, 1)")
    assert positive.generalized_log_ratio(x=x) == pytest.approx([1.5 * 1.4**2, 0])
    listed = Ratio("x[i] ~ Normal(0, 1)", "A ~ Finite([-1, 2], [1, 9]); x[i] ~ Normal(A, 1)")
    assert listed.generalized_log_ratio(x=x) == near([2.4, 1.2])
    heavy = Ratio("x[i] ~ Cauchy(0, 1)", "A ~ Flat(); x[i] ~ Cauchy(A, 1)")
    best = optimize.minimize_scalar(lambda a: np.log1p((x[0] - a) ** 2).sum(), (0, 1, 2)).fun
    assert heavy.generalized_log_ratio(x=x[0]) == near(np.log1p(x[0] ** 2).sum() - best)
    coin = Ratio("y ~ Binomial(10, 1/2)", "p ~ Flat(0, 1); y ~ Binomial(10, p)")
    assert coin.generalized_log_ratio(y=[0, 10]) == near([float(10 * mpmath.log(2))] * 2)


@pytest.mark.parametrize("more", ["", "s ~ Uniform(1, 2); z ~ Normal(0, sd=s); "])
@pytest.mark.parametrize(
    "prior", ["Mixture([1, 1], [Uniform(-3, -2), Uniform(2, 3)])", "Density(Max(0, m^2 - 4), -3, 3)"]
)
def test_the_generalised_ratio_keeps_out_of_a_gap_in_the_prior(prior, more):
    test = Ratio(f"{more}y ~ Normal(0, 1)", f"{more}m ~ {prior}; y ~ Normal(m, 1)")
    assert test.generalized_log_ratio(y=0.5, **{"z": 1.5} if more else {}) == near(-1, 1e-7)


def test_an_improper_prior_on_a_vector_is_refused_unless_it_is_shared():
    data = {"y": [1.0, 2.5, 3, 3.5], "X": np.array([[1.0, 0], [1, 1], [1, 2], [1, 3]])}
    with pytest.raises(bk.ImproperPosteriorError, match="prior of b is improper"):
        Ratio("y[i] ~ Normal(0, 1)", "b ~ Flat(); y[i] ~ Normal(X[i] @ b, 1)").log_ratio(**data)
    noise = "v ~ Density(1/v, 0, oo)"
    slopes = f"{noise}; b ~ Normal(0, var=v); y[i] ~ Normal(X[i] @ b, var=v)"
    y, cov = np.array(data["y"]), np.eye(4) + data["X"] @ data["X"].T
    expected = -np.linalg.slogdet(cov)[1] / 2 - 2 * np.log(y @ np.linalg.solve(cov, y) / (y @ y))
    assert Ratio(f"{noise}; y[i] ~ Normal(0, var=v)", slopes).log_ratio(**data) == near(expected)


def test_a_count_is_solved_for_within_its_range():
    lot = "y ~ Hypergeometric(population=50, marked={}, draws=n)"

    def power(n):
        null, other = (stats.hypergeom(50, marked, n).pmf(np.arange(n, -1, -1)) for marked in (5, 12))
        return np.interp(0.05, np.append(0, null.cumsum()), np.append(0, other.cumsum()))

    least = next(n for n in range(1, 51) if power(n) >= 0.9)
    assert Ratio(lot.format(5), lot.format(12)).solve("n", 0.9, 0.05) == least > 16


JZS = "v ~ Density(1/v, 0, oo); delta ~ Cauchy(0, r); {}"
SLEEP = np.array([-1.2, -2.4, -1.3, -1.3, 0.0, -1.0, -1.8, -0.8, -4.6, -1.4])


def test_the_default_t_test_on_the_sleep_data():
    null = "v ~ Density(1/v, 0, oo); x[i] ~ Normal(0, var=v)"
    test = Ratio(null, JZS.format("x[i] ~ Normal(delta*sqrt(v), var=v)"))
    assert np.exp(test.log_ratio(x=SLEEP, r=0.5**0.5)) == near(17.258880267774, 1e-7)
    t = stats.ttest_1samp(SLEEP, 0).statistic
    assert test.generalized_log_ratio(x=SLEEP, r=1) == near(5 * np.log1p(t**2 / 9), 1e-7)


def test_a_huge_bayes_factor_stays_in_log_space():
    common = "mu ~ Flat(); v ~ Density(1/v, 0, oo)"
    null = f"{common}; x[i] ~ Normal(mu, var=v); y[i] ~ Normal(mu, var=v)"
    groups = "x[i] ~ Normal(mu + delta*sqrt(v)/2, var=v); y[i] ~ Normal(mu - delta*sqrt(v)/2, var=v)"
    test = Ratio(null, f"{common}; delta ~ Cauchy(0, 0.707); {groups}")
    statistics = {"x_mean": 42 / 1000**0.5, "y_mean": 0, "x_ss": 1999, "y_ss": 1999, "N": 2000}
    assert test.log_ratio(**statistics) == near(725.95564022103055)


def test_covariates_that_say_nothing_are_not_mistaken_for_impossible_data():
    test = Ratio("x[i] ~ Normal(0, 1)", "A ~ Normal(0, 1); x[i] ~ Normal(A*s[i], 1)")
    with suppress(bk.DataError):
        assert test.log_ratio(x=[1, 2], s=[0, 0]) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("family", NOISES)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_cell_is_named_whatever_the_noise(family, bad):
    x = np.ones((600, 40))
    x[2, 7] = bad
    with pytest.raises(bk.DataError, match=r"x\[2, 7\] = "):
        shifted(family).log_ratio(x=x, A=1)


@pytest.mark.parametrize(
    "law", ["Beta(1, {0})", "Density({0}*3/2*sqrt(x)*(1 - x^(3/2))^({0} - 1), 0, 1)"], ids=["beta", "typed"]
)
def test_a_pole_at_an_end_other_than_zero_keeps_its_digits(law):
    test = Ratio("x[i] ~ " + law.format(0.3), "x[i] ~ " + law.format(0.1))
    expected = stats.gamma.sf(stats.gamma.isf(1e-12, 20) / 3, 20)
    assert test.roc(N=20).power_at(1e-12) == near(expected, 1e-6)


def test_the_arcsine_law_gives_one_power_wherever_it_lies():
    unit = Ratio("x[i] ~ Beta(1/2, 1/2)", "x[i] ~ Uniform(0, 1)").neyman_pearson(0.05, N=50)
    wide = Ratio("x[i] ~ Density(1/(pi*sqrt(1 - x^2)), -1, 1)", "x[i] ~ Uniform(-1, 1)")
    assert wide.neyman_pearson(0.05, N=50).power == near(unit.power, 1e-7)
    data = stats.arcsine.rvs(size=(40_000, 50), random_state=0)
    assert unit.reject_probability(x=data).mean() == pytest.approx(0.05, abs=0.004)


def test_a_mass_with_a_power_law_tail_is_tested_exactly_or_refused():
    test = Ratio("x ~ Mass(x^(-3)/zeta(3), 1, oo)", "x ~ Mass(x^(-2)/zeta(2), 1, oo)")
    roc, tail = test.roc(), lambda s: special.zeta(s, 51) / special.zeta(s)
    assert roc.power_at(tail(3)) == near(tail(2), 1e-7)
    with pytest.raises(bk.ConvergenceError, match="finely enough"):
        roc.power_at(1e-12)


def test_costs_and_curves_show_as_mathematics():
    assert r"\text{decide H0}" in Costs(miss=5)._repr_latex_()
    assert "$x$" not in Costs({("$x$", "b"): 2})._repr_latex_()
    shown = Ratio("y ~ Exponential(rate=r)", "y ~ Exponential(rate=1)").roc(r=3)._repr_markdown_()
    assert "0.75" in shown
    assert "r = 3" in shown.replace("&", "")


def test_large_batches_of_bayes_factors_vectors_and_logistic_noise_match_their_formulas():
    y = np.arange(70_000).reshape(2, -1) % 251
    coin = Ratio("y ~ Binomial(n, 1/2)", "p ~ Beta(a, 1); y ~ Binomial(n, p)")
    a = np.array([[1], [2]])
    expected = special.betaln(y + a, 251 - y) + np.log(a) + 250 * np.log(2)
    np.testing.assert_allclose(coin.log_ratio(n=250, y=y, a=a), expected, atol=1e-9)
    x = y.reshape(-1, 7, 2)[:, ::2]
    vectors = Ratio(*(f"x[i] ~ MultivariateNormal([{m}, 0], eye(2))" for m in (0, 1)))
    np.testing.assert_allclose(vectors.log_ratio(x=x), (x[..., 0] - 0.5).sum(axis=1))
    x = np.append(np.linspace(-9, 9, 19_999), 1e200).reshape(-1, 10)
    expected = 10 + 2 * (np.logaddexp(0, -x) - np.logaddexp(0, 1 - x)).sum(axis=1)
    for rows in (slice(-1), slice(None)):
        np.testing.assert_allclose(
            shifted("Logistic({}, 1)").log_ratio(x=x[rows], A=1), expected[rows], atol=1e-9
        )


def test_two_known_signals_make_one_correlator():
    test = Ratio("x[i] ~ Normal(s[i], 1)", "x[i] ~ Normal(r[i], 1)")
    rule = test.neyman_pearson(0.1, s=[1, 0, 1], r=[1, 2, -2], x=[0, 0, 0])
    assert rule.power == near(stats.norm.sf(stats.norm.isf(0.1) - 13**0.5))
