import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.fixes import parse_version

from bayeskit import DataError, ModelError
from bayeskit.sklearn import GaussianBayes

X, Y = load_iris(return_X_y=True)
KINDS = ["full", "pooled", "diagonal"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("covariance", KINDS)
def test_it_passes_the_estimator_checks(covariance):
    checks = ("check_n_features_in_after_fitting", "check_dtype_object")
    singular = dict.fromkeys(checks, "a class has no more samples than features")
    is_old = covariance == "full" and parse_version(sklearn.__version__) < parse_version("1.9")
    check_estimator(GaussianBayes(covariance), expected_failed_checks=singular if is_old else None)


@pytest.mark.parametrize(
    ("ddof", "versicolor"),
    [
        (1, [0.253228224738179, 0.143391908078757, 0.729388128031796]),
        (0, [0.249077333952746, 0.138969368149149, 0.733363567709026]),
    ],
)
def test_linear_discriminants_miss_three_irises(ddof, versicolor):
    fitted = GaussianBayes("pooled", ddof=ddof).fit(X, Y)
    assert np.flatnonzero(fitted.predict(X) != Y).tolist() == [70, 83, 133]
    assert fitted.predict_proba(X)[[70, 83, 133], 1] == pytest.approx(versicolor, rel=1e-11)


def test_leaving_one_iris_out_errs_two_percent_of_the_time():
    scores = cross_val_score(GaussianBayes("pooled", priors=[1 / 3] * 3, ddof=1), X, Y, cv=LeaveOneOut())
    assert scores.mean() == pytest.approx(0.98)


def test_it_agrees_with_naive_bayes_and_quadratic_discriminants():
    naive = GaussianNB(var_smoothing=0).fit(X, Y).predict_log_proba(X)
    assert GaussianBayes("diagonal").fit(X, Y).predict_log_proba(X) == pytest.approx(naive, abs=1e-10)
    peer = QuadraticDiscriminantAnalysis(store_covariance=True).fit(X, Y)
    ddof = int(np.allclose(peer.covariance_[0], np.cov(X[Y == 0].T)))
    assert GaussianBayes(ddof=ddof).fit(X, Y).predict_proba(X) == pytest.approx(
        peer.predict_proba(X), abs=1e-11
    )


@pytest.mark.parametrize("covariance", KINDS)
def test_units_and_origins_change_nothing(covariance):
    moved = (X + np.array([0, 1e6, 0, -1e5])) * [1e-100, 1e12, 1, 1e-9]
    expected = GaussianBayes(covariance).fit(X, Y).predict_proba(X)
    assert GaussianBayes(covariance).fit(moved, Y).predict_proba(moved) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("covariance", KINDS)
def test_priors_need_not_total_one_exactly_and_may_be_zero(covariance):
    fitted = GaussianBayes(covariance, priors=[0.7, 0.2, 0.1, 0]).fit([[-1], [1]] * 4, np.repeat(range(4), 2))
    assert fitted.predict_proba([[0]])[0] == pytest.approx([0.7, 0.2, 0.1, 0])


@pytest.mark.parametrize("covariance", KINDS)
def test_a_feature_that_separates_without_spread_is_named(covariance):
    table = pd.DataFrame({"width": [2, 2, 2, 5, 5, 5], "height": [0, 1, 3, 0, 1.2, 2]})
    with pytest.raises(DataError, match="feature 'width' is constant"):
        GaussianBayes(covariance).fit(table, [0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize("covariance", ["full", "pooled"])
def test_features_that_add_nothing_are_left_out(covariance):
    padded = np.column_stack([np.full(len(X), 0.1), X, 1e3 + 1.8 * X[:, 0] - X[:, 2] / 3])
    fitted = GaussianBayes(covariance).fit(padded, Y)
    assert fitted.features_.tolist() == [1, 2, 3, 4]
    assert fitted.predict_proba(padded) == pytest.approx(GaussianBayes(covariance).fit(X, Y).predict_proba(X))


@pytest.mark.parametrize("covariance", KINDS)
def test_without_any_informative_feature_the_priors_remain(covariance):
    fitted = GaussianBayes(covariance).fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert fitted.predict_proba([[1, 1]])[0] == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("covariance", KINDS)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_cell_is_refused(covariance, bad):
    fitted = pickle.loads(pickle.dumps(GaussianBayes(covariance).fit(X, Y)))
    for column in range(4):
        with pytest.raises(ValueError, match="NaN|infinity"):
            fitted.predict_proba(np.where(np.arange(4) == column, bad, X[:3]))


def test_bad_settings_are_named():
    with pytest.raises(ModelError, match="full, pooled or diagonal"):
        GaussianBayes("tied").fit(X, Y)
    with pytest.raises(DataError, match="total one"):
        GaussianBayes(priors=[0.5, 0.5, 0.5]).fit(X, Y)


@pytest.mark.parametrize("covariance", KINDS)
def test_a_large_table_of_singles_is_fitted_in_doubles_without_a_copy(covariance):
    rng = np.random.default_rng(0)
    table, labels = rng.random((60_000, 40), np.float32) + 100, np.arange(60_000) % 2
    tracemalloc.start()
    fitted = GaussianBayes(covariance).fit(table, labels)
    fitted.predict(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    own = [np.cov(table[k::2].T, ddof=0, dtype=float) for k in (0, 1)]
    expected = {"full": own[0], "pooled": np.mean(own, axis=0), "diagonal": own[0] * np.eye(40)}[covariance]
    np.testing.assert_allclose(fitted.covariances_[0], expected, atol=1e-13)
    assert peak < table.nbytes / 2


def test_nearly_collinear_features_keep_their_digits():
    mixed = X @ np.array([[1, 1, 0, 0], [0, 1e-7, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    expected = QuadraticDiscriminantAnalysis().fit(X, Y).predict(X)
    assert GaussianBayes().fit(mixed, Y).predict(mixed).tolist() == expected.tolist()
    assert GaussianBayes().fit(mixed, Y).predict_proba(mixed) == pytest.approx(
        GaussianBayes().fit(X, Y).predict_proba(X), abs=1e-6
    )
