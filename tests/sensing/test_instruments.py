"""Each instrument's operator against its definition, written out as a dense matrix."""

import numpy as np
import pytest
from helpers import by_sequency
from pylops import aslinearoperator
from pylops.utils import dottest
from scipy import linalg, signal

import sketchlearn as sl
from sketchlearn import sensing


def check(A, definition, shape):
    size = np.prod(shape)
    dense = np.array([definition(unit.reshape(shape)).ravel() for unit in np.eye(size)]).T
    np.testing.assert_allclose(A @ np.eye(size), dense, atol=1e-12)
    np.testing.assert_allclose(A.H @ np.eye(len(dense)), dense.conj().T, atol=1e-12)
    np.testing.assert_allclose(A @ np.full(size, 1j), 1j * dense.sum(axis=1), atol=1e-12)
    assert dottest(aslinearoperator(A), complexflag=3 * (A.dtype == complex), rtol=1e-9)


@pytest.mark.parametrize("shape", [(6, 8), (5, 7)], ids=str)
@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("coils", [0, 3])
def test_mri(rng, shape, centred, coils):
    mask = rng.random(shape) < 0.5
    maps = rng.normal(size=(coils, *shape, 2)) @ [1, 1j] if coils else np.ones((1, *shape))

    def definition(x):
        if not centred:
            return np.fft.fft2(maps * x, norm="ortho")[:, mask]
        grids = np.fft.fft2(np.fft.ifftshift(maps * x, (1, 2)), norm="ortho")
        return np.fft.fftshift(grids, (1, 2))[:, mask]

    check(sensing.mri(mask, maps if coils else None, centred=centred), definition, shape)


@pytest.mark.parametrize("sides", [(1, 1), (3, 3), (2, 5), (7, 11)], ids=str)
def test_blur(rng, sides):
    kernel = rng.random(sides)
    check(sensing.blur(kernel, (7, 11)), lambda x: signal.convolve2d(x, kernel, "valid"), (7, 11))


def test_masks_and_patterns(rng):
    stack = rng.random((9, 4, 5)) < 0.5
    check(sensing.masked(stack[0]), lambda x: x[stack[0]], (4, 5))
    check(sensing.patterns(stack), lambda x: (stack * x).sum(axis=(1, 2)), (4, 5))


def paley(size):
    if size == 1:
        return np.ones((1, 1))
    return np.r_[np.kron(paley(size // 2), [1, 1]), np.kron(paley(size // 2), [1, -1])]


@pytest.mark.parametrize(
    ("order", "matrix"),
    [
        ("natural", linalg.hadamard(32)),
        ("sequency", by_sequency(32)),
        ("sequency-2d", np.kron(by_sequency(4), by_sequency(8))),
        ("dyadic", paley(32)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_walsh(rng, order, matrix):
    rows = np.r_[rng.permutation(32), 5]
    check(sensing.walsh(rows, (4, 8), order), lambda x: matrix[rows] @ x.ravel(), (4, 8))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: sensing.masked(np.zeros((3, 3))), "marks no sample"),
        (lambda: sensing.mri(np.ones((3, 4)), np.ones((3, 4, 2))), "coils × height"),
        (lambda: sensing.blur(np.ones((5, 5)), (4, 9)), "fit in the shape"),
        (lambda: sensing.blur([[np.nan]], (4, 9)), "NaN"),
        (lambda: sensing.patterns(np.ones((3, 4))), "count × height"),
        (lambda: sensing.walsh([0], (6, 8)), "powers of two"),
        (lambda: sensing.walsh([16], (4, 4)), "0 to 15"),
        (lambda: sensing.walsh([0.5], (4, 4)), "whole numbers"),
        (lambda: sensing.walsh([0], (4, 4), "gray"), "order must be"),
    ],
)
def test_bad_instruments(build, cause):
    with pytest.raises(sl.InputError, match=cause):
        build()
