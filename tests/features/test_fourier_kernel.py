import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from sketchlearn.features.fourier_kernel import FourierKernel
from sketchlearn.features.reference import fourier_sums
from sketchlearn.points.lloyd import nearest


def test_the_reference_is_the_formula(rng):
    rows, frequencies, weights = rng.normal(size=(300, 2)), rng.normal(size=(3, 2)), rng.random(300)
    wanted = [
        sum(w * np.exp(-1j * factor * omega @ x) for w, x in zip(weights, rows, strict=True))
        for factor in (1, 2)
        for omega in frequencies
    ]
    np.testing.assert_allclose(fourier_sums(rows, frequencies, weights, octaves=2), wanted)


@given(
    st.integers(1, 500),
    st.integers(1, 40),
    st.integers(1, 70),
    st.sampled_from([1, 2, 4]),
    st.booleans(),
)
def test_the_kernel_matches_the_reference_at_any_shape(count, width, size, octaves, weighted):
    rng = np.random.default_rng(count)
    rows, frequencies = rng.normal(size=(count, width)), rng.normal(size=(size, width))
    weights = rng.random(count) * 1e40 if weighted else None
    found = FourierKernel(frequencies, octaves)(rows, weights)
    error = np.abs(found - fourier_sums(rows, frequencies, weights, octaves))
    assert error.max() <= 1e-4 * (weights.sum() if weighted else count)


@pytest.mark.parametrize("distance", [1, 10, 30, 100, 1e4, 1e8])
@pytest.mark.parametrize("octaves", [1, 4])
def test_a_single_far_row_is_accurate(rng, distance, octaves):
    frequencies = rng.normal(size=(256, 10))
    kernel = FourierKernel(frequencies, octaves)
    for row in rng.normal(size=(20, 1, 10)) * distance:
        assert np.abs(kernel(row) - fourier_sums(row, frequencies, None, octaves)).max() < 1e-4


def test_nearest_centres_match_brute_force(rng):
    points, centres = rng.normal(size=(700, 5)), rng.normal(size=(9, 5))
    labels, best, second = nearest(points.T.copy(), centres)
    squares = cdist(points, centres, "sqeuclidean")
    assert (labels == squares.argmin(axis=1)).all()
    np.testing.assert_allclose(np.c_[best, second], np.sort(squares)[:, :2])
