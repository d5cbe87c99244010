"""Classifiers fitted to data, as scikit-learn estimators."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError('this needs scikit-learn. In your clone of bayeskit, run: pip install ".[sklearn]"')

from bayeskit.sklearn.affine import AffineClassifier
from bayeskit.sklearn.gaussian import GaussianBayes

__all__ = ["AffineClassifier", "GaussianBayes"]
