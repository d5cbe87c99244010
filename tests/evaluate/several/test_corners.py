import numpy as np
import pytest
from scipy import integrate, stats

import bayeskit as bk

EACH = stats.norm(0, 0.5**0.5)
HEIGHT = EACH.pdf(0.3) * EACH.pdf(0.2)


@pytest.mark.parametrize(
    ("part", "mass"),
    [
        ("(a - 0.3)^2 + (b - 0.2)^2 < 1e-6", stats.ncx2.cdf(2e-6, 2, 0.26)),
        ("abs(a - 0.3) + abs(b - 0.2) < 1e-3", 2e-6 * HEIGHT),
        ("Max(abs(a - 0.3), abs(b - 0.2)) < 1e-3", 4e-6 * HEIGHT),
        ("abs(a - 0.3 - b/100000) < 1e-4", 2e-4 * EACH.pdf(0.3)),
        ("a^2 + b^2 + 1 < cos(a)", 0),
    ],
)
def test_a_tiny_separate_part_of_an_event_is_counted(part, mass):
    model = bk.Model("a ~ Normal(0, 1); b ~ Normal(0, 1); y ~ Normal(a, 1); z ~ Normal(b, 1)")
    found = model.posterior(y=0, z=0).probability(f"a > 2 or {part}")
    assert found - EACH.sf(2) == pytest.approx(mass, rel=1e-5, abs=1e-12)


PAIR = "a ~ Normal(0, 1); b ~ Normal(0, 1); y ~ Normal(a, 1); z ~ Normal(b, 1)"
DISTANCE = "((a - 0.3)^2 + (b - 0.2)^2)"
DISC = stats.ncx2.cdf(2e-6, 2, 0.26)


@pytest.mark.parametrize(
    ("function", "mean"),
    [
        (f"sign(1e-6 - {DISTANCE})/2 + 1/2", DISC),
        (f"floor(1.000001/(1 + {DISTANCE}))", DISC),
        (f"Max(0, 1 - 1e6*{DISTANCE})", DISC / 2),
        (f"1e-8 + exp(-1e8*{DISTANCE})", 1e-8 + DISC / 100),
        (
            "logistic(1e6*(a - 0.3)) - logistic(1e6*(a - 0.3001)) + b^2",
            EACH.cdf(0.3001) - EACH.cdf(0.3) + 0.5,
        ),
        ("floor(a + b)", -0.5),
    ],
)
def test_a_narrow_feature_of_a_function_is_counted(function, mean):
    assert bk.Model(PAIR).posterior(y=0, z=0).expect(function) == pytest.approx(mean, rel=2e-6, abs=0)


def test_a_low_narrow_bump_of_a_density_is_counted():
    prior = "Mixture([1, 0.001], [Normal(0, 1), Normal(0.3, sd=1e-4)])"
    with bk.options(route="quadrature"):
        post = bk.Model(f"a ~ {prior}; b ~ Normal(0, 1); y ~ Normal(a + b, 1)").posterior(y=0)
    wide, narrow = stats.norm.pdf(0, 0, 3**0.5), 0.001 * stats.norm.pdf(0.3, 0, (2 + 1e-8) ** 0.5)
    assert post.mean()[0] == pytest.approx(0.3 * narrow / (wide + narrow), rel=1e-7)


def test_a_thin_slanting_part_is_found_in_every_slice_of_three_unknowns():
    post = bk.Model(f"{PAIR}; c ~ Normal(0, 1); w ~ Normal(c, 1)").posterior(y=0, z=0, w=0)
    slab = stats.norm.cdf(0.124) - stats.norm.cdf(0.122)
    assert post.probability("abs(a - b - 0.123) < 1e-3 and c > 0") == pytest.approx(slab / 2, rel=1e-8)


@pytest.mark.parametrize("narrow", ["Normal(m, sd=1e-5)", "Uniform(m - 1e-5, m + 1e-5)"])
def test_a_low_narrow_bump_from_each_observation_is_counted(narrow):
    # The narrow part holds at most one of the observations, and then fixes m at it.
    x, w = np.array([-1.3, 0.2, 0.71]), 1e-5

    def evidence(s):
        wide = stats.multivariate_normal(np.zeros(3), s**2 * np.eye(3) + 4).pdf(x)
        each = stats.norm.pdf(x[:, None], x, s)
        return wide + w * stats.norm.pdf(x, 0, 2) @ (each.prod(axis=0) / each.diagonal())

    law = f"Mixture([1, {w}], [Normal(m, sd=s), {narrow}])"
    post = bk.Model(f"m ~ Normal(0, sd=2); s ~ Uniform(1, 2); x[i] ~ {law}").posterior(x=x)
    expected = np.log(integrate.quad(evidence, 1, 2)[0] / (1 + w) ** 3)
    assert post.log_evidence() == pytest.approx(expected, abs=1e-8)


def test_faint_ridges_from_each_observation_are_refused():
    law = "Mixture([1, 1e-4], [Normal(a + b*t[i], 1), Normal(a + b*t[i], sd=1e-4)])"
    post = bk.Model(f"a ~ Normal(0, 1); b ~ Normal(0, 1); x[i] ~ {law}").posterior(x=[0, 1, 1], t=[0, 1, 2])
    with pytest.raises(bk.ConvergenceError, match="narrow ridge"):
        post.log_evidence()
