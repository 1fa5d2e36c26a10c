"""Each step of the density decoder, on sketches whose answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import farthest

import sketchlearn as sl
from sketchlearn.decoding.density import decoder
from sketchlearn.decoding.density.atoms import Atoms, Misfit, refine
from sketchlearn.decoding.density.centred_sketch import in_principal_axes


def centred(rows, **options):
    sketch = sl.sketch(rows, **options)
    return in_principal_axes(sketch.parts[0], sketch.encoder)


def moments(atoms):
    seconds = atoms.covariances + atoms.means[:, :, None] * atoms.means[:, None]
    return atoms.weights @ atoms.means, np.tensordot(atoms.weights, seconds, 1)


@pytest.fixture
def gaussian(rng):
    return centred(rng.normal(size=(20_000, 6)), size=64)


def test_a_split_keeps_the_mean_and_the_covariance(rng):
    atoms = Atoms(rng.dirichlet(np.ones(4)), rng.normal(size=(4, 3)), rng.normal(size=(4, 3, 3)))
    split = decoder._split(atoms, 2, rng)
    assert len(np.unique(split.means, axis=0)) == 6
    for found, wanted in zip(moments(split), moments(atoms), strict=True):
        np.testing.assert_allclose(found, wanted)


def test_the_entropy_reward_widens_what_the_features_leave_open():
    """One frequency sees only the first column, which the target shows to have variance 1."""
    misfit = Misfit(np.array([[1.0, 0.0]]), np.array([[np.exp(-0.5)]]), np.ones((1, 1)))
    start = Atoms(np.ones(1), np.zeros((1, 2)), np.diag([0.9, 0.01])[None])
    plain, rewarded = (refine(misfit, start, 20, entropy=e).covariances[0] for e in (0, 0.3))
    np.testing.assert_allclose(plain, np.diag([1, 1e-4]), rtol=1e-3, atol=1e-7)
    assert rewarded[0, 0] == pytest.approx(1, abs=0.05) and rewarded[1, 1] > 0.01


def test_a_small_sketch_is_held_to_its_exact_moments(rng):
    sketch = centred(rng.exponential(size=(20_000, 6)).clip(0, 6), size=16)
    mean, second = moments(decoder.decode(sketch, 12, rng))
    np.testing.assert_allclose(mean, 0, atol=1e-9)
    np.testing.assert_allclose(second, np.diag(sketch.variances), atol=0.02)


def test_a_few_repeated_rows_are_recovered_exactly(rng):
    points, counts = rng.normal(size=(4, 2)), np.array([500, 300, 150, 50])
    sketch = centred(np.repeat(points, counts, axis=0), size=256)
    atoms = decoder.decode(sketch, 12, rng)
    assert atoms.roots.size == 0 and sorted(atoms.weights) == pytest.approx(sorted(counts / 1000))
    assert farthest(sketch.coordinates.to_rows(atoms.means), points) < 1e-4


@pytest.mark.parametrize(("noise", "kept"), [(1e-3, 2), (1e-8, 3)])
def test_a_far_component_is_dropped_only_if_noise_could_explain_it(gaussian, noise, kept):
    means = np.outer([-1, 1, 20], np.eye(6)[0])
    atoms = Atoms(np.array([0.495, 0.495, 0.01]), means, np.full((3, 6), 0.3))
    found = decoder._without_outliers(atoms, replace(gaussian, noise=noise))
    assert (found.means == means[:kept]).all() and found.weights.sum() == pytest.approx(1)


def test_the_entropy_reward_falls_for_few_rows_and_for_coarse_noisy_features(gaussian):
    lengths = gaussian.phase_spread[0, :, None]
    suited, coarse = (
        replace(gaussian, frequencies=gaussian.frequencies / lengths * radians)
        for radians in (2, 0.5)
    )
    assert decoder._entropy_factor(replace(coarse, rows=10**6), 48) == pytest.approx(1, abs=1e-4)
    assert decoder._entropy_factor(replace(coarse, rows=16), 48) == 0
    assert decoder._entropy_factor(replace(suited, noise=1e-4), 48) == 1
    assert decoder._entropy_factor(replace(coarse, noise=1e-4), 48) == 0
