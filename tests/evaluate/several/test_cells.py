import numpy as np
import pytest
from scipy import special, stats

import bayeskit as bk


def test_counts_update_a_dirichlet_prior():
    post = bk.Model("p ~ Dirichlet(alpha); y ~ Multinomial(n, p)").posterior(
        alpha=[1, 2, 1], y=[3, 5, 12], n=20
    )
    law = stats.dirichlet([4, 7, 13])
    np.testing.assert_allclose(post.mean(), law.mean())
    assert post.pdf([0.2, 0.3, 0.5]) == pytest.approx(law.pdf([0.2, 0.3, 0.5]))
    np.testing.assert_allclose(post.cov(), law.cov())
    np.testing.assert_allclose(post.mode(), np.array([3, 6, 12]) / 21)
    shares = np.array([3, 6, 12]) / 21
    np.testing.assert_allclose(post.laplace().cov, (np.diag(shares) - np.outer(shares, shares)) / 21)
    np.testing.assert_allclose(post.sample(10_000, 1).mean(axis=0), law.mean(), atol=0.004)
    assert post["p[2]"].median() == pytest.approx(stats.beta(7, 17).median())
    assert post.probability("p[1] < p[2]") == pytest.approx(special.betainc(4, 7, 0.5), rel=1e-8)
    assert post.log_evidence() == pytest.approx(stats.dirichlet_multinomial([1, 2, 1], 20).logpmf([3, 5, 12]))


def test_categories_are_counted_from_one():
    model = bk.Model("p ~ Dirichlet([1, 1, 1]); c[i] ~ Categorical(p)")
    np.testing.assert_allclose(
        model.posterior(c=[[1, 3, 3], [2, 2, 2]]).mean(), np.array([[2, 1, 3], [1, 4, 1]]) / 6
    )
    with pytest.raises(bk.DataError, match=r"c\[0\] = 0"):
        model.posterior(c=[0, 1, 2])


def test_cells_that_depend_on_one_unknown_give_the_linkage_estimate():
    model = bk.Model("t ~ Uniform(0, 1); c ~ Multinomial(n, [(2 + t)/4, (1 - t)/4, (1 - t)/4, t/4])")
    post = model.posterior(c=[125, 18, 20, 34], n=197)
    assert (post.mean(), post.mode()) == pytest.approx((0.622806131910731, (15 + 53809**0.5) / 394), rel=1e-9)
