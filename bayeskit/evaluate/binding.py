"""Keywords to checked values: the one door through which numbers reach a model, a formula or a test."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import And, Basic, Expr, ImmutableMatrix, Indexed, MatrixSymbol, S

from bayeskit.derive.joint import Joint
from bayeskit.derive.statistics import vector_mean
from bayeskit.derive.support import statistic_conditions
from bayeskit.errors import DataError
from bayeskit.evaluate import stand_ins
from bayeskit.evaluate.checks import Check, Fault, first, not_finite, shown
from bayeskit.evaluate.containers import any_container, labels_of, operands_of
from bayeskit.evaluate.keywords import as_numbers, read_shapes
from bayeskit.evaluate.strays import Stray, strays_of
from bayeskit.evaluate.values import Recipe, Values
from bayeskit.notation.declaration import Condition, Statistic, leaves, name_of
from bayeskit.options import current
from bayeskit.symbolic.parse import suggestion
from bayeskit.symbolic.parse_tokens import canonical_name

__all__ = ["Values", "bind"]

_AGREE_WITHIN = 1e-9


def bind(
    joints: Joint | Sequence[Joint],
    keywords: Mapping[str, Any],
    needs: Iterable[Basic] | None = None,
    *,
    extra: Iterable[str] = (),
    conditions: Iterable[Condition | Basic] = (),
    on_error: str | None = None,
    unscanned: Collection[str] = (),
) -> Values:
    """The values of a call, checked against every condition whose symbols they determine.

    Parameters
    ----------
    needs
        Expressions whose symbols must be determined. By default, all that the posterior depends on.
    extra
        Names that are allowed besides the model's own.
    conditions
        Further conditions.
    on_error
        By default, as in the options in force.
    unscanned
        Names that are not searched for NaN, because the caller would find any in its result.

    Examples
    --------
    >>> from bayeskit.derive.joint import joint_of
    >>> from bayeskit.notation import declare
    >>> joint = joint_of(declare("rate ~ Flat(0, oo); x[i] ~ Poisson(rate)"))
    >>> bind(joint, {"x": [3, 1, 4]})["x_sum"]
    8.0
    """
    group = (joints,) if isinstance(joints, Joint) else tuple(joints)
    wanted = None if needs is None else tuple(needs)
    return _plan(group, tuple(keywords), wanted, tuple(extra), tuple(conditions)).bind(
        keywords, on_error, unscanned
    )


def _default_needs(joint: Joint) -> list[Basic]:
    if not joint.priors:
        means = {
            v.symbol: vector_mean(v.symbol, v.range).symbol
            for v in joint.declaration.observed
            if v.range and isinstance(v.symbol, MatrixSymbol)
        }
        if joint.declaration.has_arrays:
            return [means.get(x, x) for x in joint.declaration.symbols]
        laws = [x for variable in joint.declaration.unknowns for x in variable.inputs]
        return [joint.log_kernel, *laws] if laws or joint.declaration.unknowns else [joint.log_constant]
    priors = [e for p in joint.priors for e in p.formulas]
    return [joint.log_kernel, *joint.support, *priors]


@lru_cache(maxsize=512)
def data_names(*joints: Joint) -> frozenset[str]:
    """The names of the observations and their statistics, which are what mostly varies in a batch."""
    observed = (variable.name for joint in joints for variable in joint.declaration.observed)
    return frozenset((*observed, *(statistic.name for statistic in stand_ins.catalogue(joints))))


def own_axes(*joints: Joint) -> dict[str, tuple[Expr, ...]]:
    """The lengths of the axes that belong to each name, and not to the batch."""
    return {name: axes for joint in joints for name, axes in _own_axes(joint).items()}


def _own_axes(joint: Joint) -> dict[str, tuple[Expr, ...]]:
    declaration, axes = joint.declaration, {}
    sizes = {over.position: over.size for over in declaration.ranges}
    for x in (*declaration.symbols, *declaration.arrays, *(v.symbol for v in declaration.unknowns)):
        if isinstance(x, Indexed):
            axes[name_of(x)] = (sizes[x.indices[0]],)
        elif x.is_Matrix:
            rows = [over.size for name, over in declaration.rows if name == name_of(x)]
            axes[name_of(x)] = tuple(map(S, (*rows, *(x.shape if x.cols != 1 else x.shape[:1]))))
    means = (v for v in declaration.observed if v.range and isinstance(v.symbol, MatrixSymbol))
    return axes | {f"{v.name}_mean": (S(v.symbol.rows),) for v in means}


class _Plan:
    """All about a call that depends only on which keywords it has."""

    def __init__(
        self,
        joints: tuple[Joint, ...],
        keywords: tuple[str, ...],
        needs: tuple[Basic, ...] | None,
        extra: tuple[str, ...],
        conditions: tuple[Condition | Basic, ...],
    ) -> None:
        self.names, self.extra = [canonical_name(keyword) for keyword in keywords], frozenset(extra)
        declarations, statistics = [joint.declaration for joint in joints], stand_ins.catalogue(joints)
        symbols = {name_of(x): x for each in declarations for x in (*each.symbols, *each.arrays)}
        settled = {name: value for joint in joints for name, value in joint.settled if not value.is_Matrix}
        self._refuse_strangers([*symbols, *(s.name for s in statistics), *settled, *extra], joints)

        self.axes = own_axes(*joints)
        self.plain = self.axes.keys().isdisjoint(self.names)
        observed = {variable.name for each in declarations for variable in each.observed}
        self.samples = {name: name in observed for name, x in symbols.items() if isinstance(x, Indexed)}
        named = {name: x for each in declarations for name, x in each.names.items()}
        self.vectors = {name: x for name in self.names if isinstance(x := named.get(name), ImmutableMatrix)}

        available = self._find_recipes(statistics, settled)
        listed = (*(statistic.name for joint in joints for statistic in joint.statistics), *settled)
        self.listed = tuple(name for name in listed if name in available)
        formulas = [each for joint in joints for each in _default_needs(joint)] if needs is None else needs
        wanted = set(map(name_of, leaves(*formulas)))
        unknowns = {name_of(x) for each in declarations for v in each.unknowns for x in leaves(v.symbol)}
        optional = (unknowns - self.extra).union(*map(_sizes, joints)) - symbols.keys()
        _refuse_gaps(wanted - available - optional, statistics, symbols, available)

        further = [part for each in conditions for part in _conditions(each)]
        wanted |= set(map(name_of, leaves(*(each.relation for each in further))))
        stated = [each for joint in joints for each in joint.conditions] + further
        self._find_checks(stated, [s for s in statistics if not s.symbol.is_Matrix], wanted, available)
        strays = (each for joint in joints for each in strays_of(joint))
        self.checks += [each for each in strays if each.names and set(each.names) <= available]
        self.compared = {name for check in self.checks for name in check.names}

    def _find_recipes(self, statistics: Sequence[Statistic], settled: Mapping[str, Expr]) -> set[str]:
        """Settle how each name that was not passed follows from those that were, and give all the names."""
        given = {*self.names, *(name_of(part) for vector in self.vectors.values() for part in vector)}
        given |= {size.name for name in self.names for size in self.axes.get(name, ()) if size.is_Symbol}
        ways = [
            *((name, Recipe.of(value)) for name, value in settled.items()),
            *stand_ins.recipes(statistics),
        ]
        totals = [s for s in statistics if s.reduction == "sum" and isinstance(s.term, Indexed)]
        totals = [s for s in totals if name_of(s.term) in given and s.name not in given]
        #: The plain sums of the samples, from which their means then follow.
        self.sums = {name_of(s.term): s.name for s in totals}
        self.recipes = _reachable(given | {s.name for s in totals}, ways) | {
            s.name: Recipe.of(s) for s in totals
        }
        #: Names that were passed although the others determine them.
        self.twice = {
            n: found for n in self.names if n in dict(ways) and n in (found := _reachable(given - {n}, ways))
        }
        return given | self.recipes.keys()

    def _find_checks(
        self, stated: list[Condition], statistics: list[Statistic], wanted: set[str], available: set[str]
    ) -> None:
        """Keep the conditions that the values determine. A sum that nothing divides by may be zero."""
        for statistic in reversed(statistics):
            wanted |= set(map(name_of, leaves(statistic.term))) if statistic.name in wanted else set()
        computed = [s for s in statistics if s.name not in self.names]
        self.fragile = [
            s for s in computed if s.name in wanted & available and not s.term.is_polynomial(*leaves(s.term))
        ]
        if len(computed) < len(statistics):
            stated = [
                *stated,
                *statistic_conditions(stated, statistics),
                *stand_ins.order_conditions(statistics),
            ]
        else:
            available = available - {
                s.name for s in computed if s.reduction == "sum" and s.name not in wanted
            }
            stated = [each for each in stated if not each.automatic]
        checks: dict[Basic, Check] = {}
        for condition in stated:
            names = set(map(name_of, leaves(condition.relation)))
            if names and names <= available and not condition.relation.has(MatrixSymbol):
                checks.setdefault(condition.relation, Check(condition))
        self.checks: list[Check | Stray] = list(checks.values())

    def _refuse_strangers(self, allowed: list[str], joints: Sequence[Joint]) -> None:
        for name in self.names:
            if self.names.count(name) > 1:
                raise DataError(f"{name} is given twice, in two spellings.")
            if name not in allowed:
                if any(name == v.name for joint in joints for v in joint.declaration.unknowns):
                    raise DataError(f"{name} is an unknown of the model, so it takes no value.")
                if any(name in dict(joint.declaration.definitions) for joint in joints):
                    raise DataError(f"{name} is already set in the model, so it takes no value.")
                own = ", ".join(
                    dict.fromkeys(name_of(x) for joint in joints for x in joint.declaration.symbols)
                )
                raise DataError(
                    f"the model has no symbol {name}.{suggestion(name, allowed)} "
                    f"Its symbols are: {own or 'none'}."
                )

    def bind(self, keywords: Mapping[str, Any], on_error: str | None, unscanned: Collection[str]) -> Values:
        """The checked values of one call."""
        known = {
            name: as_numbers(name, value) for name, value in zip(self.names, keywords.values(), strict=True)
        }
        if self.plain and all(type(value) is float and math.isfinite(value) for value in known.values()):
            values = Values(known, self.recipes, (), None, keywords, self.listed, self.axes)
            with np.errstate(all="ignore"):
                if not self.twice and all(check.holds(values) for check in self.checks):
                    return values
            known = {name: known[name] for name in self.names}
        if any_container(keywords.values()):
            labels_of(operands_of(self.axes, (), keywords))
        shape = read_shapes(known, self.axes, self.samples)
        values = self._values(dict(known), shape, keywords)
        bad = np.zeros((), bool)
        with np.errstate(all="ignore"):
            faults = list(self._faults(values, unscanned))
        for fault in faults:
            bad = bad | fault.rows
        if not faults:
            return values
        bad = np.broadcast_to(bad, shape)
        if (on_error or current().on_error) == "raise":
            row = first(bad)
            raise DataError(next(f.message for f in faults if np.broadcast_to(f.rows, shape)[row]))
        return replace(self._values(self._patched(known, bad), shape, keywords), bad=bad)

    def _values(self, known: dict[str, Any], shape: tuple[int, ...], keywords: Mapping[str, Any]) -> Values:
        for name, vector in self.vectors.items():
            places = np.ndindex(vector.shape if vector.cols > 1 else vector.rows)
            parts = (known[name][(..., *place)] for place in places)
            known |= {
                name_of(x): part if part.ndim else float(part) for x, part in zip(vector, parts, strict=True)
            }
        return Values(known, self.recipes, shape, None, keywords, self.listed, self.axes)

    def _faults(self, values: Values, unscanned: Collection[str]) -> Iterable[Fault]:
        for name in (name for name in self.names if name not in unscanned):
            # A sum is finite only if its terms are, and a sample's is often needed anyway.
            by_sum = (
                name in self.sums and name not in self.compared and not values.is_deferred(self.sums[name])
            )
            is_finite = values.extent(self.sums[name] if by_sum else name).is_finite
            axes = len(self.axes.get(name, ()))
            if not is_finite and (fault := not_finite(name, values[name], axes, name in self.extra)):
                yield fault
        for name, recipes in self.twice.items():
            others = Values(
                {n: v for n, v in values.known.items() if n != name and n not in self.recipes}, recipes
            )
            failing = ~np.isclose(
                values[name], others[name], _AGREE_WITHIN, 1e-14 * np.max(np.abs(values[name]), initial=1)
            )
            if failing.any():
                passed, implied = (shown(name, v[name], first(failing)) for v in (values, others))
                yield Fault(
                    failing, f"{passed} was passed, but the model and the other values give {implied}."
                )
        yield from (fault for check in self.checks if (fault := check.fault(values)))
        for statistic in self.fragile:
            if values.extent(statistic.name).is_finite:
                continue
            if fault := not_finite(statistic.name, values[statistic.name], 0, infinite_is_fine=False):
                cause = f" It comes from {statistic.term}: look for data at an end of the support."
                yield fault._replace(message=fault.message + cause)

    def _patched(self, known: Mapping[str, Any], bad: Any) -> dict[str, Any]:
        """The values with a good row in place of each bad one."""
        patched = dict(known)
        for name in self.names if not bad.all() else ():
            if np.ndim(known[name]) > (own := len(self.axes.get(name, ()))):
                rows = np.array(
                    np.broadcast_to(known[name], bad.shape + known[name].shape[known[name].ndim - own :])
                )
                rows[bad] = rows[first(~bad)]
                patched[name] = rows
        return patched


_plan = lru_cache(maxsize=512)(_Plan)


def _sizes(joint: Joint) -> set[str]:
    arrays = (x for x in joint.declaration.names.values() if x.is_Matrix)
    return {size.name for x in arrays for size in map(S, x.shape) if size.is_Symbol}


def _conditions(condition: Condition | Basic) -> list[Condition]:
    if isinstance(condition, Condition):
        return [condition]
    return [Condition(part, f"the formula holds only where {part}") for part in And.make_args(condition)]


def _reachable(given: set[str], ways: Sequence[tuple[str, Recipe]]) -> dict[str, Recipe]:
    """A recipe for each name that the given ones determine. An earlier way is preferred."""
    found: dict[str, Recipe] = {}
    while True:
        have = given | found.keys()
        usable = ((n, r) for n, r in ways if n not in have and all(name_of(x) in have for x in r.inputs))
        if (way := next(usable, None)) is None:
            return found
        found[way[0]] = way[1]


def _refuse_gaps(
    missing: set[str], statistics: Sequence[Statistic], symbols: Mapping[str, Basic], available: set[str]
) -> None:
    if not missing:
        return
    summaries = [s for s in statistics if s.name in missing]
    behind = {
        name_of(x) for s in summaries for x in leaves(stand_ins.spelled_out(s.term, statistics))
    } - available
    behind |= {
        name
        for name, x in symbols.items()
        if isinstance(x, ImmutableMatrix) and missing & set(map(name_of, x))
    }
    counts = {str(s.range.size) for s in summaries} if behind else set()
    parts = {
        name_of(part)
        for name in behind
        if isinstance(symbols.get(name), ImmutableMatrix)
        for part in symbols[name]
    }
    direct = (missing & symbols.keys()) - counts - parts if behind else missing
    instead = sorted({s.name for s in summaries} | (missing & counts))
    names = sorted(direct | (behind & symbols.keys())) or sorted(missing)
    raise DataError(
        f"no value was given for {', '.join(names)}."
        + (
            f" In place of the raw data you can pass {', '.join(instead)}."
            if instead and not direct & behind
            else ""
        )
    )
