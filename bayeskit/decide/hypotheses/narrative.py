"""The steps that state hypotheses or classes and reduce their log ratio, recorded as data."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from sympy import Add, Expr, Float, Sum, Symbol, log

from bayeskit.decide.hypotheses.pair import VALUE, Pair, log_ratio_symbol
from bayeskit.decide.hypotheses.simple import SimplePair
from bayeskit.decide.stakes import Stakes
from bayeskit.derive.narrative import data_of, stated
from bayeskit.derive.statistics import definition
from bayeskit.notation.declaration import Declaration
from bayeskit.symbolic import steps
from bayeskit.symbolic.steps import Chain, Step, chain, step

H = (Symbol("H0"), Symbol("H1"))
SIZE, POWER = (steps.subscripted(Symbol("P"), steps.label(tag)) for tag in ("FA", "D"))


def equal_to(expr: Expr | None) -> tuple[Any, ...]:
    """The end of a chain: nothing, if there is no formula."""
    return () if expr is None else ("=", expr)


def threshold_symbol(pair: Pair) -> Symbol:
    """A letter for the threshold that the hypotheses do not use."""
    return Symbol(pair.unused("gamma", "tau", "eta", "gamma_T"), real=True)


def declared(tag: Any, declaration: Declaration) -> Iterator[Chain]:
    """One line for each statement of a hypothesis or a class."""
    for variable in declaration.variables:
        over = variable.range
        alike = over is not None and over.position not in variable.law.free_symbols
        where = [steps.counting(*over)] if over else []
        yield chain(tag, ":", variable.symbol, "iid" if alike else "~", variable.law, where=where)


def conditions_of(declarations: Sequence[Declaration]) -> tuple[Any, ...]:
    """The conditions on the parameters, each once."""
    return stated(c.relation for declaration in declarations for c in declaration.conditions)


def hypotheses_step(declarations: Sequence[Declaration]) -> Step:
    """The statement of the problem."""
    lines = (line for tag, each in zip(H, declarations, strict=True) for line in declared(tag, each))
    return step(
        "model", "The hypotheses are", *lines, conditions=conditions_of(declarations), blankable=False
    )


def ratio_steps(pair: Pair, tags: Sequence[Any] = H) -> Iterator[Step]:
    """The log ratio, and the statistics that it is written in."""
    expr = pair.expr

    def of(data: Any) -> Expr:
        return log(steps.ratio(steps.density(data, tags[1]), steps.density(data, tags[0])))

    items = [log_ratio_symbol(pair.joints[0]), ":=", of(data_of(pair.joints[0]))]
    if isinstance(pair, SimplePair) and any(a.range for a, _ in pair.variables):
        terms = (Sum(of(a.symbol), a.range.limits) if a.range else of(a.symbol) for a, _ in pair.variables)
        items += ["=", Add(*terms)]
    sentence = "The log-likelihood ratio is"
    if any(declaration.unknowns for declaration in pair.declarations):
        sentence = "With the unknowns integrated out, the log Bayes factor is"
    yield step("ratio", sentence, chain(*items, *equal_to(expr)))
    known = {s.name: s for holder in (*pair.joints, pair) for s in holder.statistics}
    used = [s for s in known.values() if expr is not None and s.name in map(str, expr.free_symbols)]
    if used:
        yield step(
            "statistics", "The data enter through", *(chain(s.symbol, ":=", definition(s)) for s in used)
        )


def statistic_of(pair: Pair) -> Expr:
    """The statistic as it is written in a rule."""
    return (
        log_ratio_symbol(pair.joints[0])
        if pair.link.ratio == VALUE and pair.link.statistic.args
        else pair.link.statistic
    )


def statistic_steps(pair: Pair) -> Iterator[Step]:
    """The test as a threshold on the statistic, and the statistic's laws."""
    statistic, threshold = statistic_of(pair), threshold_symbol(pair)
    rising, falling = (partial(chain, statistic, relation, threshold) for relation in ("><", "<>"))
    if pair.link.ratio == VALUE:
        yield step("statistic", "The test compares it with a threshold:", rising())
    else:
        if direction := pair.known_direction:
            trend, lines = ("rises with", [rising()]) if direction > 0 else ("falls with", [falling()])
        else:
            trend, lines = "is monotone in", [rising(where=[pair.sides[0]]), falling(where=[pair.sides[1]])]
        sentence = f"It {trend} {{statistic}}, so the test compares that with a threshold:"
        yield step("statistic", sentence, *lines, statistic=statistic)
    if None not in pair.closed_laws:
        laws = (steps.distributed(statistic, law, tag) for law, tag in zip(pair.closed_laws, H, strict=True))
        yield step("law", "Under the two hypotheses,", *laws)


def values_steps(parameters: Mapping[str, Any]) -> Iterator[Step]:
    """The values that the parameters were given, if any."""
    if given := [chain(Symbol(k), "=", _number(v)) for k, v in parameters.items() if isinstance(v, float)]:
        yield step("model", "The values are", *given, blankable=False)


def rule_steps(pair: Pair, parameters: Mapping[str, Any], numbers: Mapping[str, Any]) -> Iterator[Step]:
    """A rule with its numbers."""
    shown = {name: _number(value) for name, value in numbers.items() if isinstance(value, float)}
    yield hypotheses_step(pair.declarations)
    yield from values_steps(parameters)
    yield from ratio_steps(pair)
    relation = "><" if numbers["direction"] == ">" else "<>"
    yield step("rule", "The rule is", chain(statistic_of(pair), relation, shown["threshold"]))
    names = {"size": SIZE, "power": POWER, "risk": steps.label("risk")}
    if rates := [chain(symbol, "=", shown[name]) for name, symbol in names.items() if name in shown]:
        tie = "A tie goes to {other} with probability {chance}. " if 0 < numbers["randomization"] < 1 else ""
        yield step("power", f"{tie}It achieves", *rates, other=H[1], chance=shown["randomization"])


def _number(value: float) -> Expr:
    return steps.as_term(int(value)) if value.is_integer() else Float(value)


def class_tag(label: Hashable) -> Expr:
    """How a class is written in a formula."""
    words = steps.label(str(label))
    return words if isinstance(label, str) else steps.subscripted(Symbol("C"), words)


def classes_steps(declarations: Sequence[Declaration], stakes: Stakes) -> tuple[Step, ...]:
    """The statement of the problem."""
    tags = list(map(class_tag, stakes.labels))
    laws = (line for tag, each in zip(tags, declarations, strict=True) for line in declared(tag, each))
    priors = (
        chain(steps.probability(tag), "=", prior) for tag, prior in zip(tags, stakes.priors, strict=True)
    )
    return (
        step("model", "The classes are", *laws, conditions=conditions_of(declarations), blankable=False),
        step("model", "Their priors are", *priors, blankable=False),
    )
