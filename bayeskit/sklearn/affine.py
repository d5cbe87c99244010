"""An affine score fitted by minimising the empirical risk."""

import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayeskit import ConvergenceError
from bayeskit.decide.evaluation import Array
from bayeskit.errors import DataError, ModelError
from bayeskit.sklearn.features import Scatter, blocks


def _squared(margin: Array) -> tuple[Array, Array, Array]:
    return (1 - margin) ** 2, 2 * (margin - 1), np.full_like(margin, 2)


def _logistic(margin: Array) -> tuple[Array, Array, Array]:
    odds = np.exp(-np.abs(margin))
    likelier = 1 / (1 + odds)
    return (
        np.log1p(odds) - np.minimum(margin, 0),
        -np.where(margin > 0, odds, 1) * likelier,
        odds * likelier**2,
    )


def _exponential(margin: Array) -> tuple[Array, Array, Array]:
    loss = np.exp(np.minimum(-margin, 300))  # only a trial step, which is then rejected, reaches the cap
    return loss, -loss, loss


# Each loss as a function of label times score, with its first two derivatives.
_LOSSES = {"squared": _squared, "logistic": _logistic, "exponential": _exponential}


class _Sample(NamedTuple):
    """The training data, and the map from a row's deviations to white features."""

    rows: Array
    is_positive: Array
    mean: Array
    whitening: Array

    def signed(self) -> Iterator[Array]:
        """Blocks with a column for each sample: its white features and a one, times its label."""
        for block in blocks(*self.rows.shape):
            signs = 2.0 * self.is_positive[block] - 1
            columns = np.ones((len(self.whitening) + 1, len(signs)))
            np.matmul(self.whitening, (self.rows[block] - self.mean).T, out=columns[:-1])
            columns *= signs
            yield columns


def _has_probabilities(classifier: "AffineClassifier") -> bool:
    if classifier.loss == "squared":
        raise AttributeError("the squared loss does not estimate the log odds.")
    if getattr(classifier, "separable_", False):
        raise AttributeError(
            "a hyperplane separates the training data, so they set no scale for the log odds."
        )
    return True


class AffineClassifier(ClassifierMixin, BaseEstimator):
    """The score ``X @ w + b`` with the least mean loss, for two classes coded as -1 and +1.

    There is no penalty. If a hyperplane separates the classes, the logistic and exponential risks have no
    minimum: ``fit`` then warns, sets ``separable_`` and keeps a separating score for ``predict``. There is
    then no ``predict_proba``. A feature that is a linear combination of earlier ones gets weight zero.

    Parameters
    ----------
    loss : {"logistic", "squared", "exponential"}
        The logistic score estimates the log odds, and the exponential one half of them.

    Attributes
    ----------
    classes_
        The labels coded as -1 and +1.
    coef_, intercept_
        ``w``, of shape ``(1, n_features)``, and ``b``, of shape ``(1,)``.
    risk_
        The mean loss on the training data.
    separable_
        Whether the risk has no minimum.

    Examples
    --------
    >>> fitted = AffineClassifier().fit([[0], [0], [0], [1], [1], [1]], [0, 0, 1, 0, 1, 1])
    >>> fitted.predict_proba([[1]]).round(4)
    array([[0.3333, 0.6667]])
    """

    def __init__(self, loss: Literal["logistic", "squared", "exponential"] = "logistic") -> None:
        self.loss = loss

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Minimise the empirical risk."""
        if not isinstance(self.loss, str) or self.loss not in _LOSSES:
            raise ModelError(f"loss is {self.loss!r}, but it must be logistic, squared or exponential.")
        rows, labels = validate_data(self, X, y)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) > 2:
            raise DataError("Only binary classification is supported. Wrap this in OneVsRestClassifier.")
        if len(self.classes_) < 2:
            raise DataError("y holds only one class, but a classifier needs two.")

        # On white features the optimiser takes the same path whatever the units.
        scatter = Scatter.of(rows, np.arange(len(rows)))
        used = scatter.informative(np.arange(rows.shape[1]), scatter.magnitudes)
        whitening = np.zeros((len(used), rows.shape[1]))
        whitening[:, used] = solve_triangular(scatter.root(used, len(rows)), np.eye(len(used)), lower=True)
        sample = _Sample(rows, labels == self.classes_[1], scatter.mean, whitening)
        weights, self.risk_, self.separable_ = self._minimise(sample)

        self.coef_ = weights[None, :-1] @ whitening
        self.intercept_ = weights[-1] - self.coef_ @ scatter.mean
        if self.separable_:
            warnings.warn(
                f"a hyperplane separates the classes (perhaps with some samples on it), so the {self.loss} "
                "risk has no minimum: it keeps falling as the weights grow. The fitted score separates them, "
                "but its size means nothing, so there is no predict_proba. Use fewer features, or more data.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """The score. Zero and above decide for ``classes_[1]``."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False)
        scores = np.full(len(rows), self.intercept_[0])
        for block in blocks(*rows.shape):
            scores[block] += rows[block] @ self.coef_[0]
        return scores

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class that the sign of the score gives."""
        positive = self.decision_function(X) >= 0
        return self.classes_[positive.astype(int)]

    @available_if(_has_probabilities)
    def predict_proba(self, X: ArrayLike) -> Array:
        """The probabilities whose log odds the score estimates."""
        log_odds = self.decision_function(X) * (2 if self.loss == "exponential" else 1)
        return expit(np.column_stack([-log_odds, log_odds]))

    def _minimise(self, sample: _Sample) -> tuple[Array, float, bool]:
        """The best weights on the white features, their risk, and whether it can still fall."""

        @lru_cache(maxsize=2)
        def expansion(*weights: float) -> list[Any]:
            """The risk, its gradient and its Hessian, from one pass over the data."""
            totals: list[Any] = [0.0, 0.0, 0.0]
            for signed in sample.signed():
                value, slope, curvature = _LOSSES[self.loss](weights @ signed)
                totals[0] += value.sum()
                totals[1] += signed @ slope
                signed *= np.sqrt(curvature)
                totals[2] += signed @ signed.T
            return [total / len(sample.rows) for total in totals]

        found = minimize(
            lambda weights: expansion(*weights)[:2],
            np.zeros(len(sample.whitening) + 1),
            jac=True,
            hess=lambda weights: expansion(*weights)[2],
            method="trust-exact",
            options={"gtol": 1e-11, "initial_trust_radius": 4, "max_trust_radius": 1e12, "maxiter": 1000},
        )
        # The optimiser compares risks, which stop changing at half precision. Newton's step finishes the job,
        # and tells a minimum from a slope to infinity, along which each step adds about one to some margin.
        risk, gradient, hessian = expansion(*found.x)
        if not np.abs(gradient).max() < 1e-5:
            raise ConvergenceError(f"the {self.loss} risk could not be minimised: {found.message}")
        step = np.linalg.lstsq(hessian, -gradient, rcond=1e-15)[0]
        # No white feature exceeds the root of the number of samples, so a tiny step moves no margin far.
        may_move = self.loss != "squared" and np.abs(step).sum() * np.sqrt(len(sample.rows)) > 0.1
        if may_move and any(np.abs(step @ signed).max() > 0.1 for signed in sample.signed()):
            return found.x, float(risk), True
        return found.x + step, float(risk + gradient @ step / 2), False
