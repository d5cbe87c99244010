import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from bayeskit.sklearn import AffineClassifier

ALL_X, ALL_Y = load_iris(return_X_y=True)
X, Y = ALL_X[50:], ALL_Y[50:]
LOSSES = ["squared", "logistic", "exponential"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning", "ignore:a hyperplane separates")
@pytest.mark.parametrize("loss", LOSSES)
def test_it_passes_the_estimator_checks(loss):
    check_estimator(AffineClassifier(loss))


def test_it_agrees_with_logistic_and_linear_regression():
    peer = LogisticRegression(C=1e300, solver="newton-cholesky", tol=1e-13).fit(X, Y)
    assert AffineClassifier().fit(X, Y).decision_function(X) == pytest.approx(
        peer.decision_function(X), abs=1e-8
    )
    line = LinearRegression().fit(X, 2 * Y - 3)
    assert AffineClassifier("squared").fit(X, Y).decision_function(X) == pytest.approx(line.predict(X))


@pytest.mark.parametrize(("loss", "share"), [("logistic", 1), ("exponential", 0.5)])
def test_the_score_is_the_logit_or_half_of_it(loss, share):
    fitted = AffineClassifier(loss).fit([[0]] * 5 + [[1]] * 4, [0, 0, 0, 1, 1, 0, 1, 1, 1])
    assert fitted.decision_function([[0], [1]]) == pytest.approx(share * np.log([2 / 3, 3]), rel=1e-12)
    assert fitted.predict_proba([[0], [1]])[:, 1] == pytest.approx([0.4, 0.75])
    assert not fitted.separable_


@pytest.mark.parametrize("loss", LOSSES)
def test_units_and_repeated_features_change_nothing(loss):
    moved = np.column_stack([X + np.array([0, 1e4, 0, 0]), X[:, 0] - X[:, 3]]) * [1e-12, 1e12, 1, 1e5, 3]
    expected = AffineClassifier(loss).fit(X, Y).decision_function(X)
    assert AffineClassifier(loss).fit(moved, Y).decision_function(moved) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES[1:])
@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (ALL_X[:100], ALL_Y[:100]),
        ([[0], [1], [1], [2]], [0, 0, 1, 1]),
        ([[-1], [-1e-5], [1e-5], [1]], [0, 0, 1, 1]),
        (np.column_stack([X, np.arange(100) == 70]), Y),
    ],
    ids=["complete", "with ties on the plane", "narrow", "one rare feature"],
)
def test_separable_data_are_said_to_leave_no_minimum(loss, rows, labels):
    with pytest.warns(ConvergenceWarning, match="has no minimum"):
        fitted = AffineClassifier(loss).fit(rows, labels)
    assert fitted.separable_
    assert not hasattr(fitted, "predict_proba")
    assert fitted.score(rows, labels) >= 0.75


@pytest.mark.parametrize("loss", LOSSES[1:])
def test_a_slight_overlap_is_not_mistaken_for_separation(loss):
    assert not AffineClassifier(loss).fit([[-1], [1e-5], [-1e-5], [1]], [0, 0, 1, 1]).separable_


def test_many_blocks_of_whole_numbers_give_the_log_odds_of_their_counts():
    rows = np.tile(np.array([[0], [0], [0], [1], [1], [1]], np.int8), (30_000, 1))
    fitted = AffineClassifier().fit(rows, [0, 0, 1, 0, 1, 1] * 30_000)
    np.testing.assert_allclose(fitted.decision_function(rows), np.log(2) * (2.0 * rows[:, 0] - 1), rtol=1e-10)
