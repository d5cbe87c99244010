"""The errors that bayeskit raises."""


class BayeskitError(Exception):
    """Base of every error that bayeskit raises."""


class ModelError(BayeskitError, ValueError):
    """A model, loss, event or setting is mistyped, ambiguous or beyond what bayeskit handles."""


class DataError(BayeskitError, ValueError):
    """A value is missing, malformed or impossible under the model."""


class ImproperPosteriorError(BayeskitError, ArithmeticError):
    """A density that must total one has an infinite integral."""


class UndefinedError(BayeskitError, ArithmeticError):
    """The quantity does not exist, like the mean of a Cauchy law."""


class ConvergenceError(BayeskitError, ArithmeticError):
    """The quantity may exist, but bayeskit cannot vouch for its digits."""
