import itertools
import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.random_projection import johnson_lindenstrauss_min_dim

import sketchlearn as sl
from sketchlearn import features, guarantees, sensing
from sketchlearn.guarantees import isometry


def gaussian(rng, count, width):
    return rng.normal(size=(count, width)) / count**0.5


def extremes(A, size):
    values = [
        np.linalg.svd(A[:, s], compute_uv=False) ** 2
        for s in itertools.combinations(range(A.shape[1]), size)
    ]
    return np.min(values), np.max(values)


def brute_rip(A, size):
    return np.abs(np.subtract(extremes(A, size), 1)).max()


def test_the_jl_dimension_is_the_least_that_the_union_bound_allows():
    count = guarantees.jl_dimension(300, 0.3, 0.5)
    risks = [
        300 * 299 / 2 * (stats.chi2.cdf(0.7 * k, k) + stats.chi2.sf(1.3 * k, k))
        for k in (count - 1, count)
    ]
    assert risks[0] > 0.5 >= risks[1] and count < johnson_lindenstrauss_min_dim(300, eps=0.3)
    assert pickle.loads(pickle.dumps(count)).kind == "upper bound"


CASES = {
    "points": (
        lambda *e: guarantees.jl_dimension(8, *e),
        lambda A: np.abs(pdist(A.T) ** 2 / 2 - 1).max(),
    ),
    "subspace": (lambda *e: guarantees.subspace_dimension(8, *e), lambda A: brute_rip(A, 8)),
    "sparse": (lambda *e: guarantees.sparse_dimension(8, 1, *e), lambda A: brute_rip(A, 2)),
    # The differences of 2 × 4 matrices of rank 1 fill the whole space.
    "low rank": (
        lambda *e: guarantees.low_rank_dimension((2, 4), 1, *e),
        lambda A: brute_rip(A, 8),
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_each_bound_fails_no_more_often_than_it_states(rng, kind):
    bound, distortion = CASES[kind]
    count = bound(0.5, 0.3)
    assert np.mean([distortion(gaussian(rng, count, 8)) > 0.5 for _ in range(300)]) <= 0.3
    assert np.mean([distortion(gaussian(rng, count // 12, 8)) > 0.5 for _ in range(50)]) > 0.3


def test_thresholds_match_monte_carlo_distances_to_the_subdifferential(rng):
    g, taus = rng.normal(size=(300, 30, 40)), np.linspace(0, 9, 200)
    flat, rest = np.abs(g.reshape(300, -1)), np.linalg.svd(g[:, 3:, 3:], compute_uv=False)
    sparse = min(
        100 * (1 + t**2) + np.sum(np.maximum(flat[:, 100:] - t, 0) ** 2) / 300 for t in taus[:60]
    )
    low_rank = min(3 * 67 + 3 * t**2 + np.sum(np.maximum(rest - t, 0) ** 2) / 300 for t in taus)
    assert guarantees.sparse_threshold(1200, 100) == pytest.approx(sparse, rel=0.01)
    assert guarantees.low_rank_threshold((30, 40), 3) == pytest.approx(low_rank, rel=0.01)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
@pytest.mark.parametrize("imaginary", [0, 1j])
def test_rip_intervals_hold_the_brute_force_constant(rng, monkeypatch, size, imaginary):
    A = gaussian(rng, 9, 12) + imaginary * gaussian(rng, 9, 12)
    truths = {
        guarantees.rip_constant: brute_rip(A, size),
        guarantees.lower_rip_constant: extremes(A, size)[0] ** -0.5,
    }
    for function, truth in truths.items():
        found = function(A, size)
        assert found.kind == "exact" and found.lower == found.upper == pytest.approx(truth)
    monkeypatch.setattr(isometry, "MOST_WORK", 0)
    for function, truth in truths.items():
        found = function(A, size)
        assert 0.5 * truth < found.lower <= truth + 1e-9 and truth <= found.upper + 1e-9
        assert size < 3 or (found.lower.kind, found.upper.kind) == ("lower bound", "upper bound")


def test_a_subspace_is_exact(rng):
    A, mixing = gaussian(rng, 20, 30), rng.normal(size=(4, 4))
    assert guarantees.rip_constant(A, subspace=np.eye(30, 4) @ mixing).upper == pytest.approx(
        brute_rip(A[:, :4], 4)
    )


def test_the_error_bounds_hold_for_their_decoders(rng):
    for _ in range(30):
        x, noise = np.r_[rng.normal(size=2), 0.02 * rng.normal(size=8)], 0.01 * rng.normal(size=200)
        A, eta = gaussian(rng, 7, 10), np.linalg.norm(noise[:7])
        error = np.linalg.norm(sensing.exhaustive(A, A @ x + noise[:7], 2).x - x)
        assert error <= guarantees.instance_optimality_bound(A, x, 2, eta) < np.inf
        assert guarantees.basis_pursuit_bound(A, x, 2) == np.inf
        A, eta = gaussian(rng, 200, 10), np.linalg.norm(noise)
        error = np.linalg.norm(sensing.basis_pursuit(A, A @ x + noise, eta).x - x)
        assert error <= guarantees.basis_pursuit_bound(A, x, 2, eta) < np.inf


@pytest.mark.parametrize("variance", [0, 0.5])
def test_the_lower_rip_of_a_sketch_tends_to_one_and_is_only_an_estimate(variance):
    small, large = (
        guarantees.sketch_lower_rip(
            features.Fourier(features.gaussian(2, size, 1.0)),
            3,
            1.0,
            variance=variance,
            n_pairs=200,
        )
        for size in (4, 4000)
    )
    assert 1 < large < 1.1 and small > 2 and large.kind == "estimate"


def test_the_command(cli):
    assert cli.json("bound points --count 300 --distortion 0.3")[
        "measurements"
    ] == sl.guarantees.jl_dimension(300, 0.3)
    for line in (
        "subspace --dimension 5",
        "sparse --dimension 1000000 --sparsity 500",
        "low-rank --rows 90 --columns 50 --rank 2",
    ):
        result = cli.json(f"bound {line}")
        assert result["practical"] < result["measurements"] and "upper bound" in cli(
            f"bound {line}"
        )
    assert "between 0 and 1" in cli.refuses("bound points --count 9 --distortion 2")
