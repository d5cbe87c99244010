"""Ways to write log ratios and thresholds as a textbook would."""

from sympy import Add, Dummy, Expr, Mul, S, expand, log

from bayeskit.symbolic.tidy import tidy


def joined_logs(expr: Expr) -> Expr:
    """The expression with ``log(a/b)`` for each ``log(a) - log(b)`` that stands by itself."""

    def joined(*terms: Expr) -> Expr:
        signed = [term.as_coeff_Mul() for term in terms]
        if not all(isinstance(rest, log) and abs(sign) == 1 for sign, rest in signed):
            return Add(*terms)
        return log(Mul(*(rest.args[0] ** sign for sign, rest in signed)))

    return expr.replace(Add, joined)


def gathered(expr: Expr) -> Expr:
    """The rational part as one fraction, apart from the logs."""
    logs = [term for term in Add.make_args(expand(expr, power_exp=False, multinomial=False)) if term.has(log)]
    return tidy(expand(expr - Add(*logs), power_exp=False)) + tidy(Add(*logs))


def apart(expr: Expr, part: Expr) -> Expr:
    """An expression that is linear in a part, as two tidy terms."""
    if not part.free_symbols and not expr.free_symbols:
        return expr
    marker = Dummy()
    line = expr.xreplace({part: marker}) if part != 0 else expr
    return tidy(line.xreplace({marker: S.Zero})) + tidy(line.diff(marker)) * part
