"""Files that a release wrote must open, whole, for ever. Never rewrite those in released/."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, assert_same_sketch, farthest, frame

import sketchlearn as sl
from sketchlearn.models.model_file import load_model

FOLDER = ROOT / "tests" / "released" / "v1"
STEPS = np.arange(200.0)
ROWS = np.c_[STEPS % 2 * 10 + np.sin(STEPS), np.cos(3 * STEPS)].round(3)  # the same bits anywhere
ROWS = np.c_[ROWS, ROWS @ [2, -1] + 1]
TABLE = frame(np.r_[ROWS, [[1e3, 0, 0], [np.nan, 1, 1]]]).assign(kind=["u", "v"] * 101)


def test_a_sketch():
    old = sl.load(FOLDER / "plain.sketch")
    again = sl.sketch(TABLE, by="kind", like=old, missing="drop")
    assert_same_sketch(old, again)
    assert (old.groups, old.dropped_rows, old.inputs) == (["u", "v"], 1, again.inputs)
    assert old.mean == pytest.approx(TABLE.dropna().iloc[:, :3].mean())


def test_a_running_total_takes_new_shards():
    old, shard = sl.load(FOLDER / "plain.sketch"), TABLE[:50].assign(a=[np.nan, 3.0] * 25)
    (old + sl.sketch(shard, by="kind", like=old)).save("total")
    total, rows = sl.load("total"), pd.concat([TABLE.dropna(), shard]).iloc[:, :3]
    assert total.n_rows == 251 and total.mean == pytest.approx(rows.mean())
    assert sl.PCA().fit_sketch(total).mean_ == pytest.approx(rows.mean())
    with pytest.raises(sl.InputError, match="began in format 1"):
        total.quantile("a", 0.5)


def test_a_sketch_still_shows_its_groups():
    """They are 22 apart. This sketch has only 8 features, so it places them roughly."""
    centres = sl.KMeans(3).fit_sketch(FOLDER / "plain.sketch").cluster_centers_
    assert farthest(centres, [ROWS[::2].mean(axis=0), ROWS[1::2].mean(axis=0)]) < 6
    assert farthest(centres, [[1e3, 0, 0]]) < 1e-6


def test_a_private_sketch_still_merges_with_a_new_one():
    new = sl.sketch(TABLE, bounds={"a": (-2, 12), "b": (-1, 1)}, epsilon=1, size=8)
    old = sl.load(FOLDER / "private.sketch")
    assert (old + new).privacy.epsilon == 101 and old.mean == pytest.approx([5, 0], abs=0.2)


@pytest.mark.parametrize(
    "kind",
    ["kmeans", "gmm", "classifier", "linear", "mixture", "pca", "gaussian", "sparse", "hadamard"],
)
def test_a_model(kind):
    model = load_model(FOLDER / f"{kind}.json")
    found = model.predict(ROWS[:4, : len(model.columns)])
    np.testing.assert_allclose(
        found.astype(float), np.load(FOLDER / "predictions.npz")[kind], atol=1e-9
    )


@pytest.mark.parametrize("operator", ["fast", "gaussian", "bernoulli", "fourier", "mask"])
def test_measurements(operator):
    old = sl.sensing.load(FOLDER / f"{operator}.measured")
    np.testing.assert_allclose(old.values[0], old.linear_operator() @ ROWS[:7].ravel(), atol=1e-10)


def test_a_network():
    import torch

    network = sl.GenerativeNetwork.load(FOLDER / "linear.network", torch.nn.Linear(2, 3))
    assert network.sample(5000).mean(axis=0) == pytest.approx(ROWS.mean(axis=0), abs=0.7)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_sketch_serves_every_model_that_needs_no_pair_tables():
    old, rows = sl.load(FOLDER / "plain.sketch"), TABLE[:200]
    numbers = rows.drop(columns="kind")
    assert sl.Classifier().fit_sketch(old).score(numbers, rows.kind) == 1
    mixture = sl.GaussianMixture(3).fit_sketch(old)
    assert mixture.weights_ @ mixture.means_ == pytest.approx(old.mean, abs=0.2)
    inputs, target = TABLE.dropna().iloc[:, :2], TABLE.dropna().iloc[:, 2]
    slopes = np.linalg.lstsq(inputs.assign(one=1), target)[0][:2]
    assert sl.Regressor().fit_sketch(old, target.name).coef_ == pytest.approx(slopes)
    assert (
        sl.Regressor("mixture").fit_sketch(old, target.name).score(inputs[:200], target[:200]) > 0.9
    )
    with pytest.raises(sl.InputError, match="format 1"):
        sl.Regressor("additive").fit_sketch(old, target.name)
