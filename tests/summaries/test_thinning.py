"""Thinned features, against the sums over every row."""

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cost_ratio, frame

import sketchlearn as sl

LONG = 1_200_000


def effective_rows(sketch, rows, weights=None, shell=0):
    """How many rows drawn at random would give the features as large an error as they have."""
    encoder, (part,) = sketch.encoder, (own for own in sketch.parts if own.shell == shell)
    exact = encoder.features_in(shell).summer()(encoder.latent(rows), weights)
    error = np.mean(np.abs(part.sums - exact) ** 2) / part.moments.weight**2
    assert error <= 1.5 * part.thinning_variance + 1e-12
    return 1 / (error + 1e-300)


@pytest.fixture(scope="module")
def rows():
    return blobs(LONG)[0]


@pytest.fixture(scope="module")
def long(rows):
    return sl.sketch(rows)


@pytest.mark.parametrize("order", ["random", "sorted", "alternating"])
def test_each_feature_keeps_enough_rows_in_any_order(rows, long, order):
    ranks = rows[:, 0].argsort()
    rows = {
        "random": rows,
        "sorted": rows[ranks],
        "alternating": rows[ranks.reshape(16, -1).T.ravel()],
    }[order]
    sketch = sl.sketch(rows, like=long)
    assert 100_000 < effective_rows(sketch, rows) < LONG
    assert sketch.covariance == pytest.approx(np.cov(rows.T, bias=True))


def test_a_short_input_and_given_features_are_summed_whole(rows, long):
    assert effective_rows(sl.sketch(rows[:100_000], like=long), rows[:100_000]) > 1e9
    given = sl.sketch(rows, features=sl.features.Fourier(sl.features.gaussian(3, 128, 1.0)))
    assert effective_rows(given, rows) > 1e9


def test_a_small_group_at_the_end_keeps_its_rows(rows):
    late = np.arange(LONG) >= LONG - 30_000
    sketch = sl.sketch(rows, by=np.where(late, "late", "early"), size=1024)
    assert effective_rows(sketch.group("late"), rows[late]) > 1e9
    assert 100_000 < effective_rows(sketch.group("early"), rows[~late]) < LONG


def test_rows_that_are_light_or_dropped_earn_no_thinning(rows, long):
    weights = np.where(np.arange(LONG) >= LONG - 20_000, 1.0, 1e-4)
    assert effective_rows(sl.sketch(rows, like=long, sample_weight=weights), rows, weights) > 1e6
    with pytest.warns(sl.InputWarning, match="dropped"):
        kept = sl.sketch(np.where(weights[:, None] < 1, np.nan, rows), like=long, missing="drop")
    assert effective_rows(kept, rows[-20_000:]) > 1e9


def test_a_repeated_row_and_far_rows_at_the_end_are_clustered_right(rows, rng):
    rows = rows.copy()
    rows[rng.random(LONG) < 0.3] = rows[0] + 5
    rows[-30:] += 3000
    sketch = sl.sketch(rows)
    assert effective_rows(sketch, rows[-30:], shell=sketch.parts[-1].shell) > 1e9
    centres = sl.KMeans(6).fit_sketch(sketch).cluster_centers_
    assert cost_ratio(np.r_[rows[:50_000], rows[-30:]], centres) < 1.02


def test_a_merged_shard_is_subtracted_without_a_trace(rows, tmp_path):
    frame(rows[:5000]).to_parquet(short := tmp_path / "a.parquet")
    frame(rows[5000:]).to_parquet(shard := tmp_path / "b.parquet", row_group_size=100_000)
    before = sl.sketch(short)
    for total in (before + sl.sketch(shard, like=before), sl.sketch([short, shard], like=before)):
        total.save(tmp_path / "total.sketch")
        rest = sl.load(tmp_path / "total.sketch") - sl.sketch(shard, like=before)
        assert rest.values == pytest.approx(before.values, abs=1e-7)
        assert rest.parts[0].thinning_variance == 0


def test_what_is_left_of_rows_thinned_anew_is_known_to_be_noisy(rows, long):
    rest = long.subtract(sl.sketch(rows[:4999:-1], like=long), partial=True)
    assert effective_rows(rest, rows[:5000]) < 100
    assert cost_ratio(rows[:5000], sl.KMeans(4).fit_sketch(rest).cluster_centers_) < 1.1
    with pytest.warns(Warning, match="subtracted in part"):
        assert sl.GaussianMixture(4).fit_sketch(rest).verdict_ == "poor"
    assert not sl.compare(rest, sl.sketch(rows[5000:10_000], like=long)).findings


def test_two_halves_raise_no_finding(rows, long):
    first, second = (sl.sketch(half, like=long) for half in np.split(rows, 2))
    assert not sl.compare(first, second, threshold=0).findings


def test_a_stream_of_small_blocks_is_thinned_like_a_file(rows, long):
    sketch = sl.sketch((pd.DataFrame(block) for block in np.split(rows, 200)), like=long)
    assert 100_000 < effective_rows(sketch, rows) < LONG
