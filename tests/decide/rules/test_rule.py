"""Arrays of rules, and rules on large batches."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeskit as bk

LEVEL = bk.LikelihoodRatioTest("x[i] ~ Normal(0, 1)", "x[i] ~ Normal(A, 1)")
COUNTS = bk.LikelihoodRatioTest("y ~ Poisson(a)", "y ~ Poisson(b)")
LAPLACE = bk.LikelihoodRatioTest("x[i] ~ Laplace(0, 1)", "x[i] ~ Laplace(A, 1)")


def near(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def test_counts_are_cut_on_either_side_in_one_array():
    a, b = np.array([3, 30, 30, 1e9]), np.array([4, 20, 40, 1.0001e9])
    rule, rises = COUNTS.neyman_pearson(0.01, a=a, b=b), b > a
    threshold = np.where(rises, stats.poisson.isf(0.01, a), stats.poisson.ppf(0.01, a))

    def beyond(rate):
        return np.where(rises, stats.poisson.sf(threshold, rate), stats.poisson.cdf(threshold - 1, rate))

    chance = (0.01 - beyond(a)) / stats.poisson.pmf(threshold, a)
    assert rule.threshold.tolist() == threshold.tolist()
    assert rule.power == near(beyond(b) + chance * stats.poisson.pmf(threshold, b), 1e-8)


def test_the_area_for_counts_near_a_billion_is_that_of_their_normal_limit():
    assert COUNTS.roc(a=1e9, b=1.0001e9).area == near(special.ndtr(1e5 / 2.0001e9**0.5), 1e-7)


def test_a_law_without_a_quantile_formula_still_gives_its_threshold():
    test = bk.LikelihoodRatioTest("x[i] ~ Normal(1, var=1)", "x[i] ~ Normal(2, var=2)")
    assert test.neyman_pearson([1e-9, 0.3], N=3).threshold == near(stats.ncx2.isf([1e-9, 0.3], 3, 3), 1e-7)


def test_tabulated_rules_broadcast_sizes_against_levels():
    sizes, levels = np.array([[1e-6], [1e-5]]), np.array([0.5, 1])
    assert LAPLACE.neyman_pearson(sizes, A=levels, N=3).power == near(sizes * np.exp(3 * levels), 1e-7)


def test_more_rules_than_one_part_holds_are_all_computed():
    levels, priors = np.linspace(0.1, 3, 40_000), np.array([[0.5], [0.2]])
    rule = LEVEL.bayes(["1 - p", "p"], A=levels, p=priors, N=1)
    threshold = levels / 2 + np.log(1 / priors - 1) / levels
    risk = (1 - priors) * special.ndtr(-threshold) + priors * special.ndtr(threshold - levels)
    np.testing.assert_allclose(rule.risk, risk, rtol=1e-9)
    np.testing.assert_array_equal(rule.decide(x=[1.0]), threshold <= 1)


def test_an_empty_array_gives_no_rules():
    assert LEVEL.neyman_pearson(0.1, A=[], N=2).power.shape == (0,)


def test_the_numbers_of_rules_keep_a_pandas_index():
    levels, sizes = pd.Series([1, -2], ["weak", "strong"]), pd.Series([0.5], ["even"])
    rule = LEVEL.neyman_pearson(0.5, A=levels, N=1)
    assert rule.power.to_dict() == near({"weak": special.ndtr(1), "strong": special.ndtr(2)})
    assert rule.direction.to_dict() == {"weak": ">", "strong": "<"}
    assert LEVEL.roc(A=1, N=1).power_at(sizes).to_dict() == near({"even": special.ndtr(1)})


def test_deciding_takes_less_memory_than_a_copy_of_the_data():
    rule, means = LEVEL.neyman_pearson(0.5, A=1, N=4), np.linspace(-1, 1, 4_000_000, dtype=np.float32)
    tracemalloc.start()
    decisions = rule.decide(x_mean=means)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (decisions == (means > 0)).all()
    assert peak < means.nbytes


def test_impossible_or_bad_rows_are_never_decided():
    hypotheses, x = ("x[i] ~ Uniform(0, 2)", "x[i] ~ Uniform(1, 4)"), [[1.5, 3], [0.5, 3]]
    with pytest.raises(bk.DataError, match="at index 1 are impossible"):
        bk.LikelihoodRatioTest(*hypotheses).bayes(N=2).decide(x=x)
    with bk.options(on_error="nan"):
        rule = bk.LikelihoodRatioTest(*hypotheses).bayes(N=2)
    np.testing.assert_equal(rule.reject_probability(x=[*x, [np.nan, 3]]), [1, np.nan, np.nan])
    with pytest.raises(bk.DataError, match="cannot be NaN"):
        rule.decide(x=x)


def test_a_curve_serves_several_threads_and_pickles_without_its_tables():
    roc, sizes = LAPLACE.roc(A=1, N=3), np.geomspace(1e-8, 1e-3, 6)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(roc.power_at, sizes)) == near(sizes * np.exp(3), 1e-7)
    assert len(pickled := pickle.dumps(roc)) < 100_000
    assert pickle.loads(pickled).power_at(1e-4) == near(1e-4 * np.exp(3), 1e-7)


def test_a_size_that_no_double_attains_is_refused():
    # A sixth of the mass lies within rounding of one.
    test = bk.LikelihoodRatioTest("y ~ Beta(2, 0.05)", "y ~ Beta(3, 0.05)")
    with pytest.raises(bk.ConvergenceError, match="no double lies near enough"):
        test.neyman_pearson(0.05)
    assert test.neyman_pearson(0.9).threshold == near(stats.beta.isf(0.9, 2, 0.05))


def test_a_threshold_on_the_log_ratio_is_never_nan():
    rule = bk.LikelihoodRatioTest("x[i] ~ Bernoulli(p)", "x[i] ~ Bernoulli(q)").neyman_pearson(
        0.05, p=0.3, q=1, N=4
    )
    assert rule.power == 1
    assert "log_threshold" not in rule.summary()


@pytest.mark.parametrize(("p", "q"), [(1e-8, 0.5), (1e-6, 1e-8), (0.3, 0.4)])
def test_the_area_for_counts_of_very_different_spread(p, q):
    test = bk.LikelihoodRatioTest("y ~ Geometric(p, start=0)", "y ~ Geometric(q, start=0)")
    assert test.roc(p=p, q=q).area == near((max(p, q) - p * q / 2) / (p + q - p * q), 1e-8)


def test_a_rule_does_not_change_with_the_array_that_it_was_made_from():
    rule = LEVEL.neyman_pearson(0.5, A=(levels := np.ones(2)), N=1)
    levels += 1
    assert rule.power == near([special.ndtr(1)] * 2)


def test_a_parameter_under_a_high_power_is_not_factored():
    test = bk.LikelihoodRatioTest(*(f"y ~ Binomial(9, 1 - (1 - {each})^300)" for each in "ab"))
    rule = test.neyman_pearson(stats.binom.sf(4, 9, 1 - 0.999**300), a=0.001, b=0.002)
    assert rule.power == near(stats.binom.sf(4, 9, 1 - 0.998**300))
