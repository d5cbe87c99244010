"""The real-valued score with the least expected loss, for two classes coded as +1 and -1."""

from collections.abc import Sequence

from sympy import Dummy, Expr, S, Symbol, exp, log

from bayeskit.errors import ModelError
from bayeskit.losses import BaseLoss, LogisticLoss
from bayeskit.symbolic import steps
from bayeskit.symbolic.functions import logistic
from bayeskit.symbolic.polynomials import factored
from bayeskit.symbolic.solving import isolate
from bayeskit.symbolic.steps import Step, chain, step
from bayeskit.symbolic.tidy import tidy

SCORE = Symbol("d", real=True)


def label_costs(loss: BaseLoss) -> list[Expr]:
    """The loss of a score when the label is +1, and when it is -1."""
    return [loss.expr(S(code), SCORE) for code in (1, -1)]


def best_score(loss: BaseLoss, logit: Expr, chances: Sequence[Expr], tag: Expr) -> tuple[Expr, list[Step]]:
    """The score and the steps to it, from the log odds of +1 and the notation for the two probabilities."""
    d, odds, costs = SCORE, Dummy(positive=True), label_costs(loss)
    best = _stationary(odds * costs[0] + costs[1], d) if loss.convex and not loss.free_symbols else None
    if best is None:
        raise ModelError(
            f"{loss} gives no formula for a score. Use LogisticLoss, ExponentialLoss or Squared."
        )
    expr = best.xreplace({log(odds): logit, odds: exp(logit)})
    expected = steps.total(*map(steps.product, chances, costs))
    slope = steps.total(*map(steps.product, chances, (tidy(cost.diff(d)) for cost in costs)))
    solved = chain(steps.hat(d), "=", best.xreplace({odds: steps.ratio(*chances)}), "=", expr)
    sentence = "With {tag} coded as +1, the expected loss of a score {d} is"
    return expr, [
        *([_divergence_step(chances, d)] if isinstance(loss, LogisticLoss) else []),
        step("loss", sentence, chain(steps.applied("R", d), "=", expected), tag=tag, d=d),
        step(
            "estimator", "It is convex, so it is least where its slope is zero:", chain(slope, "=", 0), solved
        ),
    ]


def _stationary(expected: Expr, d: Symbol) -> Expr | None:
    growth = Dummy(positive=True)
    slope = expected.diff(d)
    if not slope.has(exp):
        return isolate(slope, d, S.Zero)
    numerator = factored(slope.xreplace({d: log(growth)}).together().as_numer_denom()[0])
    (factor, *more) = [
        each for each in numerator.as_ordered_factors() if not each.is_positive and not each.is_number
    ]
    found = None if more else isolate(factor, growth, S.Zero)
    return None if found is None else log(found).expand()


def _divergence_step(chances: Sequence[Expr], d: Symbol) -> Step:
    """The logistic loss is minus the log of the probability that a score models."""
    modelled = [logistic(d), logistic(-d)]
    divergence = steps.total(
        *(steps.product(p, log(steps.ratio(p, g))) for p, g in zip(chances, modelled, strict=True))
    )
    entropy = steps.total(*(steps.product(p, log(p)) for p in chances))
    sentence = (
        "Let a score {d} model the two probabilities as {modelled}. The Kullback–Leibler divergence from the "
        "true ones is the expected logistic loss, plus terms that do not depend on {d}:"
    )
    line = chain(
        steps.subscripted(Symbol("D"), steps.label("KL")),
        "=",
        divergence,
        "=",
        steps.total(steps.applied("R", d), entropy),
    )
    return step("loss", sentence, line, d=d, modelled=tuple(modelled))
