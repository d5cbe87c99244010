"""The numeric posterior of a vector, or of several unknowns."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sympy import Add, Basic, Expr, MatrixSymbol, Symbol

from bayeskit.derive.elimination import Integrand
from bayeskit.derive.joint import Joint
from bayeskit.errors import BayeskitError, DataError, ImproperPosteriorError, ModelError
from bayeskit.evaluate.arguments import check_draws, indicator_of, own_values
from bayeskit.evaluate.keywords import as_numbers
from bayeskit.evaluate.posterior import Posterior, log_prior_total
from bayeskit.evaluate.several.solver import Solver
from bayeskit.evaluate.summary import Entry, Summary
from bayeskit.evaluate.values import Values, as_number
from bayeskit.losses import Absolute, Squared, ZeroOne, require_loss
from bayeskit.notation.declaration import leaves, name_of
from bayeskit.notation.vectors import components
from bayeskit.options import current
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse import is_scalar, parse_expression, suggestion

PARTIAL_MODE = "the mode of some of the unknowns is not computed. Ask for all of them, or for one."


def vector_summary(loss: Any) -> str:
    """The summary that is a vector's Bayes estimate under a loss."""
    summaries = {Squared: "mean", Absolute: "median", ZeroOne: "mode"}
    if type(require_loss(loss)) not in summaries:
        raise ModelError(
            f'a vector takes Squared(), Absolute() or ZeroOne(). For {loss}, pick one unknown with ["name"].'
        )
    return summaries[type(loss)]


class Problem(NamedTuple):
    """A function to average over a density, with the values of their symbols."""

    integrand: Integrand
    values: Values
    function: Basic


class NormalApproximation(NamedTuple):
    """The normal law that has a joint posterior's mode and its curvature there."""

    mean: Any
    cov: Any

    @property
    def var(self) -> Any:
        """The marginal variances."""
        return np.diagonal(self.cov, axis1=-2, axis2=-1)

    @property
    def std(self) -> Any:
        """The marginal standard deviations."""
        return np.sqrt(self.var)


class JointPosterior:
    """The posterior of a vector or of several unknowns, as numbers. ``Model.posterior`` makes one.

    A vector answer has its components on the last axis, in the order of :attr:`unknowns`.
    ``post["mu"]`` is one unknown's marginal, ``post["b"]`` a vector's, and ``post["b[1]"]`` a component's.

    Examples
    --------
    >>> import bayeskit as bk
    >>> model = bk.Model("p1 ~ Beta(1, 1); p2 ~ Beta(1, 1); y1 ~ Binomial(8, p1); y2 ~ Binomial(8, p2)")
    >>> post = model.posterior(y1=6, y2=3)
    >>> post.mean(), round(post.probability("p1 > p2"), 6)
    (array([0.7, 0.4]), 0.923283)
    """

    def __init__(self, joint: Joint, values: Values, widths: Sequence[int]) -> None:
        self.options, self.shape, self._joint, self._values = current(), values.shape, joint, values
        self._groups: dict[str, Any] = {
            n: v for n, v in joint.declaration.definitions if v.is_Matrix and v[0] in joint.unknowns
        }
        symbols: list[Symbol] = []
        for variable, width in zip(joint.declaration.unknowns, widths, strict=True):
            x = variable.symbol
            if isinstance(x, MatrixSymbol):
                x = components(MatrixSymbol(x.name, width, 1))
            if x.is_Matrix:
                self._groups[variable.name] = x
            symbols += list(x) if x.is_Matrix else [x]
        self._symbols = self._shown = tuple(symbols)
        self._solver, self._marginals = Solver(self.options), dict[Symbol, Posterior]()

    def __repr__(self) -> str:
        batch = f", a batch of shape {self.shape}" if self.shape else ""
        return f"<Posterior of {', '.join(self.unknowns)}{batch}>"

    def _repr_html_(self) -> str | None:
        with suppress(BayeskitError):
            return None if self.shape else self.summary()._repr_html_()
        return None

    @property
    def unknowns(self) -> tuple[str, ...]:
        """The names of the components, in order."""
        return tuple(x.name for x in self._shown)

    def __getitem__(self, name: Any) -> Any:
        """The marginal posterior of an unknown or a component. A whole number is a position, from 0."""
        if isinstance(name, int | np.integer):
            return self._marginal(self._shown[name])
        found = parse_expression(name, self._names)
        if found in self._symbols:
            return self._marginal(found)
        if not any(found == group for group in self._groups.values()):
            known = [*self._groups, *self.unknowns]
            raise ModelError(
                f"there is no unknown {name}.{suggestion(str(name), known)} There are {', '.join(known)}."
            )
        view = object.__new__(type(self))
        vars(view).update(vars(self), _shown=tuple(found))
        return view

    def mean(self) -> Any:
        """The mean vector."""
        return self._answer(lambda: self._means(self._shown), 1)

    def cov(self) -> Any:
        """The covariance matrix."""
        return self._answer(lambda: self._covariance(self._shown), 2)

    def covariance(self) -> Any:
        """The covariance matrix: :meth:`cov` by its full name."""
        return self.cov()

    def var(self) -> Any:
        """The marginal variances."""
        return self._answer(lambda: self._variances(self._shown), 1)

    def std(self) -> Any:
        """The marginal standard deviations."""
        return np.sqrt(self.var())

    def median(self) -> Any:
        """The marginal medians."""
        return self.quantile(0.5)

    def quantile(self, level: Any, /) -> Any:
        """The marginal quantiles."""
        return self._of_marginals(self._shown, lambda marginal: marginal.quantile(level))

    def interval(self, mass: Any = 0.95, /) -> tuple[Any, Any]:
        """The lower and the upper ends of the marginal central intervals."""
        lower, upper = self._of_marginals(self._shown, lambda marginal: np.array(marginal.interval(mass)))
        return lower, upper

    def mode(self) -> Any:
        """The joint mode, in the unknowns as they were declared."""
        return self._answer(lambda: self._mode(self._shown), 1)

    def laplace(self) -> NormalApproximation:
        """The normal approximation at the joint mode, which must be a smooth peak inside the support."""
        mode = self._answer(lambda: self._picked(self._mode(self._symbols), self._shown), 1)
        return NormalApproximation(
            mode, self._answer(lambda: self._picked(self._curvature(), self._shown, 2), 2)
        )

    def log_pdf(self, points: Any, /) -> Any:
        """The log of the joint density. Points have every unknown on their last axis, and broadcast."""
        points = np.asarray(as_numbers("the point", points), float)
        if points.shape[-1:] != (len(self._symbols),) or self._shown != self._symbols:
            raise DataError(
                f"the joint density takes points of all {len(self._symbols)} unknowns, on the last axis."
            )
        if not np.isfinite(points).all():
            raise DataError("the points must be finite.")
        with np.errstate(all="ignore"):
            return self._answer(lambda: self._log_pdf(points), 0)

    def pdf(self, points: Any, /) -> Any:
        """The joint density."""
        return as_number(np.exp(self.log_pdf(points)))

    def estimate(self, loss: Any, /) -> Any:
        """The mean under Squared, the marginal medians under Absolute, and the mode under ZeroOne."""
        return getattr(self, vector_summary(loss))()

    def expected_loss(self, loss: Any, decision: Any, /) -> Any:
        """The posterior mean of a loss, added up over the components."""
        decision = np.asarray(as_numbers("the decision", decision))
        if decision.shape[-1:] != (len(self._shown),) or vector_summary(loss) == "mode":
            raise DataError(
                f"this takes Squared() or Absolute(), and a decision of {len(self._shown)} components."
            )
        return sum(self._marginal(x).expected_loss(loss, decision[..., k]) for k, x in enumerate(self._shown))

    def probability(self, event: Any, /, **values: Any) -> Any:
        """The probability of an event such as ``"p1 > p2"``. Keywords give the event's own symbols."""
        function = indicator_of(event, self._shown[0], tuple(self._names.items()))
        return as_number(np.clip(self._expect(function, values), 0, 1))

    def expect(self, function: Any, /, **values: Any) -> Any:
        """The mean of a function such as ``"-a/b"``. Keywords give the function's own symbols."""
        function = parse_expression(function, self._names)
        if not is_scalar(function):
            raise ModelError(f"{function} is not a function with one value. For an event, use probability().")
        return self._expect(function, values)

    def sample(self, size: int, rng: Any = None, /) -> Any:
        """Draws along a new first axis. ``rng`` is a NumPy generator or a seed."""
        check_draws(size)
        return self._answer(
            lambda: self._picked(self._draws(size, np.random.default_rng(rng)), self._shown), 1
        )

    def log_normalizer(self) -> Any:
        """The log of the integral of priors times likelihood, exactly as they were typed."""
        return self.log_normalizer_entry().value

    def log_evidence(self) -> Any:
        """The log of the data's marginal density. It needs proper priors, which are normalised if need be."""
        return self.log_evidence_entry().value

    def log_normalizer_entry(self) -> Entry:
        """:meth:`log_normalizer`, with its error and its route."""
        with self.options.in_force():
            value, error, route = self._log_normalizer()
        return Entry(self._answer(lambda: value, 0), error, route)

    def log_evidence_entry(self) -> Entry:
        """:meth:`log_evidence`, with its error and its route."""
        totals = [self._log_prior_total(prior) for prior in self._unnormalised()]
        found = self.log_normalizer_entry()
        return found._replace(value=found.value - sum(totals))

    def summary(self) -> Summary:
        """The usual values of each marginal, with their errors and the routes that gave them."""
        entries: dict[str, Entry] = {}
        for x in self._shown:
            own = self._marginal(x).central_entries()
            entries |= {f"{x.name} {name}": entry for name, entry in own.items()}
        # An improper prior has no evidence, and statistics alone may not determine it.
        with suppress(ImproperPosteriorError, DataError):
            entries["log_evidence"] = self.log_evidence_entry()
        return Summary(entries)

    # What each kind of posterior supplies.

    def _marginal_problem(self, x: Symbol) -> tuple[Integrand, Values]:
        """A density of which this unknown's is a marginal."""
        raise NotImplementedError

    def _problem(self, function: Basic, values: Values) -> Problem:
        raise NotImplementedError

    def _means(self, symbols: Sequence[Symbol]) -> Any:
        return self._of_marginals(symbols, Posterior.mean)

    def _variances(self, symbols: Sequence[Symbol]) -> Any:
        return np.diagonal(self._covariance(symbols), axis1=-2, axis2=-1)

    def _covariance(self, symbols: Sequence[Symbol]) -> Any:
        raise NotImplementedError

    def _mode(self, symbols: Sequence[Symbol]) -> Any:
        raise NotImplementedError

    def _curvature(self) -> Any:
        """The covariance of the Laplace approximation, for all the unknowns."""
        raise NotImplementedError

    def _draws(self, size: int, rng: np.random.Generator) -> Any:
        raise NotImplementedError

    def _log_pdf(self, points: Any) -> Any:
        raise NotImplementedError

    def _log_normalizer(self) -> Entry:
        raise NotImplementedError

    def _unnormalised(self) -> Sequence[Measure]:
        return self._joint.unnormalised

    # What they share.

    @cached_property
    def _names(self) -> dict[str, Basic]:
        return {**self._joint.names, **self._groups, **{x.name: x for x in self._symbols}}

    def _answer(self, compute: Callable[[], Any], own: int) -> Any:
        with self.options.in_force():
            found = compute() + np.zeros(self.shape + (1,) * own)
        return self._values.mask(as_number(found), own)

    def _picked(self, whole: Any, symbols: Sequence[Symbol], axes: int = 1) -> Any:
        """The entries of some unknowns, from a vector or a matrix over them all."""
        return whole[(..., *np.ix_(*[[self._symbols.index(x) for x in symbols]] * axes))]

    def _marginal(self, x: Symbol) -> Any:
        if x not in self._marginals:
            self._marginals[x] = self._solver.marginal(*self._marginal_problem(x), x, self, self._joint.names)
        return self._marginals[x]

    def _of_marginals(self, symbols: Sequence[Symbol], question: Callable[[Posterior], Any]) -> Any:
        return np.stack([question(self._marginal(x)) for x in symbols], axis=-1)

    def _expect(self, function: Expr, keywords: Mapping[str, Any]) -> Any:
        wanted = {name_of(x): x for x in leaves(function) - set(self._symbols)}
        for name, x in wanted.items():
            if not x.is_Symbol or x.is_Indexed:
                raise ModelError(
                    f"a function of the unknowns cannot hold the array {name}. Write its numbers as a list."
                )
        more = own_values(keywords, wanted, self._values, self._names)
        shape = np.broadcast_shapes(self.shape, *map(np.shape, more.values()))
        values = replace(self._values.with_(more), shape=shape)
        many = sum(function.has(x) for x in self._symbols) > 3 and function.is_polynomial(*self._symbols)
        with self.options.in_force():
            found = sum(
                self._solver.average(*self._problem(term, values))
                for term in (Add.make_args(function) if many else [function])
            )
        return values.mask(as_number(found + np.zeros(shape)))

    def _log_prior_total(self, prior: Measure) -> Any:
        parts = (prior.log_density, prior.lower, prior.upper)
        if any(part.has(*set(self._symbols) - {prior.variable}) for part in parts):
            raise ModelError(
                f"the typed prior of {prior.variable} depends on another unknown. Use log_normalizer()."
            )
        with self.options.in_force(on_error="raise"):
            return log_prior_total(prior, self._values).value
