"""Bayes estimates and expected losses as numbers, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import bayeskit as bk
from bayeskit.losses import (
    Absolute,
    ExponentialLoss,
    Huber,
    Linex,
    LogisticLoss,
    Loss,
    Pinball,
    Squared,
    Window,
    ZeroOne,
)
from bayeskit.model import Model

GAMMA = "x ~ Gamma(3.5, rate=2)"
TWO_PEAKS = "x ~ Mixture([7, 3], [Normal(0, sd=2), Normal(20, sd=0.01)])"
SPIKE = "x ~ Mixture([3, 7], [PointMass(0), Normal(5, 1)])"
LABEL = "x ~ Finite([-1, 1], [1, 1]); y ~ Normal(x, 1)"


@pytest.fixture(params=["auto", "quadrature"], autouse=True)
def route(request):
    with bk.options(route=request.param):
        yield


def posterior(text, **values):
    return Model(text).posterior(**values)


@pytest.mark.parametrize(
    ("model", "loss", "expected"),
    [
        (GAMMA, Squared(), 1.75),
        (GAMMA, Absolute(), special.gammaincinv(3.5, 0.5) / 2),
        (GAMMA, ZeroOne(), 1.25),
        (GAMMA, Pinball(0.9), special.gammaincinv(3.5, 0.9) / 2),
        (GAMMA, Linex(1.3), 3.5 / 1.3 * np.log1p(1.3 / 2)),
        (GAMMA, Linex(-1.9), 3.5 / -1.9 * np.log1p(-1.9 / 2)),
        (GAMMA, Linex(1e-9), 3.5e9 * np.log1p(1e-9 / 2)),
        (GAMMA, Loss("(x - d)^2/x"), 1.25),
        (GAMMA, Loss("d/x - log(d/x) - 1"), 1.25),
        (GAMMA, Loss("(log(d) - log(x))^2"), np.exp(special.digamma(3.5)) / 2),
        (GAMMA, Loss("(d - x^2)^2"), 3.5 * 4.5 / 4),
        (GAMMA, Loss("abs(d - x^3)"), (special.gammaincinv(3.5, 0.5) / 2) ** 3),
        (GAMMA, Loss("abs(d - x)/x"), special.gammaincinv(2.5, 0.5) / 2),
        (GAMMA, Loss("Max(3*(x - d), d - x)"), special.gammaincinv(3.5, 0.75) / 2),
        # The window from d/1.1 to d/0.9 holds most where x f(x) is equal at its ends.
        (
            GAMMA,
            Loss("Piecewise((1, abs(d - x) > x/10), (0, True))"),
            3.5 * np.log(11 / 9) / (2 / 0.9 - 2 / 1.1),
        ),
        ("x ~ Beta(3, 2)", Loss("-x*log(d) - (1 - x)*log(1 - d)"), 0.6),
        (GAMMA, Loss("abs(log(d/x))"), special.gammaincinv(3.5, 0.5) / 2),
        ("x ~ Normal(1e6, sd=30)", Linex(2), 1e6 - 900),
        ("x ~ Normal(1e6, 1)", Huber(1), 1e6),
        ("x ~ Normal(0.2, 1)", Loss("(d - x)^2 + abs(d)"), 0),
        ("x ~ Normal(2, 1)", Loss("(d - x)^2 + abs(d)"), 1.5),
        ("x ~ Normal(0.5, 1)", Loss("(d - x)^2 + Piecewise((0, d == 0), (1, True))"), 0),
        ("x ~ Cauchy(2, 1)", Absolute(), 2),
        ("x ~ Cauchy(2, 1)", Huber(1), 2),
        ("x ~ Gamma(2, 1)", Window(0.5), 0.5 / np.tanh(0.5)),
        ("x ~ Gamma(2, 1)", Window(20), 20 / np.tanh(20)),
        ("x ~ Gamma(2, 1)", Window(1e-3), 1e-3 / np.tanh(1e-3)),
        ("x ~ Exponential(rate=2)", Window(0.3), 0.3),
        ("x ~ Normal(3, 1)", Window(60), 3),
        ("x ~ Uniform(0, 1)", Window(0.1), 0.5),
        (TWO_PEAKS, Window(0.02), 20),
        (TWO_PEAKS, Window(3), 0),
        (TWO_PEAKS, Loss("1 - exp(-(d - x)^2)"), 20),
        (TWO_PEAKS, Loss("1 - exp(-(d - x)^2/4)"), 0),
        (SPIKE, ZeroOne(), 0),
        (SPIKE, Window(1), 5),
        (
            SPIKE,
            Loss("(d - x)^4"),
            optimize.brentq(lambda d: 3 * d**3 + 7 * ((d - 5) ** 3 + 3 * (d - 5)), 0, 5),
        ),
        ("x ~ Poisson(3.7)", Window(0.1), 3),
        ("x ~ Poisson(3.7)", Window(0.5), 3.5),
        ("x ~ Poisson(3.7)", Loss("abs(d - x)"), 4),
        ("x ~ Poisson(3.7)", Loss("Piecewise((0, d == x), (1, True))"), 3),
        ("x ~ Poisson(5000.3)", Window(2), 5000),
        ("x ~ Finite([0, 10, 11], [4, 3, 3])", Window(0.6), 10.5),
        ("x ~ Finite([0, 10, 11], [4, 3, 3])", Window(0.4), 0),
        ("x ~ Finite([0, 10, 30], [4, 3, 3])", Loss("sqrt(abs(d - x))"), 0),
        ("x ~ Finite([0, 10], [3, 1])", Huber(1), 1 / 3),
        ("x ~ Finite([-1, 1], [1, 3])", Loss("Max(0, 1 - x*d)"), 1),
        ("x ~ PointMass(4)", Huber(1), 4),
    ],
    ids=lambda value: "" if isinstance(value, int | float) else str(value),
)
def test_the_estimate_is_the_global_minimum(model, loss, expected):
    assert posterior(model).estimate(loss) == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_huber_lies_where_the_clipped_errors_balance():
    def slope(d):
        return integrate.quad(
            lambda x: np.clip(d - x, -0.4, 0.4) * stats.gamma.pdf(x, 3.5, 0, 0.5),
            0,
            40,
            points=[d - 0.4, d + 0.4],
            epsabs=1e-13,
        )[0]

    assert posterior(GAMMA).estimate(Huber(0.4)) == pytest.approx(optimize.brentq(slope, 1, 2), rel=1e-9)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_units_of_the_unknown_do_not_matter(unit):
    post = posterior("x ~ Gamma(2, scale=s)", s=unit)
    assert post.estimate(Window(unit / 2)) / unit == pytest.approx(0.5 / np.tanh(0.5), rel=1e-9)
    assert posterior("x ~ Normal(3*s, sd=s)", s=unit).estimate(Huber(unit / 10)) / unit == pytest.approx(
        3, rel=1e-9
    )


def test_a_narrow_window_takes_in_a_point_mass():
    post = posterior(SPIKE)
    assert post.expected_loss(Window(0.1), post.estimate(Window(0.1))) == pytest.approx(0.7, abs=1e-6)


@pytest.mark.parametrize(
    ("loss", "best", "least"),
    [
        (LogisticLoss(), 0.6, 0.650094166750408),
        (ExponentialLoss(), 0.3, 1 / np.cosh(0.3)),
        (Loss("log(1 + exp(-x*d))"), 0.6, 0.650094166750408),
    ],
    ids=str,
)
def test_scores_for_a_label(loss, best, least):
    post = posterior(LABEL, y=0.3)
    assert post.estimate(loss) == pytest.approx(best, rel=1e-10)
    assert post.expected_loss(loss, best) == pytest.approx(least, rel=1e-10)


def test_log_odds_outlast_the_probabilities():
    assert posterior(LABEL, y=-900).estimate(LogisticLoss()) == pytest.approx(-1800)


def test_expected_losses_broadcast_over_decisions():
    post = posterior("x ~ Gamma(2, 1)")
    assert post.expected_loss(Squared(), [0, 2, 5]) == pytest.approx([6, 2, 11])
    assert post.expected_loss(Window(0.5), 1.08197670686933) == pytest.approx(0.646775643196051, rel=1e-10)
    assert post.expected_loss(ZeroOne(), 1) == pytest.approx(1)
    assert posterior(SPIKE).expected_loss(ZeroOne(), 0) == pytest.approx(0.7)
    assert posterior("x ~ Cauchy(0, 1)").expected_loss(Absolute(), 0) == np.inf


@pytest.mark.parametrize("loss", [Linex("c"), Huber("c"), Window("c"), Loss("abs(d - x)^(1 + c)")], ids=str)
def test_a_batch_equals_its_rows(loss):
    model, shapes, sizes = Model("x ~ Gamma(a, 1)"), np.array([0.7, 2, 30]), np.array([[0.3], [2]])
    rows = [[model.posterior(a=a).estimate(loss, c=c) for a in shapes] for c in sizes[:, 0]]
    assert model.posterior(a=shapes).estimate(loss, c=sizes) == pytest.approx(np.array(rows), rel=1e-9)


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        ("x ~ Cauchy(0, 1)", Squared()),
        ("x ~ Cauchy(0, 1)", Loss("(d - x)^4")),
        ("x ~ Pareto(shape=1, scale=1)", Squared()),
        ("x ~ StudentT(30, 0, 1)", Linex(0.1)),
        ("x ~ Gamma(1, 1)", Loss("(x - d)^2/x^3")),
        (GAMMA, Linex(-2)),
        (GAMMA, Loss("-d*x")),
        (GAMMA, Loss("-(d - x)^2")),
        (GAMMA, Loss("exp(-d*x)")),
        (GAMMA, Loss("(d - x)^2 - d^3/100")),
    ],
    ids=str,
)
def test_there_is_no_estimate_where_the_expected_loss_has_no_minimum(model, loss):
    with pytest.raises(bk.UndefinedError):
        posterior(model).estimate(loss)


def test_one_bad_row_is_named_or_costs_only_itself():
    model = Model("x ~ Gamma(2, rate=b)")
    with pytest.raises(bk.UndefinedError, match=r"index \[1\]"):
        model.posterior(b=[4, 1]).estimate(Linex(-2))
    with bk.options(on_error="nan"):
        found = model.posterior(b=[4, 1, -1]).estimate(Linex(-2))
        searched = model.posterior(b=[-1, 1]).estimate(Window(0.5))
    assert found == pytest.approx([np.log(2), np.nan, np.nan], nan_ok=True)
    assert searched == pytest.approx([np.nan, 0.5 / np.tanh(0.5)], nan_ok=True)


@pytest.mark.parametrize(
    ("loss", "values", "message"),
    [
        (Linex("c"), {}, "needs a value for c"),
        (Linex("c"), {"c": 1, "e": 2}, "e is not a symbol"),
        (Window("w"), {"w": [1, -2]}, "w = -2.0, but it must be positive"),
        (LogisticLoss(), {}, "only values are -1 and 1"),
        (Loss("floor(d - x)^2"), {}, "jumps without end"),
    ],
)
def test_a_loss_that_does_not_fit_is_refused(loss, values, message):
    with pytest.raises(bk.BayeskitError, match=message):
        posterior(GAMMA).estimate(loss, **values)


def test_the_precautionary_loss_is_taken_over_positive_decisions():
    post = bk.Model("r ~ Gamma(a, rate=2)").posterior(a=[3, 40])
    assert post.estimate(bk.Loss("(d - r)^2/d")) == pytest.approx(np.sqrt([3 * 4, 40 * 41]) / 2, rel=1e-9)


def test_a_pole_at_zero_does_not_rule_out_a_negative_decision():
    post = bk.Model("r ~ Gamma(3, rate=2)").posterior()
    assert post.estimate(bk.Loss("(1/d + r)^2")) == pytest.approx(-2 / 3, rel=1e-9)


def test_a_periodic_loss_gives_the_minimum_within_the_posterior():
    post = bk.Model("m ~ VonMises(c, 3)").posterior(c=[1, -2.5])
    assert post.estimate(bk.Loss("1 - cos(d - m)")) == pytest.approx([1, -2.5], abs=1e-8)
