"""The steps from a model to its posterior, recorded as data."""

from collections.abc import Iterable, Iterator
from itertools import count

from sympy import Add, And, Basic, Eq, Expr, Mul, Product, S, Sum, Symbol, exp
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from bayeskit.derive.integration import open_parts
from bayeskit.derive.joint import Joint
from bayeskit.derive.statistics import definition
from bayeskit.derive.summaries import Summaries, mixture_variance
from bayeskit.derive.transformed import Transformed
from bayeskit.families import Finite, Mixture, Normal, Truncated
from bayeskit.families.law import Family, Scalar
from bayeskit.notation.declaration import Variable, leaves, name_of, plain
from bayeskit.symbolic import steps
from bayeskit.symbolic.functions import factorial, gamma
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.steps import Chain, Step, chain, step
from bayeskit.symbolic.tidy import exponential, size, tidy

_LONGEST_INLINE = 14  # nodes in a parameter that needs no name
_LETTERS = {"loc": "m", "variance": "v", "shape": "a", "rate": "b", "scale": "s"}


def data_of(joint: Joint) -> tuple[Expr, ...]:
    """What stands after the bar in a posterior."""
    return tuple(_whole(variable) for variable in joint.declaration.observed)


def _whole(variable: Variable) -> Expr:
    return steps.sample(Symbol(variable.name)) if variable.range else variable.symbol


def stated(conditions: Iterable[Boolean]) -> tuple[Boolean, ...]:
    """The conditions worth printing: not those that only say that a count is whole."""
    parts = (part for condition in conditions for part in And.make_args(condition))
    return tuple(dict.fromkeys(part for part in parts if part.free_symbols and not isinstance(part, Eq)))


def _solved(condition: Boolean) -> Boolean:
    """``p <= 1`` for ``1 - p >= 0``."""
    if not isinstance(condition, Relational) or condition.rhs != 0:
        return condition
    number, rest = condition.lhs.as_coeff_Add()
    return condition.func(number, -rest).reversed if number != 0 and (-rest).is_Symbol else condition


def with_products(expr: Expr) -> Expr:
    """For display: the exponential of a sum of logs as a product, and the gamma of a count as a factorial."""

    def product(total: Sum) -> Expr:
        top, bottom = exponential(total.function).as_numer_denom()
        whole = [Product(each, *total.limits) if each != 1 else each for each in (top, bottom)]
        return exp(total) if top.has(exp) or bottom.has(exp) else whole[0] / whole[1]

    def opened(exponent: Expr) -> Expr:
        sums = [term for term in Add.make_args(exponent) if isinstance(term, Sum)]
        return Mul(*map(product, sums), exp(exponent - Add(*sums)))

    def counted(argument: Expr) -> Expr:
        is_count = argument.is_integer and argument.as_coeff_Add()[0] == 1 and (argument - 1).is_nonnegative
        return factorial(argument - 1) if is_count else gamma(argument)

    if expr.has(Sum):
        expr = expr.replace(lambda part: part.func is exp, lambda part: opened(part.exp))
    return expr.replace(gamma, counted)


def normaliser_names(summaries: Summaries) -> dict[Expr, Symbol]:
    """A name for the integral in a normaliser that has no closed form."""
    if summaries.match is not None or not summaries.measure.has_density:
        return {}
    taken = {symbol.name for symbol in summaries.total.atoms(Symbol)}
    name = next(name for name in ("Z", "Z_0", "Z_00") if name not in taken)
    return dict.fromkeys(open_parts(summaries.total)[-1:], Symbol(name))


def model_step(joint: Joint) -> Step:
    """The declaration, with its conditions stated once."""
    lines = [
        steps.distributed(
            variable.symbol,
            variable.law,
            given=[x for x in joint.unknowns if x != variable.symbol and x in variable.law.free_symbols],
            where=[steps.counting(*variable.range)] if variable.range else [],
            iid=variable.range is not None and variable.range.position not in variable.law.free_symbols,
        )
        for variable in joint.declaration.variables
    ]
    data = {v.name for v in joint.declaration.observed} | {s.name for s in joint.statistics}
    lines += [chain(Symbol(name), "=", value) for name, value in joint.settled if name in data]
    conditions = (c.relation for c in joint.declaration.conditions)
    counts = {name for name, x in joint.names.items() if x.is_Symbol and x.is_integer}
    own = [_solved(c) for c in stated(conditions) if not {name_of(x) for x in leaves(c)} & data]
    own = [
        c
        for c in own
        if not (isinstance(c, Relational) and c.gts.is_Symbol and c.gts.name in counts and c.lts == 0)
    ]
    return step("model", "The model is", *lines, conditions=own, blankable=False)


def posterior_steps(joint: Joint, summaries: Summaries) -> tuple[Step, ...]:
    """From the model to the posterior."""
    law, measure = joint.declaration.unknowns[0].law, summaries.measure
    if not joint.declaration.observed and law.normalised and not measure.atoms:
        line = chain(
            steps.density(measure.variable), "=", exponential(measure.log_density), where=_support(measure)
        )
        return model_step(joint), step("posterior", "There are no data, so the posterior is this law:", line)
    return (
        model_step(joint),
        *_bayes_steps(joint, summaries.measure),
        *law_steps(summaries, data_of(joint), joint),
    )


def likelihood_steps(joint: Joint) -> Iterator[Step]:
    """The likelihood, and the statistics that it is written in."""
    data, x = data_of(joint), joint.prior.variable
    factors = [
        Product(steps.density(v.symbol, x), v.range.limits) if v.range else steps.density(v.symbol, x)
        for v in joint.declaration.observed
    ]
    factored = steps.product(*factors) if len(factors) > 1 else factors[0]
    whole = with_products(exponential(joint.log_likelihood))
    used = [
        s for s in joint.statistics if any(e.has(s.symbol) for e in (joint.log_likelihood, *joint.support))
    ]
    if used:
        lines = (chain(s.symbol, ":=", definition(s)) for s in used)
        yield step("statistics", "Summarise the data by", *lines)
    line = chain(steps.density(data, x), "=", factored, "=", whole, where=joint.support)
    independent = len(factors) > 1 or factors[0].has(Product)
    yield step(
        "likelihood", f"The {'observations are independent, so the ' * independent}likelihood is", line
    )


def _bayes_steps(joint: Joint, measure: Measure) -> Iterator[Step]:
    data, x, prior = data_of(joint), measure.variable, joint.prior
    if joint.declaration.unknowns[0].law.name == "Jeffreys":
        root = steps.applied("I", x) ** S.Half
        line = chain(steps.density(x), "propto", root, "propto", _kernel(prior), where=_support(prior))
        yield step("prior", "Jeffreys' prior is the square root of the Fisher information:", line)
    elif data and not prior.atoms:
        relation = "propto" if joint.unnormalised else "="
        line = chain(steps.density(x), relation, exponential(prior.log_density), where=_support(prior))
        yield step("prior", "The prior is", line, brief=False)
    if not data:
        return
    yield from likelihood_steps(joint)
    both = steps.product(steps.density(data, x), steps.density(x))
    rule = chain(steps.density(x, data), "=", steps.ratio(both, steps.density(data)), "propto", both)
    yield step("bayes", "By Bayes' rule,", rule, brief=False)


def law_steps(
    summaries: Summaries, data: tuple[Expr, ...], joint: Joint, key: str = "posterior"
) -> Iterator[Step]:
    """The kernel, and the law that it is recognised as."""
    measure, match = summaries.measure, summaries.match
    x = measure.variable
    lines = [
        chain(steps.probability(Eq(plain(x), at, evaluate=False), data), "propto", tidy(exponential(mass)))
        for at, mass in measure.atoms
    ]
    if measure.has_density:
        kernel = exponential(measure.log_density) if measure.atoms else _kernel(measure)
        lines.append(chain(steps.density(x, data), "propto", kernel, where=_support(measure)))
    sentence = (
        "Weigh each possibility for {x}:" if measure.atoms else "Keep only the factors that depend on {x}:"
    )
    yield step("kernel", sentence, *lines, x=x)
    if match is None:
        names = normaliser_names(summaries)
        density = summaries.assuming(*_support(measure)).pdf(plain(x)).expr.xreplace(names)
        lines = [chain(steps.density(x, data), "=", with_products(density))]
        lines += [chain(name, ":=", with_products(total)) for total, name in names.items()]
        yield step(key, "This is the kernel of no known family, so its normaliser stays as it is:", *lines)
    yield from named_law(summaries, data, joint, key)


def point_mass_step(measure: Measure, given: tuple[Expr, ...]) -> Step:
    """The atoms and the density of a law that already totals one."""
    x = measure.variable
    events = ((Eq(x, at, evaluate=False), mass) for at, mass in measure.atoms)
    lines = [chain(steps.probability(event, given), "=", tidy(exponential(mass))) for event, mass in events]
    if measure.has_density:
        lines.append(
            chain(steps.density(x, given), "=", exponential(measure.log_density), where=_support(measure))
        )
    return step("law", "Wherever the estimator is constant, that value has a point mass:", *lines)


def named_law(summaries: Summaries, data: tuple[Expr, ...], joint: Joint, key: str) -> Iterator[Step]:
    """The step that names a recognised law."""
    if (match := summaries.match) is None:
        return
    x = summaries.measure.variable
    law, names = _named(match.law, joint)
    lines, sentence = [steps.distributed(x, law, data), *names], f"This is {_described(match.law)}:"
    normal = law.law if isinstance(law, Truncated) else law
    if isinstance(normal, Normal) and names:
        lines.insert(
            0, chain(steps.density(x, data), "propto", exp(-((x - normal.loc) ** 2) / (2 * normal.variance)))
        )
        sentence = f"Completing the square gives {_described(match.law)}:"
    yield step(key, sentence, *lines, conditions=stated(map(tidy, match.conditions)))


def _kernel(measure: Measure) -> Expr:
    x = measure.variable
    return with_products(
        exponential(Add(*(term for term in Add.make_args(measure.log_density) if term.has(x))))
    )


def _support(measure: Measure) -> list[Basic]:
    x = plain(measure.variable)
    ends = ((measure.lower, x), (x, measure.upper))
    return [
        low <= high if measure.lattice else low < high for low, high in ends if not (high - low).is_infinite
    ]


def _described(law: Scalar) -> str:
    if isinstance(law, Truncated):
        return f"{_described(law.law)}, cut to this range"
    if isinstance(law, Transformed):
        return f"{_described(law.law)} after a change of variable"
    if isinstance(law, Mixture):
        return "a mixture, in which each part is weighted by its own normaliser"
    if isinstance(law, Family):
        return f"the kernel of the {law.name} family"
    return "a law on a few values, in these proportions"


def _named(law: Scalar, joint: Joint) -> tuple[Scalar, list[Chain]]:
    """The law with each long parameter replaced by a name, and the lines that define those."""
    lines: list[Chain] = []
    taken = {name.replace("_", "") for name in joint.names}  # m1 and m_1 are printed alike

    def name(letter: str, value: Expr, tag: str, longest: int = _LONGEST_INLINE) -> Expr:
        if size(value) <= longest:
            return value
        subscripts = ("n" * k + tag for k in count())
        word = next(f"{letter}_{each}" for each in subscripts if letter + each not in taken)
        taken.add(word.replace("_", ""))
        lines.append(chain(Symbol(word), "=", value))
        return Symbol(word, real=True)

    def visit(part: Scalar, tag: str) -> Scalar:
        if isinstance(part, Mixture | Finite):
            weights = [name("w", weight, str(k)) for k, weight in enumerate(part.weights, 1)]
            if isinstance(part, Finite):
                return Finite(part.points, weights)
            return Mixture(weights, [visit(each, str(k)) for k, each in enumerate(part.laws, 1)])
        if isinstance(part, Truncated):
            return Truncated(visit(part.law, tag), part.lo, part.hi)
        if isinstance(part, Family):
            pairs = zip(part.parameters, part.values, strict=True)
            # If one parameter needs a name, or the law is one of several, then every formula gets one.
            limit = _LONGEST_INLINE if tag == "n" else _LONGEST_INLINE // 2
            longest = 1 if max(map(size, part.values)) > limit else limit
            return part.of(*(name(_LETTERS.get(p.name, p.name), value, tag, longest) for p, value in pairs))
        return part

    return visit(law, "n"), lines


def in_named_parts(summaries: Summaries, moment: str, joint: Joint) -> Expr | None:
    """A mixture's mean or variance, in the names that the posterior's step gave to its long parameters."""
    if summaries.match is None or not isinstance(summaries.match.law, Mixture):
        return None
    law, names = _named(summaries.match.law, joint)
    if not names or not isinstance(law, Mixture):
        return None
    return law.mean() if moment == "mean" else mixture_variance(law, summaries.facts)


def weighted_average(
    mean: Expr, prior_mean: Expr, estimate: Expr, data: list[Expr], joint: Joint
) -> Step | None:
    """The step that shows a posterior mean as a weighted average, if the weight is free of the data."""
    weight = tidy((mean - prior_mean) / (estimate - prior_mean))
    if weight.has(*data) or not (joint.facts.nonnegative(weight) and joint.facts.positive(tidy(1 - weight))):
        return None
    w = next(Symbol(name) for name in ("w", "omega", "w_n", "weight") if name not in joint.names)
    average = steps.total(steps.product(w, estimate), steps.product(1 - w, prior_mean))
    line = chain(steps.expectation(joint.prior.variable, data_of(joint)), "=", average)
    sentence = "It is a weighted average of the maximum-likelihood estimate and the prior mean:"
    return step("result", sentence, line, chain(w, "=", weight))
