"""Each loss as a formula, and the minimiser that it claims."""

import pickle

import numpy as np
import pytest
import sympy
from scipy import integrate, optimize, stats
from sympy import Symbol, log, oo, symbols

from bayeskit.errors import ModelError
from bayeskit.families import Finite, Gamma, Normal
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
    require_loss,
)

theta, d = symbols("theta d", real=True)


@pytest.mark.parametrize(
    ("loss", "too_low_by_2", "too_high_by_half"),
    [
        (Squared(), 4, 0.25),
        (Absolute(), 2, 0.5),
        (ZeroOne(), 1, 1),
        (Window(0.5), 1, 0),
        (Pinball(0.9), 1.8, 0.05),
        (Linex(2), np.exp(-4) + 3, np.e - 2),
        (Huber(1), 1.5, 0.125),
        (Loss("(theta - d)^2/theta"), 4 / 3, 1 / 12),
    ],
    ids=str,
)
def test_a_loss_has_its_textbook_values(loss, too_low_by_2, too_high_by_half):
    formula = loss.expr(theta, d).subs(theta, 3)
    assert [float(formula.subs(d, at)) for at in (1, 3, 3.5)] == pytest.approx(
        [too_low_by_2, 0, too_high_by_half]
    )
    assert pickle.loads(pickle.dumps(loss)) == loss


@pytest.mark.parametrize("loss", [Squared(), Absolute(), Pinball(0.8), Linex(1.3), Linex(-0.5)], ids=str)
def test_the_minimiser_minimises_the_expected_loss(loss):
    cost, density = sympy.lambdify((theta, d), loss.expr(theta, d), "math"), stats.gamma(3.5, 0, 0.5).pdf
    best = optimize.minimize_scalar(
        lambda at: integrate.quad(lambda t: cost(t, at) * density(t), 0, 40, points=[at])[0], bounds=(0.5, 5)
    )
    assert float(loss.minimiser(Gamma(3.5, rate=2))) == pytest.approx(best.x, abs=1e-4)


def test_label_losses_give_the_log_odds_and_half_of_them():
    labels = Finite([-1, 1], [1, 3])
    assert float(LogisticLoss().minimiser(labels)) == pytest.approx(float(log(3)))
    assert float(ExponentialLoss().minimiser(labels)) == pytest.approx(float(log(3) / 2))


def test_linex_has_no_finite_minimiser_under_a_tail_that_is_too_heavy():
    assert Linex(-3).minimiser(Gamma(2, rate=2)) == oo


def test_the_huber_slope_is_the_derivative():
    for at in (-3, 0.5, 4):
        assert Huber(1).slope(0, d).subs(d, at) == pytest.approx(Huber(1).expr(0, d).diff(d).subs(d, at))


def test_parameters_take_the_models_symbols_by_name():
    c = Symbol("c", positive=True)
    assert Linex("2*c").within({"c": c}, Normal(0, 1).measure(theta)).c == 2 * c


def test_the_decision_can_be_renamed():
    loss = Loss("(theta - a)^2*d", decision="a").within({"d": d}, Normal(0, 1).measure(theta))
    assert loss.expr(theta, 1) == (theta - 1) ** 2 * d
    assert repr(Loss("theta*d")) == "Loss(d*theta)"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Pinball(1), "between 0 and 1"),
        (lambda: Linex(0), "other than 0"),
        (lambda: Window(-1), "positive"),
        (lambda: Loss("theta^2"), "does not hold the decision"),
        (lambda: Loss("(p - d)^2"), "does not hold the unknown, which is called theta"),
        (lambda: Loss("(theta - d)^2"), 'decision="action"'),
        (lambda: Window("theta"), "holds the unknown"),
        (lambda: LogisticLoss(), "only values are -1 and 1"),
        (lambda: Squared, "Write Squared"),
        (lambda: "squared", "is not a loss"),
    ],
)
def test_a_wrong_loss_is_refused_with_its_cause(make, message):
    names = {"d": d} if "action" in message else {}
    with pytest.raises(ModelError, match=message):
        require_loss(make()).within(names, Normal(0, 1).measure(theta))
