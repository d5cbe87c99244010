"""Read a user's estimator, event or answer in the terms of a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sympy import Basic, Expr, Indexed, Sum
from sympy.core.function import AppliedUndef

from bayeskit.derive.joint import Joint
from bayeskit.derive.statistics import Reducer, definition
from bayeskit.notation.declaration import Range, name_of
from bayeskit.symbolic.parse import parse_expression

# Statistics as a handout prints them.
_PRINTED = (("{}bar", "mean"), ("{}_bar", "mean"), ("S_{}", "sum"), ("SS_{}", "ss"))


def read(source: Any, joint: Joint, more: Mapping[str, Basic] = {}, strict: bool = True) -> tuple[Any, Joint]:
    """An expression in statistics, and the joint that knows all of those.

    ``mean(x)``, ``x_mean`` and their like may be used even where the model itself has no need of them.
    """
    ranges = {each.position: each for each in joint.declaration.ranges}
    names = {**_usual_statistics(joint, ranges), **joint.names, **more}
    expr = parse_expression(source, names, strict=strict)
    reducer = Reducer(joint.unknowns, joint.statistics, joint.names)

    def reduced(part: Expr) -> Expr:
        over = next((each for index, each in ranges.items() if part.args[0].has(index)), None)
        if over is None or part.args[0].has(*joint.unknowns):
            return part
        if isinstance(part, Sum):
            return reducer.statistic("sum", part.function, over) if part.limits == (over.limits,) else part
        return reducer.extreme(part.name, part.args[0], over)

    expr = expr.replace(lambda part: isinstance(part, Sum | AppliedUndef), reduced)
    new = tuple(each for each in reducer.statistics if each not in joint.statistics)
    return expr, replace(joint, statistics=joint.statistics + new) if new else joint


def _usual_statistics(joint: Joint, ranges: Mapping[Basic, Range]) -> dict[str, Basic]:
    names: dict[str, Basic] = {}
    for x in joint.declaration.symbols:
        if isinstance(x, Indexed) and x.indices[0] in ranges:
            over, reducer = ranges[x.indices[0]], Reducer()
            mean = Sum(x, over.limits) / over.size
            names |= {f"{name_of(x)}_mean": mean, f"{name_of(x)}_ss": Sum((x - mean) ** 2, over.limits)}
            for reduction in ("sum", "min", "max"):
                reducer.statistic(reduction, x, over)
            names |= {each.name: definition(each) for each in reducer.statistics}
            names |= {printed.format(name_of(x)): names[f"{name_of(x)}_{own}"] for printed, own in _PRINTED}
    return names
