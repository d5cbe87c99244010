"""The numeric interface for one unknown. Expected values are closed forms, or come from mpmath."""

import math
import os
import signal
import threading

import known_posteriors
import numpy as np
import pytest
from mpmath import mp
from pytest import approx
from scipy import special, stats

import bayeskit as bk
from bayeskit.evaluate.batch import in_chunks

LOGIT = bk.Model("t ~ Normal(0, sd=1.5); y ~ Binomial(n, logistic(t))")
CAUCHY = bk.Model("m ~ Normal(0, sd=10); x[i] ~ Cauchy(m, 1)")


def numeric(model, **values):
    with bk.options(route="quadrature"):
        return bk.Model(model).posterior(**values)


def moments(log_density, points):
    """The log of the total, the mean and the variance, by mpmath between split points."""
    with mp.workdps(30):
        top = max(log_density(mp.mpf(x)) for x in points[1:-1])
        total, first, second = (
            mp.quad(lambda x, k=k: x**k * mp.exp(log_density(x) - top), points) for k in range(3)
        )
        return float(top + mp.log(total)), float(first / total), float(second / total - (first / total) ** 2)


def test_drawn_posteriors_are_right_and_within_their_stated_errors():
    assert known_posteriors.passes(known_posteriors.trial(120, mixtures=4, seed=1))


@pytest.mark.parametrize(("n", "y"), [(20, 0), (20, 7), (2000, 1999), (10**9, 3 * 10**8)])
def test_a_logit_normal_posterior_matches_mpmath(n, y):
    def log_density(t):
        prior = -t * t / 4.5 - mp.log(4.5 * mp.pi) / 2
        return y * t - n * mp.log1p(mp.exp(t)) + prior + mp.log(mp.binomial(n, y))

    centre, width = special.logit((y + 1) / (n + 2)), math.sqrt(1 / (y + 1) + 1 / (n - y + 1))
    log_total, mean, variance = moments(log_density, list(centre + width * np.arange(-16, 17, 2)))
    post = LOGIT.posterior(n=n, y=y)
    assert post.mean() == approx(mean, abs=1e-10 * width)
    assert post.var() == approx(variance, rel=1e-9, abs=0)
    assert post.log_evidence() == approx(log_total, abs=1e-9)


SAMPLE = [0.3, 1.1, 2.9, 0.8, 7.5, 1.6]
COUNTS = [0, 3, 12, 1, 7, 2, 30, 4]


@pytest.mark.parametrize(
    ("likelihood", "data", "term"),
    [
        (
            "StudentT(k, 0, 1)",
            SAMPLE,
            lambda k, x: -(k + 1) / 2 * mp.log1p(x * x / k) - mp.log(mp.sqrt(k) * mp.beta(k / 2, 0.5)),
        ),
        (
            "Weibull(shape=k, scale=2)",
            SAMPLE,
            lambda k, x: mp.log(k / 2) + (k - 1) * mp.log(x / 2) - (x / 2) ** k,
        ),
        ("Gamma(k, rate=1)", SAMPLE, lambda k, x: (k - 1) * mp.log(x) - x - mp.loggamma(k)),
        ("Rice(k, 1)", SAMPLE, lambda k, x: mp.log(x * mp.besseli(0, k * x)) - (x * x + k * k) / 2),
        (
            "NegativeBinomial(k, k/(k + 5))",
            COUNTS,
            lambda k, x: (
                mp.log(mp.binomial(x + k - 1, x)) + k * mp.log(k / (k + 5)) + x * mp.log(5 / (k + 5))
            ),
        ),
    ],
)
def test_shape_parameters_match_mpmath(likelihood, data, term):
    post = bk.Model(f"k ~ Gamma(2, rate=1); x[i] ~ {likelihood}").posterior(x=data)
    expected = moments(
        lambda k: mp.log(k) - k + sum(term(k, mp.mpf(x)) for x in data), [0, 0.5, 1, 2, 4, 10, 60]
    )
    assert (post.log_evidence(), post.mean(), post.var()) == approx(expected, rel=1e-9)


def test_covariates_match_mpmath():
    dose, died = [-0.86, -0.3, -0.05, 0.73], [0, 1, 3, 5]
    post = bk.Model("b ~ Flat(); y[i] ~ Binomial(5, Phi(b*s[i]))").posterior(s=dose, y=died)

    def log_density(b):
        return sum(
            y * mp.log(mp.ncdf(b * s)) + (5 - y) * mp.log(mp.ncdf(-b * s))
            for s, y in zip(dose, died, strict=True)
        )

    assert (post.mean(), post.var()) == approx(moments(log_density, [-10, 0, 3, 8, 40])[1:], rel=1e-9)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_a_change_of_units_changes_nothing(unit):
    model, x = bk.Model("m ~ Normal(0, sd=10*u); x[i] ~ Cauchy(m, u)"), np.array([-4.1, -3.6, 3.2, 4.4])
    expected = moments(lambda m: -m * m / 200 - sum(mp.log1p((m - v) ** 2) for v in x), [-mp.inf, *x, mp.inf])
    post = model.posterior(u=unit, x=x * unit)
    assert (post.mean() / unit, post.var() / unit**2) == approx(expected[1:], rel=1e-10)


def test_a_mixture_of_tails_of_different_kinds():
    post = numeric("x ~ Mixture([w, v], [Normal(0, sd=s), Laplace(3, 1/2)])", w=1, v=2, s=0.7)
    assert post.cdf(1) == approx(
        (stats.norm.cdf(1, 0, 0.7) + 2 * stats.laplace.cdf(1, 3, 0.5)) / 3, rel=1e-11
    )


def test_a_faint_heavy_tail_still_decides_the_moments():
    assert numeric("x ~ Density(exp(-x) + 1e-100/(1 + x^2), 0, oo)").mean() == math.inf
    assert numeric("x ~ Mixture([1, 1e-9], [Laplace(0, 1), StudentT(2, 0, 1)])").var() == math.inf


def test_a_staircase_that_falls_is_not_taken_for_a_flat_tail():
    assert numeric("n ~ Mass(2^(-floor(n/2)), 0, oo)").mean() == approx(2.5, rel=1e-11)


def test_a_density_keeps_its_digits_after_a_trillion_counts():
    with mp.workdps(40):
        a, x = mp.mpf(10**12), mp.mpf(10**12 + 2 * 10**6)
        expected = float((a - 1) * mp.log(x) - x - mp.loggamma(a))
    assert numeric("x ~ Gamma(10^12, rate=1)").log_pdf(float(x)) == approx(expected, abs=1e-8)


def test_a_normal_window_serves_as_a_likelihood_and_as_a_normaliser():
    def window(m, low, high):
        return mp.log(
            mp.ncdf(high - m) - mp.ncdf(low - m) if m > low else mp.ncdf(m - low) - mp.ncdf(m - high)
        )

    rounded = numeric("m ~ LogDensity(-m^2/200 + log(Phi(3.5 - m) - Phi(2.5 - m)))")
    expected = moments(lambda m: -m * m / 200 + window(m, 2.5, 3.5), [-12, 0, 3, 6, 18])
    assert (rounded.log_normalizer(), rounded.mean(), rounded.var()) == approx(expected, rel=1e-9)
    cut = numeric("m ~ Normal(0, sd=10); y ~ Truncated(Normal(m, 1), 0, 2)", y=1.9)
    expected = moments(
        lambda m: -m * m / 200 - (1.9 - m) ** 2 / 2 - window(m, 0, 2), [-40, -5, 1, 5, 20, 50, 120]
    )
    assert (cut.mean(), cut.var()) == approx(expected[1:], rel=1e-9)


def test_a_truncated_median_survives_a_mass_that_underflows():
    post = bk.Model("r ~ Uniform(0, c); y ~ Poisson(r)").posterior(c=2, y=400)
    assert post.median() == approx(1.99652865271311, rel=1e-12)


def test_the_scale_of_a_truncated_normal():
    def log_density(s):
        return -(mp.log(s) ** 2) / 2 - 2 * mp.log(s) - 2 / s**2 - mp.log(mp.ncdf(-1 / s) - mp.ncdf(-3 / s))

    post = numeric("s ~ LogNormal(0, 1); y ~ Truncated(Normal(3, sd=s), 0, 2)", y=1)
    expected = moments(log_density, [0.05, 0.3, 1, 3, 10, 100, 1e3, 1e4, 1e6])
    assert (post.mean(), post.var()) == approx(expected[1:], rel=1e-9)


def test_a_count_that_is_nearly_always_zero():
    post = numeric("k ~ Binomial(39, 1e-15)")
    assert (post.mean(), post.var()) == approx((39e-15, 39e-15), rel=1e-10, abs=0)


def test_the_mode_of_a_large_count_is_exact():
    assert numeric("k ~ Poisson(96421448.3)").mode() == 96421448


def test_an_unbounded_integer_with_a_heavy_tail():
    post = numeric("m ~ Mass(m^(-3), 90, oo)")
    assert post.mean() == approx(special.zeta(2, 90) / special.zeta(3, 90), rel=1e-11)
    assert post.var() == math.inf
    assert post.sf(10**7) == approx(special.zeta(3, 10**7 + 1) / special.zeta(3, 90), rel=1e-9, abs=0)


def test_a_thinned_count():
    post = numeric("n ~ Poisson(20); y ~ Binomial(n, 0.3)", y=5)
    levels = np.linspace(0.01, 0.99, 9)
    assert list(post.quantile(levels)) == list(5 + stats.poisson(14).ppf(levels))
    assert post.pdf([3, 9, 9.5]) == approx([0, stats.poisson(14).pmf(4), 0], rel=1e-11)
    assert post.mode() == 18  # tied with 19


def test_a_count_of_a_billion():
    post = numeric("n ~ Poisson(10^9)")
    assert (post.median(), post.mean()) == approx((1e9, 1e9), abs=1e-5, rel=0)


def test_the_cdf_jumps_at_a_point_mass():
    post = numeric("t ~ Mixture([1, 3], [PointMass(0), Normal(0, 1)])")
    assert post.cdf([-1e-300, 0]) == approx([3 / 8, 5 / 8])
    assert post.quantile([0.3, 0.4, 0.6, 0.7]) == approx([stats.norm.ppf(0.4), 0, 0, stats.norm.ppf(0.6)])
    assert post.upper_quantile([0.3, 0.5]) == approx([stats.norm.isf(0.4), 0])
    assert (post.probability("t == 0"), post.expect("cos(t)")) == approx((0.25, 0.25 + 0.75 * math.exp(-0.5)))


def test_far_tails_keep_their_digits():
    post = numeric("z ~ Normal(0, 1)")
    assert post.sf([5, 30]) == approx(stats.norm.sf([5, 30]), rel=1e-11, abs=0)
    assert post.quantile([0, 1e-100, 1]) == approx([-np.inf, stats.norm.ppf(1e-100), np.inf], rel=1e-12)
    assert numeric("x ~ Cauchy(0, 1)").upper_quantile(1e-100) == approx(1e100 / math.pi, rel=1e-10)
    assert numeric("x ~ Exponential(rate=1)").quantile(1e-100) == approx(1e-100, rel=1e-10, abs=0)


def test_a_quantile_in_an_empty_gap_is_its_left_end():
    assert numeric("x ~ Mixture([1, 1], [Uniform(0, 1), Uniform(2, 3)])").median() == approx(1)


def test_a_median_in_a_deep_valley():
    assert numeric("x ~ Mixture([1, 1], [Normal(-4, 1), Normal(6, 1)])").median() == approx(1, abs=2e-9)


def test_a_hyperbolic_sine_does_not_overflow():
    assert numeric("x ~ Density(x^2/sinh(x)^2, 0, oo)").log_normalizer() == approx(math.log(math.pi**2 / 6))


@pytest.mark.parametrize("sd", [1e-3, 1e-7])
def test_a_tiny_linex_loss_keeps_its_digits(sd):
    loss = numeric("x ~ Normal(1, sd=s)", s=sd).expected_loss(bk.Linex(0.5), 1)
    assert loss == approx(math.expm1(sd**2 / 8), rel=1e-8, abs=0)


def test_a_median_between_far_modes_is_refused():
    with pytest.raises(bk.ConvergenceError, match="median"):
        numeric("x ~ Mixture([1, 1], [Normal(-10, 1), Normal(10, 1)])").median()


@pytest.mark.parametrize(
    ("law", "mode"),
    [
        ("Uniform(2, 10)", 2),
        ("Beta(1/2, 1/2)", 0),
        ("Beta(1/2, 1/5)", 1),
        ("LogDensity(-x^4 + 2*x^2, -oo, oo)", -1),
        ("Density(exp(-x)*abs(x - 1)^(-1/2), 0, oo)", 1),
        ("Mixture([1, 1e-9], [Normal(0, 1), Normal(50, sd=1e-10)])", 50),
    ],
)
def test_the_mode_is_global_and_the_smallest_of_ties(law, mode):
    assert numeric(f"x ~ {law}").mode() == approx(mode, abs=1e-13)


@pytest.mark.parametrize(
    ("law", "function", "expected"),
    [
        ("Gamma(3.5, rate=2)", "log(x)", special.digamma(3.5) - math.log(2)),
        ("Gamma(3.5, rate=2)", "2/x - log(2/x) - 1", 0.6 + special.digamma(3.5) - math.log(4)),
        ("Gamma(3.5, rate=2)", "exp(2*x)", math.inf),
        ("StudentT(30, 0, 1)", "exp(-x/10) + x/10 - 1", math.inf),
        (
            "Normal(0, 1)",
            "log(cosh(x))",
            float(mp.quad(lambda x: mp.log(mp.cosh(x)) * mp.npdf(x), [-12, 0, 12])),
        ),
        ("Normal(0, 1)", "exp(20*x)", math.exp(200)),
        ("Normal(0, sd=2.4)", "cos(x)", math.exp(-2.88)),
        ("Density(1/(1 + x^4), -oo, oo)", "x^4", math.inf),
    ],
)
def test_the_mean_of_a_function(law, function, expected):
    assert numeric(f"x ~ {law}").expect(function) == approx(expected, rel=1e-10)


def test_a_function_with_two_infinite_parts_has_no_mean():
    with pytest.raises(bk.UndefinedError):
        numeric("x ~ StudentT(2, 0, 1)").expect("x^3")


def test_an_event_takes_symbols_of_its_own():
    post = numeric("z ~ Normal(0, 1)")
    assert post.probability("z^2 < c", c=[1, 4]) == approx(
        special.erf(np.array([1, 2]) / math.sqrt(2)), rel=1e-11
    )
    with pytest.raises(bk.DataError, match="c has no value"):
        post.probability("z < c")


def test_the_hdi_has_an_interval_for_each_mode():
    half = stats.norm.ppf(0.95)
    region = numeric("x ~ Mixture([1, 1], [Normal(-9, 1), Normal(9, 1)])").hdi(0.9)
    assert np.ravel(region) == approx([-9 - half, -9 + half, 9 - half, 9 + half])


def test_the_hdi_reaches_a_boundary_and_runs_over_integers():
    assert numeric("x ~ Exponential(rate=1)").hdi(0.9)[0] == approx((0, math.log(10)))
    assert numeric("x ~ Uniform(2, 10)").hdi(0.5)[0] == approx((2, 6))
    assert numeric("k ~ Binomial(4, 1/2)").hdi(0.8) == [(1, 3)]


@pytest.mark.parametrize("law", ["Exponential(rate=1)", "Laplace(0, 1)", "Poisson(3)"])
def test_there_is_no_laplace_approximation_without_a_smooth_peak(law):
    with pytest.raises(bk.UndefinedError, match="smooth peak"):
        numeric(f"x ~ {law}").laplace()


def test_draws_follow_the_posterior():
    post = numeric("x ~ Gamma(a, rate=1)", a=[0.1, 30])
    draws = post.sample(4000, 0)
    assert all(
        stats.kstest(column, stats.gamma(a).cdf).pvalue > 0.01
        for column, a in zip(draws.T, [0.1, 30], strict=True)
    )


def test_monte_carlo_errors_are_the_standard_errors():
    found = numeric("z ~ Normal(0, 1)").monte_carlo(40_000, 0)
    assert (found["mean"].error, found["median"].error) == approx(
        (0.005, 0.005 * math.sqrt(math.pi / 2)), rel=0.15
    )
    assert all(abs(entry.value) < 3 * entry.error for entry in found.values())


def test_arguments_broadcast_against_the_batch():
    shapes, levels = np.array([[1.5], [4.0]]), np.array([0.1, 0.5, 0.9])[:, None, None] * [1, 0.5]
    assert numeric("x ~ Gamma(a, rate=1)", a=shapes).quantile(levels) == approx(
        special.gammaincinv(shapes, levels)
    )


def test_a_batch_equals_its_rows_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    for model, data in (
        (LOGIT, {"n": np.full(1500, 50), "y": rng.integers(51, size=1500)}),
        (CAUCHY, {"x": rng.normal(size=(600, 5))}),
    ):
        medians = []
        for threads in (1, 2):
            with bk.options(threads=threads):
                medians.append(model.posterior(**data).median())
        assert np.array_equal(*medians)
        assert medians[0][301] == model.posterior(**{name: x[301] for name, x in data.items()}).median()


def test_one_improper_row_is_named_or_becomes_nan():
    model = bk.Model("x ~ Density(x^(-a), 1, oo)")
    with pytest.raises(bk.ImproperPosteriorError, match=r"\[1\]"):
        model.posterior(a=[3, 1, 0.5]).mean()
    with bk.options(on_error="nan"):
        assert model.posterior(a=[3, 1, 2]).mean() == approx([2, np.nan, np.inf], nan_ok=True)


def test_an_empty_batch_has_empty_answers():
    assert LOGIT.posterior(n=5, y=np.empty(0)).median().shape == (0,)


@pytest.mark.parametrize("formula", ["x - 1", "-1", "0"])
def test_a_density_that_is_negative_or_nothing_is_refused(formula):
    with pytest.raises(bk.ModelError, match="negative|zero"):
        numeric(f"x ~ Density({formula}, 0, 2)").mean()


def test_an_improper_prior_has_a_normaliser_but_no_evidence():
    post = bk.Model("m ~ Flat(); y ~ Cauchy(m, 1)").posterior(y=3)
    assert post.log_normalizer() == approx(0, abs=1e-11)
    with pytest.raises(bk.ImproperPosteriorError, match="prior of m"):
        post.log_evidence()


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupt_calls_off_the_rest_of_a_batch(threads, request):
    # A shell starts its background jobs with interrupts ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    done = []

    def inner(rows):
        done.append(rows)
        if len(done) == 5:
            os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt):
        in_chunks(lambda rows: in_chunks(inner, rows, 1, 1), slice(0, 4000), 1000, threads)
    assert len(done) < 1000


def test_the_users_strict_error_settings_do_not_reach_our_arithmetic():
    post = bk.Model("p ~ Beta(1, 1); y ~ Binomial(5000, p)").posterior(y=[2500, 5000])
    with np.errstate(all="raise"), special.errstate(all="raise"):
        assert post.pdf(1e-3).tolist() == post.sf(900).tolist() == [0, 0]


@pytest.mark.parametrize("route", ["auto", "quadrature"])
def test_the_data_can_cancel_the_pole_of_a_prior(route):
    with bk.options(route=route):
        post = bk.Model("r ~ Gamma(a, rate=b); x[i] ~ Poisson(r)").posterior(a=0.0167, b=5.61, x=[3, 7, 50])
    assert post.pdf(0) == 0


@pytest.mark.parametrize("stranger", ["z", "a"])
def test_an_event_takes_values_for_its_own_symbols_only(stranger):
    post = bk.Model("r ~ Gamma(a, rate=1)").posterior(a=2)
    with pytest.raises(bk.DataError, match=f"{stranger} is not a symbol"):
        post.probability("r > a", **{stranger: 5})


def test_a_typed_integral_is_refused_by_name():
    with pytest.raises(bk.ConvergenceError, match="Integral"):
        bk.Model("r ~ Gamma(2, rate=1)").posterior().probability("r < Integral(exp(-k^2), (k, 0, 1))")


@pytest.mark.parametrize(("k", "y"), [(1, 300_000), (5, 10**9), (10**6, 3)])
def test_an_overdispersed_count_in_its_mean_keeps_its_digits(k, y):
    post = bk.Model("r ~ LogNormal(0, sd=4); y ~ NegativeBinomial(k, k/(k + r))").posterior(k=k, y=y)
    with mp.workdps(30):

        def weight(t):
            return mp.exp(-t * t / 32 - y * mp.log1p(k * mp.exp(-t)) - k * mp.log1p(mp.exp(t) / k))

        peak, nodes = weight(mp.log(y)), mp.linspace(mp.log(y) - 15, mp.log(y) + 35, 26)
        total, first = (mp.quad(lambda t, n=n: mp.exp(n * t) * weight(t) / peak, nodes) for n in (0, 1))
    assert post.mean() == pytest.approx(float(first / total), rel=1e-9)


@pytest.mark.parametrize("failures", [0, 1, 2])
def test_a_tail_of_a_proportion_within_1e_9_of_one(failures):
    n, x = 806_557_102, 1 - 1e-9
    post = bk.Model("p ~ Beta(a, a); y ~ Binomial(n, p)").posterior(a=1, n=n, y=n - failures)
    with mp.workdps(40):
        below = sum(
            mp.binomial(n + 1, k) * (1 - mp.mpf(x)) ** k * mp.mpf(x) ** (n + 1 - k)
            for k in range(failures + 1)
        )
    assert (post.cdf(x), post.sf(x)) == approx((float(below), float(1 - below)), rel=1e-10)
