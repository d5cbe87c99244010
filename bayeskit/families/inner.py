"""What the laws that are built from another law have in common."""

from typing import Annotated, Any

from bayeskit.errors import ModelError
from bayeskit.families.law import Scalar
from bayeskit.symbolic.domains import Domain


def as_scalar_law(value: Any) -> Scalar:
    """Check that a part of a built law is the law of one number."""
    if not isinstance(value, Scalar):
        raise ModelError(f"{value} is not the law of a single number, such as Normal(0, 1).")
    return value


class WithInner(Scalar, abstract=True):
    """A law made from one other, whose kind of values it keeps."""

    law: Annotated[Scalar, Domain("a law", read=as_scalar_law)]

    @property
    def lattice(self) -> bool:
        return self.law.lattice

    @property
    def continuous(self) -> bool:
        return self.law.continuous

    @property
    def normalised(self) -> bool:
        return self.law.normalised
