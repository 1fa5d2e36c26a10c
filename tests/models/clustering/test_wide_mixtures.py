"""Past 32 columns the features follow too few directions, so the cells or the trees serve."""

import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

import sketchlearn as sl
from sketchlearn.points.gaussians import Gaussians
from sketchlearn.points.lumps import Lumps

WIDTH = 40


def shaped_rows(rng, count=8000):
    """Four groups, each stretched along directions of its own."""
    group, stretches = rng.integers(4, size=count), rng.normal(size=(4, 6, WIDTH))
    along = np.einsum("ni,nij->nj", rng.normal(size=(count, 6)), stretches[group])
    return rng.normal(size=(4, WIDTH))[group] + (along + rng.normal(size=(count, WIDTH))) / 2


def share_of_gain(model, rows, held_out, **options):
    one, best = (
        GaussianMixture(k, random_state=0, **options).fit(rows).score(held_out) for k in (1, 4)
    )
    return (model.score(held_out) - one) / (best - one)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_components_that_differ_in_every_direction(rng, kind):
    rows, held_out = np.split(shaped_rows(rng), 2)
    model = sl.GaussianMixture(4, covariance_type=kind).fit(rows)
    assert (model.evidence_["source"], model.verdict_) == ("cells", "good")
    assert share_of_gain(model, rows, held_out, covariance_type=kind) > 0.9
    assert model.evidence_["quality"]["expected"] == pytest.approx(model.score(rows), abs=1.5)


@pytest.mark.parametrize("oddity", ["total", "sentinel", "constant"])
def test_an_odd_column_does_not_spoil_the_others(rng, oddity):
    rows = shaped_rows(rng)
    rows[:, 0] = {
        "total": rows[:, 1:4].sum(axis=1),
        "sentinel": np.where(rng.random(len(rows)) < 0.02, 999_999, rows[:, 0]),
        "constant": 7,
    }[oddity]
    rows, held_out = np.split((rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-9), 2)
    model = sl.GaussianMixture(4, reg_covar=1e-6).fit(rows)
    assert model.evidence_["source"] == "cells"
    assert share_of_gain(model, rows, held_out) > 0.8
    assert model.evidence_["quality"]["expected"] == pytest.approx(model.score(rows), abs=2)


def test_a_column_that_one_group_mostly_lacks_keeps_its_spread(rng):
    rows = shaped_rows(rng)
    rows[:4000, 1:] += 20
    rows[50:4000, 0] = np.nan
    model = sl.GaussianMixture(2).fit(rows)
    assert model.covariances_[:, 0, 0] == pytest.approx(np.nanvar(rows[:, 0]), rel=0.3)
    assert model.evidence_["quality"]["expected"] == pytest.approx(model.score(rows), abs=3)


def test_components_close_in_on_piles(rng):
    group = rng.integers(4, size=6000)
    counts = rng.poisson(3, (6000, WIDTH)) * (rng.random((4, WIDTH)) < 0.5)[group]
    rows, held_out = np.split(counts.astype(float), 2)
    model = sl.GaussianMixture(4, reg_covar=0.01).fit(rows)
    assert share_of_gain(model, rows, held_out, reg_covar=0.01) > 0.9


def test_the_trees_serve_piles_that_the_cells_blur(rng):
    rows = rng.normal(size=(4000, WIDTH))
    rows[:, :10] = rng.random((4000, 10)) < 0.05
    sketch = sl.sketch(rows, cells=64, size=512)
    model = sl.GaussianMixture(4, covariance_type="diag", reg_covar=1e-4).fit_sketch(sketch)
    assert model.evidence_["source"] == "trees"
    assert share_of_gain(model, rows, rows, covariance_type="diag", reg_covar=1e-4) > 0.9


@pytest.mark.filterwarnings("ignore:the verdict is poor")
@pytest.mark.parametrize(("cells", "reason"), [(0, "known in only"), (100, "too few cells")])
def test_a_sketch_that_cannot_show_the_shapes_gets_a_poor_verdict(rng, cells, reason):
    sketch = sl.sketch(shaped_rows(rng), cells=cells, size=512)
    model = sl.GaussianMixture(4).fit_sketch(sketch)
    assert reason in str(model.model_.verdict) and "--cells" in str(model.model_.verdict)


def test_a_fit_to_rows_asks_for_as_many_cells_as_its_components_need(rng):
    rows = shaped_rows(rng, 4000) * np.geomspace(1, 1000, WIDTH)
    model = sl.GaussianMixture(200, covariance_type="diag", size=64).fit(rows)
    assert (len(model.weights_), model.verdict_) == (200, "good")


def test_a_lump_scores_as_its_rows_do_on_average(rng):
    rows = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 3))
    lump = Lumps(np.ones(1), rows.mean(0)[None], rows.std(0)[None], np.cov(rows.T, ddof=0))
    roots = rng.normal(size=(2, 3, 3))
    for covariances in (roots @ roots.mT, roots[:, 0] ** 2):
        mixture = Gaussians(np.array([0.3, 0.7]), rng.normal(size=(2, 3)), covariances)
        wanted = mixture.log_joint(rows).mean(axis=1)
        np.testing.assert_allclose(lump.log_joint(mixture)[:, 0], wanted)


@pytest.mark.parametrize("kind", ["full", "diag"])
def test_rows_that_hold_several_rare_values_keep_their_likelihood(rng, kind):
    rows = rng.normal(size=(1000, WIDTH))
    rows[:, :10] = rng.random((1000, 10)) < 0.05
    rows[:, 20:] = 0
    rows[np.arange(20) // 4, np.arange(20, 40)] = 1  # five rows, each with four flags of its own
    model = sl.GaussianMixture(6, covariance_type=kind).fit_sketch(sl.sketch(rows, cells=0))
    assert model.evidence_["source"] == "trees"
    one = GaussianMixture(1, covariance_type=kind).fit(rows).score(rows)
    expected = model.evidence_["quality"]["expected"]
    assert model.score(rows) - one > 0.8 * (expected - one) > 0


@pytest.mark.filterwarnings("ignore:the verdict is poor")
def test_a_tied_mixture_that_misses_rare_rows_gives_way_to_the_cells_or_is_poor(rng):
    rows = (rng.random((1000, WIDTH)) < 0.2).astype(float)
    rows[:, 20:], rows[0, 20:], rows[1, 20:] = 0, 1, -1
    model = sl.GaussianMixture(4, covariance_type="tied")
    assert model.fit(rows).score(rows) > GaussianMixture(1).fit(rows).score(rows)
    assert "times the model's variance" in str(
        model.fit_sketch(sl.sketch(rows, cells=0)).model_.verdict
    )
