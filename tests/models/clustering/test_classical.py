from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import blobs, cost_ratio
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import sketchlearn as sl
from sketchlearn import features
from sketchlearn.decoding.classical import Pursuit
from sketchlearn.decoding.density.atoms import refine
from sketchlearn.decoding.density.centred_sketch import in_z_scores
from sketchlearn.decoding.subset import Subset
from sketchlearn.features import Fourier, Quadratic, Quantised
from sketchlearn.models import pca

ROWS = blobs(4000, 5, 4)[0]
W = features.gaussian(5, 300, features.estimate_bandwidth(ROWS))
MAPS = {
    "fourier": Fourier(W),
    "quantised": Quantised(W),
    "hadamard": Fourier(features.Hadamard.draw(5, W.lengths)),
    "optical": Fourier(features.Optical.draw(W, ROWS.min(), ROWS.max())),
}


@pytest.mark.parametrize("decoder", ["density", "clomp", "clompr", "descent"])
@pytest.mark.parametrize("kind", MAPS)
def test_every_decoder_with_every_periodic_map(decoder, kind):
    model = sl.KMeans(4, decoder=decoder).fit_sketch(sl.sketch(ROWS, features=MAPS[kind]))
    assert cost_ratio(ROWS, model.cluster_centers_) < 1.1 and model.verdict_ == "good"


@pytest.mark.parametrize(
    ("decoder", "kind"), [("clompr", "diag"), ("clompr", "full"), ("clomp", "spherical")]
)
def test_classical_mixtures(decoder, kind):
    model = sl.GaussianMixture(4, covariance_type=kind, decoder=decoder, size=512).fit(ROWS)
    assert (
        model.score(ROWS)
        > GaussianMixture(4, covariance_type=kind, random_state=0).fit(ROWS).score(ROWS) - 0.1
    )


def test_a_bandwidth_that_is_far_too_fine_is_poor():
    sketch = sl.sketch(ROWS, features=Fourier(100 * W.matrix))
    with pytest.warns(ConvergenceWarning):
        assert sl.KMeans(4, decoder="clompr").fit_sketch(sketch).verdict_ == "poor"


def test_an_unsupported_pairing_says_what_is_missing():
    with pytest.raises(sl.InputError, match="needs the phases"):
        sl.KMeans(4, decoder="clompr").fit_sketch(sl.sketch(ROWS, features=Quadratic(W)))


def problem_of(kind, rng):
    sketch = sl.sketch(ROWS, features=MAPS[kind])
    return Pursuit(
        in_z_scores(sketch.parts[0], sketch.encoder), np.outer([-2, 2], np.ones(5)), True, rng
    )


@pytest.mark.parametrize("kind", ["fourier", "quantised"])
def test_the_search_gradient_matches_finite_differences(rng, kind):
    problem = problem_of(kind, rng)
    atoms = problem.random_atoms(3)
    found = problem.correlations(problem.misfit, atoms)
    for name in ("means", "roots"):
        step = 3e-3 * rng.normal(size=(3, 5))
        up, down = (
            problem.correlations(problem.misfit, replace(atoms, **{name: getattr(atoms, name) + s}))
            for s in (step, -step)
        )
        np.testing.assert_allclose(
            (getattr(found, name) * step).sum(axis=1),
            (up.weights - down.weights) / 2,
            atol=5e-6,
            rtol=0.01,
        )


@pytest.mark.parametrize(("full", "normalised"), [(False, False), (False, True), (True, True)])
def test_the_refining_gradient_matches_finite_differences(rng, monkeypatch, full, normalised):
    slopes = []

    def check(objective, start, *_):
        x, step = start + 0.03 * rng.normal(size=len(start)), 1e-3 * rng.normal(size=len(start))
        step, x = (vector * (objective(x)[1] != 0) for vector in (step, x))
        slopes.extend(
            [objective(x)[1] @ step, (objective(x + step)[0] - objective(x - step)[0]) / 2]
        )
        return start, 0

    monkeypatch.setattr("sketchlearn.decoding.density.atoms.minimise", check)
    problem = problem_of("fourier", rng)
    atoms = problem.random_atoms(3)
    refine(problem.misfit, atoms.full() if full else atoms, 1, entropy=0.3, normalised=normalised)
    assert slopes[0] == pytest.approx(slopes[1], rel=0.02)


@pytest.mark.parametrize("width", [60, 130], ids=["dense", "hadamard"])
def test_compressive_pca_keeps_no_covariance_yet_finds_the_subspace(rng, width, cli):
    rows = (
        2
        + rng.normal(size=(2000, 3)) @ rng.normal(size=(3, width))
        + 0.3 * rng.normal(size=(2000, width))
    )
    sketch = sl.sketch(rows, features=Quadratic(features.gaussian(width, 18 * width, 1.0)))
    sketch.save("s")
    model, exact = cli.json("fit pca s -k 3 -o m"), PCA(3).fit(rows).explained_variance_
    assert sketch.moments.scatter.size == 0
    assert (rows @ np.transpose(model["components"])).var(axis=0).sum() > 0.98 * exact.sum()
    assert model["explained_variance"] == pytest.approx(exact, rel=0.02)


def test_compressive_pca_of_full_rank_data_is_poor(rng):
    sketch = sl.sketch(
        rng.normal(size=(500, 60)), features=Quadratic(features.gaussian(60, 700, 1.0))
    )
    assert not pca.fit_pca(Subset.of(sketch), 2, False, rng).verdict.good


def test_the_network_covers_a_ring_and_survives_saving(rng):
    angles = np.pi / 4 * rng.integers(8, size=5000)
    rows = 3 * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.1, (5000, 2))
    network = sl.GenerativeNetwork(steps=700, size=512).fit(rows)
    made = network.sample(1000)
    modes = np.rint(np.arctan2(made[:, 1], made[:, 0]) / (np.pi / 4)).astype(int) % 8
    assert np.bincount(modes, minlength=8).min() > 70
    single = rng.multivariate_normal([0, 0], np.cov(rows.T), 1000)
    assert (
        sl.metrics.wasserstein(made, rows[:1000], 1)
        < sl.metrics.wasserstein(single, rows[:1000], 1) / 2.5
    )
    network.save("n")
    assert (sl.GenerativeNetwork.load("n").sample(1000) == made).all()


def test_a_module_of_ones_own(rng):
    rows = rng.multivariate_normal([5, -5], [[1, 0.8], [0.8, 1]], 3000)
    torch.manual_seed(0)
    network = sl.GenerativeNetwork(torch.nn.Linear(4, 2), latent_size=4, steps=500, size=128).fit(
        rows
    )
    np.testing.assert_allclose(np.cov(network.sample(20_000).T), np.cov(rows.T), atol=0.1)
    network.save("n")
    with pytest.raises(sl.InputError, match="pass the module"):
        sl.GenerativeNetwork.load("n")
    assert (
        sl.GenerativeNetwork.load("n", torch.nn.Linear(4, 2)).sample(3) == network.sample(3)
    ).all()


def test_a_network_shows_in_a_notebook_and_refuses_what_it_cannot_do():
    network = sl.GenerativeNetwork(steps=2, size=16).fit(ROWS[:200])
    assert "GenerativeNetwork" in network._repr_mimebundle_()["text/html"]
    with pytest.raises(sl.InputError, match="no centres or coefficients"):
        network.to_frame()
    network.save("n")
    with pytest.raises(sl.InputError, match="cannot take more rows"):
        sl.GenerativeNetwork.load("n").partial_fit(ROWS[:200])
