import numpy as np
import pytest
from helpers import blobs, cost_ratio
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import sketchlearn as sl
from sketchlearn.decoding.density.source import DensitySource
from sketchlearn.decoding.source import Purpose
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.clustering.kmeans import fit_kmeans
from sketchlearn.models.clustering.mixture import fit_mixture
from sketchlearn.models.prediction.conditional import fit_conditional


def source_of(rows, chosen, rng):
    subset = Subset.of(sl.sketch(rows, size=1024), [f"x{index}" for index in chosen])
    return DensitySource(subset, Purpose("kmeans", gaussians=12), rng)


@pytest.mark.parametrize(
    ("width", "chosen"), [(5, [3, 0]), (5, [2]), (50, [41, 7, 20]), (50, list(range(49, 9, -1)))]
)
def test_models_of_chosen_columns_match_those_of_their_rows(rng, width, chosen):
    rows = blobs(width=width, gap=6 * width**0.5)[0]
    source, rows = source_of(rows, chosen, rng), rows[:, chosen]
    density, model = source.density, fit_kmeans(source, 4, rng)
    assert model.columns == tuple(f"x{index}" for index in chosen)
    assert cost_ratio(rows, model.centers) < 1.03
    single = fit_mixture(source, 1, "full", None, rng).mixture
    np.testing.assert_allclose(single.covariances[0], np.cov(rows.T, bias=True), atol=1e-3)
    np.testing.assert_allclose(density.sample(5000, rng).std(axis=0), rows.std(axis=0), rtol=0.1)
    if len(chosen) > 1:
        inputs, target = rows[:, 1:], rows[:, 0]
        neighbours = cross_val_predict(KNeighborsRegressor(30), inputs, target)
        predicted = fit_conditional(source.subset, model.columns[0], rng).predict(inputs)
        assert np.std(predicted - target) < 1.05 * np.std(neighbours - target)


def test_a_chosen_column_that_a_wide_sketch_does_not_follow_gets_a_poor_verdict(rng):
    rows = rng.normal(size=(3000, 100)) @ rng.normal(size=(100, 100))
    rows[:, 0] = rng.choice([-0.1, 0.1], len(rows))
    verdict = fit_kmeans(source_of(rows, [0], rng), 2, rng).verdict
    assert "by themselves" in str(verdict)
