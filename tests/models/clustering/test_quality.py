"""Choosing K, and what the verdict says of a model's quality."""

import numpy as np
import pytest
from helpers import blobs, cost, cost_ratio
from sklearn.mixture import GaussianMixture

import sketchlearn as sl


def test_the_command_the_report_and_python_choose_the_same_model(cli):
    sketch = sl.sketch(blobs()[0], size=256)
    sketch.save("s")
    model = sl.KMeans(range(2, 7), standardize=True, random_state=3).fit_sketch(sketch)
    printed = cli.json("fit kmeans s -k 2..6 --standardize --seed 3")
    assert printed["k"] == 4 and printed["choices"] == model.choices_
    np.testing.assert_array_equal(printed["centers"], model.cluster_centers_)
    shown = sl.report.Survey.of(sketch, random_state=3).model
    np.testing.assert_array_equal(shown.centers, model.cluster_centers_)
    mixture = sl.GaussianMixture([5, 3, 4], reg_covar=0.1).fit_sketch(sketch)
    printed = cli.json("fit gmm s -k 3..5 --reg-covar 0.1")
    assert printed["k"] == 4 and printed["covariances"] == mixture.covariances_.tolist()


@pytest.mark.parametrize("counts", [[], range(1, 10**12), [2, 0], [2.5], "23"])
def test_a_bad_range_is_refused(counts):
    with pytest.raises(sl.InputError, match="n_clusters"):
        sl.KMeans(counts).fit(blobs()[0])


def test_the_expected_quality_is_that_on_the_rows(cli):
    rows = blobs()[0]
    sl.sketch(rows, size=256).save("s")
    evidence = cli.json("fit kmeans s -k 4")["evidence"]
    explained = 1 - cost(rows, sl.KMeans(4).fit_sketch("s").cluster_centers_) / rows.var(0).sum()
    assert evidence["quality"]["expected"] == pytest.approx(explained, abs=0.01)
    assert evidence["quality"]["baseline"] < explained - 0.1 and not evidence["remarks"]
    quality = cli.json("fit gmm s -k 4")["evidence"]["quality"]
    assert quality["baseline"] == pytest.approx(GaussianMixture().fit(rows).score(rows), abs=0.05)
    leading = np.linalg.eigvalsh(np.cov(rows.T))[-1] / rows.var(0, ddof=1).sum()
    assert f"explained variance: {leading:.3f}, against 0.333" in cli("fit pca s -k 1")


@pytest.mark.parametrize("kind", ["kmeans", "gmm", "pca"])
def test_a_model_of_noise_says_that_it_explains_nothing(cli, rng, kind):
    sl.sketch(rng.normal(size=(20_000, 4)), size=256).save("s")
    assert ("cannot show" if kind == "pca" else "could not have seen") in cli(f"fit {kind} s -k 3")


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_kmeans_on_yes_no_columns_is_fine_and_called_good(rng, share):
    rows = 1.0 * (rng.random((5000, 12)) < share)
    model = sl.KMeans(6).fit(rows)
    assert cost_ratio(rows, model.cluster_centers_) < 1.04 and model.verdict_ == "good"


@pytest.mark.parametrize("seed", range(3))
def test_kmeans_on_a_small_table_with_a_long_tail(seed):
    rng = np.random.default_rng(seed)
    rows = np.c_[rng.lognormal(4, 1.6, 5000) * (rng.random(5000) < 0.8), rng.poisson(2, (5000, 7))]
    assert cost_ratio(rows, sl.KMeans(8).fit(rows).cluster_centers_) < 1.03
