"""K-means and drift from the cells."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import cost
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import sketchlearn as sl

WIDTH = 64
TOPICS = np.random.default_rng(0).normal(size=(40, WIDTH))


def topics(count, seed, shares=None):
    rng = np.random.default_rng(seed)
    return TOPICS[rng.choice(len(TOPICS), count, p=shares)] + rng.normal(size=(count, WIDTH))


def best_cost(rows, count):
    return KMeans(count, n_init=1, random_state=0).fit(rows).inertia_ / len(rows)


@pytest.fixture(scope="module")
def first():
    return sl.sketch(topics(3000, 1), size=256)


def test_merged_shards_find_more_clusters_than_the_features_follow_directions(first):
    rows = np.r_[topics(3000, 1), topics(2000, 2)]
    model = sl.KMeans(40).fit_sketch(first + sl.sketch(rows[3000:], like=first))
    found = cost(rows, model.cluster_centers_)
    assert model.verdict_ == "good" and found < 1.005 * cost(rows, TOPICS)
    assert found <= model.evidence_["cost_bound"] * (1 + 1e-9) < 1.02 * found


def test_chosen_columns_with_gaps_use_the_cells():
    rows = topics(2000, 3)
    rows[np.random.default_rng(0).random(rows.shape) < 0.05] = np.nan
    model = sl.KMeans(40, columns=range(56)).fit_sketch(sl.sketch(rows, size=256))
    filled = np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows)[:, :56]
    found = cost(filled, model.cluster_centers_)
    assert found <= model.evidence_["cost_bound"] * (1 + 1e-9) < 1.02 * best_cost(filled, 40)


@pytest.mark.parametrize("standardize", [False, True])
def test_an_estimator_asks_for_cells_in_its_own_distance(standardize):
    rows = np.random.default_rng(4).lognormal(size=(6000, 3)) * [1, 30, 1000]
    scale = rows.std(axis=0) if standardize else 1
    model = sl.KMeans(150, standardize=standardize, size=64).fit(rows)
    assert model.verdict_ == "good"
    assert cost(rows / scale, model.cluster_centers_ / scale) < 1.05 * best_cost(rows / scale, 150)


def test_a_sentinel_costs_only_its_own_cluster():
    rows = np.random.default_rng(5).normal(size=(3000, 2))
    model = sl.KMeans(81, size=64).fit(np.r_[rows, [[1e30, 0]]])
    assert cost(rows, model.cluster_centers_) < 1.05 * best_cost(rows, 80)


def test_the_command_asks_for_cells_and_a_poor_verdict_names_them(cli):
    rng = np.random.default_rng(6)
    rows = rng.choice(rng.normal(size=(70, 4)), 3000) + rng.normal(size=(3000, 4)) / 20
    np.save("rows.npy", rows)
    assert cli.json("fit kmeans rows.npy -k 70 --size 32")["evidence"]["cells"] > 900
    with pytest.warns(match="--cells 1024"):
        sl.KMeans(70).fit_sketch(sl.sketch(rows, size=32))


def test_a_shard_unlike_the_anchors_is_not_called_good():
    rng = np.random.default_rng(7)
    near = sl.sketch(rng.normal(size=(2000, 2)), cells=600, size=16)
    far = sl.sketch(rng.normal(size=(2000, 2)) * 10 + 100, like=near)
    with warnings.catch_warnings(action="ignore"):
        assert sl.KMeans(66).fit_sketch(near + far).verdict_ == "poor"


def test_the_rows_that_placed_the_anchors_raise_no_alarm(first):
    assert not sl.compare(first, sl.sketch(topics(3000, 8), like=first)).changed
    noise = np.random.default_rng(9).normal(size=(2, 2000, WIDTH))
    before = sl.sketch(noise[0], size=16)
    assert not sl.compare(before, sl.sketch(noise[1], like=before), threshold=0).changed


def test_columns_that_are_mostly_missing_raise_no_alarm():
    rows = np.random.default_rng(16).normal(size=(9, 1000, 40))
    rows[:, 50:, :10] = np.nan
    plan = sl.sketch(rows[0], size=16)
    sketches = [sl.sketch(own, like=plan) for own in rows[1:]]
    assert not any(sl.compare(*pair).clusters for pair in itertools.pairwise(sketches))


def test_compare_says_which_cluster_grew(first):
    shares = np.r_[0.075, np.full(39, 0.925 / 39)]
    result = sl.compare(first, sl.sketch(topics(3000, 10, shares), like=first))
    grown = result.clusters[0]
    assert result.findings[0].kind == "clusters" and "grew" in result.findings[0].text
    assert cdist([grown.centre], TOPICS).argmin() == 0
    assert grown.after - grown.before == pytest.approx(0.05, abs=0.015)


def test_compare_finds_a_small_new_group_and_monitor_alerts_on_it(first):
    rng = np.random.default_rng(11)
    centre = 2 * rng.normal(size=WIDTH)
    rows = np.r_[topics(2940, 12), centre + rng.normal(size=(60, WIDTH))]
    after = sl.sketch(rows, like=first)
    assert cdist([sl.compare(first, after).clusters[0].centre], [centre, *TOPICS]).argmin() == 0
    usual = [sl.sketch(topics(3000, seed), like=first) for seed in (13, 14)]
    last = sl.monitor([first, *usual, after], window=3).periods[-1]
    assert "clusters" in [finding.kind for finding in last.findings]


def test_one_shifted_column_is_not_also_blamed_on_the_clusters(first):
    frame = pd.DataFrame(topics(3000, 15), columns=first.columns)
    frame["x3"] += 2
    findings = sl.compare(first, sl.sketch(frame, like=first)).findings
    assert [(finding.kind, finding.columns) for finding in findings] == [("distribution", ["x3"])]
