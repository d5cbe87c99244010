"""The Bayes classifier for Gaussian classes whose moments are estimated from data."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayeskit.decide.evaluation import Array
from bayeskit.decide.hypotheses.discriminants import Discriminants
from bayeskit.decide.hypotheses.gaussians import Gaussian
from bayeskit.decide.stakes import checked_priors
from bayeskit.errors import DataError, ModelError
from bayeskit.sklearn.features import centred, covariance_root, independent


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
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(labels)
        classes, members, counts = np.unique(labels, return_inverse=True, return_counts=True)
        priors = (
            counts / counts.sum() if self.priors is None else checked_priors(self.priors, classes.tolist())
        )
        means, deviations = zip(*(centred(rows[members == k]) for k in range(len(classes))), strict=True)
        sizes = np.abs(rows).max(axis=0)
        used = self._informative(centred(rows)[1], sizes)

        if self.covariance == "pooled":
            groups = [("every class", np.concatenate(deviations), len(rows) - self.ddof * len(classes))]
        else:
            names = [f"class {label!r}" for label in classes.tolist()]
            groups = list(zip(names, deviations, counts - self.ddof, strict=True))
        roots = [self._root(*group, used, sizes) for group in groups]
        covariances = [spread.T @ spread / divisor for _, spread, divisor in groups]
        if self.covariance == "diagonal":
            covariances = [np.diag(np.diag(matrix)) for matrix in covariances]

        copies = len(classes) // len(groups)
        laws = [Gaussian(mean[used], root) for mean, root in zip(means, roots * copies, strict=True)]
        self.classes_, self.priors_, self.features_ = classes, priors, np.array(used, dtype=int)
        self.means_, self.covariances_ = np.array(means), np.array(covariances * copies)
        with np.errstate(divide="ignore"):
            self._discriminants = Discriminants(laws, np.log(priors))
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """The posterior probability of each class, in the order of ``classes_``."""
        return self._posterior(X, log=False)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logs of the posterior probabilities, which do not underflow."""
        return self._posterior(X, log=True)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable class. A tie goes to the first of ``classes_``."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _informative(self, deviations: Array, sizes: Array) -> list[int]:
        if self.covariance == "diagonal":
            return [j for j in range(len(sizes)) if independent(deviations[:, [j]], sizes[[j]])]
        return independent(deviations, sizes)

    def _root(self, group: str, deviations: Array, divisor: int, used: list[int], sizes: Array) -> Array:
        if divisor <= 0:
            raise DataError(f"{group} has too few samples for a covariance with ddof={self.ddof}.")
        deviations = deviations[:, used]
        varying = set(self._informative(deviations, sizes[used]))
        for position, feature in enumerate(used):
            if position not in varying:
                name = (
                    repr(self.feature_names_in_[feature]) if hasattr(self, "feature_names_in_") else feature
                )
                fault = (
                    "a linear combination of earlier ones" if deviations[:, position].any() else "constant"
                )
                raise DataError(
                    f"feature {name} is {fault} within {group} (n_samples={len(deviations)}), so the "
                    "covariance is singular. Drop that feature, add samples, or choose a simpler covariance."
                )
        if self.covariance == "diagonal":
            return np.diag(np.hypot.reduce(deviations, axis=0) / np.sqrt(divisor))
        return covariance_root(deviations, divisor)

    def _posterior(self, X: ArrayLike, *, log: bool) -> Array:
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, ensure_all_finite=False)
        if len(self.features_) < rows.shape[1]:
            assert_all_finite(rows, input_name="X")
            rows = rows[:, self.features_]
        result = self._discriminants.posterior(rows, log=log)
        # Any bad input spoils its whole row, and the result is much shorter to search than the input.
        spoiled = np.isnan(result[:, 0])
        if spoiled.any():
            assert_all_finite(rows, input_name="X")
            raise DataError(
                f"row {spoiled.argmax()} of X lies so far from every class that its scores overflow."
            )
        return result
