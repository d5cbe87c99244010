import pickle
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, special, stats

import bayeskit as bk
from bayeskit.decide import BayesClassifier, Costs

THREE = BayesClassifier({k: f"y ~ Normal({m}, 1)" for k, m in {1: -2, 2: 0, 3: 3}.items()}, [0.5, 0.3, 0.2])
NORMALS = BayesClassifier({1: "y ~ Normal(m1, var=v1)", -1: "y ~ Normal(m2, var=v2)"}, ["p", "1 - p"])
VECTORS = {1: "y ~ MultivariateNormal(m1, C1)", 2: "y ~ MultivariateNormal(m2, C2)"}


def near(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def boundaries(regions):
    return [region.upper for region in regions[:-1]]


def test_the_flower_at_5_5_is_setosa():
    iris = BayesClassifier(
        {"setosa": "y ~ Normal(5.006, var=0.1242)", "virginica": "y ~ Normal(6.588, var=0.4043)"}
    )
    assert iris.probabilities(y=5.5)[0] == near(0.744909254516096)
    assert 2 * np.exp(iris.discriminants(y=5.5)) == near([0.423823137012668, 0.145136282464527])
    assert (iris.evidence(y=5.5), iris.error_given(y=5.5)) == near((0.284479709738597, 1 - 0.744909254516096))
    assert iris.odds("setosa", y=5.5) == near(0.423823137012668 / 0.145136282464527)
    assert iris.decide(y=[5.5, 7]).tolist() == ["setosa", "virginica"]
    assert [region.label for region in iris.regions()] == ["virginica", "setosa", "virginica"]
    assert boundaries(iris.regions()) == near([2.95789431904509, 5.65114673772035])
    assert iris.error_probability() == near(0.0519504195951289)


@pytest.mark.parametrize(
    ("values", "cuts", "error"),
    [
        ({"p": 0.5, "m1": 1, "m2": -1, "v1": 1, "v2": 1}, [0], 0.158655253931457),
        ({"p": 0.8, "m1": 1, "m2": -1, "v1": 0.5, "v2": 0.5}, [-0.346573590279973], 0.0582904627937836),
        (
            {"p": 0.4, "m1": 2, "m2": 0, "v1": 1, "v2": 4},
            [1.07138300192784, 4.26195033140549],
            0.243081793431342,
        ),
        ({"p": 0.3, "m1": 3, "m2": 1, "v1": 2.25, "v2": 2.25}, [2.9532100929356], 0.213771289491211),
        ({"p": 0.1, "m1": 0, "m2": 0, "v1": 1, "v2": 2}, [], 0.1),
    ],
)
def test_two_normal_classes_have_the_textbook_regions_and_error(values, cuts, error):
    assert boundaries(NORMALS.regions(**values)) == near(cuts)
    assert NORMALS.error_probability(**values) == near(error)


def test_a_tie_goes_to_the_class_listed_first():
    for first, second in ((1, -1), (-1, 1)):
        assert BayesClassifier({k: f"y ~ Normal({k}, 1)" for k in (first, second)}).decide(y=0) == first
    coins = BayesClassifier({"a": "y ~ Binomial(6, 0.7)", "b": "y ~ Binomial(6, 0.3)"})
    assert coins.decide(y=3) == "a"
    assert coins.confusion()[1, 0] == near(stats.binom.sf(2, 6, 0.3))
    assert coins.regions() == [("b", 0, 2), ("a", 3, 6)]


def test_three_classes():
    assert THREE.probabilities(y=1.6) == near([0.00481602500270091, 0.523806989499826, 0.471376985497474])
    assert THREE.decide(y=1.6) == 2
    assert boundaries(THREE.regions()) == near([-0.744587188117005, 1.63515503603605])
    error = 0.153343093527052
    assert (THREE.error_probability(), THREE.error_bound()) == near((error, 2 / 3))
    assert THREE.nearest_neighbor_bound() == near(error * (2 - 1.5 * error))


def test_far_observations_keep_the_differences_between_classes():
    far = BayesClassifier(
        {"a": "y ~ Normal(0, sd=0.01)", "b": "y ~ Normal(0, 1)", "c": "y ~ Normal(1e-9, 1)"}
    )
    assert far.probabilities(y=1e9) == near([0, special.expit(-1), special.expit(1)])


def test_a_very_thin_region_is_found():
    level = 2 * (1 + 1e-8)
    thin = NORMALS.regions(p=level / (4 + level), m1=0.3, m2=0.3, v1=1, v2=4)
    assert np.array(boundaries(thin)) - 0.3 == near(np.array([-1, 1]) * np.sqrt(8e-8 / 3), 1e-6)


def test_classes_may_have_supports_of_their_own():
    boxes = BayesClassifier({"a": "y ~ Uniform(0, 2)", "b": "y ~ Uniform(1, 5)", "c": "y ~ Uniform(6, 7)"})
    assert boxes.probabilities(y=[1.5, 3, 6.5]) == near(np.array([[2 / 3, 1 / 3, 0], [0, 1, 0], [0, 0, 1]]))
    assert boxes.regions() == [("a", 0, 2), ("b", 2, 5), ("c", 6, 7)]
    assert boxes.error_probability() == near(1 / 12)
    with pytest.raises(bk.DataError, match="index 1 are impossible under every class"):
        boxes.decide(y=[1, 5.5])


def test_a_prior_may_be_zero():
    same = BayesClassifier(dict.fromkeys(range(4), "y ~ Normal(0, 1)"), [0.7, 0.2, 0.1, 0])
    assert same.probabilities(y=0) == near([0.7, 0.2, 0.1, 0])


def test_costs_are_indexed_by_the_truth_first():
    costs = Costs({(1, -1): 8, (-1, 1): 3, (1, 1): 1, (-1, -1): 0.5})
    signs = BayesClassifier({k: f"y ~ Normal({k}, 1)" for k in (1, -1)}, {-1: 0.8, 1: 0.2}, costs)
    assert (*boundaries(signs.regions()), signs.risk()) == near((0.178337471969366, 1.12655038867642))
    assert signs.expected_costs(y=0) == near([0.2 + 0.8 * 3, 0.2 * 8 + 0.8 * 0.5])


def test_the_risk_of_three_classes_is_the_integral_of_the_least_cost():
    table = np.array([[0, 1, 9], [2, 0, 1], [7, 0.5, 0]])
    laws = [stats.norm(-1), stats.cauchy(0, 2), stats.laplace(2)]
    sources = dict(enumerate(["y ~ Normal(-1, 1)", "y ~ Cauchy(0, 2)", "y ~ Laplace(2, 1)"]))
    classifier = BayesClassifier(sources, costs=Costs(dict(np.ndenumerate(table))))
    edges = [-np.inf, *np.linspace(-8, 8, 9), np.inf]

    def least(y):
        return (np.array([law.pdf(y) for law in laws]) @ table).min() / 3

    expected = sum(integrate.quad(least, a, b, epsabs=1e-10)[0] for a, b in pairwise(edges))
    assert classifier.risk() == near(expected, 1e-7)


def test_repeated_observations_are_classified_on_their_statistic():
    levels = BayesClassifier({k: f"x[i] ~ Normal({k}, sigma)" for k in (-1, 0, 1)})
    assert levels.error_probability(N=[4, 400], sigma=1) == near(4 / 3 * special.ndtr([-1, -10]))
    assert boundaries(levels.regions(N=4, sigma=1)) == near([-0.5, 0.5])
    counts = BayesClassifier({rate: f"x[i] ~ Poisson({rate})" for rate in (1, 2, 4)})
    masses = stats.poisson.pmf(np.arange(90), np.array([[3], [6], [12]]))
    assert counts.error_probability(N=3) == near(1 - masses.max(axis=0).sum() / 3)


def test_a_class_may_have_a_prior_of_its_own():
    coins = BayesClassifier({"fair": "y ~ Binomial(9, 1/2)", "any": "p ~ Uniform(0, 1); y ~ Binomial(9, p)"})
    assert coins.probabilities(y=0)[1] == near(0.1 / (0.1 + 2**-9))
    assert coins.error_probability() == near(np.minimum(stats.binom.pmf(range(10), 9, 0.5), 0.1).sum() / 2)


def test_priors_in_a_pandas_series_are_read_by_label():
    pandas, pets = pytest.importorskip("pandas"), {"cat": "y ~ Normal(1, 1)", "dog": "y ~ Normal(-1, 1)"}
    shares = pandas.Series(["dog", "dog", "dog", "cat"]).value_counts(normalize=True)
    for priors in (shares, pandas.Series([0.25, 0.75])):
        assert BayesClassifier(pets, priors).probabilities(y=0) == near([0.25, 0.75])
    with pytest.raises(bk.ModelError, match="one prior probability for each"):
        BayesClassifier(pets, {0.25, 0.75})


def test_a_quadratic_rule_on_vectors():
    values = {"m1": [1, 1], "C1": [[2, 0.5], [0.5, 1]], "m2": [-1, 0], "C2": [[1, -0.25], [-0.25, 3]]}
    classifier = pickle.loads(pickle.dumps(BayesClassifier(VECTORS, [0.6, 0.4])))
    assert classifier.probabilities(y=[0.25, -0.5], **values)[0] == near(0.580949086183266)
    assert classifier.log_odds(1, y=[0.25, -0.5], **values) == near(0.405465108108164 - 0.0787944116793812)
    density = stats.multivariate_normal(values["m2"], values["C2"]).logpdf([0.25, -0.5])
    assert classifier.discriminants(y=[0.25, -0.5], **values)[1] == near(np.log(0.4) + density)
    batch = values | {"m1": [[1, 1], [1, 1], [9, 9]]}
    assert classifier.decide(y=[0.25, -0.5], **batch).tolist() == [1, 1, 2]
    with pytest.raises(bk.DataError, match="y, C1 must be positive definite"):
        classifier.decide(y=[0, 0], **values | {"C1": [[1, 2], [2, 1]]})


def test_published_bayes_errors_of_normal_vectors():
    mean = [3.86, 3.1, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01]
    spread = np.diag([8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73])
    two = BayesClassifier(VECTORS)
    assert two.error_probability(m1=np.zeros(8), C1=np.eye(8), m2=mean, C2=spread) == near(
        0.0180063006570387, 1e-7
    )
    plane = {"m1": [3, 6], "C1": np.diag([0.5, 2]), "m2": [3, -2], "C2": 2 * np.eye(2)}
    assert two.error_probability(**plane) == near(0.00207316228118631, 1e-7)


def test_four_quadrants_in_a_larger_space():
    corners = {(a, b): f"y[i] ~ MultivariateNormal([{a}, {b}, 5], eye(3))" for a in (-1, 1) for b in (-1, 1)}
    classifier = BayesClassifier(corners)
    assert classifier.error_probability(N=4) == near(1 - special.ndtr(2) ** 2, 1e-7)
    assert classifier.decide(y=[[1, -2, 0], [0, 1, 0]]) == (1, -1)


def test_simulation_agrees_with_the_error_of_three_normal_vectors():
    covariances = ["eye(2)", "[[2, 1], [1, 1]]", "[[0.01, 0], [0, 0.02]]"]
    classifier = BayesClassifier(
        {k: f"y ~ MultivariateNormal([{k}, 0], {c})" for k, c in enumerate(covariances)}
    )
    labels, data = classifier.sample(100_000, 3)
    error, estimate = classifier.error_probability(), classifier.simulated_error(100_000, 4)
    assert (classifier.decide(**data) != labels).mean() == pytest.approx(error, abs=0.005)
    assert estimate.value == pytest.approx(error, abs=4 * estimate.standard_error)


def test_an_error_that_cannot_be_vouched_for_is_refused():
    classifier = BayesClassifier({k: f"x[i] ~ Cauchy({k}, 1)" for k in range(3)})
    with pytest.raises(bk.ConvergenceError, match="simulated_error"):
        classifier.error_probability(N=4)


def test_mistakes_in_a_classifier_are_named():
    with pytest.raises(bk.ModelError, match="two classes or more"):
        BayesClassifier({"a": "y ~ Normal(0, 1)"})
    with pytest.raises(bk.ModelError, match="there is no class 'c'"):
        BayesClassifier({"a": "y ~ Normal(0, 1)", "b": "y ~ Normal(1, 1)"}, {"a": 0.5, "c": 0.5})
    with pytest.raises(bk.DataError, match="total one"):
        NORMALS.decide(y=0, p=1.5, m1=0, m2=1, v1=1, v2=1)
