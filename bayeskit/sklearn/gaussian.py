"""The Bayes classifier for Gaussian classes whose moments are estimated from data."""

from collections.abc import Callable
from functools import reduce
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayeskit.decide.evaluation import Array
from bayeskit.decide.hypotheses.discriminants import Discriminants, log_softmax, softmax
from bayeskit.decide.hypotheses.gaussians import Gaussian
from bayeskit.decide.stakes import checked_priors
from bayeskit.errors import DataError, ModelError
from bayeskit.sklearn.features import Scatter, blocks

# Rows are scored in blocks whose whitened copies stay in cache.
_BLOCK_VALUES = 1 << 15


class GaussianBayes(ClassifierMixin, BaseEstimator):
    """Fit a normal law to each class, and classify by Bayes' rule.

    A feature that is constant over all the training data, or a linear combination of earlier features over
    all of it, says nothing about the class and is left out. Any other singular covariance is an error.

    Parameters
    ----------
    covariance : {"full", "pooled", "diagonal"}
        One matrix for each class (quadratic discriminants), one for all (linear), or independent features
        (naive Bayes).
    priors : array_like, optional
        The probabilities of the classes in sorted order. By default, their shares of the training data.
    ddof : int
        A class's covariance divides by its count less ``ddof``, and a pooled one by ``N - ddof * K``.

    Attributes
    ----------
    classes_, priors_, means_, covariances_
        One entry for each class.
    features_
        The positions of the features in use.

    Examples
    --------
    >>> fitted = GaussianBayes("pooled").fit([[0], [2], [4], [6]], ["low", "low", "high", "high"])
    >>> fitted.predict_proba([[3.25]]).round(4)
    array([[0.7311, 0.2689]])
    """

    def __init__(
        self,
        covariance: Literal["full", "pooled", "diagonal"] = "full",
        priors: ArrayLike | None = None,
        ddof: int = 0,
    ) -> None:
        self.covariance = covariance
        self.priors = priors
        self.ddof = ddof

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Estimate the priors, means and covariances."""
        if self.covariance not in ("full", "pooled", "diagonal"):
            raise ModelError(f"covariance is {self.covariance!r}, but it must be full, pooled or diagonal.")
        if not isinstance(self.ddof, int | np.integer) or self.ddof < 0:
            raise ModelError(f"ddof is {self.ddof!r}, but it must be a whole number, usually 0 or 1.")
        rows, labels = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(labels)
        classes, counts = np.unique(labels, return_counts=True)
        priors = counts / len(rows) if self.priors is None else checked_priors(self.priors, classes.tolist())
        scatters = [
            Scatter.of(rows, np.flatnonzero(labels == label), self.covariance == "diagonal")
            for label in classes
        ]
        whole, means = reduce(Scatter.joined, scatters), np.array([each.mean for each in scatters])
        used = whole.informative(np.arange(rows.shape[1]), whole.magnitudes)

        if self.covariance == "pooled":
            within = reduce(Scatter.joined, (each._replace(mean=whole.mean) for each in scatters))
            groups = [("every class", within, len(rows) - self.ddof * len(classes))]
        else:
            names = [f"class {label!r}" for label in classes.tolist()]
            groups = list(zip(names, scatters, counts - self.ddof, strict=True))
        copies = len(classes) // len(groups)
        roots = [self._root(*group, used, whole.magnitudes) for group in groups] * copies

        self.classes_, self.priors_, self.features_, self.means_ = classes, priors, used, means
        self.covariances_ = np.array([scatter.covariance(divisor) for _, scatter, divisor in groups] * copies)
        with np.errstate(divide="ignore"):
            self._discriminants = Discriminants(list(map(Gaussian, means[:, used], roots)), np.log(priors))
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """The posterior probability of each class, in the order of ``classes_``."""
        return self._scored(X, softmax)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logs of the posterior probabilities, which do not underflow."""
        return self._scored(X, log_softmax)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class. A tie goes to the first of ``classes_``."""
        best = self._scored(X, _best, by_class=False)[:, 0].astype(np.intp)
        return self.classes_[best]

    def _root(self, group: str, scatter: Scatter, divisor: int, used: Array, magnitudes: Array) -> Array:
        if divisor <= 0:
            raise DataError(f"{group} has too few samples for a covariance with ddof={self.ddof}.")
        if len(varying := scatter.informative(used, magnitudes)) == len(used):
            return scatter.root(used, divisor)
        feature = np.setdiff1d(used, varying)[0]
        name = repr(self.feature_names_in_[feature]) if hasattr(self, "feature_names_in_") else feature
        varies = scatter.informative(np.array([feature]), magnitudes).size
        raise DataError(
            f"feature {name} is {'a linear combination of earlier ones' if varies else 'constant'} within "
            f"{group} (n_samples={scatter.size}), so the covariance is singular. Drop that feature, "
            "add samples, or choose a simpler covariance."
        )

    def _scored(self, X: ArrayLike, finish: Callable[[Array], Array], by_class: bool = True) -> Array:
        """A function of the classes' scores for each row. It must keep any NaN among them."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, ensure_all_finite=False)
        features: Any = slice(None)
        if len(self.features_) < rows.shape[1]:
            assert_all_finite(rows, input_name="X")
            features = self.features_
        result = np.empty((len(rows), len(self.classes_) if by_class else 1))
        with np.errstate(invalid="ignore", over="ignore"):
            for block in blocks(len(rows), max(rows.shape[1], len(self.classes_)), _BLOCK_VALUES):
                result[block] = finish(self._discriminants.scores(rows[block, features])).T
        # Any bad input spoils its whole row, and the result is much shorter to search than the input.
        spoiled = np.isnan(result[:, 0])
        if spoiled.any():
            assert_all_finite(rows, input_name="X")
            raise DataError(
                f"row {spoiled.argmax()} of X lies so far from every class that its scores overflow."
            )
        return result


def _best(scores: Array) -> Array:
    return np.where(np.isfinite(scores.max(axis=0)), scores.argmax(axis=0), np.nan)[None]
