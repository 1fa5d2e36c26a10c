"""Each correction, against what it promises to make exact."""

import numpy as np
import pytest

import sketchlearn as sl
from sketchlearn.decoding.corrections import (
    apportioned,
    match_histogram,
    match_moments,
    match_relations,
    pair_margin,
    rake,
)
from sketchlearn.decoding.density.source import DensitySource
from sketchlearn.decoding.source import Purpose
from sketchlearn.decoding.subset import Subset
from sketchlearn.models.space import table_misfit
from sketchlearn.summaries.moments import Moments
from sketchlearn.tables.batch import Batch


def test_apportioned_counts_are_within_one_of_their_shares_and_unbiased(rng):
    shares = rng.dirichlet(np.ones(7))
    counts = apportioned(np.tile(shares, (4000, 1)), 10, rng)
    assert (counts.sum(axis=1) == 10).all() and np.abs(counts - 10 * shares).max() < 1
    assert counts.mean(axis=0) == pytest.approx(10 * shares, abs=0.03)


def test_raking_to_two_margins_gives_their_product(rng):
    down, across = np.divmod(np.arange(12), 4)
    rows, columns = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(4))
    raked = rake(np.full(12, 5.0), [(down, rows), (across, columns)])
    assert raked == pytest.approx(60 * np.outer(rows, columns).ravel())


def test_matching_a_histogram_keeps_ranks_and_gaps_and_gives_the_quantiles(rng):
    real, cells = rng.exponential(size=20_000), rng.normal(size=5000)
    cells[:100] = np.nan
    column = sl.sketch({"x": real}, size=16).profile["x"]
    matched = match_histogram(cells, np.ones(5000), column, rng)
    assert np.isnan(matched[:100]).all()
    assert (np.diff(matched[100:][cells[100:].argsort()]) >= 0).all()
    levels = [0.1, 0.5, 0.9]
    assert np.nanquantile(matched, levels) == pytest.approx(np.quantile(real, levels), rel=0.02)


def test_matched_moments_are_exact(rng):
    rows, weights = rng.exponential(size=(500, 2)), rng.random(500)
    mean, covariance = np.array([3.0, -1.0]), np.array([[4, 1.5], [1.5, 1.0]])
    matched = match_moments(rows, weights, mean, covariance, rng)
    assert np.average(matched, axis=0, weights=weights) == pytest.approx(mean)
    assert np.cov(matched.T, aweights=weights, ddof=0) == pytest.approx(covariance)


def test_the_rows_themselves_fall_in_the_bins_that_counted_them(rng):
    rows = rng.normal(size=(3000, 2)).round(2) / 3
    profile = sl.sketch(rows, size=32).profile
    bins = [
        profile.nearest_bins(name)(cells) for name, cells in zip(["x0", "x1"], rows.T, strict=True)
    ]
    entries, wanted = pair_margin(*bins, profile.pairs.table("x0", "x1"))
    np.testing.assert_array_equal(np.bincount(entries, minlength=len(wanted)), wanted)


def test_the_pair_tables_notice_a_wrong_dependence(rng):
    rows = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 40_000)
    subset, even = Subset.of(sl.sketch(rows[:20_000], size=64)), np.ones(20_000)
    assert table_misfit(Batch.of_numbers(rows[20_000:], even), subset) < 0.005
    assert table_misfit(Batch.of_numbers(rng.normal(size=(20_000, 2)), even), subset) > 0.05


def drawn(rows, rng):
    source = DensitySource(Subset.of(sl.sketch(rows, size=256)), Purpose("kmeans", 8), rng)
    return source.draw(6000, rng, 0)


def test_far_rows_keep_their_exact_weight(rng):
    rows = drawn(
        np.r_[rng.lognormal(0, 0.3, (20_000, 3)), [[60, 1, 1], [1, 40, 1], [1, 1, 30]]], rng
    )
    assert rows.weights[rows.numbers.max(axis=1) > 15].sum() == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("top", [1.1, 1.2, 1.3, 1.7])
def test_a_pile_at_the_end_of_a_column_keeps_its_weight(rng, top):
    real = rng.normal(0.3, 1, (5000, 3)).clip(-top, top)
    rows = drawn(real, rng)
    piled = rows.weights @ np.isclose(np.abs(rows.numbers), top)
    assert piled == pytest.approx((np.abs(real) == top).sum(axis=0), abs=50)


def test_only_a_relation_that_every_row_keeps_is_restored(rng):
    a, b, c = rng.normal(size=(3, 500))
    rows = np.c_[a, b, a + b, c, c]
    far = np.r_[rows, [[50, 1, 51, 0, 1e6]]]  # this breaks only the copy
    ordinary, moments = (Moments.of(own.T, None) for own in (rows, far))
    centres = rng.normal(size=(4, 5))
    moved = match_relations(centres, moments, ordinary)
    assert moved[:, 2] == pytest.approx(moved[:, 0] + moved[:, 1], abs=1e-6)
    assert moved[:, 3:] == pytest.approx(centres[:, 3:], abs=1e-6)
