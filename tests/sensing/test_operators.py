import numpy as np
import pytest
import pywt
from pylops import aslinearoperator
from pylops.utils import dottest
from scipy import fft
from skimage import data, metrics

import sketchlearn as sl
from sketchlearn import sensing

SHAPES = [(1,), (37,), (64,), (9, 13), (16, 40), (1, 21)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    "name", ["fast", "gaussian", "bernoulli", "fourier", "real fourier", "mask"]
)
def test_operators_pass_the_adjoint_test(name, shape):
    count = (np.prod(shape) + 1) // 2
    A = sensing.operator(name.split()[-1], shape, count, real="real" in name)
    assert dottest(aslinearoperator(A), complexflag=3 * (A.dtype == complex), rtol=1e-9)
    if name not in ("gaussian", "bernoulli"):
        np.testing.assert_allclose(A @ (A.H @ np.eye(count)), np.eye(count), atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", ["identity", "dft", "dct", "mdct", "wavelet", "haar"])
def test_bases_are_orthonormal_at_any_size(name, shape):
    D, identity = sensing.basis(name, shape, block=4), np.eye(np.prod(shape))
    np.testing.assert_allclose(D.H @ identity, (D @ identity).conj().T, atol=1e-9)
    np.testing.assert_allclose(D @ (D.H @ identity), identity, atol=1e-9)


def test_transforms_match_their_definitions(rng):
    x, n = rng.normal(size=64), np.arange(32)
    wanted = np.concatenate(pywt.wavedec(x, "haar", "periodization", 4))
    np.testing.assert_allclose(sensing.basis("haar", 64).H @ x, wanted)
    atoms = np.sin(np.pi * (n + 0.5) / 32) * np.cos(
        np.pi / 16 * np.outer(n[:16] + 0.5, n + 0.5 - 8)
    )
    np.testing.assert_allclose(
        (sensing.basis("mdct", 64, block=16).H @ x)[16:32], atoms @ x[8:40] / 8**0.5
    )
    A = sensing.operator("fourier", (8, 8), 20)
    np.testing.assert_allclose(A @ x, fft.fft2(x.reshape(8, 8)).ravel()[A.kept] / 8)
    assert {0, 1, 8} <= set(A.kept)


def test_psnr_and_ssim_match_scikit_image(rng):
    image = data.astronaut()[::8, ::8]
    noisy = np.clip(image + rng.normal(0, 9, image.shape), 0, 255).astype(np.uint8)
    assert sensing.psnr(image, noisy) == pytest.approx(
        metrics.peak_signal_noise_ratio(image, noisy)
    )
    assert sensing.ssim(image, noisy) == pytest.approx(
        metrics.structural_similarity(image, noisy, channel_axis=2)
    )


def test_a_matrix_too_large_is_refused_at_once():
    with pytest.raises(sl.InputError, match="use the fast operator"):
        sensing.operator("gaussian", (512, 512), 100_000)
