import numpy as np
import pytest
from scipy import stats
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.mixture import GaussianMixture

import sketchlearn as sl
from sketchlearn import features, metrics

W = features.gaussian(2, 60, 1.5)
MAPS = [features.Fourier(W, 2), features.Quantised(W), features.Quadratic(W), None]


@pytest.mark.parametrize("made", MAPS, ids=["fourier", "quantised", "quadratic", "default"])
@pytest.mark.parametrize("spread", [0, 0.6], ids=["Diracs", "Gaussians"])
def test_a_closed_form_sketch_matches_monte_carlo(rng, made, spread):
    means, roots = rng.normal(size=(2, 2)), spread * rng.normal(size=(2, 2, 2))
    labels = np.repeat([0, 1], [60_000, 140_000])
    rows = means[labels] + np.einsum("nij,nj->ni", roots[labels], rng.normal(size=(200_000, 2)))
    sketch = sl.sketch(rows, features=made, size=None if made else 64)
    model = ([0.3, 0.7], means, roots @ roots.transpose(0, 2, 1))[: 3 if spread else 2]
    assert metrics.sketch_mmd(sketch, model) < (0.01 if spread else 1e-4)


def test_mmd_exactly_and_from_sketches(rng):
    a, b = rng.normal(size=(300, 2)), rng.normal(1, 1, size=(200, 2))
    square = sum(
        s * rbf_kernel(x, y, gamma=1 / 8).mean() for s, x, y in ((1, a, a), (1, b, b), (-2, a, b))
    )
    assert metrics.mmd(a, b, 2.0) == pytest.approx(square**0.5)
    made = features.Fourier(features.gaussian(2, 20_000, 2.0))
    assert metrics.sketch_mmd(*(sl.sketch(x, features=made) for x in (a, b))) == pytest.approx(
        square**0.5, rel=0.02
    )


def test_wasserstein_in_one_dimension(rng):
    a, b, weights = rng.normal(size=90), rng.exponential(size=70), rng.random(90)
    assert metrics.wasserstein(a, b, 1, weights) == pytest.approx(
        stats.wasserstein_distance(a, b, weights)
    )


def test_total_variation_between_shifted_gaussians(rng):
    rows = stats.zscore(rng.normal(size=(99, 1)))
    found = metrics.total_variation(
        sl.GaussianMixture(size=8).fit(rows), GaussianMixture().fit(rows + 1)
    )
    assert found == pytest.approx(2 * stats.norm.cdf(0.5) - 1, abs=0.005)
