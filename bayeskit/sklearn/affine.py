"""An affine score fitted by minimising the empirical risk."""

import warnings
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from bayeskit.errors import DataError, ModelError
from bayeskit.sklearn.features import Array, centred, covariance_root, independent


def _squared(margin: Array) -> tuple[Array, Array, Array]:
    return (1 - margin) ** 2, 2 * (margin - 1), np.full_like(margin, 2)


def _logistic(margin: Array) -> tuple[Array, Array, Array]:
    wrong = expit(-margin)
    return np.logaddexp(0, -margin), -wrong, wrong * expit(margin)


def _exponential(margin: Array) -> tuple[Array, Array, Array]:
    loss = np.exp(np.minimum(-margin, 300))  # only a trial step, which is then rejected, reaches the cap
    return loss, -loss, loss


# Each loss as a function of label times score, with its first two derivatives.
_LOSSES = {"squared": _squared, "logistic": _logistic, "exponential": _exponential}


class AffineClassifier(ClassifierMixin, BaseEstimator):
    """The score ``X @ w + b`` with the least mean loss, for two classes coded as -1 and +1.

    There is no penalty. If a hyperplane separates the classes, the logistic and exponential risks have no
    minimum: ``fit`` then warns, sets ``separable_`` and keeps a separating score, and ``predict_proba``
    is not a calibrated probability. A feature that is a linear combination of earlier ones gets weight zero.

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
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if type_of_target(labels) != "binary":
            raise DataError("Only binary classification is supported. Wrap this in OneVsRestClassifier.")
        self.classes_, members = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("y holds only one class, but a classifier needs two.")

        # On white features the optimiser takes the same path whatever the units.
        mean, deviations = centred(rows)
        used = independent(deviations, np.abs(rows).max(axis=0))
        root = covariance_root(deviations[:, used], len(rows))
        white = solve_triangular(root, deviations[:, used].T, lower=True).T
        signed = np.column_stack([white, np.ones(len(rows))]) * (2 * members - 1)[:, None]
        weights, self.risk_, self.separable_ = self._minimise(signed)

        self.coef_ = np.zeros((1, rows.shape[1]))
        self.coef_[0, used] = solve_triangular(root.T, weights[:-1])
        self.intercept_ = weights[-1] - self.coef_ @ mean
        if self.separable_:
            warnings.warn(
                f"a hyperplane separates the classes (perhaps with some samples on it), so the {self.loss} "
                "risk has no minimum: it keeps falling as the weights grow. The fitted score separates them, "
                "but its size means nothing. Use loss='squared', or fewer features.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """The score. Zero and above decide for ``classes_[1]``."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_[0] + self.intercept_[0]

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The class that the sign of the score gives."""
        positive = self.decision_function(X) >= 0
        return self.classes_[positive.astype(int)]

    @available_if(lambda self: self.loss != "squared")
    def predict_proba(self, X: ArrayLike) -> Array:
        """The probabilities whose log odds the score estimates."""
        log_odds = self.decision_function(X) * (2 if self.loss == "exponential" else 1)
        return expit(np.column_stack([-log_odds, log_odds]))

    def _minimise(self, signed: Array) -> tuple[Array, float, bool]:
        loss = _LOSSES[self.loss]

        def risk(weights: Array) -> tuple[float, Array]:
            value, slope, _ = loss(signed @ weights)
            return float(value.mean()), slope @ signed / len(signed)

        def hessian(weights: Array) -> Array:
            return (signed.T * loss(signed @ weights)[2]) @ signed / len(signed)

        settings: Any = {"gtol": 1e-11, "max_trust_radius": 1e12}
        start = np.zeros(signed.shape[1])
        weights = minimize(risk, start, jac=True, hess=hessian, method="trust-exact", options=settings).x
        # The optimiser compares risks, which stop changing at half precision. Newton's step finishes the job,
        # and tells a minimum from a slope to infinity, along which each step adds about one to some margin.
        step = np.linalg.lstsq(hessian(weights), -risk(weights)[1], rcond=1e-15)[0]
        separable = self.loss != "squared" and bool(np.abs(signed @ step).max() > 0.1)
        weights = weights if separable else weights + step
        return weights, risk(weights)[0], separable
