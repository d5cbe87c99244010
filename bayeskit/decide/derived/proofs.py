"""Proves by algebra that a reduced log ratio equals the plain sum of log-densities that defines it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sympy import Add, Basic, Dummy, Expr, Function, Mul, S, Sum, expand, factorrat, log

from bayeskit.derive.statistics import spelled_out
from bayeskit.notation.declaration import Statistic
from bayeskit.symbolic.polynomials import factored, is_modest
from bayeskit.verify.proofs import Identities, Proof

_LOG_OF_SIZE = Function("log of size")


def equals(definition: Expr, statistics: Sequence[Statistic], claimed: Expr) -> Identities:
    """No identities, if two real expressions agree for all data and any number of them. Otherwise None.

    Logs are taken apart and sums multiplied out. What is left must cancel as a rational function does.
    """
    totals: defaultdict[Basic, Dummy] = defaultdict(Dummy)

    def multiplied_out(term: Expr, limits: Any) -> Expr:
        index, first, last = limits
        parts = (each.as_independent(index, as_Add=False) for each in Add.make_args(expand(term, log=False)))
        return Add(*(c * (last - first + 1 if g == 1 else totals[Sum(g, limits)]) for c, g in parts))

    difference = (spelled_out(claimed, statistics) - definition).replace(log, _log_apart)
    if not all(is_modest(total.function) for total in difference.atoms(Sum)):
        return None
    numerator = difference.replace(Sum, multiplied_out).as_numer_denom()[0]
    return [] if is_modest(numerator) and expand(numerator, log=False) == 0 else None


def is_exponential(proof: Proof, claimed: Expr) -> Identities:
    """The proof of a logarithm, applied to that of a product of powers."""
    factors = (each.as_base_exp() for each in Mul.make_args(claimed))
    if claimed.could_extract_minus_sign():
        return None
    return proof(Add(*(power * log(base) for base, power in factors)))


def _log_apart(argument: Expr) -> Expr:
    """The log of a positive product is the sum of the logs of its factors' sizes, whatever their signs."""
    total = S.Zero
    for base, power in (each.as_base_exp() for each in Mul.make_args(factored(argument))):
        if base.is_Rational:
            total += power * Add(*(n * log(prime) for prime, n in factorrat(abs(base), limit=1000).items()))
        elif base is S.Exp1:
            total += power
        else:
            total += power * _LOG_OF_SIZE(-base if base.could_extract_minus_sign() else base)
    return total
