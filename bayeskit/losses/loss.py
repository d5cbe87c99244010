"""What every loss can be asked, and the registry that each one joins by being declared."""

from collections.abc import Mapping
from typing import ClassVar, Protocol, Self

from sympy import Abs, Basic, Expr, Heaviside, Piecewise, cosh, count_ops, sign, sinh, tanh

from bayeskit.errors import ModelError
from bayeskit.symbolic.declaration import Declaration
from bayeskit.symbolic.measure import Measure
from bayeskit.symbolic.parse import by_name

#: Every loss, by name.
LOSSES: dict[str, type["BaseLoss"]] = {}


class Summaries(Protocol):
    """What a loss may ask of a posterior. Any scalar law will do; None means that it has no closed form."""

    def mean(self) -> Expr | None: ...
    def median(self) -> Expr | None: ...
    def mode(self) -> Expr | None: ...
    def quantile(self, q: Expr) -> Expr | None: ...
    def log_mgf(self, t: Expr) -> Expr | None: ...
    def log_pdf(self, x: Expr) -> Expr: ...


class BaseLoss(Declaration):
    """The cost of deciding d when the unknown is theta."""

    #: Whether the loss is convex in the decision, so that a stationary point is a global minimum.
    convex: ClassVar[bool] = False
    #: The only values that the unknown may take, for a loss on class labels.
    labels: ClassVar[tuple[int, ...]] = ()

    def __init_subclass__(cls, abstract: bool = False) -> None:
        super().__init_subclass__()
        if not abstract:
            LOSSES[cls.__name__] = cls

    def expr(self, theta: Expr, d: Expr) -> Expr:
        """The loss as a formula."""
        raise NotImplementedError

    def slope(self, theta: Expr, d: Expr) -> Expr:
        """Its derivative in the symbol d, wherever it has one."""
        # SymPy would allow for a complex value in the size of, say, a log.
        cost = self.expr(theta, d).replace(
            lambda part: isinstance(part, Abs) and not part.args[0].is_real,
            lambda part: Piecewise((part.args[0], part.args[0] >= 0), (-part.args[0], True)),
        )
        slope = cost.rewrite(sign, Piecewise).diff(d).rewrite(Heaviside, Piecewise)
        # The slope of log(cosh(e)) is bounded, but as SymPy writes it both its parts overflow.
        return min(slope, slope.replace(sinh, lambda u: tanh(u) * cosh(u)), key=count_ops)

    def minimiser(self, posterior: Summaries) -> Expr | None:
        """The Bayes estimate in terms of the posterior's summaries, or None if it must be searched for."""
        return None

    def within(self, names: Mapping[str, Basic], measure: Measure) -> Self:
        """This loss in a model's own symbols, once checked against the unknown that ``measure`` describes."""
        values = {atom.value for atom in measure.atoms}
        if self.labels and (measure.has_density or not values <= set(self.labels)):
            raise ModelError(
                f"{self.name} needs an unknown whose only values are -1 and 1, "
                f"as in {measure.variable} ~ Finite([-1, 1], [1 - p, p])."
            )
        if any(str(symbol) == measure.variable.name for symbol in self.free_symbols):
            raise ModelError(f"a parameter of {self} holds the unknown. Type the whole formula as a Loss.")
        return self.map(lambda value: by_name(value, names))


def require_loss(loss: object) -> BaseLoss:
    """Check that an argument is a loss."""
    if isinstance(loss, BaseLoss):
        return loss
    if isinstance(loss, type) and issubclass(loss, BaseLoss):
        raise ModelError(f"{loss.__name__} must be called to make a loss. Write {loss.signature()}.")
    raise ModelError(f'{loss!r} is not a loss. Write one such as Squared(), or Loss("(theta - d)^2/theta").')
