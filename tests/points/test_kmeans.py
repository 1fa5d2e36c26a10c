import numpy as np
import pytest
from helpers import blobs, cost_ratio, farthest

from sketchlearn.points.kmeans import Cloud, cluster
from sketchlearn.points.raking import raked, scaled_to_margins


def test_seeds_are_the_distinct_points_that_have_weight(rng):
    points = np.array([[0.0, 0], [0, 0], [1, 0], [5, 5], [1e30, 0], [9, 9]])
    seeds = Cloud(points, np.array([1.0, 1, 1, 1, 1e-9, 0])).seeds(6, rng)
    assert sorted(seeds.tolist()) == [[0, 0], [1, 0], [5, 5], [1e30, 0]]


def test_a_seed_is_the_better_of_two_draws_in_proportion_to_their_cost(rng):
    cloud, start = Cloud(np.array([[-1.0], [2.0]]), np.ones(2)), np.zeros((1, 1))
    added = [cloud.extend(start, 2, rng)[1, 0] for _ in range(4000)]
    assert added.count(-1) / 4000 == pytest.approx((1 / 5) ** 2, abs=0.01)


def test_the_search_finds_every_one_of_many_clusters(rng):
    rows, _, centres = blobs(3000, 2, 30)
    cloud = Cloud(rows, np.ones(len(rows)))
    found = cluster(cloud, cloud, 30, rng)
    assert farthest(found, centres) < 0.5 and cost_ratio(rows, found) < 1.001


def test_raking_meets_the_margins_and_keeps_the_odds_ratios(rng):
    tables, wanted = 0.2 + rng.random((2, 5, 3, 4))
    found = scaled_to_margins(tables, wanted.sum(axis=2), wanted.sum(axis=1))
    for axis in (1, 2):
        np.testing.assert_allclose(found.sum(axis), wanted.sum(axis))
    np.testing.assert_allclose(np.diff(np.diff(np.log(found / tables)), axis=1), 0, atol=1e-12)
    one = raked(tables[0], wanted[0].sum(axis=1), wanted[0].sum(axis=0))
    np.testing.assert_allclose(one, found[0])
