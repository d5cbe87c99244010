"""Posteriors that defeat ordinary quadrature. The expected values are from mpmath, with split points."""

from math import inf as oo
from typing import NamedTuple

import numpy as np
import pytest
from mpmath import mp

import bayeskit as bk


class Case(NamedTuple):
    log_density: str
    limits: str
    log_total: float
    mean: float | None
    variance: float | None
    quantiles: tuple[float, float, float]
    mode: float | None


# fmt: off
PROPER = {
    "pressure-mean-far-peak": Case(
        "-5000*(x-10132537/100)^2 - x^2/(2*10^12)", "-oo, oo",
        -3.6913650680862373, 101325.37, 9.999999999999999e-05,
        (101325.35040036014, 101325.37, 101325.38959963984), 101325.37,
    ),
    "variance-billion-samples": Case(
        "-500000001*log(x) - 1250000000/x", "0, oo",
        -958145375.0331984, 2.500000005, 1.2500000100000001e-08,
        (2.4997808838355704, 2.500000001666667, 2.5002191451074887), 2.499999995,
    ),
    "rate-at-1e-12": Case(
        "3*log(x) - 10^12*x", "0, oo",
        -108.73232499448613, 4e-12, 4e-24,
        (1.0898653736263249e-12, 3.672060748850896e-12, 8.767273069742326e-12), 3e-12,
    ),
    "gamma-singular-at-zero": Case(
        "-99/100*log(x) - 25*x", "0, oo",
        4.56729111979334, 0.0004, 1.6e-05,
        (1.4090743989254982e-162, 1.7862140075641394e-32, 0.001885518337263618), 0.0,
    ),
    "normal-data-far-above-uniform-prior": Case(
        "-50*(x-50)^2", "0, 1",
        -120058.49699464899, 0.9997959200672835, 4.164827202330793e-08,
        (0.9992471763768486, 0.9998585421850656, 0.9999948331222033), 1.0,
    ),
    "pareto-uniform-upper-bound": Case(
        "-31/10*log(x)", "17, oo",
        -6.691685367247431, 32.45454545454545, 5015.702479338843,
        (17.206194134624383, 23.6481155271791, 98.47695957972829), 17.0,
    ),
    "cauchy-one-observation": Case(
        "-log(1 + 4*(x-3)^2)", "-oo, oo",
        0.4515827052894549, None, None,
        (-3.3531023680873524, 3.0, 9.353102368087352), 3.0,
    ),
    "inverse-gamma-shape-1p05": Case(
        "-41/20*log(x) - 3/x", "0, oo",
        -1.1803959756037754, 60.0, oo,
        (0.7908836932857516, 4.045119667950033, 97.11606977792493), 1.4634146341463414,
    ),
    "wide-mode-and-far-needle": Case(
        "log(7*exp(-x^2/2) + 150*exp(-1250*(x-250)^2))", "-oo, oo",
        3.2215236261987186, 75.0, 13125.70012,
        (-1.8027430907391904, 0.565948821932863, 250.02765988254203), 250.0,
    ),
    "cauchy-sharp-six-points-normal-prior": Case(
        "- log(1 + 10^6*(x+17/2)^2) - log(1 + 10^6*(x+31/10)^2) - log(1 + 10^6*(x-2/5)^2) - log(1 "
        "+ 10^6*(x-13/5)^2) - log(1 + 10^6*(x-59/10)^2) - log(1 + 10^6*(x-61/5)^2) - x^2/200", "-oo, oo",
        -90.87779149180744, 1.4618315879702977, 2.6807700874788063,
        (-3.0995981797093854, 0.4259198074833922, 5.89923257175753), 0.400000321035628,
    ),
    "laplace-likelihood-seven-points": Case(
        "- Abs(x+13/10) - Abs(x-2/5) - Abs(x-9/10) - Abs(x-17/10) - Abs(x-11/5) - Abs(x-37/10) - "
        "Abs(x-8)", "-oo, oo",
        -13.651714235979197, 1.6375625737222699, 0.34142222165454006,
        (0.5022307007913043, 1.6527351532395533, 2.8047774668218497), 1.7,
    ),
    "poisson-change-point": Case(
        "-3*x/2 + log(4)*Piecewise((0, x < 7/10), (1, x < 11/10), (2, x < 19/10), (3, x < 23/10), "
        "(4, x < 31/10), (5, x < 17/5), (6, x < 61/10), (7, x < 44/5), (8, True))", "0, 10",
        3.3001426332651635, 3.5571481311418025, 1.585752203473223,
        (0.9025874219560046, 3.583579595034556, 6.506413270628397), 3.4,
    ),
    "spike-at-zero-normal-slab": Case(
        "log(10^5*exp(-5*10^9*x^2) + exp(-x^2/200)/10) - (x-3/2)^2/2", "-oo, oo",
        0.05868309105539424, 0.34544264596692675, 0.6239981081118458,
        (-2.2559839294879373e-05, 3.345336697989463e-06, 2.719027676178632), 1.5000014998499998e-10,
    ),
    "lognormal-sigma-6-no-events": Case(
        "-log(x) - (log(x)+10)^2/72 - x/1000", "0, oo",
        2.706654565636824, 1.9279881757945232, 1100.3034635518331,
        (3.5102697296599994e-10, 4.404296710063484e-05, 3.9975515953588037), 1.0530617357553812e-20,
    ),
    "power-40-plateau": Case(
        "-((x-5)/3)^40", "-oo, oo",
        1.7778369624992836, 5.0, 2.9262128839732027,
        (2.1840549849501576, 5.0, 7.815945015049842), None,
    ),
    "wrapped-phase-range": Case(
        "12*cos(40*x-1) - (x-2)^2/2", "-oo, oo",
        10.768441032307516, 2.0, 1.0,
        (0.02641079581836006, 2.056366581755021, 3.9532891371965033), 2.0670317335972292,
    ),
    "separated-probit-wide-normal-prior": Case(
        "5*log(erfc(-x/sqrt(2))) + 5*log(erfc(-3*x/sqrt(2))) - x^2/2000000", "-oo, oo",
        14.064057025565035, 798.6512968124049, 363117.9792010975,
        (32.512843155290774, 675.2459378055328, 2241.774095497851), 5.075734221100046,
    ),
    "gamma-shape-loggamma": Case(
        "5000*(x*log(x) - loggamma(x)) - 5020*x - log(x)", "0, oo",
        4969.766187821211, 125.16651031084302, 6.250011175820752,
        (120.31412411517006, 125.14984406916402, 130.11360890640844), 125.11651040047052,
    ),
    "lognormal-beyond-1e20": Case(
        "-log(x) - log(x)^2/2", "10^20, oo",
        -1064.2098577891632, 1.0221751370139717e+20, 5.1352396324398617e+36,
        (1.0005496580799439e+20, 1.0151556579234262e+20, 1.0832825908468764e+20), 1e+20,
    ),
}
# fmt: on

IMPROPER = {
    "separated-logistic-flat-prior": ("-log(1+exp(-x/2)) - log(1+exp(-x)) - log(1+exp(-2*x))", "-oo, oo"),
    "hierarchical-scale-hidden-pole": ("-2*log(x) - 4*log(1+x^2) - 100/(1+x^2)", "0, oo"),
    "one-over-x-log-x": ("-log(x) - log(log(2+x)) - 1/x", "0, oo"),
}


def posterior(log_density, limits, route="auto"):
    with bk.options(route=route):
        return bk.Model(f"x ~ LogDensity({log_density}, {limits})").posterior()


def assert_close(value, expected, tolerance):
    assert value == expected or abs(value - expected) <= tolerance + 8 * np.spacing(abs(expected))


@pytest.mark.parametrize("route", ["auto", "quadrature"])
@pytest.mark.parametrize("name", PROPER)
def test_a_hard_posterior_is_right_without_hints(name, route):
    case = PROPER[name]
    post = posterior(case.log_density, case.limits, route)
    low, median, high = case.quantiles
    assert_close(post.log_normalizer(), case.log_total, 1e-9)
    if case.mean is None:
        for moment in (post.mean, post.var):
            with pytest.raises(bk.UndefinedError):
                moment()
    else:
        assert_close(post.mean(), case.mean, 1e-8 * max(high - low, abs(case.mean - median)))
        assert_close(post.var(), case.variance, 1e-7 * case.variance if case.variance < oo else 0)
    ends = post.quantile([0, 1])
    for level, expected in zip((0.025, 0.5, 0.975), case.quantiles, strict=True):
        assert_close(post.quantile(level), expected, min(1e-8 * (high - low), *(1e-6 * abs(ends - expected))))
        assert post.cdf(expected) == pytest.approx(level, abs=1e-8)
    if case.mode is not None:
        assert_close(post.mode(), case.mode, 1e-6 * (high - low))


@pytest.mark.parametrize("route", ["auto", "quadrature"])
@pytest.mark.parametrize("name", IMPROPER)
def test_an_improper_posterior_raises_whatever_is_asked(name, route):
    post = posterior(*IMPROPER[name], route)
    for question in (post.mean, post.median, post.mode, post.log_normalizer, lambda: post.pdf(1)):
        with pytest.raises(bk.ImproperPosteriorError):
            question()


@pytest.mark.parametrize("route", ["auto", "quadrature"])
def test_upper_quantiles_reach_far_into_a_tail_that_starts_far_out(route):
    post = posterior("-log(x) - log(x)^2/2", "10^20, oo", route)
    assert post.upper_quantile([1e-12, 1e-100]) == pytest.approx(
        [1.814601922138545e20, 1.1588851290675775e22], 1e-11
    )


def test_a_high_power_in_a_sum_does_not_overflow():
    # The density 1/(1 + x^n) has the mean sin(pi/n)/sin(2 pi/n).
    mean = bk.Model("x ~ Density(1/(1 + x^2000), 0, oo)").posterior().mean()
    assert mean == pytest.approx(np.sin(np.pi / 2000) / np.sin(np.pi / 1000), rel=1e-9)


@pytest.mark.parametrize("counts", [[1, 1, 2, 7], [10**6], [1] * 400 + [2] * 90 + [5] * 30 + [300]])
def test_the_exponent_of_a_power_law(counts):
    def density(s):
        return mp.exp(-s - s * sum(np.log(counts)) - len(counts) * mp.log(mp.zeta(s)))

    cuts = [1, 1.1, 1.5, 2, 2.25, 2.5, 2.75, 3, 4, 8, 40]
    with mp.workdps(18):
        # The peak is scaled to one, since mpmath's tolerance is absolute.
        peak = max(map(density, cuts[1:]))
        total, first = (
            mp.quad(lambda s, k=k: s**k * density(s) / peak, cuts, method="gauss-legendre") for k in (0, 1)
        )
    post = bk.Model("s ~ Truncated(Exponential(rate=1), 1, oo); x[i] ~ Zipf(s)").posterior(x=counts)
    assert post.mean() == pytest.approx(float(first / total), rel=1e-10)


def test_an_unknown_order_of_a_special_function_is_refused_by_name():
    with pytest.raises(bk.ConvergenceError, match="order or shape holds k"):
        bk.Model("k ~ Gamma(2, rate=1); y ~ NoncentralChiSquare(k, 2)").posterior(y=1).mean()


def test_a_distance_from_an_exponential_has_a_mean():
    post, root_e, normal = bk.Model("b ~ Normal(0, sd=1)").posterior(), np.exp(0.5), mp.ncdf
    assert post.expect("(2 - exp(b))^2") == pytest.approx(4 - 4 * root_e + np.exp(2), rel=1e-9)
    below = 2 * normal(np.log(2)) - root_e * normal(np.log(2) - 1)
    assert post.expect("abs(2 - exp(b))") == pytest.approx(float(2 * below + root_e - 2), rel=1e-9)


def test_the_mode_of_a_very_flat_count_is_exact():
    # k exp(-k/c) rises from k - 1 to k as long as k < c + 1/2, to first order in 1/c.
    scales = np.array([5e6, 5e9, 5e13])
    assert bk.Model("k ~ Mass(k*exp(-k/c), 1, oo)").posterior(c=scales).mode().tolist() == scales.tolist()


def test_a_count_that_the_data_pin_to_zero():
    post = bk.Model("t ~ Binomial(5, 2/5); x[i] ~ DiscreteUniform(t, 6)").posterior(x=[0, 3])
    assert (post.mean(), post.var(), post.median(), post.mode()) == (0, 0, 0, 0)


def test_of_two_tied_counts_the_smaller_is_the_mode():
    k = np.arange(1.0, 300)
    with bk.options(route="quadrature"):
        poisson, binomial = bk.Model("n ~ Poisson(l)").posterior, bk.Model("n ~ Binomial(N, 1/2)").posterior
        assert poisson(l=k + 1).mode().tolist() == binomial(N=2 * k + 1).mode().tolist() == k.tolist()
        assert poisson(l=k + 1e-7).mode().tolist() == k.tolist()
