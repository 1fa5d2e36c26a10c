import numpy as np
import pandas as pd
import pytest
from helpers import FLIGHTS, blobs, cost_ratio, farthest
from sklearn.exceptions import ConvergenceWarning

import sketchlearn as sl


def centres(rows, count, size=512, **options):
    model = sl.KMeans(count, **options).fit_sketch(sl.sketch(rows, size=size))
    assert model.verdict_ == "good"
    return model.cluster_centers_


def test_threads_do_not_change_a_fit():
    sketch = sl.sketch(blobs()[0], size=256)
    one, three = (sl.KMeans(5, n_jobs=count).fit_sketch(sketch) for count in (1, 3))
    assert (one.cluster_centers_ == three.cluster_centers_).all()


def test_one_job_starts_no_thread(monkeypatch, cli):
    sl.sketch(blobs()[0], size=256).save("s")
    monkeypatch.setattr("sketchlearn.base.threads.ThreadPoolExecutor", None)
    assert sl.KMeans(4, n_jobs=1).fit_sketch("s").verdict_ == "good"
    assert cli.json("fit kmeans s -k 4 --threads 1")["verdict"] == "good"


def test_real_flights_raw_and_standardised_from_one_default_sketch():
    sketch = sl.sketch(FLIGHTS)
    rows = pd.read_csv(FLIGHTS)[sketch.columns]
    rows = rows.fillna(rows.mean()).to_numpy()[::5]
    for scale, standardize in ((1, False), (np.sqrt(sketch.covariance.diagonal()), True)):
        model = sl.KMeans(10, standardize=standardize).fit_sketch(sketch)
        assert cost_ratio(rows / scale, model.cluster_centers_ / scale) < 1.03
        assert model.verdict_ == "good"


def test_centres_and_shares_are_those_that_made_the_data():
    rows, labels, truth = blobs()
    model = sl.KMeans(4, size=512).fit(rows)
    assert farthest(model.cluster_centers_, truth) < 0.2
    assert model.weights_ == pytest.approx(np.sort(np.bincount(labels))[::-1] / 3000, abs=0.01)


def test_a_large_offset_only_shifts_the_centres():
    rows = blobs()[0]
    assert farthest(centres(rows + 1e9, 4) - 1e9, centres(rows, 4)) < 0.05


@pytest.mark.parametrize("sentinel", [-9999, 1e30])
def test_a_sentinel_does_not_spoil_the_other_clusters(sentinel):
    rows, _, truth = blobs()
    rows[:5, 0] = sentinel
    found = centres(rows, 5)
    assert farthest(found, truth) < 0.2
    assert found[-1, 0] == pytest.approx(sentinel)


@pytest.mark.parametrize("share", [0.3, 0.7])
def test_a_common_sentinel_does_not_hide_the_other_clusters(share):
    rows = blobs()[0]
    rows[: int(share * len(rows)), 0] = 99_999
    assert cost_ratio(rows, centres(rows, 6, size=None)) < 1.03


def test_no_centre_lies_between_the_values_and_their_sentinel(rng):
    rows = np.c_[rng.normal(size=(6000, 3)), rng.lognormal(size=6000)]
    rows[:, :3][rng.random((6000, 3)) < 0.3] = 999_999
    found = sl.KMeans(10).fit(rows).cluster_centers_[:, :3]
    assert np.minimum(np.abs(found), np.abs(found - 999_999)).max() < 3


def test_a_sentinel_in_two_columns_does_not_tie_them_in_other_rows():
    rows, _, truth = blobs()
    rows[:5, :2] = 1e12
    assert farthest(centres(rows, 5), truth) < 0.2


def test_tiny_and_huge_columns_side_by_side():
    rows, _, truth = blobs()
    units = np.array([1e-12, 1, 1e12])
    assert farthest(centres(rows * units, 4, standardize=True) / units, truth) < 0.2


def test_constant_and_duplicated_columns():
    rows, _, truth = blobs()
    found = centres(np.c_[rows, rows[:, 0], np.full(len(rows), 0.1)], 4)
    assert farthest(found[:, :3], truth) < 0.2
    assert found[:, 3] == pytest.approx(found[:, 0]) and (found[:, 4] == 0.1).all()


def test_centres_of_proportions_sum_to_one(rng):
    shares = rng.dirichlet([0.5, 1, 2, 0.3], 5000)
    found = sl.KMeans(4, size=512).fit(shares).cluster_centers_
    assert found.sum(axis=1) == pytest.approx(1, abs=1e-9)


def test_no_centre_lies_between_two_codes_that_go_together(rng):
    site = rng.random(600) < 0.3
    rows = np.c_[1 + 2 * site, 88_101 + 401 * site, rng.gamma(4, 2, (600, 3))]
    codes = centres(rows, 6, size=None)[:, 1]
    assert np.minimum(np.abs(codes - 88_101), np.abs(codes - 88_502)).max() < 1


def test_one_row_one_column_and_more_columns_than_rows(rng):
    assert centres(np.array([[1.5, 2.0]]), 1).tolist() == [[1.5, 2.0]]
    rows, _, truth = blobs(width=1, count=2)
    assert farthest(centres(rows, 2), truth) < 0.2
    rows = blobs(12, 200, 2, gap=100)[0]
    assert cost_ratio(rows, centres(rows, 2)) < 1.03


def test_a_wide_table():
    rows = blobs(3000, 100, 6, gap=12)[0]
    assert cost_ratio(rows, centres(rows, 6, size=2048)) < 1.03


def test_no_cluster_is_invented():
    with pytest.warns(ConvergenceWarning, match="only 2 distinct"):
        model = sl.KMeans(3).fit_sketch(sl.sketch([[0], [0], [1], [1]]))
    assert sorted(model.cluster_centers_.ravel()) == pytest.approx([0, 1], abs=1e-9)
    assert model.weights_ == pytest.approx([0.5, 0.5])


def test_plain_gaussian_data_is_good(rng):
    rows = rng.normal(size=(5000, 5))
    assert cost_ratio(rows, centres(rows, 6, size=None)) < 1.03


def test_a_sketch_that_is_too_small_is_poor_and_says_what_would_help():
    rows = blobs(5000, 8, 20)[0]
    with pytest.warns(ConvergenceWarning, match="--size"):
        model = sl.KMeans(20, size=24).fit(rows)
    assert model.verdict_ == "poor" and cost_ratio(rows, model.cluster_centers_) > 1.15


def with_one_column_stretched(rng, column, stretch):
    """Rows whose last column is noise, and their sketch by a plan from before the stretch."""
    rows = np.c_[blobs(6000, 4, 6)[0], rng.random(6000)]
    first = sl.sketch(rows[:1000], size=256)
    rows[:, column] *= stretch
    return rows, sl.sketch(rows, like=first)


def test_a_column_of_noise_that_outgrows_the_plan_does_no_harm(rng):
    rows, sketch = with_one_column_stretched(rng, -1, 365)
    model, spread = sl.KMeans(6, standardize=True).fit_sketch(sketch), rows.std(axis=0)
    assert model.verdict_ == "good"
    assert cost_ratio(rows / spread, model.cluster_centers_ / spread) < 1.04


@pytest.mark.parametrize("stretch", [1e3, 1e-3])
@pytest.mark.parametrize("model", [sl.KMeans(6, standardize=True), sl.GaussianMixture(6)], ids=repr)
def test_a_telling_column_that_outgrows_the_plan_is_poor(rng, stretch, model):
    with pytest.warns(ConvergenceWarning, match="drifted"):
        assert model.fit_sketch(with_one_column_stretched(rng, 0, stretch)[1]).verdict_ == "poor"


def drifted(shift, stretch):
    rows = blobs(seed=1)[0] * stretch + shift
    return rows, sl.KMeans(4).fit_sketch(sl.sketch(rows, like=sl.sketch(blobs()[0], size=1024)))


@pytest.mark.parametrize(("shift", "stretch"), [(30, 1), (0, 1e3)])
def test_a_drift_that_the_shells_follow_gives_a_good_model(shift, stretch):
    rows, model = drifted(shift, stretch)
    assert model.verdict_ == "good" and cost_ratio(rows, model.cluster_centers_) < 1.02


@pytest.mark.parametrize(("shift", "stretch"), [(1e7, 1), (0, 1e-4)])
def test_a_drift_that_hides_the_clusters_is_poor_and_says_why(shift, stretch):
    with pytest.warns(ConvergenceWarning, match="drifted"):
        rows, model = drifted(shift, stretch)
    assert model.verdict_ == "poor" and cost_ratio(rows, model.cluster_centers_) > 1.1


LONG_TAILS = {
    "t(2)": lambda rng, shape: rng.standard_t(2, shape),
    "lognormal(0, 2)": lambda rng, shape: rng.lognormal(0, 2, shape),
    "spikes": lambda rng, shape: (
        rng.normal(size=shape) * np.where(rng.random(shape) < 0.002, 300, 1)
    ),
    "Pareto(1.5)": lambda rng, shape: rng.pareto(1.5, shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
}


@pytest.mark.parametrize("width", [3, 8])
@pytest.mark.parametrize("tail", LONG_TAILS)
def test_long_tails_cost_what_lloyd_does(rng, tail, width):
    rows = LONG_TAILS[tail](rng, (40_000, width))
    model = sl.KMeans(8).fit(rows)
    assert model.verdict_ == "good" and cost_ratio(rows, model.cluster_centers_) < 1.04


def test_some_columns_keep_the_ties_between_their_long_tails(rng):
    rows = np.exp(1.5 * rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 6)) / 2)
    model = sl.KMeans(8, columns=[0, 1, 2]).fit_sketch(sl.sketch(rows))
    assert cost_ratio(rows[:, :3], model.cluster_centers_) < 1.05
