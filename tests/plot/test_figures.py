from statistics import NormalDist

import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from scipy import stats

import bayeskit as bk
from bayeskit import plot

PETS = {"cat": "y ~ Normal(1, 1)", "dog": "y ~ Normal(-1, 1)"}


@pytest.fixture
def ax():
    return Figure().subplots()


def curve(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label)).get_data()


def stems(ax):
    return np.concatenate([dots.get_offsets() for dots in ax.collections if isinstance(dots, PathCollection)])


def area(path):
    x, y = path.vertices.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


def test_prior_likelihood_and_posterior_have_their_true_shapes(ax):
    assert plot.posterior(bk.Model("p ~ Beta(2, 5); y ~ Binomial(N, p)"), ax=ax, N=12, y=9) is ax
    for label, law in [("prior", stats.beta(2, 5)), ("posterior", stats.beta(11, 8))]:
        points, heights = curve(ax, label)
        assert heights == pytest.approx(law.pdf(points), rel=1e-8)
    points, heights = curve(ax, "likelihood")
    assert points[heights.argmax()] == pytest.approx(0.75, abs=0.005)
    assert curve(ax, "mean")[0][0] == pytest.approx(11 / 19)


def test_a_prior_typed_without_its_constant_is_normalised_and_a_flat_one_is_marked(ax):
    plot.posterior(bk.Model("r ~ Density(5*exp(-r), 0, oo); y ~ Poisson(r)"), ax=ax, y=2)
    points, heights = curve(ax, "prior")
    assert heights == pytest.approx(stats.expon.pdf(points))
    plot.posterior(bk.Model("m ~ Flat(); y ~ Normal(m, 1)"), ax=ax, y=2)
    assert np.ptp(curve(ax, "prior (improper")[1]) == 0


def test_masses_are_stems(ax):
    plot.posterior(bk.Model("k ~ Binomial(3, 1/2)"), ax=ax)
    assert stems(ax).tolist() == [[k, pytest.approx(mass / 8)] for k, mass in enumerate([1, 3, 3, 1])]


def test_a_pole_does_not_flatten_the_rest(ax):
    plot.posterior(bk.Model("p ~ Beta(1/10, 1/10)"), ax=ax)
    assert ax.get_ylim()[1] < 5


def test_a_batch_is_refused(ax):
    with pytest.raises(bk.DataError, match="one problem"):
        plot.posterior(bk.Model("p ~ Beta(a, 2)"), ax=ax, a=[1, 2])


def test_sharpening_uses_the_first_observations(ax):
    plot.sharpening(bk.Model("m ~ Flat(); x[i] ~ Normal(m, 1)"), [1, 4], ax=ax, x=[2, 0, 0, 0, 9])
    for label, law in [("N = 1", stats.norm(2, 1)), ("N = 4", stats.norm(0.5, 0.5))]:
        points, heights = curve(ax, label)
        assert heights == pytest.approx(law.pdf(points))


def test_the_running_estimate_of_a_normal_mean_is_the_running_mean(ax):
    sizes, medians = curve(
        plot.running(bk.Model("m ~ Flat(); x[i] ~ Normal(m, 1)"), ax=ax, x=[2, 0, 7]), "median"
    )
    assert (list(sizes), list(medians)) == ([1, 2, 3], pytest.approx([2, 1, 3]))


def test_contours_of_a_round_normal_law_have_the_chi_square_radii(ax):
    plot.contours(
        bk.Model("a ~ Flat(); b ~ Flat(); x ~ Normal(a, 1); y ~ Normal(b, 1)"), "a", "b", ax=ax, x=0, y=0
    )
    radii = [np.median(np.hypot(*path.vertices.T)) for path in ax.collections[-1].get_paths()]
    assert radii == pytest.approx(stats.chi(2).ppf([0.99, 0.9, 0.5]), rel=0.01)


def test_a_loss_is_drawn_against_estimate_minus_truth(ax):
    points, heights = curve(plot.losses(bk.Linex(1), ax=ax), "Linex")
    assert heights == pytest.approx(np.expm1(points) - points)


def test_the_risk_of_the_sample_share_is_its_variance(ax):
    derived = bk.Model("p ~ Beta(2, 2); y ~ Binomial(N, p)").derive()
    points, heights = curve(plot.risk(derived, bk.Squared(), {"ML": "y/N"}, (0, 1), ax=ax, N=10), "ML")
    assert heights == pytest.approx(points * (1 - points) / 10)


def test_a_clipped_estimator_has_atoms_at_the_ends(ax):
    derived = bk.Model("A ~ Uniform(-1, 1); y ~ Normal(A, 1)").derive()
    plot.sampling_law(derived, "Max(-1, Min(1, y))", (-2, 2), ax=ax, A=0.5)
    assert dict(stems(ax).tolist()) == pytest.approx({-1: NormalDist().cdf(-1.5), 1: NormalDist().cdf(-0.5)})


def test_the_shaded_area_is_the_bayes_error(ax):
    plot.classes(bk.BayesClassifier(PETS), {"cat": [0.5, 1, 2]}, ax=ax)
    shaded = sum(area(path) for shading in ax.collections for path in shading.get_paths())
    assert shaded == pytest.approx(NormalDist().cdf(-1), rel=0.02)


def test_counts_are_classified_at_whole_numbers(ax):
    plot.classes(bk.BayesClassifier({"low": "y ~ Poisson(1)", "high": "y ~ Poisson(4)"}), ax=ax)
    points, heights = curve(ax, "low")
    assert heights == pytest.approx(stats.poisson(1).pmf(points) / 2)


def test_class_probabilities_are_logistic_for_equal_variances(ax):
    points, heights = curve(plot.class_probabilities(bk.BayesClassifier(PETS), ax=ax), "cat")
    assert heights == pytest.approx(1 / (1 + np.exp(-2 * points)))


def test_the_boundary_between_mirrored_classes_is_the_mirror(ax):
    plot.regions(bk.BayesClassifier({k: f"y ~ MultivariateNormal([{k}, 0], eye(2))" for k in (1, 3)}), ax=ax)
    assert ax.collections[0].get_paths()[0].vertices[:, 0] == pytest.approx(2, abs=1e-3)


def test_the_roc_of_two_exponentials_is_a_power(ax):
    test = bk.LikelihoodRatioTest("y ~ Exponential(rate=r)", "y ~ Exponential(rate=1)")
    sizes, powers = curve(plot.roc(test, ax=ax, r=3), "r = 3")
    assert powers == pytest.approx(sizes ** (1 / 3))


def test_a_label_is_never_read_as_mathematics(ax):
    laws = dict(zip([r"$\nosuch{$", "_hidden"], PETS.values(), strict=True))
    plot.classes(bk.BayesClassifier(laws), ax=ax).figure.draw_without_rendering()
    assert len(ax.get_legend().get_texts()) == 2


def test_listed_values_are_drawn_beside_their_frequencies(ax):
    laws = {"a": "y ~ Finite([0.5, 1.5], [1, 3])", "b": "y ~ Finite([0.5, 2.5], [1, 1])"}
    plot.evidence(bk.BayesClassifier(laws), [0.5, 0.5, 0.5, 2.5], ax=ax)
    assert dict(ax.lines[0].get_xydata().tolist()) == pytest.approx({0.5: 3 / 8, 1.5: 3 / 8, 2.5: 1 / 4})
    assert [bar.get_height() for bar in ax.patches] == [0.75, 0.25]


def test_classes_with_both_a_density_and_a_mass_are_refused(ax):
    laws = {k: f"y ~ Mixture([1, {k}], [PointMass(0), Exponential(rate=1)])" for k in (1, 2)}
    with pytest.raises(bk.ModelError, match="share no scale"):
        plot.classes(bk.BayesClassifier(laws), ax=ax)
