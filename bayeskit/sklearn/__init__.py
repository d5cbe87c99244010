"""Classifiers fitted to data, as scikit-learn estimators."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        'this needs scikit-learn. In your clone of bayeskit, run: pip install ".[sklearn]"'
    ) from error

from bayeskit.sklearn.affine import AffineClassifier
from bayeskit.sklearn.gaussian import GaussianBayes

__all__ = ["AffineClassifier", "GaussianBayes"]
