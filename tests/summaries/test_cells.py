"""The cells against brute force, and when a sketch has them."""

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import sketchlearn as sl
from sketchlearn.base.errors import InputError
from sketchlearn.points.agglomeration import WardTree, hartigan
from sketchlearn.points.nearest import NearestAnchor

WIDE = np.random.default_rng(0).normal(size=(600, 40))


def test_the_nearest_anchor_is_exact_where_float32_cannot_tell():
    rng = np.random.default_rng(0)
    anchors = np.r_[1000 + rng.normal(size=(50, 3)) / 100, [[1e15, 0, 0]]].astype(np.float32)
    rows = np.r_[1000 + rng.normal(size=(500, 3)) / 100, [[1e20, 0, 0]]]
    assert (NearestAnchor(anchors)(rows) == cdist(rows, anchors).argmin(axis=1)).all()


def test_cells_hold_the_weighted_means_of_their_rows_with_gaps_filled():
    rng = np.random.default_rng(1)
    rows, weights = rng.normal(size=(400, 3)) + 50, rng.random(400)
    rows[rng.random(rows.shape) < 0.1] = np.nan
    sketch = sl.sketch(rows, cells=10, sample_weight=weights, by=np.arange(400) % 3, size=16)
    anchors, cells, fill = sketch.plan.anchors["cells"], sketch.pooled["cells"], np.arange(3.0)
    offsets = np.nan_to_num((rows - anchors.centre) / anchors.scale)
    labels, filled = cdist(offsets, anchors.points).argmin(1), np.where(np.isnan(rows), fill, rows)
    wanted = [np.average(filled[labels == k], 0, weights[labels == k]) for k in range(10)]
    np.testing.assert_allclose(cells.weights, np.bincount(labels, weights))
    np.testing.assert_allclose(anchors.means(cells, fill), wanted)


def test_ward_matches_scipy_and_a_weight_counts_as_repeats():
    rng = np.random.default_rng(2)
    points, repeats = rng.normal(size=(60, 4)), rng.integers(1, 4, 60)
    wanted = fcluster(ward(np.repeat(points, repeats, axis=0)), 7, "maxclust")
    found = WardTree(points, repeats.astype(float)).labels(7)
    assert adjusted_rand_score(np.repeat(found, repeats), wanted) == 1


def test_hartigan_leaves_an_optimum_at_which_lloyd_stalls():
    points = np.array([[0.0], [2.0], [3.2]])
    centres = hartigan(points, np.ones(3), np.array([0, 0, 1]))
    np.testing.assert_allclose(centres.ravel(), [0, 2.6])


def test_only_wide_tables_get_cells_unasked():
    assert list(sl.sketch(WIDE, size=16).plan.anchors) == ["cells"]
    assert len(sl.sketch(WIDE * np.geomspace(1, 100, 40), size=16).plan.anchors) == 2
    assert not sl.sketch(WIDE, size=16, cells=0).plan.anchors
    assert not sl.sketch(WIDE[:, :32], size=16).plan.anchors


def test_a_private_sketch_never_has_cells():
    private = {"bounds": {f"x{k}": [-4, 4] for k in range(40)}, "epsilon": 1.0, "size": 16}
    assert not sl.sketch(WIDE, **private).plan.anchors
    with pytest.raises(InputError, match="can reveal"):
        sl.sketch(WIDE, cells=64, **private)


@pytest.mark.parametrize("cells", [-1, 10**6, 2.5, True])
def test_a_bad_number_of_cells_is_refused(cells):
    with pytest.raises(InputError, match="number of cells"):
        sl.sketch(WIDE, cells=cells)


def test_shards_merge_subtract_and_save_with_or_without_cells(tmp_path):
    first = sl.sketch(WIDE[:400], size=16)
    second = sl.sketch(WIDE[400:], like=first)
    (first + second).save(tmp_path / "both.sketch")
    rest = sl.load(tmp_path / "both.sketch") - first
    np.testing.assert_allclose(rest.pooled["cells"].sums, second.pooled["cells"].sums, atol=1e-9)
    without = first + sl.sketch(WIDE[400:], like=first, cells=0)
    assert without.n_rows == 600 and "cells" not in without.pooled
    with pytest.raises(InputError, match="the plan has 0 cells"):
        sl.sketch(WIDE, like=without, cells=100)
    with pytest.raises(InputError, match="their cells differ"):
        first.merge(sl.sketch(WIDE[:400], size=16, cells=70), allow_repeats=True)


def test_a_period_stores_only_the_cells_that_it_fills():
    frame = pd.DataFrame(WIDE).add_prefix("v")
    frame["day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(600) // 20, "D")
    for sketch in sl.sketch_periods(frame, "day", size=16).values():
        cells = sketch.pooled["cells"]
        assert cells.weights.sum() == cells.fair_weights.sum() == 20 and len(cells.sums) <= 40


def test_synthetic_rows_do_not_come_from_the_cells():
    with_cells, without = (sl.sketch(WIDE[:200, :2], cells=n, size=32) for n in (200, 0))
    np.testing.assert_array_equal(
        *(sl.sample(s, 50, random_state=0) for s in (with_cells, without))
    )
