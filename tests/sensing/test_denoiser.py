import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from skimage import data, restoration

import sketchlearn as sl
from sketchlearn import sensing
from sketchlearn.sensing import matching, sliding

CAMERA = data.camera()[60:135, 200:290].astype(float)


@pytest.fixture
def pair(rng):
    """A small image and a pilot for it, laid out for the kernels."""
    return rng.normal(0, 2, (2, 19, 32 + sliding.SPARE)).astype(np.float32)


@pytest.mark.parametrize("rule", [sliding.GARROTE, sliding.FIRM, sliding.WIENER])
def test_the_sliding_kernel_agrees_with_a_loop_over_blocks(pair, rule):
    wiener, gentle = rule == sliding.WIENER, rule == sliding.GARROTE
    image, pilot = pair if wiener else (pair[0], pair[0])
    sums, totals = np.zeros((2, *image.shape))
    for top, left in np.ndindex(12, 32):
        block = np.s_[top : top + 8, left : left + 8]
        power = (fft.dctn(pilot[block], norm="ortho") / 1.5) ** 2
        loss = 1 / (1 + power) if wiener else 1 / np.maximum(power, 1) ** (2 - gentle)
        loss[0, 0] = 0
        weight = np.outer(*[np.kaiser(8, 2)] * 2) / np.sum((1 - loss) ** 2) ** (2 - gentle)
        sums[block] += weight * fft.idctn(loss * fft.dctn(image[block], norm="ortho"), norm="ortho")
        totals[block] += weight
    found = sliding.sliding_noise(image, pilot, rule, 1.5)
    np.testing.assert_allclose(found[:, :39], sums[:, :39] / totals[:, :39], atol=1e-4)


def test_matches_are_the_nearest_blocks(pair):
    image, width = pair[0], pair.shape[2]
    blocks = sliding_window_view(image, (6, 6))[:, :32]  # all are within reach, at this size
    for group in matching.match_blocks(image):
        distances = ((blocks - blocks[divmod(group[0], width)]) ** 2).sum(axis=(2, 3))
        found = distances[divmod(group, width)]
        np.testing.assert_allclose(found, np.sort(distances.ravel())[:32], rtol=1e-5)


def test_the_group_filter_agrees_with_lapack(pair):
    image, pilot = pair
    groups = matching.match_blocks(pilot)[:-3]  # so that the last vector is not full
    offsets = np.add.outer(np.arange(6) * image.shape[1], np.arange(6)).ravel()
    sums, counts = np.zeros((2, image.size))
    for places in groups[:, :, None] + offsets:
        covariance, blocks = np.cov(pilot.ravel()[places].T, bias=True), image.ravel()[places]
        noise = 4 * np.linalg.solve(covariance + 4 * np.eye(36), (blocks - blocks.mean(axis=0)).T)
        np.add.at(sums, places, noise.T)
        np.add.at(counts, places, 1)
    found, covered = matching.grouped_noise(image, pilot, groups, 2.0).ravel(), counts > 0
    np.testing.assert_allclose(found[covered], sums[covered] / counts[covered], atol=1e-3)


def test_blocks_beat_the_dct_which_beats_total_variation(rng):
    image = data.astronaut()[:256:2, 100:356:2].mean(axis=2)
    noisy = image + rng.normal(0, 20, image.shape)
    peer = max(
        sensing.psnr(image, restoration.denoise_tv_chambolle(noisy, weight))
        for weight in (7, 10, 14, 20, 28)
    )
    dct, blocks = (sensing.psnr(image, sensing.denoise(noisy, 20, m)) for m in ("dct", "blocks"))
    assert blocks > dct > peer


@pytest.mark.parametrize("method", ["dct", "blocks"])
@pytest.mark.parametrize("sigma", [0, 1e-30, 1e-9, 1e-3, 5, 1e30])
def test_any_size_layout_and_level_of_noise(method, sigma):
    for image in (CAMERA[:1, :1], CAMERA[:3, :41], CAMERA.T[:26, :9], np.eye(20, dtype=np.uint8)):
        found = sensing.denoise(image, sigma, method)
        assert found.shape == image.shape and np.abs(found - image).max() <= min(5 * sigma, 255)


def test_an_unknown_method_is_refused():
    with pytest.raises(sl.InputError, match="blocks"):
        sensing.denoise(CAMERA, 1, "bm3d")
