import pytest
from scipy import stats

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
