import numpy as np
import pytest
from helpers import blobs, frame
from scipy.stats import ks_2samp, multivariate_normal
from sklearn import datasets, decomposition, linear_model, mixture

import sketchlearn as sl
from sketchlearn.base import limits


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_mixtures_are_as_likely_as_em(rng, kind):
    rows = blobs(4000, count=3)[0] @ (np.eye(3) + 0.3 * rng.normal(size=(3, 3)))
    ours = sl.GaussianMixture(3, covariance_type=kind, size=512).fit(rows)
    peer = mixture.GaussianMixture(3, covariance_type=kind, random_state=0, n_init=3).fit(rows)
    assert ours.score(rows) > peer.score(rows) - 0.03 and ours.verdict_ == "good"
    assert ours.covariances_.shape == peer.covariances_.shape
    assert ours.bic(rows) == pytest.approx(peer.bic(rows), rel=0.01)


def test_a_mixture_scores_and_samples_its_own_density():
    rows = blobs(count=2, gap=3)[0]
    model = sl.GaussianMixture(2, size=256).fit(rows)
    parts = zip(model.weights_, model.means_, model.covariances_, strict=True)
    joint = np.array([w * multivariate_normal(m, c).pdf(rows) for w, m, c in parts])
    np.testing.assert_allclose(model.score_samples(rows), np.log(joint.sum(axis=0)))
    np.testing.assert_allclose(model.predict_proba(rows), (joint / joint.sum(axis=0)).T)
    np.testing.assert_allclose(np.cov(model.sample(50_000)[0].T), np.cov(rows.T), atol=0.15)


@pytest.fixture
def offset_rows(rng):
    return (rng.normal(size=(5000, 6)) @ rng.normal(size=(6, 6)) + 1e5).astype(np.float32)


def test_pca_is_exact_for_float32_with_an_offset(offset_rows):
    ours = sl.PCA(4).fit_sketch(sl.sketch(offset_rows, size=16))
    peer = decomposition.PCA(4, svd_solver="full").fit(offset_rows.astype(float))
    for name in ("mean_", "components_", "explained_variance_", "explained_variance_ratio_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), rtol=1e-7)


@pytest.mark.parametrize("alpha", [0, 300.0])
def test_linear_regression_is_exact_for_float32_with_an_offset(offset_rows, alpha):
    ours = sl.Regressor(alpha=alpha).fit_sketch(sl.sketch(frame(offset_rows), size=16), target="a")
    rows = offset_rows.astype(float)
    peer = linear_model.Ridge(alpha, solver="svd").fit(rows[:, 1:], rows[:, 0])
    np.testing.assert_allclose(ours.coef_, peer.coef_, rtol=1e-7)
    assert ours.intercept_ == pytest.approx(peer.intercept_, rel=1e-7)


def test_duplicated_columns_share_their_coefficient(rng):
    x = rng.normal(size=100)
    assert sl.Regressor().fit(np.c_[x, x, np.ones(100)], 4 * x).coef_ == pytest.approx([2, 2, 0])


def test_past_the_covariance_limit_pca_works_and_regression_says_why_not(rng):
    width = limits.COVARIANCE_WIDTH + 1
    rows = rng.normal(size=(300, 3)) @ rng.normal(size=(3, width)) + 0.1 * rng.normal(
        size=(300, width)
    )
    sketch = sl.sketch(rows, size=64)
    captured = sl.PCA(3).fit_sketch(sketch).transform(rows).var(axis=0).sum()
    assert captured > 0.999 * decomposition.PCA(3).fit_transform(rows).var(axis=0).sum()
    with pytest.raises(sl.InputError, match="2,048 columns"):
        sl.Regressor().fit_sketch(sketch, target=0)


def test_mixture_regression_follows_a_curve(rng):
    x = rng.uniform(-3, 3, (6000, 1))
    model = sl.Regressor("mixture", size=512).fit(
        x, np.sin(2 * x[:, 0]) + 0.1 * rng.normal(size=6000)
    )
    assert model.score(x, np.sin(2 * x[:, 0])) > 0.98 and model.verdict_ == "good"


def test_the_classifier_separates_rings_and_is_calibrated(rng):
    rows, labels = datasets.make_circles(4000, noise=0.08, factor=0.5, random_state=0)
    assert sl.Classifier(size=256).fit(rows, labels).score(rows, labels) > 0.99
    labels = rng.random(20_000) < 0.25
    model = sl.Classifier().fit_sketch(sl.sketch(rng.normal(2.0 * labels), by=labels, size=256))
    x = np.linspace(-1, 3, 9)
    bayes = 1 / (1 + 3 * np.exp(2 - 2 * x))
    assert model.classes_.tolist() == [False, True]
    np.testing.assert_allclose(model.predict_proba(x[:, None])[:, 1], bayes, atol=0.06)


def test_synthetic_rows_keep_ranges_whole_numbers_and_shapes(rng):
    rows = np.c_[rng.exponential(size=8000), rng.poisson(3, 8000), rng.random(8000) < 0.2]
    made = sl.sample(sl.sketch(rows, size=1024), 8000)
    assert (made >= rows.min(axis=0)).all() and (made <= rows.max(axis=0)).all()
    assert (made[:, 1:] % 1 == 0).all() and (made[:, 0] % 1 != 0).all()
    assert ks_2samp(rows, made).statistic.max() < 0.05


def compared(first, second, seed=0):
    sketch = sl.sketch(first, size=256, random_state=seed)
    return sl.compare(sketch, sl.sketch(second, like=sketch))


def test_compare_rarely_raises_a_false_alarm(rng):
    assert sum(compared(*rng.lognormal(size=(2, 1000, 2)), seed).changed for seed in range(20)) <= 1


def test_compare_sees_a_change_of_shape_and_names_the_column(rng):
    first, second = rng.normal(size=(2, 20_000, 3))
    second[:, 1] = rng.uniform(-(3**0.5), 3**0.5, 20_000)
    result = compared(first, second)
    assert result.changed and result.columns[0].column == "x1"


def test_compare_allows_for_a_basis_that_was_drawn_from_the_first_sample(rng):
    first, second = rng.normal(size=(2, 2000, 100))
    assert not compared(first, second).changed
    assert not compared(*rng.lognormal(0, 1, (2, 2000, 1)) * [first, second]).changed
    first, second = rng.normal(size=(2, 20_000, 50))
    assert compared(first, (second + 0.6 * rng.normal(size=(20_000, 1))) / 1.36**0.5).changed
