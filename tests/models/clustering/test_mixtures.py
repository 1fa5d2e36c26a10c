import numpy as np
import pytest
from helpers import blobs
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import sketchlearn as sl
from sketchlearn.models.clustering.mixture import best_mixture
from sketchlearn.models.space import Points
from sketchlearn.points.gaussians import Gaussians, expectation_maximisation
from sketchlearn.points.merging import merged


def with_gaps(rows, share, rng):
    return np.where(rng.random(rows.shape) < share, np.nan, rows)


def random_mixture(rng, count, width):
    roots = rng.normal(size=(count, width, width))
    covariances = roots @ roots.transpose(0, 2, 1) + 0.1 * np.eye(width)
    return Gaussians(rng.dirichlet(np.ones(count)), rng.normal(size=(count, width)), covariances)


@pytest.mark.parametrize("diagonal", [False, True])
def test_the_density_of_a_row_with_gaps_is_the_marginal_one(rng, diagonal):
    mixture = random_mixture(rng, 3, 4)
    if diagonal:
        mixture = Gaussians(mixture.weights, mixture.means, mixture.covariances.diagonal(0, 1, 2))
    rows = np.r_[with_gaps(rng.normal(size=(40, 4)), 0.4, rng), np.full((1, 4), np.nan)]
    for row, found in zip(rows, mixture.log_joint(rows).T, strict=True):
        seen = ~np.isnan(row)
        logs = [
            multivariate_normal(mean[seen], matrix[np.ix_(seen, seen)]).logpdf(row[seen])
            for mean, matrix in zip(mixture.means, mixture.matrices, strict=True)
            if seen.any()
        ]
        assert found == pytest.approx(np.log(mixture.weights) + (logs or 0))


def test_gaps_leave_the_mean_anomaly_score_as_it_was(rng):
    mixture = random_mixture(rng, 1, 3)
    mixture = Gaussians(mixture.weights, mixture.means, 1e6 * mixture.covariances)
    entropy = multivariate_normal(cov=mixture.covariances[0]).entropy()
    rows = with_gaps(mixture.sample(20_000, rng)[0], 0.5, rng)
    assert mixture.surprise(rows).mean() == pytest.approx(entropy, abs=0.03)


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_em_with_gaps_recovers_the_covariance(rng, kind):
    rows = rng.multivariate_normal([5, 0, 0], [[1, 0.8, 0], [0.8, 1, 0.3], [0, 0.3, 2]], 20_000)
    shape = np.eye(3) if kind == "full" else np.ones(3)
    start, gappy = Gaussians(np.ones(1), np.zeros((1, 3)), shape[None]), with_gaps(rows, 0.3, rng)
    found, _ = expectation_maximisation(gappy, np.ones(len(rows)), start, kind, np.zeros(3), 60, 0)
    wanted = np.cov(rows.T) if kind == "full" else rows.var(axis=0)
    np.testing.assert_allclose(found.covariances[0], wanted, atol=0.04)


def test_merging_keeps_the_moments_and_joins_what_is_thin_alike():
    means = np.array([[-3.0, 0], [3, 0], [-3, 1], [3, 1]])
    found = merged(Gaussians(np.full(4, 0.25), means, np.tile([1, 1e-4], (4, 1))), 2)
    assert sorted(found.means.tolist()) == [[0, 0], [0, 1]]
    np.testing.assert_allclose(found.covariances, [np.diag([10, 1e-4])] * 2)


def test_a_mixture_leaves_missing_cells_out(rng):
    rows = 10 * blobs(6000, count=3)[0]
    gappy = with_gaps(rows, 0.2, rng)
    model, peer = sl.GaussianMixture(3).fit(gappy), GaussianMixture(3, random_state=0).fit(rows)
    assert model.score(rows) > peer.score(rows) - 0.1 and model.verdict_ == "good"
    assert model.model_.log_likelihood == pytest.approx(model.score(gappy), abs=0.15)
    model.save("model.json")
    np.testing.assert_allclose(
        sl.load("model.json").score_samples(gappy), model.score_samples(gappy)
    )
    assert model.predict_proba(np.full((1, 3), np.nan))[0] == pytest.approx(model.weights_)
    single = sl.GaussianMixture(1).fit(gappy).covariances_[0]
    np.testing.assert_allclose(single.diagonal(), rows.var(axis=0), rtol=0.06)


def test_piles_of_zeros_do_not_fool_a_mixture(rng):
    rows = rng.lognormal(size=(8000, 4)) * (rng.random((8000, 4)) < [0.2, 0.3, 0.5, 0.4])
    rows /= rows.std(axis=0)
    model = sl.GaussianMixture(6).fit(rows)
    single, best = (GaussianMixture(k, random_state=0).fit(rows).score(rows) for k in (1, 6))
    assert model.score(rows) - single > 0.9 * (best - single)
    assert model.model_.log_likelihood == pytest.approx(model.score(rows), abs=0.8)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_reg_covar_is_scikit_learns(kind):
    rows = blobs(count=2, gap=20)[0] * [1, 2, 3]
    sketch = sl.sketch(rows, size=256)
    for count in (1, 2):
        options = {"covariance_type": kind, "reg_covar": 5.0, "random_state": 0}
        ours = sl.GaussianMixture(count, **options).fit_sketch(sketch)
        peer = GaussianMixture(count, **options).fit(rows)
        assert ours.score(rows) == pytest.approx(peer.score(rows), abs=0.02)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf, "1"])
def test_a_bad_reg_covar_is_refused(bad):
    with pytest.raises(sl.InputError, match="reg_covar"):
        sl.GaussianMixture(reg_covar=bad).fit(blobs()[0])


def test_full_covariances_find_rows_that_obey_an_exact_relation(rng):
    rows = rng.normal(size=(20_000, 4))
    rows[:, 2] = (
        rows[:, 0] + rows[:, 1] + 0.2 * rng.choice([-1, 0, 1], len(rows), p=[0.2, 0.6, 0.2])
    )
    model = sl.GaussianMixture(3).fit(rows)
    relation = np.array([1, 1, -1, 0])
    assert relation @ model.covariances_[0] @ relation < 3e-5
    assert model.weights_[0] == pytest.approx(0.6, abs=0.03)


def test_a_component_on_a_few_of_the_rough_points_survives(rng):
    rows = np.r_[rng.normal(size=(300, 2)), rng.normal(8, size=(300, 2))]
    weights = np.full(600, 1 / 600)
    fine = Points(rows, weights, 300)
    # The rough points have a tight far group that the fine ones lack.
    stray = np.r_[rng.normal(20, 1e-3, size=(5, 2)), rows[5:]]
    rough = Points(stray, weights, 300)
    covariances = np.eye(2) * np.array([1, 1, 1e-6])[:, None, None]
    start = Gaussians(np.ones(3) / 3, np.array([[0.0, 0], [8, 8], [20, 20]]), covariances)
    other = Gaussians(start.weights, np.array([[0.0, 0], [8, 8], [14, 14]]), covariances + 99)
    found = best_mixture(rough, fine, 3, "full", np.full(2, 1e-6), [start, other], rng)
    assert len(found.weights) == 3


@pytest.mark.parametrize("seed", range(3))
def test_a_few_stray_rows_do_not_move_thin_components_off_their_sheet(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(30_000, 4))
    rows[:, 0] = (
        rows[:, 1] + rows[:, 2] + np.where(rng.random(30_000) < 0.03, rng.exponential(2, 30_000), 0)
    )
    model = sl.GaussianMixture(3, random_state=seed).fit(rows)
    assert abs(model.means_[model.weights_.argmax()] @ [1, -1, -1, 0]) < 1e-3
