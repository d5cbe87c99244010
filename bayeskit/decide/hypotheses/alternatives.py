"""Rival hypotheses or classes about the same data: the core of both the tests and the classifier."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from sympy import Basic, Expr, Indexed, S

from bayeskit.decide.evaluation import evaluate
from bayeskit.decide.hypotheses.composite import CompositePair
from bayeskit.decide.hypotheses.evidence import log_integral, where_possible
from bayeskit.decide.hypotheses.pair import Pair, keywords_of
from bayeskit.decide.hypotheses.reduction import is_invented
from bayeskit.decide.hypotheses.simple import SimplePair
from bayeskit.decide.hypotheses.vectors import GaussianPair, moments
from bayeskit.derive.joint import Joint, joint_of
from bayeskit.errors import DataError, ModelError
from bayeskit.evaluate.binding import Values, bind
from bayeskit.evaluate.checks import first
from bayeskit.evaluate.totals import check_totals
from bayeskit.evaluate.values import as_number
from bayeskit.model import Model
from bayeskit.notation import declare_alike, fix
from bayeskit.notation.declaration import Condition, Declaration, Variable, leaves, name_of
from bayeskit.options import current
from bayeskit.symbolic.parse import parse_expression, suggestion
from bayeskit.symbolic.parse_tokens import canonical_name


@dataclass(frozen=True)
class Alternatives:
    """Declarations that observe the same names, in which one name is one symbol."""

    labels: tuple[Hashable, ...]
    declarations: tuple[Declaration, ...]
    joints: tuple[Joint, ...]

    @classmethod
    def of(cls, sources: Mapping[Hashable, Any]) -> "Alternatives":
        """From text, the Python form or a ``Model`` for each label."""
        labels, declarations = tuple(sources), tuple(declare_alike(map(_source, sources.values()), sources))
        for label, declaration in zip(labels[1:], declarations[1:], strict=True):
            _require_comparable(labels[0], declarations[0], label, declaration)
        joints = tuple(map(joint_of, declarations))
        for joint in joints:
            check_totals(joint)
        return cls(labels, declarations, joints)

    def fixed(self, keywords: Mapping[str, Any]) -> "Alternatives":
        """The alternatives with some parameters replaced exactly."""
        values = {canonical_name(name): parse_expression(value) for name, value in keywords.items()}
        parameters = [name for name in self.symbols if name not in self.observed]
        for name in values.keys() - parameters:
            raise ModelError(f"there is no parameter {name} to fix.{suggestion(name, parameters)}")
        own = ({n: v for n, v in values.items() if n in map(name_of, d.symbols)} for d in self.declarations)
        return self.of(
            {k: fix(d, v) if v else d for k, d, v in zip(self.labels, self.declarations, own, strict=True)}
        )

    @cached_property
    def symbols(self) -> tuple[str, ...]:
        """Every name that takes a value."""
        return tuple(sorted({name_of(x) for declaration in self.declarations for x in declaration.symbols}))

    @property
    def observed(self) -> tuple[str, ...]:
        """The names of the data."""
        return tuple(variable.name for variable in self.declarations[0].observed)

    @property
    def indexed(self) -> tuple[str, ...]:
        """The names that have a value for each observation."""
        scalars = {name_of(x) for each in self.declarations for x in each.symbols if isinstance(x, Indexed)}
        return tuple(sorted(scalars | {name for each in self.declarations for name, _ in each.rows}))

    @cached_property
    def names(self) -> dict[str, Basic]:
        """The symbol that each name stands for."""
        return {name: x for joint in self.joints for name, x in joint.names.items()}

    @cached_property
    def all_parameters(self) -> set[Expr]:
        """The symbols of every alternative, without the data and the unknowns."""
        return {x for pair in self.against_first for x in pair.all_parameters}

    @property
    def written(self) -> list[str]:
        """Each declaration on one line."""
        return ["; ".join(str(each).splitlines()) for each in self.declarations]

    @cached_property
    def against_first(self) -> tuple[Pair, ...]:
        """Each of the other alternatives against the first."""
        return tuple(self._pair(0, k) for k in range(1, len(self.labels)))

    def pair(self, null: int, other: int) -> Pair:
        """One alternative against another."""
        return self._pair(null, other) if null else self.against_first[other - 1]

    def _pair(self, null: int, other: int) -> Pair:
        both = (self.declarations[null], self.declarations[other])
        return _pair(both, (self.joints[null], self.joints[other]))

    @cached_property
    def bound(self) -> tuple[Joint, ...]:
        """The joints as a call sees them: data that only some of them rule out are not an error."""
        shared = set.intersection(*({c.relation for c in joint.conditions} for joint in self.joints))
        holders: list[Joint | Pair] = [*self.joints, *self.against_first]
        statistics = {s.name: s for each in holders for s in each.statistics if not is_invented(s)}
        data = {*statistics, *(s.name for joint in self.joints for s in joint.statistics)}
        data |= {name_of(x) for v in self.joints[0].declaration.observed for x in leaves(v.symbol)}

        def kept(condition: Condition) -> bool:
            on_data = not data.isdisjoint(map(name_of, leaves(condition.relation)))
            return condition.relation in shared or not on_data

        return tuple(
            replace(
                joint, conditions=tuple(filter(kept, joint.conditions)), statistics=tuple(statistics.values())
            )
            for joint in self.joints
        )

    def bind(
        self, keywords: Mapping[str, Any], needs: Iterable[Basic] = (), extra: Iterable[str] = ()
    ) -> Values:
        """The checked values of a call."""
        return self._normalised(bind(self.bound, keywords, needs, extra=extra))

    def log_ratio(self, keywords: Mapping[str, Any]) -> Any:
        """The log ratio of the second alternative to the first, for the keywords of a call."""
        pair = self.pair(0, 1)
        is_large = any(getattr(value, "size", 0) > 10_000 for value in keywords.values())
        if is_large and pair.telltale is not None and current().on_error == "raise":
            # Looking for bad cells takes a third of the time, and here the result would show them.
            (name,) = self.observed
            values = self._normalised(bind(self.bound, keywords, pair.needs, unscanned=[name]))
            # A bad row is slow to evaluate, so a sample of rows first makes sure that there are few.
            if name in values and np.isfinite(values[name][:: 1 + len(values[name]) // 256]).all():
                ratio = evaluate(pair.telltale, values, logarithm=True)
                if np.isfinite(ratio).all():
                    return self.finished(ratio, values)
        values = self.bind(keywords, pair.needs)
        return self.finished(pair.log_ratio(values), values)

    def parameters(self, values: Values) -> dict[str, Any]:
        """The values that are not data."""
        return {name: values[name] for name in self.symbols if name in values and name not in self.observed}

    def design_values(self, keywords: Mapping[str, Any], extra: Iterable[str] = ()) -> Values:
        """The values for a call that looks at no data. Any that are passed only show how many there are."""
        values = self._normalised(bind(self.bound, keywords, (), extra=extra, on_error="raise"))
        if not any(name in values for name in self.observed):
            return values
        kept = self.parameters(values) | {name: values[name] for name in extra if name in values}
        given = {name: value for name, value in keywords.items() if canonical_name(name) in kept}
        return replace(bind(self.bound, kept, (), extra=extra, on_error="raise"), given=given)

    def _normalised(self, values: Values) -> Values:
        for joint in self.joints:
            check_totals(joint, values)
        return values

    def log_evidence(self, which: int, values: Values) -> Any:
        """The log-density of the data under one alternative."""
        joint = self.joints[which]
        if joint.declaration.has_arrays and not joint.declaration.unknowns:
            moments(joint.declaration, values)
        return where_possible(joint, keywords_of(values), partial(log_integral, joint))

    def finished(self, result: Any, values: Values) -> Any:
        """A result in the shape of the batch, where NaN stands for data that no alternative allows."""
        if np.shape(result)[: len(values.shape)] != values.shape:
            result = np.array(np.broadcast_to(result, values.shape))
        if current().on_error == "raise" and np.isnan(result).any():
            row = first(np.isnan(result))[: len(values.shape)]
            place = f" at index {', '.join(map(str, row))}" if row else ""
            among = " and ".join(map(str, self.labels)) if len(self.labels) == 2 else "every class"
            raise DataError(f"the data ({', '.join(self.observed)}){place} are impossible under {among}.")
        if values.bad is not None:
            result = np.where(
                np.expand_dims(values.bad, tuple(range(values.bad.ndim, np.ndim(result)))), np.nan, result
            )
        return as_number(result)


def _source(source: Any) -> Any:
    if not isinstance(source, Model):
        return source
    declaration = source.declaration
    # As a model, a lone statement is its own posterior. Here it describes the observation.
    return declaration if declaration.observed else str(source)


@lru_cache(maxsize=512)
def _pair(declarations: tuple[Declaration, Declaration], joints: tuple[Joint, Joint]) -> Pair:
    if any(declaration.unknowns for declaration in declarations):
        return CompositePair(declarations, joints)
    arrays = any(joint.declaration.has_arrays for joint in joints)
    return (GaussianPair if arrays else SimplePair)(declarations, joints)


def _require_comparable(
    label: Hashable, first: Declaration, other_label: Hashable, other: Declaration
) -> None:
    def written(variable: Variable) -> str:
        return (
            f"{variable.name}[{variable.range.position}], {variable.range.size} of them"
            if variable.range
            else variable.name
        )

    ours, theirs = (sorted(each.observed, key=written) for each in (first, other))
    if not ours or list(map(written, ours)) != list(map(written, theirs)):
        observes = ["; ".join(map(written, each)) or "nothing" for each in (ours, theirs)]
        raise ModelError(
            f"{label} observes {observes[0]}, but {other_label} observes {observes[1]}. They must be alike."
        )
    for a, b in zip(ours, theirs, strict=True):
        lengths = [S(variable.symbol.rows if variable.symbol.is_Matrix else 0) for variable in (a, b)]
        if a.symbol.is_Matrix != b.symbol.is_Matrix or (lengths[0] - lengths[1]).is_zero is False:
            raise ModelError(f"{a.name} has one length in {label} and another in {other_label}.")
        if _kind(a) != _kind(b):
            raise ModelError(
                f"{a.name} has {_kind(a)} in {label} but {_kind(b)} in {other_label}, and a mass cannot be "
                "compared with a density."
            )


def _kind(variable: Variable) -> str:
    law: Any = variable.law
    if variable.symbol.is_Matrix:
        return "a mass" if law.lattice else "a density"
    measure = law.measure(variable.symbol)
    if measure.lattice or not measure.has_density:
        return "a mass"
    atoms = ", ".join(sorted(str(atom.value) for atom in measure.atoms))
    return f"a density with a mass at {atoms}" if atoms else "a density"
