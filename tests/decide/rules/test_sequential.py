import numpy as np
import pytest
from scipy import stats

import bayeskit as bk
from bayeskit.decide import LikelihoodRatioTest

DEFECTS = LikelihoodRatioTest("x[i] ~ Bernoulli(p0)", "x[i] ~ Bernoulli(p1)")


def test_a_sampling_plan_has_the_published_lines_and_its_true_rates():
    plan = DEFECTS.sequential(0.05, 0.1, p0=0.01, p1=0.1)
    assert plan.lines == pytest.approx((0.0397474322108725, -0.938861602566659, 1.20537864630054), rel=1e-12)
    assert (plan.size, plan.miss) == pytest.approx((0.0220471078742758, 0.0995788046827338), rel=1e-9)
    assert plan.mean_length == pytest.approx((30.2127262177404, 22.3691548541538), rel=1e-9)


def test_a_stream_is_read_no_further_than_the_decision():
    plan, stream = DEFECTS.sequential(0.05, 0.1, p0=0.01, p1=0.1), iter([0] * 24 + ["unread"])
    assert plan.run(stream)[:2] == (False, 24)
    assert next(stream) == "unread"
    assert plan.run([1, 1])[:2] == (True, 2)
    assert plan.run([0, 1]) == (None, 2, pytest.approx(np.log(10 / 1.1)))
    with pytest.raises(bk.DataError, match="at index 1 of the stream"):
        plan.run([0, 2])


def test_boundaries_on_the_lattice_give_the_gamblers_ruin():
    plan = DEFECTS.sequential(1 / 9, 1 / 9, p0=1 / 3, p1=2 / 3)
    assert (plan.size, plan.mean_length[0]) == pytest.approx((1 / 9, 7), rel=1e-9)
    assert plan.run([1, 1, 1])[:2] == (True, 3)


@pytest.mark.parametrize(("alpha", "shift"), [(0.05, 1), (1e-12, 0.6)])
def test_normal_steps_match_the_integral_equation(alpha, shift):
    plan = LikelihoodRatioTest("y ~ Normal(0, 1)", "y ~ Normal(A, 1)").sequential(alpha, 0.1, A=shift)
    nodes, weights = np.polynomial.legendre.leggauss(300)
    half = (plan.upper - plan.lower) / 2
    s, step = np.append(plan.lower + half * (1 + nodes), 0), stats.norm(-(shift**2) / 2, shift)
    system = np.eye(len(s)) - step.pdf(s - s[:, None]) * np.append(half * weights, 0)
    size = np.linalg.solve(system * np.exp(s - s[:, None]), step.sf(plan.upper - s) * np.exp(-s))[-1]
    length = np.linalg.solve(system, np.ones(len(s)))[-1]
    assert (plan.size, plan.mean_length[0]) == pytest.approx((size, length), rel=1e-6, abs=0)


@pytest.mark.parametrize(("family", "noise"), [("Laplace", stats.laplace), ("Cauchy", stats.cauchy)])
def test_simulation_agrees_with_the_rates_and_lengths(family, noise):
    plan = LikelihoodRatioTest(f"x[i] ~ {family}(0, 1)", f"x[i] ~ {family}(1, 1)").sequential(0.1, 0.2)
    for level, rate, length in zip((0, 1), (plan.size, plan.power), plan.mean_length, strict=True):
        x = noise.rvs(level, size=(20_000, 120), random_state=level)
        walks = (noise.logpdf(x - 1) - noise.logpdf(x)).cumsum(axis=1)
        stops = ((walks <= plan.lower) | (walks >= plan.upper)).argmax(axis=1)
        assert (walks[np.arange(len(x)), stops] > 0).mean() == pytest.approx(rate, abs=0.01)
        assert stops.mean() + 1 == pytest.approx(length, abs=4 * stops.std() / len(x) ** 0.5)


def test_what_a_sequential_test_cannot_take_is_named():
    with pytest.raises(bk.DataError, match="chooses the number of observations"):
        DEFECTS.sequential(0.05, 0.1, p0=0.1, p1=0.2, N=5)
    with pytest.raises(bk.DataError, match="needs a value for p1"):
        DEFECTS.sequential(0.05, 0.1, p0=0.1)
    with pytest.raises(bk.DataError, match="must be below 1"):
        DEFECTS.sequential(0.6, 0.6, p0=0.1, p1=0.2)
    with pytest.raises(bk.DataError, match="never ends"):
        _ = DEFECTS.sequential(0.1, 0.1, p0=0.2, p1=0.2).size


def test_steps_with_atoms_keep_their_digits_at_a_tiny_error_rate():
    test = LikelihoodRatioTest("x[i] ~ Laplace(0, 1)", "x[i] ~ Laplace(1, 1)")
    plan, generator = test.sequential(0.01, 1e-11), np.random.default_rng(0)
    x = generator.laplace(size=(10_000, 250))
    walks = (np.abs(x) - np.abs(x - 1)).cumsum(axis=1)
    ends = walks[np.arange(len(x)), ((walks <= plan.lower) | (walks >= plan.upper)).argmax(axis=1)]
    # A path that ends low under H0 is exp(its log ratio) times as likely under H1.
    assert plan.miss == pytest.approx(np.where(ends < 0, np.exp(ends), 0).mean(), rel=0.012, abs=0)


def test_a_plan_shows_its_boundaries_and_true_rates_as_mathematics():
    shown = DEFECTS.sequential(0.05, 0.1, p0=0.01, p1=0.1)._repr_markdown_()
    assert all(number in shown for number in ("-2.25129", "2.89037", "0.0220471", "30.2127"))


@pytest.mark.parametrize("kind", [list, iter, np.asarray])
def test_a_long_stream_stops_where_its_running_total_does(kind):
    plan = LikelihoodRatioTest("y ~ Normal(0, 1)", "y ~ Normal(1, 1)").sequential(0.05, 0.05)
    stream = [0.5] * 2100 + [2, 2, np.nan]
    assert plan.run(kind(stream)) == (True, 2102, pytest.approx(3))
    with pytest.raises(bk.DataError, match="at index 1 of the stream"):
        plan.run(kind(stream[-2:]))


def test_a_stream_of_vectors_is_not_confused_with_one_vector():
    laws = (f"x[i] ~ MultivariateNormal([{m}, 0], eye(2))" for m in (0, 1))
    plan = LikelihoodRatioTest(*laws).sequential(0.05, 0.05)
    assert plan.run([[1, 7], [2, 7]]) == (None, 2, pytest.approx(2))
    with pytest.raises(bk.DataError, match="at index 0"):
        plan.run([1, 7])


@pytest.mark.parametrize("bad", [0.5, -1, 2, np.inf, "1"])
def test_an_iterator_is_checked_as_a_list_is(bad):
    with pytest.raises(bk.DataError, match="at index 1 of the stream"):
        DEFECTS.sequential(0.05, 0.1, p0=0.01, p1=0.1).run(iter([0, bad]))


def test_an_observation_that_one_hypothesis_rules_out_decides_at_once():
    plan = LikelihoodRatioTest("x[i] ~ Uniform(0, 1)", "x[i] ~ Uniform(0, t)").sequential(0.05, 0.1, t=2)
    assert plan.run(iter([0.5, 1.5, 0.5])) == (True, 2, np.inf)
