"""Derivations for a vector unknown, or for several."""

from bayeskit.derive.cells import cell_counts
from bayeskit.derive.joint import Joint
from bayeskit.derived.several.cells import DerivedCells
from bayeskit.derived.several.linear import DerivedLinear
from bayeskit.derived.several.marginal import Marginal
from bayeskit.derived.several.scalars import DerivedScalars
from bayeskit.derived.several.vector import DerivedVector

__all__ = ["DerivedVector", "Marginal", "derived_of"]


def derived_of(joint: Joint) -> DerivedVector | Marginal:
    """The derivation that fits the structure of a model that is not one scalar unknown with scalar data."""
    if joint.priors:
        return DerivedScalars(joint)
    if cell_counts(joint) is not None:
        return DerivedCells(joint)
    derived = DerivedLinear.of(joint)
    unknowns = joint.declaration.unknowns
    return derived if len(unknowns) > 1 or unknowns[0].symbol.is_Matrix else derived[unknowns[0].name]
