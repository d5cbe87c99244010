"""The Python form of a model: a dict from SymPy symbols to laws."""

from collections.abc import Mapping
from typing import Any

from sympy import Basic, Expr, Indexed, IndexedBase, MatrixSymbol, Symbol

from bayeskit.errors import ModelError
from bayeskit.families import IID
from bayeskit.families.law import Scalar
from bayeskit.families.vector import Vector
from bayeskit.notation.assumptions import conditions_carried
from bayeskit.notation.declaration import Condition, Declaration, Range, Variable, leaves, name_of
from bayeskit.symbolic.parse import position
from bayeskit.symbolic.parse_tokens import canonical_name

_INDEX_LETTERS = "ijklmn"


def read_mapping(laws: Mapping[Any, Any]) -> Declaration:
    """What the dict declares, with every variable still listed as observed."""
    ranges: dict[Expr, Range] = {}
    variables, rows, symbols = [], [], set()
    for key, law in laws.items():
        symbol = key.label if isinstance(key, IndexedBase) else key
        if not isinstance(symbol, Symbol | Indexed | MatrixSymbol):
            raise ModelError(f"a model maps SymPy symbols to laws, but it was given {key!r}: {law!r:.60}.")
        symbols |= leaves(symbol, *law.free_symbols)
        over = None
        if isinstance(law, IID):
            letters = [
                i.name for x in (symbol, *law.free_symbols) if isinstance(x, Indexed) for i in x.indices
            ]
            over = Range(position([*letters, _INDEX_LETTERS[len(ranges) % 6]][0]), _renamed(law.count))
            over, law = ranges.setdefault(over.size, over), law.law
            symbol = IndexedBase(symbol)[over.position] if isinstance(symbol, Symbol) else symbol
        elif not isinstance(key, Symbol | MatrixSymbol):
            raise ModelError(f"{key} stands for repeated observations. Write IID({law}, N).")
        if not isinstance(law, Scalar | Vector):
            raise ModelError(f"{law} cannot be the law of {key}.")
        if not symbol.is_Matrix and isinstance(law, Vector):
            symbol = MatrixSymbol(name_of(symbol), law.dimension, 1)
        variables.append(Variable(_renamed(symbol), law.map(_renamed), over))
        rows += [(name_of(symbol), over)] if over and symbol.is_Matrix else []
    if not variables or len({variable.name for variable in variables}) < len(variables):
        raise ModelError("a model needs at least one variable, and each needs a name of its own.")
    random = {variable.name for variable in variables}
    conditions = [each for x in sorted(symbols, key=str) if name_of(x) not in random for each in _assumed(x)]
    return Declaration(
        (), tuple(variables), (), tuple(conditions), ranges=tuple(ranges.values()), rows=tuple(rows)
    )


def _renamed(expr: Basic) -> Basic:
    """The expression in real symbols, under the names by which keywords are matched."""
    indices = {index for x in expr.atoms(Indexed) for index in x.indices}
    return expr.xreplace(
        {
            s: position(s.name) if s in indices else Symbol(canonical_name(s.name), real=True)
            for s in expr.atoms(Symbol)
        }
    )


def _assumed(symbol: Expr) -> list[Condition]:
    """The assumptions of a user's symbol, as conditions on its values."""
    if symbol.is_Matrix:
        return []
    return [
        Condition(_renamed(r), f"its symbol is {fact}", assumed=True)
        for fact, r in conditions_carried(symbol)
    ]
